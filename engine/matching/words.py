"""Matching texts by their words, and keeping numbers and negations apart. The rules are English."""

import threading
from typing import NamedTuple

import numpy as np
import regex

from enfold.engine.kinds.vocabulary import Vocabulary, appended
from enfold.schema.arrays import Array

# A number, or a run of letters with the signs that tell C, C++ and C# apart.
_WORD = regex.compile(r"\p{N}+(?:[.,/]\p{N}+)*|[\p{L}\p{M}]+(?:['\u2019][\p{L}]+)?[+#]*")
_NEGATES_ALL = frozenset({"not", "no", "never", "without", "cannot"})
_PLURALS_IN_VES = {"leaves": "leaf", "loaves": "loaf", "halves": "half", "knives": "knife"}
PLAIN, PARTLY_NEGATED, NEGATED = range(3)


def _stem(word: str) -> str:
    """One form for a noun and its plural. It need not be a word: berry and berries give berri."""
    word = _PLURALS_IN_VES.get(word, word).removesuffix("'s")
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    if len(word) > 3 and word.endswith(("ie", "oe", "che", "she", "sse", "xe", "ze")):
        return word[:-1]
    return f"{word[:-1]}i" if len(word) > 2 and word.endswith("y") else word


class Words(NamedTuple):
    stems: tuple[str, ...]
    negation: int
    denied: tuple[str, ...]  # the stems that "non" or "free" negates

    @classmethod
    def of(cls, text: str) -> "Words":
        words = [word.replace("\u2019", "'") for word in _WORD.findall(text)]
        stems = tuple(map(_stem, words))
        lower = [word.lower() for word in words]
        denied: list[str] = []
        for place, word in enumerate(lower):
            if word == "non":
                denied += stems[place + 1 : place + 2]
            elif word == "free" and place and lower[place + 1 : place + 2] != ["range"]:
                denied.append(stems[place - 1])
        if any(word in _NEGATES_ALL or word.endswith("n't") for word in lower):
            return cls(stems, NEGATED, tuple(denied))
        return cls(stems, PARTLY_NEGATED if denied else PLAIN, tuple(denied))


class WordIndex:
    """The terms in which each word occurs. It catches up with the vocabulary when asked."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._stems: list[tuple[str, ...]] = []
        self._negation: Array = np.zeros(0, np.uint8)
        self._holding: dict[str, set[int]] = {}
        self._denying: dict[str, set[int]] = {}
        self._lock = threading.Lock()

    def _catch_up(self) -> None:
        known = len(self._stems)
        added = list(map(Words.of, self._vocabulary.keys[known:]))
        for term, words in enumerate(added, known):
            for stem in words.stems:
                self._holding.setdefault(stem, set()).add(term)
            for stem in words.denied:
                self._denying.setdefault(stem, set()).add(term)
        negation = np.array([words.negation for words in added], np.uint8)
        self._negation = appended(self._negation, known, negation)
        self._stems += [words.stems for words in added]

    def _holding_all(self, stems: tuple[str, ...]) -> set[int]:
        return set.intersection(
            *sorted((self._holding.get(stem, set()) for stem in stems), key=len)
        )

    def matching(self, query: Words, suffix: bool, known: int) -> Array:
        """The terms below `known` that hold all the query's words, or end with them."""
        with self._lock:
            self._catch_up()
            terms = self._holding_all(query.stems) if query.stems else set()
        if suffix:
            terms = {
                term for term in terms if self._stems[term][-len(query.stems) :] == query.stems
            }
        return np.array([term for term in terms if term < known], np.int32)

    def agreeing(self, query: Words, terms: Array) -> Array:
        """Marks the terms that hold the query's numbers and agree with it on negation.

        "Milk" agrees with "fat free milk", which denies a word that the query does not have.
        """
        numbers = tuple(stem for stem in query.stems if stem[0].isnumeric())
        with self._lock:
            self._catch_up()
            negation = self._negation[terms]
            denying = [term for stem in query.stems for term in self._denying.get(stem, ())]
            numbered = list(self._holding_all(numbers)) if numbers else None
        agrees: Array = negation != PLAIN
        if query.negation == PLAIN:
            agrees = (negation != NEGATED) & ~np.isin(terms, denying)
        return agrees if numbered is None else agrees & np.isin(terms, numbered)
