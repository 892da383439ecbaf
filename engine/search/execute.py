"""Step 2 of a search: the matches in each segment, by dominance and then verification.

Searches, batches, joins, training and the benchmarks all find their matches here.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.base import Coder, Query
from enfold.engine.search.screen import Screen, screen_for
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.layout import Candidates, Layout
from enfold.index.verify.pairing import HOLDS_ANY, NO_MATCHES, Goal, Matches
from enfold.schema.arrays import Array, DeviceVerdict, Ragged


class Matcher(NamedTuple):
    """A plan with its stand-ins and its floor: all that is needed to test a segment."""

    query: Query
    goal: Goal
    screen: Screen
    exclusion: Query | None = None
    verifies: bool = True
    takes_proofs: bool = True  # False verifies every candidate, even a proven one.
    verdicts: Mapping[Layout, DeviceVerdict] | None = None  # of dominance that the GPU did ahead

    @classmethod
    def of(
        cls,
        coder: Coder,
        query: Query,
        goal: Goal,
        exclusion: Query | None = None,
        verifies: bool = True,
    ) -> "Matcher":
        return cls(query, goal, screen_for(coder, query, goal), exclusion, verifies)


class Found(NamedTuple):
    """The matches in one segment: the proven rows of `candidates`, and `verified`."""

    candidates: Candidates
    verified: Matches
    excluded: Sequence[str] = ()  # the stored elements that dropped a would-be match

    @property
    def total(self) -> int:
        return self.candidates.proven_count + len(self.verified.rows)

    def rows(self) -> Array:
        """Of all the matches, ascending."""
        return self.candidates._replace(doubtful=self.verified.rows).rows()


def _dominance(matcher: Matcher, layout: Layout, allowed: Array) -> Candidates:
    if not matcher.verdicts or layout not in matcher.verdicts:
        return matcher.screen.candidates(layout, allowed)
    verdict = matcher.verdicts[layout]
    passed = verdict.passed & allowed
    offered = Candidates.split(allowed, passed, verdict.doubtful & passed, verdict.met)
    return matcher.screen.judged(offered, layout)


def _verified(query: Query, sets: Ragged, rows: Array, goal: Goal) -> Matches:
    return query.verify(sets, rows, goal) if len(rows) else NO_MATCHES


def _all_tied(rows: Array) -> Matches:
    """Unverified, so they come in the order of insertion."""
    zeros = np.zeros(len(rows), np.int32)
    return Matches(rows, zeros, zeros, np.zeros(len(rows)))


def _without_excluded(found: Found, exclusion: Query, sets: Ragged) -> Found:
    """Only a verified match drops a set. If dominance did, a leak would hide a true match."""
    candidates, verified, _ = found
    dropped = _verified(exclusion, sets, verified.rows, HOLDS_ANY).rows
    excluded = exclusion.names.found_in(sets, dropped) if exclusion.names else ()
    return Found(candidates, verified.where(~np.isin(verified.rows, dropped)), excluded)


def execute(
    matcher: Matcher, layout: Layout, sets: Ragged, allowed: Array, watch: Stopwatch | None = None
) -> Found:
    """The matches among the allowed rows of one segment, given its codes and its elements."""
    watch = watch or Stopwatch()
    candidates = _dominance(matcher, layout, allowed)
    if matcher.exclusion or not (matcher.verifies and matcher.takes_proofs):
        candidates = candidates.without_proof()
    watch.lap("dominance")
    if matcher.verifies:
        found = Found(candidates, _verified(matcher.query, sets, candidates.doubtful, matcher.goal))
    else:
        found = Found(candidates, _all_tied(candidates.doubtful))
    if matcher.exclusion:
        found = _without_excluded(found, matcher.exclusion, sets)
    watch.lap("verification")
    budget.current().check_time()
    return found


def execute_all(
    matcher: Matcher, snapshot: Snapshot, allowed: Sequence[Array], watch: Stopwatch | None = None
) -> list[Found]:
    """For each part of the snapshot. `allowed` has a bitmap for each."""
    return [
        execute(matcher, part.segment.layout, part.segment.rows.elements, rows, watch)
        for part, rows in zip(snapshot.parts, allowed, strict=True)
    ]
