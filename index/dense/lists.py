"""Dense codes, stored as integer rows in FAISS IVF lists.

Each list keeps the coordinate-wise maximum and minimum of its codes. Dominance is monotone, so
no code in a list passes a test that the list's bound fails, and the list is skipped whole.
"""

from typing import Self

import numpy as np

from enfold.index.jit import frozen, kernel
from enfold.index.layout import same_arrays
from enfold.index.neighbours import group
from enfold.index.pointers import Bytes, Pinned, cast
from enfold.index.search import structs
from enfold.index.search.lists import reaches
from enfold.schema.arrays import Array, Codes, offsets_of

ROWS_PER_LIST = 16
MAX_LISTS = 2048


@kernel
def passing_pairs(floors: Array, codes: Array, most: int) -> Array:
    """[pairs, 2]: the first `most` places of a floor and of a code that reaches it."""
    pairs, found, width = np.empty((most, 2), np.int64), 0, codes.shape[1]
    floors, codes = np.ascontiguousarray(floors), np.ascontiguousarray(codes)
    for number in range(len(floors)):
        floor = cast(Bytes, floors.ctypes.data) + number * width
        for row in range(len(codes)):
            if reaches(cast(Bytes, codes.ctypes.data) + row * width, floor, width):
                pairs[found, 0], pairs[found, 1] = number, row
                found += 1
                if found == most:
                    return pairs
    return pairs[:found]


class Lists:
    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = {name: frozen(array) for name, array in arrays.items()}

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
        starts, members = self.arrays["starts"], self.arrays["members"]
        if not np.array_equal(np.sort(members), np.arange(len(sizes))):
            return False
        if starts[0] or starts[-1] != len(sizes) or (np.diff(starts) <= 0).any():
            return False
        return same_arrays(self.arrays, self._arranged(codes.dense(), sizes, starts, members))

    def pinned(self) -> dict[str, Pinned]:
        count, width = self.arrays["maxima"].shape
        return {"lists": Pinned(structs.Lists, self.arrays | {"count": count, "width": width})}
