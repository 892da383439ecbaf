"""Texts: tokens that also match by meaning and by their words."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.audit.stand_ins import relinked
from enfold.engine.kinds.base import Encoder, Question
from enfold.engine.kinds.terms.query import EQUAL, SIMILARITY, WORDS, Element, Links, TermQuery
from enfold.engine.kinds.terms.text_model import TextModel, load_embedder
from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.kinds.vocabulary import RefusedKey
from enfold.engine.lookups import looked_up
from enfold.engine.matching.words import WordIndex, Words
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head
from enfold.engine.training.study import Recipe, Study
from enfold.engine.training.tables import TextRecipe
from enfold.index import neighbours
from enfold.index.geometry import cosines
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.collections import NETWORKS, Settings
from enfold.schema.errors import InvalidInput

GRID = 2.0**-36  # Distances are multiples of this, so that their sums are exact in any order.
CACHED_LINKS = 4_000_000
TYPO_LIKENESS = 80  # out of 100
_SEARCHED_TOGETHER = 256
_BYTES_PER_LINK = 64  # with its copies in a query and its floor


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
    has_distances: ClassVar[bool] = True
    vocabulary: TextVocabulary

    def __init__(
        self,
        settings: Settings,
        model_digest: str | None,
        device: str,
        vocabulary: TextVocabulary | None = None,
    ) -> None:
        self.model = TextModel(str(settings.text_model), model_digest, device)
        vocabulary = vocabulary or TextVocabulary(bool(settings.ignore_case), self.model)
        super().__init__(settings, vocabulary)
        self._words = WordIndex(self.vocabulary)
        self._links: LRUCache[_Asked, Links] = LRUCache(
            CACHED_LINKS, getsizeof=lambda links: min(CACHED_LINKS, 50 + len(links.terms))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return TextKind, (self._settings, self.model.digest, self.model.device, self.vocabulary)

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        return super().start(settings)[0], load_embedder(self.model.name, self.model.device).digest

    def _table_recipe(self, study: Study, device: str) -> Recipe:
        return TextRecipe(study, self.fan, device, self.vocabulary.vectors)

    def recipe(self, study: Study, device: str) -> Recipe:
        if study.settings.encoder.name not in NETWORKS:
            return super().recipe(study, device)
        from enfold.engine.training.networks import TextNetworkRecipe

        draw = self._table_recipe(study, device).draw
        return TextNetworkRecipe(study, draw, device, self.vocabulary.vectors)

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
        itself = vocabulary.term_of.get(asked.key, asked.known)
        terms = np.unique(np.concatenate([proposed, worded, np.array([itself], np.int32)]))
        terms = terms[terms < asked.known]
        similarity = cosines(vector, vocabulary.vectors, terms)
        similar = (similarity >= asked.threshold) & vocabulary.readable[terms] & readable
        kept = similar | np.isin(terms, worded)
        if asked.strict_terms:
            kept &= self._words.agreeing(words, terms)
        equal = terms == itself
        kept |= equal
        distances = np.where(equal, 0, np.round((1 - similarity) / GRID) * GRID)
        rules = np.where(equal, EQUAL, np.where(similar, SIMILARITY, WORDS)).astype(np.uint8)
        return Links(terms[kept], distances[kept], rules[kept])

    def _stand_ins(self, wanted: list[_Asked]) -> list[Links]:
        with self._lock:
            found = {asked: self._links[asked] for asked in wanted if asked in self._links}
        new = sorted(set(wanted) - found.keys(), key=lambda asked: asked.threshold)
        looked_up("stand_ins", len(found), len(new))
        embedded = self.vocabulary.meanings([asked.key for asked in new]) if new else []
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
                budget.current().check_pairs(total, _BYTES_PER_LINK)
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
        budget.current().check_pairs(sum(len(links.terms) for links in found), _BYTES_PER_LINK)
        tolerance = 1 - min((element.threshold for element in elements[:size]), default=1)
        return self._overruled(found, elements, size, question, frequencies, tolerance)

    def cost(self, question: Question, frequencies: Array) -> float:
        return math.inf  # A text may need the model, and any number of sets may need verifying.

    def queries(self, questions: Sequence[Question], frequencies: Array) -> list[TermQuery]:
        wanted = [
            asked
            for question in questions
            for asked in self._ask(self.elements(question)[0], question, frequencies)
        ]
        self._stand_ins(wanted)  # in one batch; each query then finds its own in the cache
        return super().queries(questions, frequencies)

    def by_brute_force(
        self, query: TermQuery, store: Store, head: Head, pause: Callable[[], None]
    ) -> TermQuery:
        return relinked(store, head, query, self.model.device, pause)

    def _resembling(self, key: str, count: int, known: int) -> list[int]:
        """Close spellings come first, since the model does not see through most typos."""
        spelt = self._spelt_like(key, count, known, TYPO_LIKENESS)
        [(vector, readable)] = self.vocabulary.meanings([key])
        if not (readable and known):
            return spelt
        terms = neighbours.most_similar(vector[None], self.vocabulary.vectors[:known], count)[1][0]
        return list(dict.fromkeys(spelt + terms[self.vocabulary.readable[terms]].tolist()))[:count]

    def _similarities(self, key: str, terms: list[int]) -> Sequence[float | None]:
        [(vector, readable)] = self.vocabulary.meanings([key])
        found = cosines(vector, self.vocabulary.vectors, np.array(terms)).tolist()
        return [
            similarity if readable and self.vocabulary.readable[term] else None
            for term, similarity in zip(terms, found, strict=True)
        ]
