"""What `min_recall` below 1 allows, each calibrated on queries drawn from the collection.

Only vectors of many dimensions have shortcuts. Elsewhere the exact search is as fast.
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.protocols import Nearest
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps, geometry, neighbours
from enfold.index.allowance import clock
from enfold.index.jit import frozen
from enfold.index.sparse.columns import Columns
from enfold.index.verify.pairing import Goal
from enfold.model.encoders.cells import CellEncoder
from enfold.schema.arrays import Array

PAIRS = 4000  # of each sort, that calibrate the probing of cells
LEAST_MISSES = 4  # that a calibration must have seen beyond the level asked for
HELD_OUT = 64  # queries that calibrate a shortlist
LEAST_HELD_OUT = 16
LEAST_SETS = 200  # for which a shortlist is worth its calibration
NEAR_CELLS = 16  # that each query element votes for

_kept: WeakKeyDictionary[object, LRUCache[Hashable, Any]] = WeakKeyDictionary()
_lock = threading.Lock()


def remembered(owner: object, key: Hashable, compute: Callable[[], Any]) -> Any:
    """Computed once for as long as the encoder or segment that owns it lives."""
    with _lock:
        known = _kept.setdefault(owner, LRUCache(32))
        if key in known:
            return known[key]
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


def _code_index(segment: Segment) -> neighbours.CodeIndex:
    def build() -> neighbours.CodeIndex:
        assert isinstance(segment.layout, Columns)
        return neighbours.CodeIndex(segment.layout.dense(len(segment.seq)))

    index: neighbours.CodeIndex = remembered(segment, "codes", build)
    return index


def _votes(encoder: CellEncoder, query: VectorQuery) -> Array:
    """uint8 [width]: how much nearer than usual each cell lies to the query's elements."""
    centres = encoder.centres
    mean = centres.mean(axis=0)
    squared, cells = neighbours.knn(query.balls[0] - mean, centres - mean, NEAR_CELLS)
    votes = np.bincount(cells.ravel(), (squared[:, -1:] - squared).ravel(), len(centres))
    return np.round(255 * votes / (votes.max() or 1)).astype(np.uint8)


def _needed_depth(
    encoder: CellEncoder, snapshot: Snapshot, like: VectorQuery, nearest: Nearest, until: float
) -> tuple[list[float], int]:
    """How far down FAISS's order each true hit lies, as a share of its segment; and of how many
    queries. Each is drawn from a stored set, which is then left out of its search."""
    rng = np.random.default_rng(0)
    parts, depths, asked = snapshot.parts, [], 0
    sizes = np.array([part.sets for part in parts])
    for source in rng.choice(len(parts), HELD_OUT, p=sizes / sizes.sum()):
        segment, live, _ = parts[source]
        row = rng.choice(bitmaps.to_rows(live), 1)
        points = rng.permutation(segment.rows.elements.row(row[0]))[: like.size]
        if clock() > until or not len(points):
            continue
        probes = like.probes._replace(
            points=frozen(points),
            thresholds=like.probes.thresholds[: len(points)],
            size=len(points),
        )
        query = replace(like, probes=probes)
        allowed = [part.live for part in parts]
        allowed[source] = frozen(live & ~bitmaps.from_rows(row, len(live)))
        votes = _votes(encoder, query)
        for part, rows, hits in zip(parts, allowed, nearest(query, allowed), strict=True):
            if len(hits):
                order = _code_index(part.segment).best(votes, part.sets, rows)
                depths += (np.flatnonzero(np.isin(order, hits)) / len(order)).tolist()
        asked += 1
    return depths, asked


class CellShortcuts:
    def __init__(self, encoder: CellEncoder) -> None:
        self._encoder = encoder

    def narrowed(
        self, query: VectorQuery, snapshot: Snapshot, goal: Goal, min_recall: float
    ) -> VectorQuery | None:
        """Its floor probes fewer cells."""
        if not snapshot.count:
            return None
        radius = float(query.balls[1].max(initial=0))
        pairs = query.size
        if goal.within:
            pairs = max(int(part.segment.rows.elements.sizes.max()) for part in snapshot.parts)
        # A match survives when each of its pairs does, however they depend on each other.
        miss = (1 - min_recall) / max(1, pairs)
        if radius == 0 or miss * PAIRS < LEAST_MISSES:
            return None
        calibrate = partial(_needed_reach, self._encoder, snapshot, query.probes.cosine, radius)
        needed = remembered(self, (radius, snapshot.count.bit_length()), calibrate)
        share = float(np.quantile(needed, 1 - miss, axis=1, method="higher").max())
        return replace(query, reach=share) if share < 1 else None

    def shortlist(
        self,
        query: VectorQuery,
        snapshot: Snapshot,
        goal: Goal,
        min_recall: float,
        limit: int,
        nearest: Nearest,
    ) -> list[Array] | None:
        """The rows whose codes FAISS ranks first."""
        is_small = snapshot.count < max(LEAST_SETS, 10 * limit)
        if goal.within or not query.size or not limit or is_small:
            return None
        until = clock() + budget.current().seconds_left / 2
        alike = (query.size.bit_length(), limit, goal.one_to_one, snapshot.count.bit_length())
        calibrate = partial(_needed_depth, self._encoder, snapshot, query, nearest, until)
        depths, asked = remembered(self, alike, calibrate)
        if asked < LEAST_HELD_OUT or not depths:
            return None
        level = min_recall + np.sqrt(min_recall * (1 - min_recall) / asked)  # a standard error more
        if (1 - level) * len(depths) < 1:
            return None
        depth, votes = np.quantile(depths, level, method="higher"), _votes(self._encoder, query)
        listed = []
        for segment, live, sets in snapshot.parts:
            rows = _code_index(segment).best(votes, int(depth * sets) + limit, live)
            listed.append(frozen(bitmaps.from_rows(rows, len(live))))
        return listed
