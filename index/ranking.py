"""Choosing the best few of many matches."""

from typing import TypeAlias

import numpy as np

from enfold.index.bitmaps import holds
from enfold.index.jit import kernel
from enfold.index.verify.pairing import Matches
from enfold.schema.arrays import Array

Rank: TypeAlias = tuple[int, int, float, int, float, int]
"""Twice the lead, missing, minus the score, minus the overlap, distance and row. Least is best.

Leads are doubled so that a cursor can name a place between two of them.
"""


@kernel
def add_weight(scores: Array, rows: Array, holders: Array, weight: float) -> None:
    """To the score of each row that the bitmap `holders` has."""
    for place, row in enumerate(rows):
        scores[place] += weight * holds(holders, row)


@kernel
def best(
    matches: Matches, leads: Array, scores: Array, by_overlap: bool, after: Rank, limit: int
) -> Array:
    """The places, in no order, of the first `limit` matches that rank behind `after`.

    `leads` has a number for each row of the segment, and `scores` one for each match. Either may
    be empty, and then counts as 0. So does the overlap without `by_overlap`.
    """
    rows, matched, missing, distance = matches
    weight = -1 if by_overlap else 0

    def rank(place: int) -> Rank:
        lead = 2 * leads[np.uint64(rows[place])] if len(leads) else 0
        score = scores[place] if len(scores) else 0.0
        overlap = weight * matched[place]
        return lead, missing[place] + 0, -score, overlap, distance[place], rows[place] + 0

    heap = np.empty(min(limit, len(rows)), np.int64)  # the worst is on top
    size, worst = 0, after
    for place in range(len(rows) if limit else 0):
        offered = rank(place)
        if (size == len(heap) and offered > worst) or offered <= after:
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
        worst = rank(heap[0])
    return heap[:size]
