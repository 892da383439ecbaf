"""Step 3 of a search: from the matches of each segment to what the reply needs.

A collector looks at one segment at a time. What it gives is plain data that holds no segment,
and merges with what it gave for others, wherever those were searched.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

from enfold.engine.search.execute import Found
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps
from enfold.index.layout import Candidates
from enfold.index.ranking import best
from enfold.index.verify.pairing import UNLIMITED, Matches

Collected = TypeVar("Collected")


class Collector(Protocol[Collected]):
    def collect(self, place: int, part: Part, found: Found) -> Collected:
        """`place` is the part's, in its snapshot."""

    def merge(self, several: Sequence[Collected]) -> Collected:
        """Of any number, also none, and in any order."""


def collect(
    collector: Collector[Collected], snapshot: Snapshot, found: Sequence[Found]
) -> Collected:
    each = list(map(collector.collect, range(len(found)), snapshot.parts, found))
    return each[0] if len(each) == 1 else collector.merge(each)


class Funnel(NamedTuple):
    """How many sets were left after each stage."""

    sets: int = 0
    prefiltered: int = 0
    dominated: int = 0
    matched: int = 0

    @property
    def leakage(self) -> float:
        return (self.dominated - self.matched) / max(1, self.sets - self.matched)


class Counts:
    def collect(self, place: int, part: Part, found: Found) -> Funnel:
        return Funnel(part.sets, found.candidates.prefiltered, found.candidates.passed, found.total)

    def merge(self, several: Sequence[Funnel]) -> Funnel:
        return Funnel(*map(sum, zip(*several, strict=True)))


class Ranked(NamedTuple):
    """A match. Hits come in the order of the fields up to `seq`, which no two sets share."""

    missing: int
    minus_overlap: int  # minus `matched`, or 0 where that does not rank
    distance: float
    seq: int
    matched: int = 0
    part: int = 0  # With the row, this says where in the snapshot the set is.
    row: int = 0


BEFORE_ALL = Ranked(missing=-1, minus_overlap=0, distance=0.0, seq=0)


class TopHits(NamedTuple):
    """Collects the first `limit` matches behind `after`, in order."""

    limit: int
    size: int  # of the query
    within: bool
    by_overlap: bool = True  # False allows no proven rows, which come ranked by overlap
    after: Ranked = BEFORE_ALL

    def collect(self, place: int, part: Part, found: Found) -> list[Ranked]:
        if not self.limit:
            return []
        seq, ranked = part.segment.seq, []
        last_row = -1 if self.after is BEFORE_ALL else bisect_right(seq, self.after.seq) - 1
        if found.candidates.proven_count:
            ranked += self._proven(place, seq, found.candidates, last_row)
        if len(found.verified.rows):
            ranked += self._verified(place, seq, found.verified, last_row)
        ranked.sort()
        return ranked[: self.limit]

    def merge(self, several: Sequence[list[Ranked]]) -> list[Ranked]:
        return sorted(match for ranked in several for match in ranked)[: self.limit]

    def _proven(
        self, place: int, seq: Sequence[int], candidates: Candidates, last_row: int
    ) -> list[Ranked]:
        """Proven rows are at distance 0, so they rank by their pairs and then by row."""
        limit, size, within, _, after = self
        start = len(seq) if after.distance else last_row + 1
        if len(candidates.met):
            most = UNLIMITED if after is BEFORE_ALL else -after.minus_overlap
            rows, pairs = bitmaps.top_rows(candidates.proven, candidates.met, most, start, limit)
            return [
                Ranked(0 if within else size - met, -met, 0.0, seq[row], met, place, row)
                for row, met in zip(rows.tolist(), pairs.tolist(), strict=True)
            ]
        if after.missing > 0:  # These miss nothing, so they were on earlier pages.
            return []
        if len(listed := candidates.proven_rows):
            first = listed.searchsorted(start) if start else 0
            rows = listed[first : first + limit]
        else:
            rows = bitmaps.first_rows(candidates.proven, start, limit)
        return [Ranked(0, -size, 0.0, seq[row], size, place, row) for row in rows.tolist()]

    def _verified(
        self, place: int, seq: Sequence[int], matches: Matches, last_row: int
    ) -> list[Ranked]:
        after = (self.after.missing, self.after.minus_overlap, self.after.distance, last_row)
        chosen = best(*matches, self.by_overlap, after, self.limit)
        return [
            Ranked(missing, -matched * self.by_overlap, distance, seq[row], matched, place, row)
            for row, matched, missing, distance in zip(
                *[field[chosen].tolist() for field in matches], strict=True
            )
        ]
