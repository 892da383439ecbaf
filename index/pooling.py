"""Kernels over sets whose elements are small integers: terms or cells."""

import numpy as np

from enfold.index.jit import frozen, kernel
from enfold.schema.arrays import SATURATED, Array, Codes, Ragged


@kernel
def _pool(
    offsets: Array, elements: Array, table: Array, width: int, greatest: int
) -> tuple[Array, Array, Array]:
    code_offsets = np.zeros(len(offsets), np.int64)
    coordinates = np.empty(len(elements) * table.shape[1], np.int32)
    values = np.empty(len(coordinates), np.uint8)
    place_of = np.full(width, -1, np.int64)
    used = 0
    for row in range(len(offsets) - 1):
        start = used
        for element in elements[offsets[row] : offsets[row + 1]]:
            for slot in range(table.shape[1]):
                coordinate = table[np.uint64(element), slot]
                if coordinate < 0:
                    break
                place = place_of[np.uint64(coordinate)]
                if place < start:
                    place_of[np.uint64(coordinate)] = used
                    coordinates[np.uint64(used)], values[np.uint64(used)] = coordinate, 1
                    used += 1
                elif values[place] < greatest:
                    values[place] += 1
        code_offsets[row + 1] = used
    return code_offsets, coordinates[:used], values[:used]


def pool(sets: Ragged, table: Array, width: int, summed: bool) -> Codes:
    """The codes of sets in which element e adds 1 to each coordinate in `table[e]`."""
    greatest = SATURATED if summed else 1
    pooled = _pool(frozen(sets.offsets), frozen(sets.values), frozen(table), width, greatest)
    return Codes(*pooled, width)


@kernel
def _frequencies(offsets: Array, elements: Array, distinct: int) -> Array:
    # Side by side, so that an element's count and the last row that had it share a cache line.
    seen = np.zeros((distinct, 2), np.int32)
    for row in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            element = np.uint64(elements[at])
            seen[element, 0] += seen[element, 1] != row + 1
            seen[element, 1] = row + 1
    return seen


def frequencies(sets: Ragged, distinct: int) -> Array:
    """How many sets hold each element."""
    least = int(sets.values.max(initial=-1)) + 1  # The kernel checks no bounds.
    seen = _frequencies(frozen(sets.offsets), frozen(sets.values), max(distinct, least))
    return seen[:, 0].astype(np.int64)
