"""Texts: tokens that also match by meaning and by their words."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from enfold.engine.kinds.base import Encoder, Question
from enfold.engine.kinds.terms.packer import RefusedKey
from enfold.engine.kinds.terms.query import EQUAL, SIMILARITY, WORDS, Element, Links, TermQuery
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.kinds.terms.vocabulary import Vocabulary
from enfold.engine.lookups import looked_up
from enfold.engine.matching.words import WordIndex, Words
from enfold.engine.progress import Progress
from enfold.index import neighbours
from enfold.index.geometry import cosines
from enfold.index.verify.pairing import MAX_EDGES
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict, InvalidInput

if TYPE_CHECKING:
    from enfold.model.embedder import Embedder

GRID = 2.0**-36  # Distances are multiples of this, so that their sums are exact in any order.
CACHED_VECTORS = 20_000
CACHED_LINKS = 4_000_000
TYPO_LIKENESS = 80  # out of 100
_SEARCHED_TOGETHER = 256


@cached(LRUCache(4), lock=(_loading := threading.Condition()), condition=_loading)
def load_embedder(name: str, device: str) -> "Embedder":
    from enfold.model.embedder import Embedder

    return Embedder(name, device)


class TextModel(NamedTuple):
    """The model that embeds for one collection, on whichever machine this is used."""

    name: str
    digest: str | None
    device: str

    @contextmanager
    def _loaded(self) -> Iterator["Embedder"]:
        from enfold.model.embedder import TextTooLong

        embedder = load_embedder(self.name, self.device)
        if embedder.digest != self.digest:
            raise Conflict(
                f"text_model: {self.name!r} no longer has the weights that embedded this "
                "collection; restore them, or index the sets into a new collection"
            )
        try:
            yield embedder
        except TextTooLong as error:
            raise RefusedKey(error.text, str(error)) from None

    def check(self, keys: Sequence[str]) -> None:
        """Raises the RefusedKey that embedding would, at a small part of its cost."""
        with self._loaded() as embedder:
            embedder.tokenize(keys)

    def embed(
        self, keys: Sequence[str], advance: Callable[[int], None] | None = None
    ) -> tuple[Array, Array]:
        with self._loaded() as embedder:
            return embedder.embed(keys, advance)


def text_columns(vector: Array, readable: bool) -> dict[str, Any]:
    """What a text's term has in SQL besides its key and spelling."""
    return {"vector": vector.astype("<f4").tobytes(), "readable": bool(readable)}


class _Asked(NamedTuple):
    """All that an element's stand-ins depend on, before aliases and forbidden pairs."""

    key: str
    threshold: float
    match_words: str
    strict_terms: bool
    known: int  # the size of the vocabulary


