"""What `min_recall` allows a ranking of documents: FAISS proposes, and only those are scored.

How far down its order to go is learnt from the searches themselves, since nothing that is stored
resembles them. The first of each sort are answered exactly, and so is a share of the later ones.
"""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.kinds.vectors.shortcuts import CellShortcuts, remembered
from enfold.engine.protocols import Nearest
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps
from enfold.index.dense.proposals import AXES_PER_CODE, Proposer
from enfold.index.jit import frozen
from enfold.index.verify.pairing import Goal
from enfold.schema.arrays import Array

LEAST_PASSAGES = 20_000  # of a segment. A smaller one is scanned in under a millisecond.
LEAST_SEARCHES, MOST_SEARCHES = 32, 256  # that were answered exactly, and are learnt from
EXACT_EVERY = 64
MOST_DEPTH = 0.5  # beyond which a shortlist saves nothing


@dataclass
class _Depths:
    """For each exact search, how far down the order its hits lay, as shares of their segments."""

    depths: deque[list[float]] = field(default_factory=partial(deque, maxlen=MOST_SEARCHES))
    searches: int = 0

    def depth_for(self, min_recall: float) -> float | None:
        """None until there are enough, and now and then, so that they follow the searches."""
        self.searches += 1
        learnt = list(self.depths)
        if len(learnt) < LEAST_SEARCHES or self.searches % EXACT_EVERY == 0:
            return None
        level = min_recall + np.sqrt(
            min_recall * (1 - min_recall) / len(learnt)
        )  # a standard error
        depths = np.concatenate(learnt)
        if (1 - level) * len(depths) < 1:
            return None
        return float(np.quantile(depths, level, method="higher"))


def _order(part: Part, points: Array) -> Array | None:
    """The live rows, the likeliest first. None for a segment that is better scanned whole."""
    sets = part.segment.rows.elements
    if len(sets.values) < LEAST_PASSAGES or points.shape[1] % AXES_PER_CODE:
        return None
    with budget.current().paused():
        proposer: Proposer = remembered(part.segment, "proposer", partial(Proposer, sets))
    rows = bitmaps.to_rows(part.live)
    return rows[np.argsort(-proposer.scores(points)[rows], kind="stable")]


class PassageShortcuts(CellShortcuts):
    def shortlist(
        self,
        query: VectorQuery,
        snapshot: Snapshot,
        goal: Goal,
        min_recall: float,
        limit: int,
        nearest: Nearest,
    ) -> list[Array] | None:
        if goal.within or not query.size or not limit:
            return None
        points = query.balls[0].astype(np.float32)
        orders = [_order(part, points) for part in snapshot.parts]
        if all(order is None for order in orders):
            return None
        alike = (query.size.bit_length(), limit, goal.one_to_one, snapshot.count.bit_length())
        lessons: _Depths = remembered(self, alike, _Depths)
        live = [part.live for part in snapshot.parts]
        if (depth := lessons.depth_for(min_recall)) is None:
            depths: list[float] = []
            for order, hits in zip(orders, nearest(query, live), strict=True):
                if order is not None:
                    depths += (np.flatnonzero(np.isin(order, hits)) / len(order)).tolist()
            lessons.depths.append(depths)
        if depth is None or depth > MOST_DEPTH:
            return None
        return [
            rows
            if order is None
            else frozen(bitmaps.from_rows(order[: int(depth * len(order)) + limit], len(rows)))
            for order, rows in zip(orders, live, strict=True)
        ]
