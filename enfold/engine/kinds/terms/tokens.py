"""Tokens: elements that match when they are equal, or when an alias says so."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from cachetools import LRUCache

from enfold.engine.kinds.terms.coders import (
    DEFAULT_WIDTH,
    TOKEN_FAN,
    DenseTermCoder,
    TermCoder,
    term_coder,
    untrained_table,
)
from enfold.engine.kinds.terms.packer import TermPacker
from enfold.engine.kinds.terms.query import Element, TermQuery
from enfold.engine.kinds.terms.visible import FirstUses, VisibleTerms
from enfold.engine.matching.criteria import Purpose, criteria_of, purpose_of
from enfold.engine.matching.links import Links
from enfold.engine.matching.stand_ins import StandIns
from enfold.engine.matching.suggestions import Suggestions
from enfold.engine.matching.text.folding import DOTTED_I
from enfold.engine.protocols import Encoder, Question, value_and_threshold
from enfold.engine.storage.transaction import Weights
from enfold.engine.vocabulary import RefusedKey, Vocabulary
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.base import clean_token, each, shown
from enfold.schema.collections import Settings, StoredElement
from enfold.schema.errors import InvalidInput

LEAST_LIKENESS = 60  # of a suggested spelling, out of 100
_SHORT = 100  # characters of an element that is worth remembering
_REMEMBERED = 1 << 15  # elements
_KEY, _ASKED = attrgetter("key"), attrgetter("key", "threshold")


class _Cleaner(dict[str, Element]):
    """Makes the elements of queries, and remembers those of short strings."""

    def __init__(self, vocabulary: Vocabulary, rule: str | None, threshold: float) -> None:
        self._vocabulary, self._rule, self.threshold = vocabulary, rule, threshold

    def _clean(self, value: Any) -> Element:
        own = None
        if type(value) is dict:
            value, own = value_and_threshold(value, self._rule)
        spelling, threshold = clean_token(value), self.threshold if own is None else own
        return Element(spelling, self._vocabulary.key(spelling), threshold)

    def __missing__(self, value: Any) -> Element:
        element = self._clean(value)
        if type(value) is str and len(value) <= _SHORT:
            if len(self) >= _REMEMBERED:
                self.clear()
            self[value] = element
        return element

    def elements(self, values: Iterable[Any], field: str) -> list[Element]:
        try:
            return list(map(self.__getitem__, values))
        except (TypeError, ValueError):  # One has its own threshold, or an error must name it.
            return each(values, self._clean, field)


class TokenKind:
    fan: ClassVar[int] = TOKEN_FAN
    threshold_rule: ClassVar[str | None] = None
    has_distances: ClassVar[bool] = False

    def __init__(self, settings: Settings, vocabulary: Vocabulary | None = None) -> None:
        self.vocabulary = vocabulary or Vocabulary(bool(settings.ignore_case))
        self._settings = settings
        self._lock = threading.Lock()
        self._suggestions: LRUCache[tuple[str, int], list[int]] = LRUCache(4096)
        self._spelt: Suggestions | VisibleTerms = Suggestions(self.vocabulary.keys)
        self._visible: VisibleTerms | None = None
        self._stand_ins = StandIns(self.vocabulary)
        self._cleaner = _Cleaner(self.vocabulary, self.threshold_rule, 0.0)

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenKind, (self._settings, self.vocabulary)

    def narrowed(self, first_uses: Callable[[], FirstUses]) -> Self:
        """For a view. To it, a term whose frequency is 0 is not stored at all."""
        kind = object.__new__(type(self))
        vars(kind).update(vars(self))
        kind._spelt = kind._visible = VisibleTerms(self.vocabulary, first_uses)
        kind._suggestions = LRUCache(self._suggestions.maxsize)
        return kind

    @property
    def spellings(self) -> Sequence[str]:
        return (self._visible or self.vocabulary).spellings

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        return untrained_table(settings, DEFAULT_WIDTH, self.fan), None

    def coder(self, weights: Weights) -> TermCoder | DenseTermCoder:
        return term_coder(weights, self.vocabulary)

    def packer(self, settings: Settings) -> TermPacker:
        return TermPacker(self.vocabulary, bool(settings.multiset))

    def unpack(self, packed: Sequence[bytes], settings: Settings) -> Ragged:
        return Ragged(
            offsets_of(list(map(len, packed))) // 4, np.frombuffer(b"".join(packed), "<i4")
        )

    def show(self, elements: Array, spellings: str) -> list[Any]:
        return self.vocabulary.show(elements, spellings)

    def _cleaner_for(self, question: Question) -> _Cleaner:
        cleaner, threshold = self._cleaner, question.rules.min_similarity or 0.0
        if cleaner.threshold != threshold:
            cleaner = self._cleaner = _Cleaner(self.vocabulary, self.threshold_rule, threshold)
        return cleaner

    def elements(self, question: Question) -> tuple[list[Element], int]:
        """The query's elements and then its staples, and how many are the query's."""
        cleaner = self._cleaner_for(question)
        elements = cleaner.elements(question.elements, question.field)
        if len(set(map(_KEY, elements))) < len(elements) and not question.rules.multiset:
            strictest: dict[str, Element] = {}
            for element in elements:
                if element.threshold > strictest.setdefault(element.key, element).threshold:
                    strictest[element.key] = element
            elements = list(strictest.values())
        staples = cleaner.elements(question.staples, "assume") if len(question.staples) else []
        return elements + staples, len(elements)

    def query(self, question: Question, frequencies: Array) -> TermQuery:
        elements, size = self.elements(question)
        return self._linked(elements, size, question, frequencies, purpose_of(question.field))

    def _match_only_equals(self, question: Question, elements: list[Element]) -> bool:
        rules = question.rules
        if self.has_distances or rules.aliases or rules.lexicons or question.lexicon.digest:
            return False
        if not rules.ignore_case:
            return True
        dotted = self._stand_ins.dotted()
        return not any(DOTTED_I in key or key in dotted for key in map(_KEY, elements))

    def widened(
        self, elements: list[Element], size: int, question: Question, frequencies: Array
    ) -> TermQuery:
        """For `closest`, with the elements' thresholds lowered."""
        return self._linked(elements, size, question, frequencies, "closest")

    def _linked(
        self,
        elements: list[Element],
        size: int,
        question: Question,
        frequencies: Array,
        purpose: Purpose,
    ) -> TermQuery:
        if self._match_only_equals(question, elements):
            equals = self.vocabulary.terms_among(map(_KEY, elements), len(frequencies))
            if self._visible:
                equals = [term if term >= 0 and frequencies[term] else -1 for term in equals]
            return TermQuery(self, question, frequencies, elements, size, equals)
        found = self._links_of(elements[:size], question, len(frequencies), purpose)
        if staples := elements[size:]:
            found += self._links_of(staples, question, len(frequencies), "staples")
        if self._visible:  # A hidden stand-in would widen the floor, and so show in the counts.
            found = [links.among(frequencies) for links in found]
        least = min([element.threshold for element in elements[:size]], default=1)
        tolerance = 1 - least if self.has_distances else None
        return TermQuery(self, question, frequencies, elements, size, None, found, tolerance)

    def _links_of(
        self, elements: list[Element], question: Question, known: int, purpose: Purpose
    ) -> list[Links]:
        criteria = criteria_of(question.rules, question.lexicon, question.within, purpose)
        try:
            return self._stand_ins.of(list(map(_ASKED, elements)), criteria, known)
        except RefusedKey as error:
            raise InvalidInput(f"{question.field}: {shown(error.key)} {error}") from None

    def queries(self, questions: Sequence[Question], frequencies: Array) -> list[TermQuery]:
        runs = groupby(questions, attrgetter("rules", "within", "field", "lexicon"))
        return [query for _, run in runs for query in self._together(list(run), frequencies)]

    def _together(self, questions: list[Question], frequencies: Array) -> Iterator[TermQuery]:
        """The values of questions that have the same rules are looked up as one array."""
        first, asked = questions[0], [question.elements for question in questions]
        elements = self._cleaner_for(first).elements(list(chain(*asked)), first.field)
        if not self._match_only_equals(first, elements):
            elements = list(set(elements))  # Each query then finds its stand-ins in the cache.
        purpose, end = purpose_of(first.field), 0
        terms = self._linked(elements, len(elements), first, frequencies, purpose).equals
        for question, size in zip(questions, map(len, asked), strict=True):
            own = slice(end, end := end + size)
            if terms is None or len(set(equals := terms[own])) < size or len(question.staples):
                yield self.query(question, frequencies)
            else:
                yield TermQuery(self, question, frequencies, elements[own], size, equals)

    def _resembling(self, keys: Sequence[str], count: int, known: int) -> list[list[int]]:
        """The terms most like each key, the best first."""
        return [self._spelt.like(key, count, known, LEAST_LIKENESS) for key in keys]

    def nearest(self, keys: Sequence[str], frequencies: Array) -> list[str | None]:
        known = len(frequencies)
        with self._lock:
            found = {key: self._suggestions.get((key, known)) for key in keys}
        if new := [key for key, terms in found.items() if terms is None]:
            resembling = self._resembling(new, 32, known)
            with self._lock:
                for key, terms in zip(new, resembling, strict=True):
                    found[key] = self._suggestions[key, known] = terms
        held = ((term for term in found[key] or () if frequencies[term]) for key in keys)
        return [next(map(self.spellings.__getitem__, terms), None) for terms in held]

    def _similarities(self, key: str, terms: list[int]) -> Sequence[float | None]:
        return [None] * len(terms)

    def _starting(self, key: str, terms: list[int], limit: int) -> list[int]:
        """Those that start with the key; then those with a word that does, in any letter case."""
        keys, lowered = self.vocabulary.keys, key.lower()
        word = re.compile(rf"(?<![^\W_]){re.escape(lowered)}")
        whole = (term for term in terms if keys[term].startswith(key))
        inside = (
            term
            for term in terms
            if lowered in keys[term].lower()
            and word.search(keys[term].lower())
            and not keys[term].startswith(key)
        )
        return list(islice(chain(whole, inside), limit))

    def like(self, text: str, limit: int, frequencies: Array) -> list[StoredElement]:
        """The commonest elements that start with the text, and those that most resemble it."""
        live = self._visible.terms if self._visible else np.flatnonzero(frequencies)
        by_count: list[int] = live[np.argsort(-frequencies[live], kind="stable")].tolist()
        key = self.vocabulary.key_of(text) if text.strip() else ""
        starting = self._starting(key, by_count, limit)
        resembling: list[int] = []
        if key and len(live):
            wanted = limit if self._visible else limit + len(frequencies) - len(live)
            [resembling] = self._resembling([key], wanted, len(frequencies))
        others = [term for term in resembling if frequencies[term] and term not in starting]
        # Each source is sure of half of the list, and takes what the other leaves.
        terms = (starting[: max(limit - len(others), (limit + 1) // 2)] + others)[:limit]
        similarities = self._similarities(key, terms) if key else [None] * len(terms)
        listed = [
            StoredElement(
                element=self.spellings[term], count=frequencies[term], similarity=similarity
            )
            for term, similarity in zip(terms, similarities, strict=True)
        ]
        return sorted(listed, key=lambda entry: -(entry.similarity or 0))
