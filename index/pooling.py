"""Kernels over sets whose elements are small integers: terms or cells."""

import numpy as np

from enfold.index.jit import frozen, kernel, prefetch
from enfold.schema.arrays import SATURATED, Array, Codes, Ragged

_AHEAD = 8  # sets whose elements are fetched before they are needed


@kernel
def prefetch_set(offsets: Array, elements: Array, rows: Array, place: int) -> None:
    """For a loop over scattered rows that has come to `place`."""
    last = len(rows) - 1
    prefetch(offsets, rows[min(place + 2 * _AHEAD, last)])
    row = rows[min(place + _AHEAD, last)]
    prefetch(elements, offsets[row])
    prefetch(elements, offsets[row + 1])  # A set often ends in the next cache line.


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
def _frequencies(offsets: Array, elements: Array, rows: Array, distinct: int) -> Array:
    # Side by side, so that an element's count and the last row that had it share a cache line.
    seen = np.zeros((distinct, 2), np.int32)
    for place, row in enumerate(rows):
        prefetch_set(offsets, elements, rows, place)
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            element = np.uint64(elements[at])
            seen[element, 0] += seen[element, 1] != row + 1
            seen[element, 1] = row + 1
    return seen[:, 0].astype(np.int64)


def frequencies(sets: Ragged, distinct: int) -> Array:
    """How many sets hold each element."""
    least = int(sets.values.max(initial=-1)) + 1  # The kernel checks no bounds.
    return frequencies_in(sets, np.arange(sets.rows, dtype=np.int32), max(distinct, least))


def frequencies_in(sets: Ragged, rows: Array, distinct: int) -> Array:
    """How many of these rows hold each element. All elements must be below `distinct`."""
    return _frequencies(frozen(sets.offsets), frozen(sets.values), rows, distinct)
