"""Turning a batch of tokens or texts into terms."""

from array import array
from collections.abc import Sequence
from operator import ne
from typing import Any, ClassVar

import numpy as np
from pydantic_core import to_json

from enfold.engine.progress import Progress
from enfold.engine.protocols import Packed, Where
from enfold.engine.storage.transaction import Head, Transaction
from enfold.engine.vocabulary import Description, RefusedKey, Vocabulary
from enfold.schema.arrays import Ragged
from enfold.schema.base import clean_token
from enfold.schema.errors import InvalidInput


def _without_repeats(sets: Ragged, keys: Sequence[str]) -> Ragged:
    """Of the values in a set that have one key, the first stays."""
    number_of = dict(zip(keys, range(len(keys)), strict=True))
    numbers = np.array(list(map(number_of.__getitem__, keys)), np.int64)
    pairs = sets.row_of_value * len(keys) + numbers[sets.values]
    if np.diff(np.sort(pairs)).all():  # several times quicker than finding the first ones
        return sets
    first = np.zeros(len(pairs), np.bool_)
    first[np.unique(pairs, return_index=True)[1]] = True
    return sets.where(first)


class TermPacker:
    """Numbers the batch's spellings as it reads, so each distinct one is checked once."""

    field: ClassVar[str] = "elements"

    def __init__(self, vocabulary: Vocabulary, multiset: bool) -> None:
        self._vocabulary, self._multiset = vocabulary, multiset
        self._number_of: dict[str, int] = {}  # as given, and as cleaned
        self._spellings: list[str] = []
        self._numbers, self._offsets = array("i"), array("q", [0])
        self._keys: list[str] = []
        self._new: dict[str, Description] = {}

    @property
    def generation(self) -> int:
        return self._vocabulary.generation

    def _number(self, value: object, place: int) -> int:
        given = str(value) if type(value) is int else value
        if type(given) is str and (number := self._number_of.get(given)) is not None:
            return number
        try:
            spelling = clean_token(given)
        except ValueError as error:
            raise ValueError(f"elements[{place}]: {error}") from None
        number = self._number_of.setdefault(spelling, len(self._spellings))
        if number == len(self._spellings):
            self._spellings.append(spelling)
        if type(given) is str:
            self._number_of[given] = number
        return number

    def add(self, elements: Any) -> None:
        try:
            numbers = list(map(self._number_of.__getitem__, elements))
        except (KeyError, TypeError):
            numbers = [self._number(value, place) for place, value in enumerate(elements)]
        self._numbers.extend(numbers)
        self._offsets.append(len(self._numbers))

    def fill(self, sets: Ragged, spellings: Sequence[str]) -> None:
        self._spellings = list(spellings)
        self._numbers = array("i", sets.values.astype(np.intc, copy=False).tobytes())
        self._offsets = array("q", sets.offsets.tobytes())

    def prepare(self, where: Where, progress: Progress) -> Packed | None:
        given = Ragged(np.asarray(self._offsets), np.asarray(self._numbers))
        self._keys = list(map(self._vocabulary.key, self._spellings))
        self._sets = given if self._multiset else _without_repeats(given, self._keys)
        new = [key for key in dict.fromkeys(self._keys) if key not in self._vocabulary.term_of]
        try:
            self._new = dict(zip(new, self._vocabulary.describe(new, progress), strict=True))
        except RefusedKey as error:
            at = self._numbers.index(self._keys.index(error.key))
            row = int(given.row_of_value[at])
            raise InvalidInput(
                f"{where(row)}elements[{at - self._offsets[row]}]: {error}"
            ) from None
        return None if self._new else self._packed({}, {})

    def pack(self, transaction: Transaction, head: Head) -> Packed:
        before = self._vocabulary
        self._vocabulary = before.for_writing(transaction, head)
        if self._vocabulary is not before:  # Some that were stored may have been reclaimed.
            stored = (key for key in self._keys if key not in self._new)
            self._new |= {key: before.description(before.term_of[key]) for key in stored}
        spelling_of = self._vocabulary.first_spellings(self._spellings)
        added = self._vocabulary.store(transaction, head, self._new, spelling_of)
        return self._packed(added, spelling_of)

    def _packed(self, added: dict[str, int], spelling_of: dict[str, str]) -> Packed:
        """`added` has the term of each key that the vocabulary lacks until the commit."""
        known, stored = self._vocabulary.term_of, self._vocabulary.spellings
        terms = [added[key] if key in added else known[key] for key in self._keys]
        usual = (spelling_of[key] if key in added else stored[known[key]] for key in self._keys)
        term_of = np.array(terms, "<i4")
        respelt = np.array(list(map(ne, self._spellings, usual)), np.bool_)
        batch = self._sets
        places = np.flatnonzero(respelt.take(batch.values))
        spellings: dict[int, list[tuple[int, str]]] = {}
        for row, at in zip(
            np.searchsorted(batch.offsets, places, "right") - 1, places, strict=True
        ):
            entry = (int(at - batch.offsets[row]), self._spellings[batch.values[at]])
            spellings.setdefault(int(row), []).append(entry)
        packed = Ragged(batch.offsets, term_of.take(batch.values))
        return Packed(packed, {row: to_json(odd).decode() for row, odd in spellings.items()})
