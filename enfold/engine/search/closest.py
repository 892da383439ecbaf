"""`closest`: a loop around execute, which widens the tolerance until enough sets match.

Where dominance lets too many sets through, a scan bounds every set's distance from below, and the
loop widens the rows that it executes on instead.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from enfold.engine.protocols import Query, Scanner
from enfold.engine.search.collect.base import collect
from enfold.engine.search.collect.ranking import BEFORE_ALL, Ranked, TopHits
from enfold.engine.search.execute import Found, Matcher, execute_all
from enfold.engine.search.screen import OPEN
from enfold.engine.search.stand_ins import Resolved
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.verify.pairing import Goal
from enfold.schema.arrays import Array

WIDENINGS = 12  # doublings of the tolerance, after which it is dropped altogether
ANY_DISTANCE = 1e100
SCANNED_PER_VERIFIED = 16  # sets, in the same time

Elsewhere: TypeAlias = Callable[[Matcher, TopHits], list[Ranked]]
"""Executes and collects in the shards, for a front that widens on their behalf."""


class Closest(NamedTuple):
    snapshot: Snapshot
    goal: Goal
    resolved: Resolved
    limit: int
    watch: Stopwatch
    after: Ranked = BEFORE_ALL  # Only the sets behind it count.
    elsewhere: Elsewhere | None = None

    def find(self, query: Query, allowed: Sequence[Array]) -> tuple[Matcher, list[Found]]:
        """Matches among which are the `limit` closest, and the matcher that found them."""
        if query.tolerance is None:  # Elements are equal or not, so there is nothing to widen.
            return self._execute(query, self.goal, allowed)
        complete, tolerance = self.goal._replace(max_missing=0), query.tolerance or 1e-3
        scanner = self.snapshot.kind.scanner
        scanner = scanner if scanner and scanner.can_bound(query) else None
        # Dominance goes on until it would have cost more than the scan, in sets to verify.
        spare = sum(map(bitmaps.count, allowed)) / SCANNED_PER_VERIFIED
        goal, is_wide_enough = complete, False
        for _ in range(WIDENINGS + 1 if 0 < self.limit < self.snapshot.count else 0):
            matcher = self._matcher(query.widened(tolerance), goal)
            if scanner and (spare := spare - self._passing(matcher, allowed)) < self.limit:
                return self._scan(scanner, query, allowed)
            found = execute_all(matcher, self.snapshot, allowed, self.watch)
            if is_wide_enough:
                return matcher, found
            if len(ranked := self._first(matcher, found)) == self.limit:
                # No pair of a nearer set can be further apart than the last hit's total distance.
                bound = ranked[-1].distance * (1 + 1e-9) + 1e-9
                if bound <= tolerance:
                    return matcher, found
                goal, tolerance, is_wide_enough = complete._replace(max_total=bound), bound, True
                continue
            if (matcher.query.tolerance or 0) < tolerance * (1 - 1e-6):  # No cosine is lower.
                break
            tolerance *= 2
        if not self.limit:
            allowed = [np.zeros_like(rows) for rows in allowed]
        return self.everything(query, allowed)

    def everything(self, query: Query, allowed: Sequence[Array]) -> tuple[Matcher, list[Found]]:
        """All the allowed sets, with their distances."""
        matcher = self._unbounded(query)
        return matcher, execute_all(matcher, self.snapshot, allowed, self.watch)

    def _unbounded(self, query: Query) -> Matcher:
        """Matches at any distance, so no floor could rule a set out."""
        exclusion, required = self.resolved.exclusion, self.resolved.required
        wide = query.widened(ANY_DISTANCE)
        return Matcher(wide, self.goal, OPEN, exclusion, required=required, takes_proofs=False)

    def _passing(self, matcher: Matcher, allowed: Sequence[Array]) -> int:
        parts = zip(self.snapshot.parts, allowed, strict=True)
        return sum(
            matcher.screen.candidates(part.segment.layout, rows).passed for part, rows in parts
        )

    def _scan(
        self, scanner: Scanner, query: Query, allowed: Sequence[Array]
    ) -> tuple[Matcher, list[Found]]:
        """Verifies in the order of the bounds, until none is left under the last hit's distance."""
        rows, matcher = list(map(bitmaps.to_rows, allowed)), self._unbounded(query)
        bounds = [
            scanner.least_totals(query, part.segment, some, self.goal.within)
            for part, some in zip(self.snapshot.parts, rows, strict=True)
        ]
        ascending = np.sort(np.concatenate(bounds))
        self.watch.lap("dominance")
        count = 2 * self.limit + int(ascending.searchsorted(self.after.distance))
        while True:
            cut = ascending[count - 1] if count < len(ascending) else np.inf
            chosen = [
                frozen(bitmaps.from_rows(some[least <= cut], len(bitmap)))
                for some, least, bitmap in zip(rows, bounds, allowed, strict=True)
            ]
            found = execute_all(matcher, self.snapshot, chosen, self.watch)
            ranked, needed = self._first(matcher, found), len(ascending)
            # A set that misses an element comes after all that miss none, whatever its bound.
            if len(ranked) == self.limit and not ranked[-1].missing:
                needed = int(ascending.searchsorted(ranked[-1].distance, "right"))
            if needed <= count:
                return matcher, found
            count = min(needed, 4 * count)

    def rows(self, query: Query, allowed: Sequence[Array]) -> list[Array]:
        """The rows of the hits, for each part."""
        ranked = self._first(*self.find(query, allowed))
        places = range(len(allowed))
        return [np.array([hit.row for hit in ranked if hit.part == place]) for place in places]

    def _execute(
        self, query: Query, goal: Goal, allowed: Sequence[Array]
    ) -> tuple[Matcher, list[Found]]:
        matcher = self._matcher(query, goal)
        return matcher, execute_all(matcher, self.snapshot, allowed, self.watch)

    def _matcher(self, query: Query, goal: Goal) -> Matcher:
        matcher = self.resolved._replace(query=query).matcher(self.snapshot, goal)
        self.watch.lap("floor")
        return matcher._replace(takes_proofs=False)  # They rank by overlap, and this does not.

    def _first(self, matcher: Matcher, found: Sequence[Found]) -> list[Ranked]:
        top = TopHits(
            self.limit, size=0, within=self.goal.within, by_overlap=False, after=self.after
        )
        if self.elsewhere:
            return self.elsewhere(matcher, top)
        return collect(top, self.snapshot, found)
