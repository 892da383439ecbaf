"""Bounds on the distances to whole segments, for searches that dominance cannot narrow."""

from functools import partial

from enfold.engine import budget
from enfold.engine.kinds.base import Query
from enfold.engine.kinds.choices import ChoiceQuery
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.kinds.vectors.shortcuts import remembered
from enfold.engine.segments.segment import Segment
from enfold.index.dense.sketch import LANES, Sketch
from enfold.index.verify.pairing import Groups
from enfold.schema.arrays import Array


def _flat(query: Query) -> tuple[VectorQuery, Groups]:
    flat = query.flat if isinstance(query, ChoiceQuery) else query
    assert isinstance(flat, VectorQuery)
    return flat, query.groups if isinstance(query, ChoiceQuery) else Groups.singles(query.size)


class VectorScanner:
    def can_bound(self, query: Query) -> bool:
        """A staple pairs at no distance, and short vectors are verified as soon as scanned."""
        return bool(query.size) and not query.staples and _flat(query)[0].dim >= LANES

    def least_totals(self, query: Query, segment: Segment, rows: Array, within: bool) -> Array:
        (flat, groups), spent = _flat(query), budget.current()
        build = partial(Sketch, segment.rows.elements, flat.probes.cosine)
        with spent.paused():
            sketch: Sketch = remembered(segment, "sketch", build)
        return sketch.least_totals(
            rows, flat.probes.points, groups.offsets, within, spent.allowance
        )
