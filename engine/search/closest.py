"""`closest`: a loop around execute, which widens the tolerance until enough sets match."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.base import Query
from enfold.engine.search.collectors import collect
from enfold.engine.search.execute import Found, Matcher, execute_all
from enfold.engine.search.ranking import Ranked, TopHits
from enfold.engine.search.stand_ins import Resolved
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.verify.pairing import Goal
from enfold.schema.arrays import Array

WIDENINGS = 12  # doublings of the tolerance, after which it is dropped altogether


class Closest(NamedTuple):
    snapshot: Snapshot
    goal: Goal
    resolved: Resolved
    limit: int
    watch: Stopwatch

    def find(self, query: Query, allowed: Sequence[Array]) -> tuple[Matcher, list[Found]]:
        """Matches among which are the `limit` closest, and the matcher that found them."""
        if query.tolerance is None:  # Elements are equal or not, so there is nothing to widen.
            return self._execute(query, self.goal, allowed)
        complete, tolerance = self.goal._replace(max_missing=0), query.tolerance or 1e-3
        for _ in range(WIDENINGS if 0 < self.limit < self.snapshot.count else 0):
            matcher, found = self._execute(query.widened(tolerance), complete, allowed)
            if len(ranked := self._first(found)) == self.limit:
                # No pair of a nearer set can be further apart than the last hit's total distance.
                bound = ranked[-1].distance * (1 + 1e-9) + 1e-9
                if bound <= tolerance:
                    return matcher, found
                bounded = complete._replace(max_total=bound)
                return self._execute(query.widened(bound), bounded, allowed)
            if (matcher.query.tolerance or 0) < tolerance * (1 - 1e-6):  # No cosine is lower.
                break
            tolerance *= 2
        if not self.limit:
            allowed = [np.zeros_like(rows) for rows in allowed]
        return self._execute(query.widened(1e100), self.goal, allowed)

    def rows(self, query: Query, allowed: Sequence[Array]) -> list[Array]:
        """The rows of the hits, for each part."""
        ranked = self._first(self.find(query, allowed)[1])
        places = range(len(allowed))
        return [np.array([hit.row for hit in ranked if hit.part == place]) for place in places]

    def _execute(
        self, query: Query, goal: Goal, allowed: Sequence[Array]
    ) -> tuple[Matcher, list[Found]]:
        matcher = self.resolved._replace(query=query).matcher(self.snapshot, goal)
        matcher = matcher._replace(takes_proofs=False)  # They rank by overlap, and this does not.
        self.watch.lap("floor")
        return matcher, execute_all(matcher, self.snapshot, allowed, self.watch)

    def _first(self, found: Sequence[Found]) -> list[Ranked]:
        top = TopHits(self.limit, size=0, within=self.goal.within, by_overlap=False)
        return collect(top, self.snapshot, found)
