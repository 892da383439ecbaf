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
from enfold.engine.protocols import Query
from enfold.engine.segments.segment import Segment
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


def can_bound(query: Query) -> bool:
    """Terms have no sketch, a staple pairs at no distance, and short vectors gain nothing."""
    if query.names or query.staples or not query.size:
        return False
    return _flat(query)[0].dim >= LANES


def least_totals(query: Query, segment: Segment, rows: Array, within: bool) -> Array:
    """For each row, at most its distance at any tolerance, if nothing is left unpaired."""
    if segment.sketch is None:  # Until a collection has a dim, its sets are all empty.
        return np.zeros(len(rows))
    flat, groups = _flat(query.widened(math.inf))
    return flat.least_totals(segment.sketch, rows, Goal(within), groups)


def scanned_on_gpu(
    queries: Sequence[Query], segments: Sequence[Segment], device: str
) -> Iterator[Query]:
    """Each query with what a GPU found for it, which later scans of these segments use."""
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
            own = WeakKeyDictionary({at: apart[share].copy() for at, apart in found.items()})
            scanned = replace(flat, gpu_bounds=own)
            yield replace(query, flat=scanned) if isinstance(query, ChoiceQuery) else scanned
