"""Dense codes, stored as integer rows in FAISS IVF lists.

Each list keeps the coordinate-wise maximum and minimum of its codes. Dominance is monotone, so
no code in a list passes a test that the list's bound fails, and the list is skipped whole.
"""

from typing import Self

import numpy as np

from enfold.index.bitmaps import ONE, holds
from enfold.index.jit import frozen, kernel, prefetch
from enfold.index.layout import Candidates, same_arrays
from enfold.index.neighbours import group
from enfold.schema.arrays import Array, Ceiling, Codes, Floor, offsets_of

ROWS_PER_LIST = 16
MAX_LISTS = 2048
_LINE = np.uint64(64)  # coordinates
_AHEAD = 12  # codes whose first line is on its way from memory


@kernel
def _meets(
    codes: Array, row: int, offsets: Array, coordinates: Array, minima: Array, need: int
) -> bool:
    clauses = len(offsets) - 1
    met = 0
    for clause in range(clauses):
        if met >= need or met + clauses - clause < need:
            break
        for alternative in range(offsets[clause], offsets[clause + 1]):
            reached = True
            for slot in range(coordinates.shape[1]):
                coordinate = coordinates[alternative, slot]
                if coordinate < 0:
                    break
                if codes[row, coordinate] < minima[alternative, slot]:
                    reached = False
                    break
            if reached:
                met += 1
                break
    return met >= need


@kernel
def _reaches(codes: Array, row: int, least: Array) -> bool:
    """Vector instructions read a line of the cache whole. Most codes fall short in the first."""
    short, whole = np.uint8(0), np.uint64(len(least)) // _LINE * _LINE
    for start in range(np.uint64(0), whole, _LINE):
        for step in range(_LINE):
            held, wanted = codes[row, np.uint64(start + step)], least[np.uint64(start + step)]
            short = np.uint8(short | np.uint8(max(held, wanted) - held))
        if short:
            return False
    for coordinate in range(whole, np.uint64(len(least))):
        short = np.uint8(short | (codes[row, coordinate] < least[coordinate]))
    return not short


@kernel
def passing_pairs(floors: Array, codes: Array, most: int) -> Array:
    """[pairs, 2]: the first `most` places of a floor and of a code that reaches it."""
    pairs, found = np.empty((most, 2), np.int64), 0
    for number in range(len(floors)):
        floor = floors[number]
        for row in range(len(codes)):
            if _reaches(codes, row, floor):
                pairs[found, 0], pairs[found, 1] = number, row
                found += 1
                if found == most:
                    return pairs
    return pairs[:found]


@kernel
def _merged(offsets: Array, coordinates: Array, minima: Array, need: int, width: int) -> Array:
    """The floor as one code, if it leaves no choice. Else empty."""
    if need != len(offsets) - 1 or (offsets != np.arange(len(offsets))).any():
        return np.zeros(0, np.uint8)
    least = np.zeros(width, np.uint8)
    for clause in range(need):
        for slot, coordinate in enumerate(coordinates[clause]):
            if coordinate < 0:
                break
            least[coordinate] = max(least[coordinate], minima[clause, slot])
    return least


@kernel
def _above(
    starts: Array,
    members: Array,
    codes: Array,
    maxima: Array,
    sizes: Array,
    offsets: Array,
    coordinates: Array,
    minima: Array,
    need: int,
    spare: int,
    allowed: Array,
) -> tuple[Array, int]:
    passed = np.zeros(len(allowed), np.uint64)
    read = 0
    least = _merged(offsets, coordinates, minima, need, codes.shape[1])
    for number in range(len(maxima)):
        if len(least):
            reached = _reaches(maxima, number, least)
        else:
            reached = _meets(maxima, number, offsets, coordinates, minima, need)
        for place in range(starts[number], starts[number + reached]):
            row = members[place]
            prefetch(codes, (place + _AHEAD) * codes.shape[1])
            if holds(allowed, row):
                read += 1
                row_need = max(need, sizes[place] - spare)
                if len(least):
                    reached = row_need == need and _reaches(codes, place, least)
                else:
                    reached = _meets(codes, place, offsets, coordinates, minima, row_need)
                if reached:
                    passed[row >> 6] |= ONE << np.uint64(row & 63)
    return passed, read


@kernel
def _excess(code: Array, ceiling: Array) -> int:
    excess = np.uint64(0)
    for coordinate in range(len(code)):
        excess += max(code[coordinate], ceiling[coordinate]) - ceiling[coordinate]
    return int(np.int64(excess))


@kernel
def _below(
    starts: Array,
    members: Array,
    codes: Array,
    minima: Array,
    ceiling: Array,
    spare: int,
    allowed: Array,
) -> tuple[Array, int]:
    passed = np.zeros(len(allowed), np.uint64)
    read = 0
    for number in range(len(minima)):
        if _excess(minima[number], ceiling) > spare:
            continue
        for place in range(starts[number], starts[number + 1]):
            row = members[place]
            if holds(allowed, row):
                read += 1
                if _excess(codes[place], ceiling) <= spare:
                    passed[row >> 6] |= ONE << np.uint64(row & 63)
    return passed, read


class Lists:
    is_ready_below = True
    size_planes = None

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = {name: frozen(array) for name, array in arrays.items()}
        self._rows = (self.arrays["starts"], self.arrays["members"], self.arrays["codes"])

    @classmethod
    def build(cls, codes: Codes, sizes: Array) -> Self:
        dense = codes.dense()
        list_of = group(dense, min(MAX_LISTS, -(-len(dense) // ROWS_PER_LIST)))
        members = np.argsort(list_of, kind="stable").astype(np.int32)
        starts = offsets_of(np.unique(list_of, return_counts=True)[1])
        return cls(cls._arranged(dense, sizes, starts, members))

    @staticmethod
    def _arranged(dense: Array, sizes: Array, starts: Array, members: Array) -> dict[str, Array]:
        dense = dense[members]
        return {
            "starts": starts,
            "members": members,
            "codes": dense,
            "maxima": np.maximum.reduceat(dense, starts[:-1]),
            "minima": np.minimum.reduceat(dense, starts[:-1]),
            "sizes": sizes[members].astype(np.int32),
        }

    def stores(self, codes: Codes, sizes: Array) -> bool:
        starts, members, _ = self._rows
        if not np.array_equal(np.sort(members), np.arange(len(sizes))):
            return False
        if starts[0] or starts[-1] != len(sizes) or (np.diff(starts) <= 0).any():
            return False
        return same_arrays(self.arrays, self._arranged(codes.dense(), sizes, starts, members))

    def _meeting(self, floor: Floor, need: int, spare: int, allowed: Array) -> tuple[Array, int]:
        bounds = (self.arrays["maxima"], self.arrays["sizes"])
        return _above(
            *self._rows,
            *bounds,
            floor.offsets,
            floor.coordinates,
            floor.minima,
            need,
            spare,
            allowed,
        )

    def above(self, floor: Floor, need: int, allowed: Array) -> Candidates:
        passed, read = self._meeting(floor, need, np.iinfo(np.int32).max, allowed)
        return Candidates.unproven(read, passed)

    def covered(self, floor: Floor, need: int, spare: int, allowed: Array) -> Array:
        return self._meeting(floor, need, spare, allowed)[0]

    def below(self, ceiling: Ceiling, missing: int, allowed: Array) -> Candidates:
        spare = missing * ceiling.slack
        passed, read = _below(*self._rows, self.arrays["minima"], ceiling.maxima, spare, allowed)
        return Candidates.unproven(read, passed)
