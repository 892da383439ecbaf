"""Sparse codes, stored by column.

Column (c, v) holds the rows whose code reaches v in coordinate c. It is a bitmap when it is
dense and a sorted list of rows otherwise. A pair of a floor is then one column.
"""

from typing import Self

import numpy as np

from enfold.index import bitmaps
from enfold.index.jit import frozen, kernel
from enfold.index.layout import same_arrays
from enfold.index.lines import padded, readable_past_end
from enfold.index.pointers import Pinned
from enfold.index.search import structs
from enfold.index.search.program import pinned_numbers
from enfold.index.sparse.anchors import Stored, anchors_of, rows_in
from enfold.schema.arrays import Array, Codes, Ragged, offsets_of

# A bitmap takes four times the memory of a list at this density, and is still faster to read.
DENSE_FROM = 1 / 128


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


class Columns:
    def __init__(self, arrays: dict[str, Array]) -> None:
        arrays = arrays | {"bitmaps": readable_past_end(arrays["bitmaps"])}
        self.arrays = {name: frozen(array) for name, array in arrays.items()}
        self._stored = Stored(*map(self.arrays.__getitem__, Stored._fields))
        self.width = len(arrays["first_column"]) - 1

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
        codes = np.zeros((rows, self.width), np.uint8)
        columns = Ragged(self.arrays["first_column"], self._stored.directory)
        for column, coordinate in enumerate(columns.row_of_value):
            codes[rows_in(self._stored, column), coordinate] += 1
        return codes

    def pinned(self) -> dict[str, Pinned]:
        shape = {"width": self.width, "words": self._stored.bitmaps.shape[1]}
        fields = self.arrays | shape | {"sizes": pinned_numbers(self.arrays["sizes"])}
        return {"columns": Pinned(structs.Columns, fields)}

    def anchors(self, rows: int) -> Pinned:
        return anchors_of(self._stored, rows)

    def sums_below(self, coordinate: int) -> tuple[Pinned, Array]:
        """The sum of each code up to a coordinate, and the rows where that is not their size."""
        sums, first_column = bitmaps.numbers_of(self.arrays["sums"]), self.arrays["first_column"]
        for column in range(first_column[coordinate], first_column[-1]):
            sums[rows_in(self._stored, column)] -= 1
        differs = bitmaps.from_mask(sums != bitmaps.numbers_of(self.arrays["sizes"]))
        return pinned_numbers(bitmaps.planes_of(sums)), padded(differs)