class TextKind(TokenKind):
    fan: ClassVar[int] = 1
    threshold_rule: ClassVar[str | None] = "min_similarity"

    def __init__(
        self,
        settings: Settings,
        model_digest: str | None,
        device: str,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__(settings, vocabulary)
        self.model = TextModel(str(settings.text_model), model_digest, device)
        self._words = WordIndex(self.vocabulary)
        self._unstored: LRUCache[str, tuple[Array, bool]] = LRUCache(CACHED_VECTORS)
        self._links: LRUCache[_Asked, Links] = LRUCache(
            CACHED_LINKS, getsizeof=lambda links: min(CACHED_LINKS, 50 + len(links.terms))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return TextKind, (self._settings, self.model.digest, self.model.device, self.vocabulary)

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        return super().start(settings)[0], load_embedder(self.model.name, self.model.device).digest

    def _embed(
        self, keys: Sequence[str], advance: Callable[[int], None] | None = None
    ) -> list[tuple[Array, bool]]:
        """The vector of each key, and whether the model could read it. Only new keys run it."""
        vocabulary = self.vocabulary
        found: dict[str, tuple[Array, bool]] = {}
        with self._lock:
            for key in keys:
                if (term := vocabulary.term_of.get(key)) is not None:
                    found[key] = vocabulary.vectors[term], vocabulary.readable[term]
                elif key in self._unstored:
                    found[key] = self._unstored[key]
        new = [key for key in dict.fromkeys(keys) if key not in found]
        looked_up("text_vectors", len(found), len(new))
        if new:
            vectors, readable = self.model.embed(new, advance)
            with self._lock:
                for key, vector, read in zip(new, vectors, readable, strict=True):
                    found[key] = self._unstored[key] = vector.copy(), bool(read)
        return [found[key] for key in keys]

    def _describe(self, keys: Sequence[str], progress: Progress) -> list[dict[str, Any]]:
        embedded = self._embed(keys, lambda done: progress("Embedding", done, len(keys)))
        return [text_columns(*own) for own in embedded]

    @staticmethod
    def _ask(elements: list[Element], question: Question, frequencies: Array) -> list[_Asked]:
        rules = question.rules
        words = str(rules.match_words)
        if words == "auto":
            words = "suffix" if question.within else "any"
        strict, known = bool(rules.strict_terms), len(frequencies)
        return [
            _Asked(element.key, element.threshold, words, strict, known) for element in elements
        ]

    def _links_of(self, asked: _Asked, vector: Array, readable: bool, proposed: Array) -> Links:
        """Decides in float64 among what FAISS proposed, and adds word matches and the element."""
        vocabulary, words = self.vocabulary, Words.of(asked.key)
        worded = np.zeros(0, np.int32)
        if asked.match_words != "off":
            worded = self._words.matching(words, asked.match_words == "suffix", asked.known)
        own = vocabulary.term_of.get(asked.key, asked.known)
        terms = np.unique(np.concatenate([proposed, worded, np.array([own], np.int32)]))
        terms = terms[terms < asked.known]
        similarity = cosines(vector, vocabulary.vectors, terms)
        similar = (similarity >= asked.threshold) & vocabulary.readable[terms] & readable
        kept = similar | np.isin(terms, worded)
        if asked.strict_terms:
            kept &= self._words.agreeing(words, terms)
        equal = terms == own
        kept |= equal
        distances = np.where(equal, 0, np.round((1 - similarity) / GRID) * GRID)
        rules = np.where(equal, EQUAL, np.where(similar, SIMILARITY, WORDS)).astype(np.uint8)
        return Links(terms[kept], distances[kept], rules[kept])

    def _stand_ins(self, wanted: list[_Asked]) -> list[Links]:
        with self._lock:
            found = {asked: self._links[asked] for asked in wanted if asked in self._links}
        new = sorted(set(wanted) - found.keys(), key=lambda asked: asked.threshold)
        looked_up("stand_ins", len(found), len(new))
        embedded = self._embed([asked.key for asked in new]) if new else []
        total = 0
        for at in range(0, len(new), _SEARCHED_TOGETHER):
            chunk, vectors = (
                new[at : at + _SEARCHED_TOGETHER],
                embedded[at : at + _SEARCHED_TOGETHER],
            )
            stored = self.vocabulary.vectors[: chunk[0].known]
            queries = np.stack([vector for vector, _ in vectors])
            proposed = neighbours.range_search(queries, stored, chunk[0].threshold)
            for place, asked in enumerate(chunk):
                found[asked] = self._links_of(asked, *vectors[place], proposed.row(place))
                total += len(found[asked].terms)
                if total > MAX_EDGES:
                    raise MemoryError
                with self._lock:
                    self._links[asked] = found[asked]
        return [found[asked] for asked in wanted]

    def linked(
        self, elements: list[Element], size: int, question: Question, frequencies: Array
    ) -> TermQuery:
        try:
            found = self._stand_ins(self._ask(elements, question, frequencies))
        except RefusedKey as error:
            raise InvalidInput(f"{question.field}: {shown(error.key)} {error}") from None
        if sum(len(links.terms) for links in found) > MAX_EDGES:
            raise MemoryError
        tolerance = 1 - min((element.threshold for element in elements[:size]), default=1)
        return self._overruled(found, elements, size, question, frequencies, tolerance)

    def is_quick(self, question: Question, frequencies: Array) -> bool:
        return False

    def anticipate(self, questions: Sequence[Question], frequencies: Array) -> None:
        self._stand_ins(
            [
                asked
                for question in questions
                for asked in self._ask(self.elements(question)[0], question, frequencies)
            ]
        )

    def _resembling(self, key: str, count: int, known: int) -> list[int]:
        """Close spellings come first, since the model does not see through most typos."""
        spelt = self._spelt_like(key, count, known, TYPO_LIKENESS)
        [(vector, readable)] = self._embed([key])
        if not (readable and known):
            return spelt
        terms = neighbours.most_similar(vector[None], self.vocabulary.vectors[:known], count)[1][0]
        return list(dict.fromkeys(spelt + terms[self.vocabulary.readable[terms]].tolist()))[:count]

    def _similarities(self, key: str, terms: list[int]) -> Sequence[float | None]:
        [(vector, readable)] = self._embed([key])
        found = cosines(vector, self.vocabulary.vectors, np.array(terms)).tolist()
        return [
            similarity if readable and self.vocabulary.readable[term] else None
            for term, similarity in zip(terms, found, strict=True)
        ]
