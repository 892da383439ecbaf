"""The arrays that `model` makes and `index` reads. NumPy is their only dependency."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

SATURATED = 255
"""The greatest value of a code. Under sum pooling it means "at least this many"."""

NO_COORDINATE = -1
"""Pads a list of coordinates. Every code meets it."""


def offsets_of(sizes: Sequence[int] | Array) -> Array:
    """Where each of several consecutive runs starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


class Ragged(NamedTuple):
    """Rows of unequal length: row i is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    values: Array

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def row_of_value(self) -> Array:
        return np.repeat(np.arange(self.rows), self.sizes)

    def row(self, row: int) -> Array:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def take(self, rows: Array) -> "Ragged":
        starts = self.offsets[rows]
        sizes = self.offsets[rows + 1] - starts
        offsets = offsets_of(sizes)
        places = np.repeat(starts - offsets[:-1], sizes)
        places += np.arange(offsets[-1])
        return Ragged(offsets, self.values[places])

    def where(self, kept: Array) -> "Ragged":
        """The same rows, with only the values that `kept` marks."""
        return Ragged(offsets_of(kept)[self.offsets], self.values[kept])

    @staticmethod
    def of(rows: Sequence[Array]) -> "Ragged":
        return Ragged(offsets_of([len(row) for row in rows]), np.concatenate(rows))

    @staticmethod
    def join(parts: Sequence["Ragged"]) -> "Ragged":
        sizes = np.concatenate([part.sizes for part in parts])
        return Ragged(offsets_of(sizes), np.concatenate([part.values for part in parts]))


class Codes(NamedTuple):
    """The non-zero coordinates of several sets' codes."""

    offsets: Array  # int64 [sets + 1]
    coordinates: Array  # int32
    values: Array  # uint8, above 0
    width: int

    def dense(self) -> Array:
        """uint8 [sets, width]"""
        lit = Ragged(self.offsets, self.coordinates)
        dense = np.zeros((lit.rows, self.width), np.uint8)
        dense[lit.row_of_value, self.coordinates] = self.values
        return dense

    @staticmethod
    def from_dense(dense: Array) -> "Codes":
        rows, coordinates = np.nonzero(dense)
        offsets = offsets_of(np.count_nonzero(dense, axis=1))
        return Codes(
            offsets, coordinates.astype(np.int32), dense[rows, coordinates], dense.shape[1]
        )


class Floor(NamedTuple):
    """The least that a set's code holds if the set has a stand-in for a query element.

    There is one clause for each query element. A code meets a clause when it meets one of the
    clause's alternatives, and an alternative when it reaches the minimum in all its coordinates.
    """

    offsets: Array  # int64 [clauses + 1], into the alternatives
    coordinates: Array  # int32 [alternatives, k], padded at the end with NO_COORDINATE
    minima: Array  # uint8 [alternatives, k], above 0 except in the padding

    @property
    def clauses(self) -> int:
        return len(self.offsets) - 1


class Ceiling(NamedTuple):
    """The most that a set's code holds if each of its elements stands in for a query element."""

    maxima: Array  # uint8 [width]
    slack: int  # how far one unpaired element can lift a code, summed over the coordinates


class Bounds(NamedTuple):
    """The dominance test that every match of a query passes. Only `within` has a ceiling."""

    floor: Floor | None
    need: int = 0  # clauses to meet
    allowed_shortfall: int | None = None  # by how many those may fall short of a set's size
    ceiling: Ceiling | None = None
    allowed_excess: int = 0  # over the ceiling, summed over the coordinates


class Rounded(NamedTuple):
    """Vectors less an origin, each as `step * code`."""

    codes: Array  # int8 or int16 [vectors, dim padded]
    steps: Array  # float64
    squares: Array  # float64: a little under the squared length of `step * code`
    errors: Array  # float64: at least the distance from that to the vector
