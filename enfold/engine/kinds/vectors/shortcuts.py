"""Fewer cells for a floor to probe, as `min_recall` allows. Stored vectors calibrate how many.

Only vectors of many dimensions have shortcuts. Elsewhere the exact search is as fast.
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.protocols import Query
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import geometry, neighbours
from enfold.index.verify.pairing import Goal
from enfold.model.encoders.cells import CellEncoder
from enfold.schema.arrays import Array

PAIRS = 4000  # of each sort, that calibrate the probing of cells
LEAST_MISSES = 4  # that a calibration must have seen beyond the level asked for

Value = TypeVar("Value")

_kept: WeakKeyDictionary[object, LRUCache[Hashable, Any]] = WeakKeyDictionary()
_lock = threading.Lock()


def remembered(owner: object, key: Hashable, compute: Callable[[], Value]) -> Value:
    """Computed once for as long as its owner lives."""
    with _lock:
        known = _kept.setdefault(owner, LRUCache(32))
        if key in known:
            return cast(Value, known[key])
    value = compute()
    with _lock:
        known[key] = value
    return value


def _needed_reach(encoder: CellEncoder, snapshot: Snapshot, cosine: bool, radius: float) -> Array:
    """[2, PAIRS]: the share of the radius that a floor must cover to keep a stored vector.

    Queries lie at the full radius from it: in a random direction, and towards a neighbour.
    """
    rng = np.random.default_rng(0)
    points = snapshot.sample(20_000, 1 << 26, rng).values
    if len(points) < PAIRS // 4:
        return np.ones((2, PAIRS))
    points = geometry.unit(points) if cosine else points.astype(np.float64)
    stored = points[rng.choice(len(points), PAIRS)]
    cells = neighbours.nearest(stored, encoder.centres)
    others = points[rng.choice(len(points), min(len(points), 20_000), replace=False)]
    mean = others.mean(axis=0)
    neighbour = others[neighbours.knn(stored - mean, others - mean, 2)[1][:, 1]]
    random = rng.standard_normal(stored.shape)
    needed = np.empty((2, PAIRS))
    for sort, direction in enumerate((random, neighbour - stored + 1e-9 * radius * random)):
        queries = stored + radius * geometry.unit(direction)
        for chunk in np.array_split(np.arange(PAIRS), 16):
            reach = encoder.reach(queries[chunk])
            needed[sort, chunk] = reach[np.arange(len(chunk)), cells[chunk]] / radius
    return needed


def narrowed(query: Query, snapshot: Snapshot, goal: Goal, min_recall: float) -> Query | None:
    """The query with a floor that fewer sets pass. None unless that is known to keep the recall."""
    encoder = snapshot.coder.encoder
    if not (isinstance(encoder, CellEncoder) and isinstance(query, VectorQuery) and snapshot.count):
        return None
    radius = float(query.balls[1].max(initial=0))
    pairs = query.size
    if goal.within:
        pairs = max(int(part.segment.rows.elements.sizes.max()) for part in snapshot.parts)
    # A match survives when each of its pairs does, however they depend on each other.
    miss = (1 - min_recall) / max(1, pairs)
    if radius == 0 or miss * PAIRS < LEAST_MISSES:
        return None
    calibrate = partial(_needed_reach, encoder, snapshot, query.probes.cosine, radius)
    needed = remembered(snapshot.coder, (radius, snapshot.count.bit_length()), calibrate)
    share = float(np.quantile(needed, 1 - miss, axis=1, method="higher").max())
    return replace(query, reach=share) if share < 1 else None
