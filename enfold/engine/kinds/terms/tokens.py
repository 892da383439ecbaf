"""Tokens: elements that match when they are equal, or when an alias says so."""

import re
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, ClassVar

import numpy as np
from cachetools import LRUCache

from enfold.engine import budget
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
from enfold.engine.matching.criteria import Purpose, criteria_of, purpose_of
from enfold.engine.matching.links import Links
from enfold.engine.matching.stand_ins import Asked, StandIns
from enfold.engine.matching.suggestions import Suggestions
from enfold.engine.matching.text.folding import DOTTED_I
from enfold.engine.protocols import Encoder, Question, value_and_threshold
from enfold.engine.storage.transaction import Weights
from enfold.engine.vocabulary import RefusedKey, Vocabulary
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.base import clean_token, each, fold_case, shown
from enfold.schema.collections import Settings, StoredElement
from enfold.schema.errors import InvalidInput

LEAST_LIKENESS = 60  # of a suggested spelling, out of 100
_SHORT = 100  # characters of an element that is worth remembering


@lru_cache(1 << 14)
def _as_it_stands(token: str) -> Element:
    return Element(str(token), str(token), 0.0)


def _cleaned(value: object, threshold: float, ignore_case: bool) -> Element:
    spelling = clean_token(value)
    return Element(spelling, fold_case(spelling) if ignore_case else spelling, threshold)


_cleaned_before = lru_cache(1 << 14)(_cleaned)


class TokenKind:
    fan: ClassVar[int] = TOKEN_FAN
    threshold_rule: ClassVar[str | None] = None
    has_distances: ClassVar[bool] = False

    def __init__(self, settings: Settings, vocabulary: Vocabulary | None = None) -> None:
        self.vocabulary = vocabulary or Vocabulary(bool(settings.ignore_case))
        self._settings = settings
        self._lock = threading.Lock()
        self._suggestions: LRUCache[tuple[str, int], list[int]] = LRUCache(4096)
        self._spellings = Suggestions(self.vocabulary.keys)
        self._stand_ins = StandIns(self.vocabulary)

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenKind, (self._settings, self.vocabulary)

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

    def elements(self, question: Question) -> tuple[list[Element], int]:
        """The query's elements and then its staples, and how many are the query's."""
        default, ignore_case = question.rules.min_similarity or 0.0, self.vocabulary.ignore_case

        def clean(value: Any) -> Element:
            if type(value) is str and len(value) <= _SHORT:
                return _cleaned_before(value, default, ignore_case)
            threshold = None
            if type(value) is dict:
                value, threshold = value_and_threshold(value, self.threshold_rule)
            return _cleaned(value, default if threshold is None else threshold, ignore_case)

        elements = each(question.elements, clean, question.field)
        if not question.rules.multiset and len({one.key for one in elements}) < len(elements):
            strictest: dict[str, Element] = {}
            for element in elements:
                if element.threshold > strictest.setdefault(element.key, element).threshold:
                    strictest[element.key] = element
            elements = list(strictest.values())
        staples = each(question.staples, clean, "assume") if len(question.staples) else []
        return elements + staples, len(elements)

    def query(self, question: Question, frequencies: Array) -> TermQuery:
        if query := self._of_stored_tokens(question, frequencies):
            return query
        return self._linked(
            *self.elements(question), question, frequencies, purpose_of(question.field)
        )

    def _match_only_equals(self, question: Question, keys: Iterable[str]) -> bool:
        rules = question.rules
        if self.has_distances or rules.aliases or rules.lexicons or question.lexicon.digest:
            return False
        if not rules.ignore_case:
            return True
        dotted = self._stand_ins.dotted()
        return not any(DOTTED_I in key or key in dotted for key in keys)

    def _of_stored_tokens(self, question: Question, frequencies: Array) -> TermQuery | None:
        """The usual query: distinct strings that are keys as they stand, so need no cleaning."""
        given = question.elements
        if len(question.staples) or self.has_distances:
            return None
        try:
            terms = list(map(self.vocabulary.term_of.__getitem__, given))
        except (KeyError, TypeError):
            return None
        size = len(terms)
        if not size or len(set(terms)) < size or max(terms) >= len(frequencies):
            return None
        if not self._match_only_equals(question, given):
            return None
        return TermQuery(self, question, frequencies, list(map(_as_it_stands, given)), size, terms)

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
        keys = (element.key for element in elements)
        if self._match_only_equals(question, keys):
            known, term_of = len(frequencies), self.vocabulary.term_of
            terms = (term_of.get(element.key, known) for element in elements)
            equals = [term if term < known else -1 for term in terms]
            return TermQuery(self, question, frequencies, elements, size, equals)
        found = self._links_of(elements[:size], question, len(frequencies), purpose)
        if staples := elements[size:]:
            found += self._links_of(staples, question, len(frequencies), "staples")
        least = min((element.threshold for element in elements[:size]), default=1)
        tolerance = 1 - least if self.has_distances else None
        return TermQuery(self, question, frequencies, elements, size, None, found, tolerance)

    def _links_of(
        self, elements: list[Element], question: Question, known: int, purpose: Purpose
    ) -> list[Links]:
        asked = [Asked(element.key, element.threshold) for element in elements]
        criteria = criteria_of(question.rules, question.lexicon, question.within, purpose)
        try:
            return self._stand_ins.of(asked, criteria, known)
        except RefusedKey as error:
            raise InvalidInput(f"{question.field}: {shown(error.key)} {error}") from None

    def queries(self, questions: Sequence[Question], frequencies: Array) -> list[TermQuery]:
        return [self.query(question, frequencies) for question in questions]

    def _resembling(self, keys: Sequence[str], count: int, known: int) -> list[list[int]]:
        """The terms most like each key, the best first."""
        return [self._spellings.like(key, count, known, LEAST_LIKENESS) for key in keys]

    def nearest(self, keys: Sequence[str], frequencies: Array) -> list[str | None]:
        known, spellings = len(frequencies), self.vocabulary.spellings
        with self._lock:
            found = {key: self._suggestions.get((key, known)) for key in keys}
        if new := [key for key, terms in found.items() if terms is None]:
            budget.current().check_may_wait()
            resembling = self._resembling(new, 32, known)
            with self._lock:
                for key, terms in zip(new, resembling, strict=True):
                    found[key] = self._suggestions[key, known] = terms
        held = ((term for term in found[key] or () if frequencies[term]) for key in keys)
        return [next(map(spellings.__getitem__, terms), None) for terms in held]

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
        live = np.flatnonzero(frequencies)
        by_count: list[int] = live[np.argsort(-frequencies[live], kind="stable")].tolist()
        key = self.vocabulary.key_of(text) if text.strip() else ""
        starting = self._starting(key, by_count, limit)
        resembling: list[int] = []
        if key and len(live):
            wanted = limit + len(frequencies) - len(live)
            [resembling] = self._resembling([key], wanted, len(frequencies))
        others = [term for term in resembling if frequencies[term] and term not in starting]
        # Each source is sure of half of the list, and takes what the other leaves.
        terms = (starting[: max(limit - len(others), (limit + 1) // 2)] + others)[:limit]
        similarities = self._similarities(key, terms) if key else [None] * len(terms)
        listed = [
            StoredElement(
                element=self.vocabulary.spellings[term],
                count=frequencies[term],
                similarity=similarity,
            )
            for term, similarity in zip(terms, similarities, strict=True)
        ]
        return sorted(listed, key=lambda entry: -(entry.similarity or 0))
