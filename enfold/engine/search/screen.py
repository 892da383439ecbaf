"""The dominance test of one query, and the rules for what passing it proves."""

from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.choices import ChoiceQuery
from enfold.engine.protocols import Coder, Query
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.layout import Candidates, Layout
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.arrays import Array, Ceiling, Floor


class Screen(NamedTuple):
    """The test that every match passes. Only `within` has a ceiling."""

    floor: Floor | None
    need: int  # clauses to meet
    spare: int = UNLIMITED  # by how many they may fall short of a set's size
    ceiling: Ceiling | None = None
    missing: int = 0  # elements that may lift a code over the ceiling

    def candidates(self, layout: Layout, allowed: Array) -> Candidates:
        """Those of a layout's allowed rows that pass, tested on the CPU."""
        floor, need, spare, ceiling, missing = self
        if ceiling is None:
            assert floor is not None
            return self.judged(layout.above(floor, need, allowed), layout)
        if floor is not None:
            allowed = frozen(layout.covered(floor, need, spare, allowed))
        return self.judged(layout.below(ceiling, missing, allowed), layout)

    def judged(self, offered: Candidates, layout: Layout) -> Candidates:
        """Keeps the proofs that hold, whether the CPU or the GPU offered them."""
        floor, need, _, ceiling, missing = self
        if not offered.proven_count:
            return offered
        if layout.size_planes is None:
            return offered.without_proof()
        if ceiling is None:
            # Each exact clause that a row met is one pair, at distance 0.
            assert floor is not None
            all_met = need == len(floor.exact) and len(offered.met)
            return offered._replace(met=bitmaps.NO_PLANES) if all_met else offered
        # A ceiling shows that every stored element is paired, or it shows nothing. It cannot
        # count the unpaired ones, nor say that there are enough pairs.
        if missing or need or not ceiling.exact_below:
            return offered.without_proof()
        prefiltered, doubtful, proven_count, proven, _, _ = offered
        return Candidates(prefiltered, doubtful, proven_count, proven, layout.size_planes)


_NO_CLAUSES = Floor(
    np.zeros(1, np.int64), np.zeros((0, 1), np.int32), np.zeros((0, 1), np.uint8), np.zeros(0, bool)
)
OPEN = Screen(_NO_CLAUSES, 0)
"""Passes every row, for when they have been narrowed in another way."""


def floor_of(coder: Coder, query: Query, whole: bool) -> Floor:
    return query.floor(coder) if isinstance(query, ChoiceQuery) else coder.floor(query, whole)


def ceiling_of(coder: Coder, query: Query) -> Ceiling:
    return query.ceiling(coder) if isinstance(query, ChoiceQuery) else coder.ceiling(query)


def screen_for(coder: Coder, query: Query, goal: Goal) -> Screen:
    if not goal.within:
        need = max(query.size - goal.max_missing, goal.min_overlap)
        floor = floor_of(coder, query, need == query.size)
        return Screen(floor, len(floor.exact) if need == query.size else need)

    ceiling = ceiling_of(coder, query)
    # Each pair meets a clause of the floor, and a clause of its own if elements pair only once.
    need, spare = min(goal.min_overlap, 1), UNLIMITED
    if query.pairs_once:
        need, spare = goal.min_overlap, goal.max_missing + query.staples
    overlap = (
        floor_of(coder, query, False) if need or (goal.max_missing and query.pairs_once) else None
    )
    return Screen(overlap, need, spare, ceiling, goal.max_missing)
