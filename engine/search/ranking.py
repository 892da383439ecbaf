"""Choosing one page of hits from the matches of all segments."""

from bisect import bisect_right
from typing import NamedTuple, TypeAlias

from enfold.engine.search.funnel import UNLIMITED, Found
from enfold.engine.segments.segment import Segment
from enfold.index import bitmaps
from enfold.index.verify.pairing import best

Rank: TypeAlias = tuple[int, int, float, int]
"""missing, -matched, distance, seq. Hits come in ascending order of it."""

FIRST: Rank = (-1, 0, 0.0, 0)

Ranked: TypeAlias = tuple[int, int, float, int, int, int, Segment]
"""A rank, then matched, the row and its segment. No two have the same seq."""


class Order(NamedTuple):
    within: bool
    by_overlap: bool  # False puts 0 in the place of -matched, and allows no proven rows
    after: Rank


def _proven(found: Found, size: int, order: Order, last_row: int, limit: int) -> list[Ranked]:
    """Proven rows are at distance 0, so they rank by their pairs and then by row."""
    segment, (_, _, _, proven, planes, listed), _ = found
    seq, (missing, overlap, distance, _) = segment.seq, order.after
    start = len(seq) if distance else last_row + 1
    if not len(planes):
        if missing > 0:
            return []
        if len(listed):
            first = listed.searchsorted(start) if start else 0
            rows = listed[first : first + limit]
        else:
            rows = bitmaps.first_rows(proven, start, limit)
        return [(0, -size, 0.0, seq[row], size, row, segment) for row in rows.tolist()]
    last_pairs = UNLIMITED if order.after is FIRST else -overlap
    top, pairs = bitmaps.top_rows(proven, planes, last_pairs, start, limit)
    return [
        (0 if order.within else size - met, -met, 0.0, seq[row], met, row, segment)
        for row, met in zip(top.tolist(), pairs.tolist(), strict=True)
    ]


def first(everything: list[Found], size: int, order: Order, limit: int) -> list[Ranked]:
    """The first `limit` matches behind `order.after`, for a query of `size` elements."""
    ranked: list[Ranked] = []
    for found in everything:
        segment, candidates, matches = found
        last_row = -1 if order.after is FIRST else bisect_right(segment.seq, order.after[3]) - 1
        if candidates.proven_count:
            ranked += _proven(found, size, order, last_row, limit)
        if len(matches.rows):
            places = best(*matches, order.by_overlap, (*order.after[:3], last_row), limit)
            seq, weight = segment.seq, -order.by_overlap
            ranked += [
                (missing, weight * matched, distance, seq[row], matched, row, segment)
                for row, matched, missing, distance in zip(
                    *[field[places].tolist() for field in matches], strict=True
                )
            ]
    ranked.sort()
    return ranked[:limit]
