"""Choosing the best few of many matches."""

import numpy as np

from enfold.index.jit import kernel
from enfold.schema.arrays import Array


@kernel
def best(
    rows: Array,
    matched: Array,
    missing: Array,
    distance: Array,
    by_overlap: bool,
    after: tuple[int, int, float, int],
    limit: int,
) -> Array:
    """The places, in no order, of the first `limit` matches that rank behind `after`.

    A rank is (missing, -matched, distance, row), with 0 for -matched unless `by_overlap`.
    """
    weight = -1 if by_overlap else 0

    def rank(place: int) -> tuple[int, int, float, int]:
        return missing[place] + 0, weight * matched[place], distance[place], rows[place] + 0

    heap = np.empty(min(limit, len(rows)), np.int64)  # the worst is on top
    size = 0
    for place in range(len(rows) if limit else 0):
        offered = rank(place)
        if offered <= after or (size == len(heap) and offered > rank(heap[0])):
            continue
        if size < len(heap):
            at = size
            size += 1
            while at and rank(heap[(at - 1) // 2]) < offered:
                heap[at] = heap[(at - 1) // 2]
                at = (at - 1) // 2
        else:
            at = 0
            while 2 * at + 1 < size:
                child = 2 * at + 1
                if child + 1 < size and rank(heap[child + 1]) > rank(heap[child]):
                    child += 1
                if rank(heap[child]) < offered:
                    break
                heap[at] = heap[child]
                at = child
        heap[at] = place
    return heap[:size]
