"""Inverted indexes of the terms, from which sources propose stand-ins."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from enfold.engine import budget
from enfold.engine.matching.text.reading import Reader, ReadText
from enfold.engine.matching.text.spelling import SpellingIndex

Feature: TypeAlias = str | int  # a word in one of its forms, or a concept
_Postings: TypeAlias = defaultdict[Feature, list[int]]


def features_at(reading: ReadText, place: int) -> set[Feature]:
    """The forms and concepts by which the word at this place can match a word of another text."""
    word = reading.words[place]
    found: set[Feature] = {word.form, word.stem}
    for form, runs in reading.compounds.items():
        for run in runs:
            if run.start <= place < run.end:
                found.add(form)
    for mention in reading.mentions + reading.inner_mentions:
        if mention.start <= place < mention.end:
            found.add(mention.concept)
    return found


def features_of(reading: ReadText) -> set[Feature]:
    return {
        *reading.stems,
        *(word.form for word in reading.words),
        *reading.compounds,
        *(mention.concept for mention in reading.mentions + reading.inner_mentions),
    }


def _terms(postings: _Postings, features: Iterable[Feature]) -> set[int]:
    return set[int]().union(*filter(None, map(postings.get, features)))


class FeatureIndex:
    """The terms that have each feature. It only grows, so looking things up takes no lock."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys, self.size = keys, 0
        self._anywhere: _Postings = defaultdict(list)
        self._at_a_head: _Postings = defaultdict(list)
        self._first_needed: _Postings = defaultdict(list)
        self._last_needed: _Postings = defaultdict(list)
        self.words, self.unknown_words = SpellingIndex(), SpellingIndex()
        self._lock = threading.Lock()

    def _add(self, term: int, reading: ReadText) -> None:
        for feature in features_of(reading):
            self._anywhere[feature].append(term)
        for postings, places in (
            (self._at_a_head, reading.heads),
            (self._first_needed, reading.needed[:1]),
            (self._last_needed, reading.needed[-1:]),
        ):
            for place in places:
                for feature in features_at(reading, place):
                    postings[feature].append(term)
        for place, word in enumerate(reading.words if reading.compounds else ()):
            for spelling in (word.form, word.stem):
                self.words.add(spelling)
                if place in reading.unknown:
                    self.unknown_words.add(spelling)

    def catch_up(self, reader: Reader, known: int) -> None:
        """Indexes the first `known` terms. If the request times out, the next one resumes."""
        while self.size < known:
            budget.current().check_time()
            with self._lock:
                for term in range(self.size, min(self.size + 256, known)):
                    self._add(term, reader.read(self._keys[term]))
                    self.size = term + 1

    def having(self, features: Iterable[Feature]) -> set[int]:
        return _terms(self._anywhere, features)

    def naming(self, features: Iterable[Feature]) -> set[int]:
        """The terms that have one of the features at a head word."""
        return _terms(self._at_a_head, features)

    def wanting(self, features: Iterable[Feature]) -> set[int]:
        """The terms whose first and last needed words each have one of the features."""
        return _terms(self._first_needed, features) & _terms(self._last_needed, features)


class TermLookup(NamedTuple):
    """The terms among which a source looks for stand-ins."""

    term_of: Mapping[str, int]
    dotted: Mapping[str, Sequence[int]]  # the terms with a dotted i, by their undotted key
    indexed: Callable[[], FeatureIndex]  # It is built when a source first needs it.
    are_wanted: bool  # These terms are the wanted side, as under `within`.

    def terms(self, keys: Iterable[str]) -> list[int]:
        return [term for term in map(self.term_of.get, keys) if term is not None]

    def forms_of(self, text: ReadText) -> set[int]:
        """The terms whose needed words are the text's, and perhaps others."""
        return self.indexed().wanting({text.stems[place] for place in text.needed})
