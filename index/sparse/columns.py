"""Sparse codes, stored by column.

Column (c, v) holds the rows whose code reaches v in coordinate c. It is a bitmap when it is
dense and a sorted list of rows otherwise. A pair of a floor is then one column.
"""

from functools import cached_property
from typing import Self

import numpy as np

from enfold.index import bitmaps
from enfold.index.bitmaps import NO_PLANES, NO_ROWS
from enfold.index.jit import frozen, kernel
from enfold.index.layout import Candidates, same_arrays
from enfold.index.sparse.anchors import Anchors, anchors_of, rows_under
from enfold.index.sparse.counts import count_clauses
from enfold.index.sparse.scans import Stored, meet_all, rows_in
from enfold.schema.arrays import Array, Ceiling, Codes, Floor, Ragged, offsets_of

# A bitmap takes four times the memory of a list at this density, and is still faster to read.
DENSE_FROM = 1 / 128
_SOON_ANCHORED = 64  # words of rows; their anchors take about a millisecond
_NO_TARGET = frozen(NO_PLANES)


@kernel
def _highest_values(coordinates: Array, values: Array, width: int) -> Array:
    highest = np.zeros(width, np.int64)
    for at in range(len(values)):
        highest[coordinates[at]] = max(highest[coordinates[at]], values[at])
    return highest


@kernel
def _populations(coordinates: Array, values: Array, first_column: Array) -> Array:
    population = np.zeros(first_column[-1], np.int64)
    for at in range(len(values)):
        for level in range(values[at]):
            population[first_column[coordinates[at]] + level] += 1
    return population


@kernel
def _fill(
    offsets: Array,
    coordinates: Array,
    values: Array,
    first_column: Array,
    directory: Array,
    dense: Array,
    postings: Array,
) -> Array:
    """Returns the sum of each code."""
    sums = np.zeros(len(offsets) - 1, np.int64)
    bitmap_of, next_posting = directory[:, 1].copy(), directory[:, 2].astype(np.uint64)
    for row in range(len(sums)):
        word, bit, total = np.uint64(row >> 6), bitmaps.ONE << np.uint64(row & 63), 0
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            first = first_column[np.uint64(coordinates[at])]
            total += values[at]
            for level in range(values[at]):
                column = np.uint64(first + level)
                if bitmap_of[column] >= 0:
                    dense[np.uint64(bitmap_of[column]), word] |= bit
                else:
                    postings[next_posting[column]] = row
                    next_posting[column] += bitmaps.ONE
        sums[row] = total
    return sums


@kernel
def _under(first_column: Array, maxima: Array) -> tuple[Array, Array, Array, Array]:
    """The fields of a floor with one clause for each column under the ceiling."""
    most = min(np.int64(maxima.sum()), first_column[-1])
    coordinates, minima = np.empty((most, 1), np.int32), np.empty((most, 1), np.uint8)
    found = 0
    for coordinate in range(len(maxima)):
        if not maxima[coordinate]:
            continue
        stored = first_column[coordinate + 1] - first_column[coordinate]
        for level in range(min(np.int64(maxima[coordinate]), stored)):
            coordinates[found, 0], minima[found, 0] = coordinate, level + 1
            found += 1
    return np.arange(found + 1), coordinates[:found], minima[:found], np.ones(found, np.bool_)


class Columns:
    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = {name: frozen(array) for name, array in arrays.items()}
        self.stored = Stored(
            self.arrays["first_column"],
            self.arrays["directory"],
            self.arrays["bitmaps"],
            self.arrays["postings"],
        )
        self.size_planes = self.arrays["sizes"]

    @classmethod
    def build(cls, codes: Codes, sizes: Array) -> Self:
        first_column = offsets_of(_highest_values(codes.coordinates, codes.values, codes.width))
        population = _populations(codes.coordinates, codes.values, first_column)
        is_dense = population >= DENSE_FROM * len(sizes)
        starts = offsets_of(np.where(is_dense, 0, population))
        bitmap_of = np.where(is_dense, np.cumsum(is_dense) - 1, -1)
        directory = np.stack([population, bitmap_of, starts[:-1]], axis=1)
        dense = np.zeros((int(is_dense.sum()), -(-len(sizes) // 64)), np.uint64)
        postings = np.empty(starts[-1], np.int32)
        sums = _fill(
            codes.offsets, codes.coordinates, codes.values, first_column, directory, dense, postings
        )
        return cls(
            {
                "first_column": first_column,
                "directory": directory,
                "bitmaps": dense,
                "postings": postings,
                "sums": bitmaps.planes_of(sums),
                "sizes": bitmaps.planes_of(sizes),
            }
        )

    def stores(self, codes: Codes, sizes: Array) -> bool:
        return same_arrays(self.arrays, self.build(codes, sizes).arrays)

    def dense(self, rows: int) -> Array:
        """The codes as uint8 [rows, width]."""
        first_column, directory, _, _ = self.stored
        codes = np.zeros((rows, len(first_column) - 1), np.uint8)
        for column, coordinate in enumerate(Ragged(first_column, directory).row_of_value):
            codes[rows_in(self.stored, column), coordinate] += 1
        return codes

    def above(self, floor: Floor, need: int, allowed: Array) -> Candidates:
        if need == len(floor.exact):
            prefiltered, rows, proven, bitmap = meet_all(self.stored, *floor, allowed)
            if proven:
                return Candidates(prefiltered, NO_ROWS, proven, bitmap, NO_PLANES, rows)
            return Candidates(prefiltered, rows, 0, bitmap, NO_PLANES)
        return Candidates.split(
            allowed, *count_clauses(self.stored, *floor, need, 0, _NO_TARGET, allowed)
        )

    def covered(self, floor: Floor, need: int, spare: int, allowed: Array) -> Array:
        return count_clauses(self.stored, *floor, need, spare, self.size_planes, allowed)[0]

    @cached_property
    def _anchors(self) -> Anchors:
        """Not stored: only `within` has a use for it."""
        return anchors_of(self.stored, 64 * self.arrays["bitmaps"].shape[1])

    @property
    def is_ready_below(self) -> bool:
        return "_anchors" in vars(self) or self.arrays["bitmaps"].shape[1] <= _SOON_ANCHORED

    def below(self, ceiling: Ceiling, missing: int, allowed: Array) -> Candidates:
        first_column, maxima = self.stored.first_column, frozen(ceiling.maxima)
        if not missing:
            found = rows_under(self._anchors, first_column, maxima, ceiling.exact_below, allowed)
            return Candidates(*found, NO_PLANES)
        # A code's sum is the number of columns that hold it, so its excess over the ceiling is
        # that sum less the columns under the ceiling that hold it. Only those are read.
        floor, spare = _under(first_column, maxima), missing * ceiling.slack
        passed = count_clauses(self.stored, *floor, 0, spare, self.arrays["sums"], allowed)[0]
        return Candidates.unproven(bitmaps.count(allowed), passed)
