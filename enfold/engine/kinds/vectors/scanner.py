"""Bounds on the distances to whole segments, for searches that dominance cannot narrow."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.choices import ChoiceQuery
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.protocols import Query, Sketched
from enfold.index.dense.sketch import LANES, Sketch
from enfold.index.verify.pairing import Goal, Groups
from enfold.schema.arrays import Array

if TYPE_CHECKING:
    from enfold.model.gpu.scan import DeviceSketch

MOST_BOUNDS = 1 << 24  # points × sets, that wait in memory
MOST_POINTS = 4096  # in one pass over a segment

_on_device: WeakKeyDictionary[Sketch, "DeviceSketch"] = WeakKeyDictionary()
_turn = threading.Lock()  # Chunks are sized by the free memory, so batches take turns.


def _flat(query: Query) -> tuple[VectorQuery, Groups]:
    flat = query.flat if isinstance(query, ChoiceQuery) else query
    assert isinstance(flat, VectorQuery)
    return flat, query.groups if isinstance(query, ChoiceQuery) else Groups.singles(query.size)


def _least_apart(sketch: Sketch, points: Array, device: str) -> Array:
    from enfold.model.gpu.device import choose_device
    from enfold.model.gpu.scan import DeviceSketch

    with _turn:
        if sketch not in _on_device:
            stored = sketch.made()[1]
            _on_device[sketch] = DeviceSketch(sketch.offsets, stored, choose_device(device))
        return _on_device[sketch].least_apart(sketch.rounded(points, np.int8))


def _runs(queries: Sequence[Query], most_points: int) -> Iterator[list[Query]]:
    """Of neighbours. Only a run of one may have more points than that."""
    run, points = list[Query](), 0
    for query in queries:
        size = _flat(query)[0].size
        if run and points + size > most_points:
            yield run
            run, points = [], 0
        run.append(query)
        points += size
    yield run


class VectorScanner:
    def can_bound(self, query: Query) -> bool:
        """A staple pairs at no distance, and short vectors are verified as soon as scanned."""
        return bool(query.size) and not query.staples and _flat(query)[0].dim >= LANES

    def least_totals(self, query: Query, segment: Sketched, rows: Array, within: bool) -> Array:
        if segment.sketch is None:  # Until a collection has a dim, its sets are all empty.
            return np.zeros(len(rows))
        flat, groups = _flat(query.widened(math.inf))
        return flat.least_totals(segment.sketch, rows, Goal(within), groups)

    def scanned_ahead(
        self, queries: Sequence[Query], segments: Sequence[Sketched], device: str
    ) -> Iterator[Query]:
        sketches = [segment.sketch for segment in segments if segment.sketch]
        sets = sum(len(sketch.offsets) for sketch in sketches)
        most_points = min(MOST_POINTS, MOST_BOUNDS // max(1, sets))
        for run in _runs(queries, most_points):
            flats = [_flat(query)[0] for query in run]
            if not 0 < sum(flat.size for flat in flats) <= most_points:
                yield from run
                continue
            points, start = np.concatenate([flat.probes.points for flat in flats]), 0
            with budget.current().paused():  # Torch may have to load.
                found = {sketch: _least_apart(sketch, points, device) for sketch in sketches}
            for query, flat in zip(run, flats, strict=True):
                # An audit may keep a query, which must then keep no segment and no other's share.
                share = slice(start, start := start + flat.size)
                ahead = WeakKeyDictionary({at: apart[share].copy() for at, apart in found.items()})
                scanned = replace(flat, ahead=ahead)
                yield replace(query, flat=scanned) if isinstance(query, ChoiceQuery) else scanned
