"""The dominance test of one query, as arrays.

The pass looks a table encoder's bounds up by itself. These are for the other encoders, and the GPU.
"""

from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.choices import ChoiceQuery
from enfold.engine.protocols import Coder, Query
from enfold.index.pointers import Pinned
from enfold.index.search import structs
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.arrays import Ceiling, Floor

OPEN = Pinned(structs.Bounds, {})
"""Passes every row."""


class Bounds(NamedTuple):
    """The test that every match passes. Only `within` has a ceiling."""

    floor: Floor | None
    need: int  # clauses to meet
    allowed_shortfall: int = UNLIMITED  # by how many those may fall short of a set's size
    ceiling: Ceiling | None = None
    allowed_excess: int = 0  # over the ceiling, summed over the coordinates

    def pinned(self) -> Pinned:
        fields = self._asdict() | {"ceiling": self.ceiling and self.ceiling.maxima}
        if floor := self.floor:
            arrays = (np.ascontiguousarray(array) for array in floor[:3])
            shape = {"clauses": len(floor.offsets) - 1, "slots": floor.coordinates.shape[1]}
            fields["floor"] = Pinned(structs.Floor, dict(zip(Floor._fields, arrays)) | shape)  # noqa: B905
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
        return Bounds(floor, len(floor.offsets) - 1 if need == query.size else need)

    ceiling = ceiling_of(coder, query)
    # Each pair meets a clause of the floor, and a clause of its own if elements pair only once.
    need, shortfall = min(goal.min_overlap, 1), UNLIMITED
    if query.pairs_once:
        need, shortfall = goal.min_overlap, goal.max_missing + query.staples
    has_floor = need or (goal.max_missing and query.pairs_once)
    overlap = floor_of(coder, query, False) if has_floor else None
    return Bounds(
        overlap, need, shortfall, ceiling, min(UNLIMITED, goal.max_missing * ceiling.slack)
    )
