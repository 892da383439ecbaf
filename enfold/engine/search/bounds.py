"""The dominance test of one query, as arrays.

The pass looks a table encoder's bounds up by itself. These are for the other encoders, and the GPU.
"""

import numpy as np

from enfold.engine.kinds.choices import ChoiceQuery
from enfold.engine.protocols import Coder, Query
from enfold.index.pointers import Pinned
from enfold.index.search import structs
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.arrays import Bounds, Ceiling, Floor

OPEN = Pinned(structs.Bounds, {})
"""Passes every row."""


def pinned_bounds(bounds: Bounds) -> Pinned:
    floor, _, shortfall, ceiling, _ = bounds
    fields = bounds._asdict() | {"ceiling": ceiling and ceiling.maxima}
    fields["allowed_shortfall"] = UNLIMITED if shortfall is None else shortfall
    if floor:
        arrays = {name: np.ascontiguousarray(array) for name, array in floor._asdict().items()}
        shape = {"clauses": floor.clauses, "slots": floor.coordinates.shape[1]}
        fields["floor"] = Pinned(structs.Floor, arrays | shape)
    return Pinned(structs.Bounds, fields)


def floor_of(coder: Coder, query: Query, whole: bool) -> Floor:
    return query.floor(coder) if isinstance(query, ChoiceQuery) else coder.floor(query, whole)


def ceiling_of(coder: Coder, query: Query) -> Ceiling:
    """With choices it allows for every value, any number of times: more than can be paired."""
    return coder.ceiling(query.flat if isinstance(query, ChoiceQuery) else query)


def bounds_of(coder: Coder, query: Query, goal: Goal) -> Bounds:
    if not goal.within:
        need = max(query.size - goal.max_missing, goal.min_overlap)
        floor = floor_of(coder, query, need == query.size)
        return Bounds(floor, floor.clauses if need == query.size else need)

    ceiling = ceiling_of(coder, query)
    excess = min(UNLIMITED, goal.max_missing * ceiling.slack)
    if not (goal.min_overlap or (goal.max_missing and query.pairs_once)):
        return Bounds(None, 0, None, ceiling, excess)
    # Each pair meets a clause of the floor, and a clause of its own if elements pair only once.
    floor = floor_of(coder, query, False)
    if query.pairs_once:
        return Bounds(floor, goal.min_overlap, goal.max_missing + query.staples, ceiling, excess)
    return Bounds(floor, 1, None, ceiling, excess)
