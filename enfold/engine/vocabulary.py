"""The distinct tokens or texts of a collection. Each has a number: its term."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from pydantic_core import from_json

from enfold.engine.parallel import Mapper
from enfold.engine.progress import Progress, silent
from enfold.engine.storage.transaction import Head, Transaction
from enfold.index.pooling import frequencies
from enfold.schema.arrays import Array, Ragged
from enfold.schema.base import clean_token, fold_case
from enfold.schema.errors import Conflict

Description: TypeAlias = dict[str, Any]
"""The columns that a term has in SQL besides its key and its spelling."""

_ABSENT = repeat(-1)


class RefusedKey(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key

    def __reduce__(self) -> tuple[Any, ...]:
        return RefusedKey, (self.key, str(self))


class _HeldTerm(NamedTuple):
    """An in-memory term, with the columns of a stored one."""

    key: str
    spelling: str
    readable: bool | None = None
    vector: bytes | None = None


def appended(buffer: Array, used: int, rows: Array) -> Array:
    """A buffer with `rows` after its first `used`. Readers of those first rows need no lock."""
    if used + len(rows) > len(buffer):
        larger = np.zeros((used + len(rows) + used // 2, *rows.shape[1:]), rows.dtype)
        if used:
            larger[:used] = buffer[:used]
        buffer = larger
    buffer[used : used + len(rows)] = rows
    return buffer


class Vocabulary:
    """Only grows, so every snapshot shares it and reads as many terms as its version had."""

    generation = 0  # Reclaiming renumbers the terms, and then makes a new vocabulary.
    lender: "Vocabulary | None" = None  # lends its vectors to an in-memory vocabulary
    runs_model: ClassVar[bool] = False  # to describe a new term
    terms_per_batch: ClassVar[int] = 1 << 16  # of a bulk load

    def __init__(self, ignore_case: bool) -> None:
        self.ignore_case = ignore_case
        self.keys: list[str] = []
        self.spellings: list[str] = []
        self.term_of: dict[str, int] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            lists = {"keys": self.keys[:], "spellings": self.spellings[:]}
        return {"ignore_case": self.ignore_case} | lists

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.term_of = {key: term for term, key in enumerate(self.keys)}
        self._lock = threading.Lock()

    def key(self, token: str) -> str:
        return fold_case(token) if self.ignore_case else token

    def key_of(self, value: object) -> str:
        return self.key(clean_token(value))

    def terms_among(self, keys: Iterable[str], known: int) -> list[int]:
        """-1 for a key that is not one of the first `known`."""
        terms = list(map(self.term_of.get, keys, _ABSENT))
        if len(self.keys) > known:
            return [term if term < known else -1 for term in terms]
        return terms

    def follow(self, transaction: Transaction, head: Head) -> None:
        """Reads the terms that were stored since the last call."""
        if head.generation != self.generation:
            raise Conflict(f"{head.name} reclaimed unused terms meanwhile; try again")
        with self._lock:
            if head.term_count > len(self.keys):
                self._extend(transaction.terms(head, len(self.keys)))

    def for_writing(self, transaction: Transaction, head: Head) -> "Vocabulary":
        """This one, or if the terms have been renumbered since, one with just their keys."""
        vocabulary = self
        if head.generation != self.generation:
            vocabulary = Vocabulary(self.ignore_case)
            vocabulary.generation = head.generation
        vocabulary.follow(transaction, head)
        return vocabulary

    def hold(self, spelling_of: Mapping[str, str]) -> None:
        """Adds new terms, in memory alone. Raises RefusedKey before it adds any."""
        if spelling_of:
            described = zip(
                spelling_of.items(), self.describe(list(spelling_of), silent), strict=True
            )
            self._extend([_HeldTerm(*term, **description) for term, description in described])

    def _extend(self, rows: Sequence[Any]) -> None:
        known, (keys, spellings, *_) = len(self.keys), zip(*rows, strict=True)
        self.spellings += spellings
        self.keys += keys
        self.term_of.update(zip(keys, range(known, len(self.keys)), strict=True))

    def describe(self, keys: Sequence[str], progress: Progress) -> list[Description]:
        """The extra columns of new terms. Raises RefusedKey."""
        return [{}] * len(keys)

    def describe_in_bulk(
        self, batches: Sequence[Sequence[str]], workers: Mapper, progress: Progress
    ) -> Iterable[list[Description]]:
        """A batch at a time. Raises RefusedKey before it gives any."""
        return (self.describe(batch, progress) for batch in batches)

    def description(self, term: int) -> Description:
        """The extra columns of a stored term."""
        return {}

    def store(
        self,
        transaction: Transaction,
        head: Head,
        described: Mapping[str, Description],
        spelling_of: Mapping[str, str],
    ) -> dict[str, int]:
        """Writes those of the keys that no other writer has stored, and gives their terms."""
        known = self.for_writing(transaction, head).term_of
        new = [key for key in described if key not in known]
        rows = [{"key": key, "spelling": spelling_of[key]} | described[key] for key in new]
        transaction.add_terms(head, rows)
        return {key: term for term, key in enumerate(new, head.term_count)}

    def first_spellings(self, spellings: Iterable[str]) -> dict[str, str]:
        """Each key's first spelling, in the order of first use."""
        spelling_of: dict[str, str] = {}
        for spelling in spellings:
            spelling_of.setdefault(self.key(spelling), spelling)
        return spelling_of

    def show(self, terms: Array, spellings: str) -> list[str]:
        """A stored set's elements, spelt as they were in that set."""
        shown = [self.spellings[term] for term in terms.tolist()]
        for place, spelling in from_json(spellings) if spellings else ():
            shown[place] = spelling
        return shown


def tally(sets: Ragged, head: Head) -> Array:
    """How many of the sets hold each of the collection's terms."""
    return frequencies(sets, head.term_count) if head.term_count else np.zeros(0, np.int64)
