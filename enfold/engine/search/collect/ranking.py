"""The collector that picks one page of hits."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from enfold.engine.metadata.field import Field
from enfold.engine.metadata.values import Key, Scalar, key_of
from enfold.engine.search.execute import Found, execute
from enfold.engine.search.stand_ins import Preference
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Part
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.layout import Candidates
from enfold.index.ranking import add_weight, best
from enfold.index.verify.pairing import UNLIMITED, Matches
from enfold.schema.arrays import Array

_NO_LEADS, _NO_SCORES = frozen(bitmaps.NO_ROWS), np.zeros(0)

Lead: TypeAlias = tuple[Any, ...]
"""A set's place under `sort`: (0, its key), or (1,) if it lacks the field. () without a sort."""


@dataclass(frozen=True)
class _Reversed:
    key: Key

    def __lt__(self, other: "_Reversed") -> bool:
        return other.key < self.key


class Sort(NamedTuple):
    """A set with a list in the field goes by the item that would come first."""

    field: str
    descending: bool

    @classmethod
    def read(cls, sort: str) -> "Sort":
        return cls(sort.removeprefix("-"), sort.startswith("-"))

    def ranks(self, field: Field) -> Array:
        return field.greatest_ranks if self.descending else field.least_ranks

    def value(self, field: Field, row: int) -> Scalar | None:
        rank = int(self.ranks(field)[row])
        if rank >= len(field.keys):
            return None
        place = len(field.keys) - 1 - rank if self.descending else rank
        return field.spelling(place, lambda rows: row in rows)

    def lead(self, value: Scalar | None) -> Lead:
        if value is None:
            return (1,)
        return 0, _Reversed(key_of(value)) if self.descending else key_of(value)

    def doubled_rank(self, lead: Lead, field: Field) -> int:
        """Of a lead from any segment. It is odd if the lead falls between two of this one's."""
        if len(lead) < 2:
            return 2 * len(field.keys) if lead else -2
        key = lead[1].key if self.descending else lead[1]
        doubled = bisect_left(field.keys, key) + bisect_right(field.keys, key) - 1
        return 2 * (len(field.keys) - 1) - doubled if self.descending else doubled


class Ranked(NamedTuple):
    """A match. Hits come in the order of the fields up to `seq`, which no two sets share."""

    lead: Lead
    missing: int
    minus_score: float
    minus_overlap: int  # minus `matched`, or 0 where that does not rank
    distance: float
    seq: int
    matched: int = 0
    part: int = 0  # With the row, this says where in the snapshot the set is.
    row: int = 0


BEFORE_ALL = Ranked(lead=(), missing=-1, minus_score=0.0, minus_overlap=0, distance=0.0, seq=0)


class TopHits(NamedTuple):
    """Collects the first `limit` matches behind `after`, in order."""

    limit: int
    size: int  # of the query
    within: bool
    by_overlap: bool = True  # False allows no proven rows, which come ranked by overlap
    after: Ranked = BEFORE_ALL
    sort: Sort | None = None
    preferences: Sequence[Preference] = ()

    def collect(self, place: int, part: Part, found: Found) -> list[Ranked]:
        if not self.limit:
            return []
        segment, ranked = part.segment, []
        last_row = -1 if self.after is BEFORE_ALL else bisect_right(segment.seq, self.after.seq) - 1
        holders = self._holders(part, found) if self.preferences and found.total else []
        if found.candidates.proven_count and (self.sort or holders):
            proven = found.proven(self.size, self.within)
            ranked += self._listed(place, segment, proven, holders, last_row)
        elif found.candidates.proven_count:
            ranked += self._proven(place, segment.seq, found.candidates, last_row)
        if len(found.verified.rows):
            ranked += self._listed(place, segment, found.verified, holders, last_row)
        ranked.sort()
        return ranked[: self.limit]

    def merge(self, several: Sequence[list[Ranked]]) -> list[Ranked]:
        return sorted(match for ranked in several for match in ranked)[: self.limit]

    def _holders(self, part: Part, found: Found) -> list[Array]:
        """For each preference, a bitmap of the matches that hold it."""
        layout, sets, words = part.segment.layout, part.segment.rows.elements, len(part.live)
        matches = found.bitmap(words)
        return [
            execute(preference.matcher, layout, sets, matches).bitmap(words)
            for preference in self.preferences
        ]

    def _proven(
        self, place: int, seq: Sequence[int], candidates: Candidates, last_row: int
    ) -> list[Ranked]:
        """Straight from the bitmap. All are at distance 0, so they rank by pairs and by row."""
        limit, size, after = self.limit, self.size, self.after
        start = len(seq) if after.distance else last_row + 1
        if len(candidates.met):
            most = UNLIMITED if after is BEFORE_ALL else -after.minus_overlap
            page = (most, start, limit, UNLIMITED if self.within else size)
            rows, pairs = bitmaps.top_rows(candidates.proven, candidates.met, *page)
            return [
                Ranked(
                    (), 0 if self.within else size - met, 0.0, -met, 0.0, seq[row], met, place, row
                )
                for row, met in zip(rows.tolist(), pairs.tolist(), strict=True)
            ]
        if after.missing > 0:  # These miss nothing, so they were on earlier pages.
            return []
        if len(listed := candidates.proven_rows):
            first = listed.searchsorted(start) if start else 0
            rows = listed[first : first + limit]
        else:
            rows = bitmaps.first_rows(candidates.proven, start, limit)
        return [Ranked((), 0, 0.0, -size, 0.0, seq[row], size, place, row) for row in rows.tolist()]

    def _listed(
        self, place: int, segment: Segment, matches: Matches, holders: list[Array], last_row: int
    ) -> list[Ranked]:
        sort, after, leads, after_lead = self.sort, self.after, _NO_LEADS, 0
        if sort:
            field = segment.metadata.field(sort.field)
            leads, after_lead = sort.ranks(field), sort.doubled_rank(after.lead, field)
        scores = np.zeros(len(matches.rows)) if holders else _NO_SCORES
        for preference, bitmap in zip(self.preferences, holders, strict=True):
            add_weight(scores, matches.rows, bitmap, preference.weight)
        if after is not BEFORE_ALL or len(matches.rows) > self.limit:
            place_after = (after.missing, after.minus_score, after.minus_overlap, after.distance)
            start = (after_lead, *place_after, last_row)
            chosen = best(matches, leads, scores, self.by_overlap, start, self.limit)
            matches, scores = matches.where(chosen), scores[chosen] if holders else scores
        columns = [column.tolist() for column in matches]
        columns.append(scores.tolist() if holders else [0.0] * len(matches.rows))
        return [
            Ranked(
                sort.lead(sort.value(field, row)) if sort else (),
                missing,
                -score,
                -matched * self.by_overlap,
                distance,
                segment.seq[row],
                matched,
                place,
                row,
            )
            for row, matched, missing, distance, score in zip(*columns, strict=True)
        ]
