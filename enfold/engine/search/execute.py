"""Finding the matches in each segment, by dominance and then verification.

Searches, batches, joins, training and the benchmarks all find their matches here.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.protocols import Coder, Query
from enfold.engine.search.screen import Screen, screen_for
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.jit import frozen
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
    required: "Matcher | None" = None  # of the elements that every match must hold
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

    def bitmap(self, words: int) -> Array:
        """Of all the matches."""
        return frozen(self.candidates._replace(doubtful=self.verified.rows).bitmap(words))

    def proven(self, size: int, within: bool) -> Matches:
        """The proven rows, one by one. `size` is the query's."""
        rows = self.candidates._replace(doubtful=bitmaps.NO_ROWS).rows()
        if len(planes := self.candidates.met):
            matched = bitmaps.numbers_at(frozen(planes), rows)
        else:
            matched = np.full(len(rows), size, np.int32)
        missing = size - matched if len(planes) and not within else np.zeros(len(rows), np.int32)
        return Matches(rows, matched, missing, np.zeros(len(rows)))


def _screened(matcher: Matcher, layout: Layout, allowed: Array) -> Candidates:
    if not matcher.verdicts or layout not in matcher.verdicts:
        return matcher.screen.candidates(layout, allowed)
    verdict = matcher.verdicts[layout]
    passed = verdict.passed & allowed
    offered = Candidates.split(allowed, passed, verdict.doubtful & passed, verdict.met)
    return matcher.screen.judged(offered, layout)


def _dominance(matcher: Matcher, layout: Layout, sets: Ragged, allowed: Array) -> Candidates:
    screen, required, words = matcher.screen, matcher.required, len(allowed)
    if required:
        holding = required.screen.candidates(layout, allowed)
        allowed = frozen(holding.bitmap(words))
    candidates = _screened(matcher, layout, allowed)
    if matcher.goal.or_complete and screen.ceiling:  # Without one, every row has passed.
        # The floor asks for one pair. A set of staples alone has none, and lies under the ceiling.
        complete = Screen(None, 0, ceiling=screen.ceiling).candidates(layout, allowed)
        rows = bitmaps.to_rows(candidates.bitmap(words) | complete.bitmap(words))
        candidates = candidates._replace(
            doubtful=rows, prefiltered=max(len(rows), candidates.prefiltered)
        )
    if required and len(holding.doubtful):
        held = execute(required, layout, sets, frozen(candidates.bitmap(words)))
        candidates = candidates.among(held.bitmap(words))
    return candidates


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
    candidates = _dominance(matcher, layout, sets, allowed)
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


def seqs_of(found: Sequence[Found], snapshot: Snapshot) -> Array:
    """Of all the matches that `execute_all` gave."""
    by_part = zip(snapshot.parts, found, strict=True)
    seqs = (part.segment.rows.seq[in_part.rows()] for part, in_part in by_part)
    return np.concatenate([np.zeros(0, np.int64), *seqs])
