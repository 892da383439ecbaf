"""The serving form of the encoder for tokens and texts: a sparse table, and its floors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import ClassVar, Self

import numpy as np

from enfold.schema.arrays import SATURATED, Array, Ceiling, Floor, offsets_of


@lru_cache(64)
def _ones(rows: int, fan: int) -> Array:
    """Shared between floors. Nothing writes to it."""
    return np.ones((rows, fan), np.uint8)


@dataclass(frozen=True)
class TableEncoder:
    """φ(term) is 1 in the coordinates `table[term]` and 0 elsewhere.

    Each of the first `owners` coordinates belongs to one term. The others form as many banks as
    the table has columns, and a term that owns nothing lights one coordinate in each bank.
    """

    family: ClassVar[str] = "table"
    table: Array  # int32 [terms, fan], padded with NO_COORDINATE
    owners: int
    width: int
    summed: bool

    @classmethod
    def untrained(cls, width: int, fan: int, summed: bool) -> Self:
        return cls(np.zeros((0, fan), np.int32), 0, width, summed)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        owners, width, summed = arrays["shape"].tolist()
        return cls(arrays["table"], owners, width, bool(summed))

    def arrays(self) -> dict[str, Array]:
        return {"table": self.table, "shape": np.array([self.owners, self.width, self.summed])}

    @property
    def fan(self) -> int:
        return int(self.table.shape[1])

    @property
    def bank_size(self) -> int:
        return (self.width - self.owners) // self.fan

    def hashed(self, keys: Sequence[str]) -> Array:
        """The table's rows for terms that training never saw. They depend on the text alone."""
        digests = b"".join(blake2b(key.encode(), digest_size=4 * self.fan).digest() for key in keys)
        draws = np.frombuffer(digests, "<u4").reshape(len(keys), self.fan)
        banks = self.owners + self.bank_size * np.arange(self.fan)
        lit: Array = (banks + draws % self.bank_size).astype(np.int32)
        return lit

    def floor_of_equals(self, offsets: Array, lit: Array, copies: Array | None) -> Floor:
        """For elements that only they themselves can stand in for. `lit` holds their rows.

        A set that holds the element dominates φ of it. `copies` numbers each repeat from 1, and
        is given only under one-to-one pairing: k copies then need k·φ, if codes are sums.
        """
        minima = _ones(*lit.shape)
        exact = lit[:, 0] < self.owners
        if copies is not None:
            countable = SATURATED if self.summed else 1
            minima = minima * np.minimum(copies, countable).astype(np.uint8)[:, None]
            exact &= copies <= countable
        if len(lit) < len(offsets) - 1:  # An element that was never stored has no alternative.
            known, exact = exact, np.ones(len(offsets) - 1, np.bool_)
            exact[offsets[1:] > offsets[:-1]] = known
        return Floor(offsets, lit, minima, exact)

    def floor_of_stand_ins(self, offsets: Array, lit: Array) -> Floor:
        """For elements with several stand-ins. `lit` holds the row of each.

        A set that matches the element holds one of them, and so dominates φ of that one.
        """
        clauses = len(offsets) - 1
        clause_of = np.repeat(np.arange(clauses), np.diff(offsets))
        order = np.lexsort((*lit.T, clause_of))  # keeps the clauses in order
        lit = lit[order]
        new = np.ones(len(lit), np.bool_)
        new[1:] = (lit[1:] != lit[:-1]).any(axis=1) | (clause_of[1:] != clause_of[:-1])
        lit = lit[new]
        minima = np.ones(lit.shape, np.uint8)
        return Floor(offsets_of(new)[offsets], lit, minima, np.zeros(clauses, np.bool_))

    def ceiling(self, once: Array, reusable: Array, of_equals: bool) -> Ceiling:
        """From the rows of the stand-ins that can be paired once, and any number of times.

        Every element of a set within the query is one of them, so it adds nothing elsewhere.
        `of_equals` says that they are the query's own elements, and no staples.
        """
        maxima, countable = np.zeros(self.width, np.uint8), True
        if len(once):
            lit, counts = np.unique(once[once >= 0], return_counts=True)
            maxima[lit], countable = np.minimum(counts, SATURATED), counts.max() < SATURATED
        maxima[reusable[reusable >= 0]] = SATURATED
        return Ceiling(maxima, self.fan, self.owners if of_equals and countable else 0)
