"""What the two layouts of codes have in common."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from enfold.index import bitmaps
from enfold.schema.arrays import Array, Ceiling, Codes, Floor


class Candidates(NamedTuple):
    """The rows that passed dominance: those still to verify, and those proven to match.

    A layout offers as proven each row that passed by exact clauses or coordinates alone. The
    engine's `Screen` has the last word on whether that proves a match.
    """

    prefiltered: int  # rows left by the first, cheapest cut
    doubtful: Array  # int32 rows, ascending
    proven_count: int  # rows that met exact clauses only
    proven: Array  # their bitmap; may be empty when there are none
    met: Array  # the pairs of each proven row, bit-sliced; empty when it met every clause
    proven_rows: Array = bitmaps.NO_ROWS  # in place of the bitmap, if they are few and all passed

    @classmethod
    def unproven(cls, prefiltered: int, passed: Array) -> "Candidates":
        return cls(prefiltered, bitmaps.to_rows(passed), 0, bitmaps.NO_WORDS, bitmaps.NO_PLANES)

    @classmethod
    def split(cls, allowed: Array, passed: Array, doubtful: Array, met: Array) -> "Candidates":
        """From bitmaps. Overwrites `passed`."""
        return cls(*bitmaps.take_out(doubtful, passed, allowed), passed, met)

    @property
    def passed(self) -> int:
        return self.proven_count + len(self.doubtful)

    def rows(self) -> Array:
        """Proven or not, ascending."""
        if not self.proven_count:
            return self.doubtful
        if len(self.proven_rows):
            return self.proven_rows
        return bitmaps.to_rows(self.proven | bitmaps.from_rows(self.doubtful, len(self.proven)))

    def bitmap(self, words: int) -> Array:
        """Of all its rows. It must not be written to."""
        if self.proven_count and not len(self.proven_rows):
            if not len(self.doubtful):
                return self.proven
            return self.proven | bitmaps.from_rows(self.doubtful, words)
        return bitmaps.from_rows(self.rows(), words)

    def among(self, kept: Array) -> "Candidates":
        """Only the rows that the bitmap `kept` has."""
        doubtful = bitmaps.to_rows(bitmaps.from_rows(self.doubtful, len(kept)) & kept)
        proven = self._replace(doubtful=bitmaps.NO_ROWS).bitmap(len(kept)) & kept
        return Candidates(self.prefiltered, doubtful, bitmaps.count(proven), proven, self.met)

    def without_proof(self) -> "Candidates":
        """With every row left to verify."""
        return self._replace(doubtful=self.rows(), proven_count=0) if self.proven_count else self


def same_arrays(left: dict[str, Array], right: dict[str, Array]) -> bool:
    return left.keys() == right.keys() and all(np.array_equal(left[at], right[at]) for at in left)


class Layout(Protocol):
    """The codes of one segment. `allowed` is a bitmap of the rows to consider."""

    def __init__(self, arrays: dict[str, Array]) -> None: ...

    @classmethod
    def build(cls, codes: Codes, sizes: Array) -> Self:
        """`sizes` holds the number of elements in each set."""

    @property
    def arrays(self) -> dict[str, Array]:
        """Everything that is stored."""

    @property
    def size_planes(self) -> Array | None:
        """The size of each set, bit-sliced. None in a layout that proves nothing."""

    def stores(self, codes: Codes, sizes: Array) -> bool:
        """Whether it is a sound layout of these codes."""

    def above(self, floor: Floor, need: int, allowed: Array) -> Candidates:
        """The rows that meet at least `need` clauses."""

    def covered(self, floor: Floor, need: int, spare: int, allowed: Array) -> Array:
        """A bitmap of the rows that meet `need` clauses, and as many as their size less `spare`."""

    @property
    def is_ready_below(self) -> bool:
        """Whether `below` has nothing slow to prepare."""

    def below(self, ceiling: Ceiling, missing: int, allowed: Array) -> Candidates:
        """The rows that `missing` unpaired elements could lift from under the ceiling."""
