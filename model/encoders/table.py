"""The serving form of the encoder for tokens and texts: a sparse table, and its floors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import ClassVar, Self

import numpy as np

from enfold.schema.arrays import SATURATED, Array, Ceiling, Floor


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

    @cached_property
    def near_miss_coordinates(self) -> tuple[int, int]:
        """How many coordinates bound a near miss, and how many of those one term lights.

        The owners and the first bank hold one for each term, so an unpaired element lifts a code by
        just 1 there. Over all the banks, several frequent terms could pass for one rare term.
        """
        first_bank = self.owners + self.bank_size
        lit = ((self.table >= 0) & (self.table < first_bank)).sum(axis=1)
        return (first_bank, 1) if (lit == 1).all() else (self.width, self.fan)

    def floor(self, offsets: Array, lit: Array) -> Floor:
        """`lit` holds the row of each stand-in, and `offsets` says which are each element's.

        A set that matches the element holds one of them, and so dominates φ of that one.
        """
        return Floor(offsets, lit, np.ones(lit.shape, np.uint8))

    def ceiling(self, once: Array, reusable: Array) -> Ceiling:
        """From the rows of the stand-ins that can be paired once, and any number of times.

        Every element of a set within the query is one of them, so it adds nothing elsewhere.
        """
        maxima = np.bincount(once[once >= 0], minlength=self.width).clip(max=SATURATED)
        maxima[reusable[reusable >= 0]] = SATURATED
        return Ceiling(maxima.astype(np.uint8), self.fan)
