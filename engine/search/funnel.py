"""The path of one query through one segment: dominance, then verification."""

from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.base import Coder, Query
from enfold.engine.segments.segment import Segment
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.layout import Candidates, Layout
from enfold.index.verify.pairing import Goal, Matches
from enfold.schema.arrays import Array, Ceiling, Floor, Ragged

UNLIMITED = 1 << 40
NO_MATCHES = Matches(bitmaps.NO_ROWS, bitmaps.NO_ROWS, bitmaps.NO_ROWS, np.zeros(0))


class Screen(NamedTuple):
    """The dominance test that every match passes. Only `within` has a ceiling."""

    floor: Floor | None
    need: int  # clauses to meet
    spare: int = UNLIMITED  # by how many they may fall short of a set's size
    ceiling: Ceiling | None = None
    missing: int = 0
    proves: bool = True

    def __call__(self, layout: Layout, allowed: Array) -> Candidates:
        """Those of a layout's allowed rows that pass."""
        floor, need, spare, ceiling, missing, proves = self
        if ceiling is None:
            assert floor is not None
            return layout.above(floor, need, allowed)
        if floor is not None:
            allowed = frozen(layout.covered(floor, need, spare, allowed))
        candidates = layout.below(ceiling, missing, allowed)
        return candidates if proves else without_proof(candidates)


class Found(NamedTuple):
    """The matches in one segment are `matches` and the proven rows of `candidates`."""

    segment: Segment
    candidates: Candidates
    matches: Matches


def screen_for(coder: Coder, query: Query, goal: Goal, staples: int = 0) -> Screen:
    if not goal.within:
        need = max(query.size - goal.max_missing, goal.min_overlap)
        floor = coder.floor(query, need == query.size)
        return Screen(floor, len(floor.exact) if need == query.size else need)

    ceiling = coder.ceiling(query)
    # Each pair meets a clause of the floor, and a clause of its own if elements pair only once.
    need, spare = min(goal.min_overlap, 1), UNLIMITED
    if query.pairs_once:
        need, spare = goal.min_overlap, goal.max_missing + staples
    overlap = coder.floor(query, False) if need or (goal.max_missing and query.pairs_once) else None
    return Screen(overlap, need, spare, ceiling, goal.max_missing, not goal.min_overlap)


def all_rows(candidates: Candidates) -> Array:
    if not candidates.proven_count:
        return candidates.doubtful
    if len(candidates.proven_rows):
        return candidates.proven_rows
    return bitmaps.to_rows(
        candidates.proven | bitmaps.from_rows(candidates.doubtful, len(candidates.proven))
    )


def without_proof(candidates: Candidates) -> Candidates:
    """With every row left to verify, for searches that must look at each one."""
    return candidates._replace(doubtful=all_rows(candidates), proven_count=0)


def verified(query: Query, sets: Ragged, rows: Array, goal: Goal) -> Matches:
    return query.verify(sets, rows, goal) if len(rows) else NO_MATCHES


def unverified(rows: Array) -> Matches:
    """All tied, so they come in the order of insertion."""
    zeros = np.zeros(len(rows), np.int32)
    return Matches(rows, zeros, zeros, np.zeros(len(rows)))
