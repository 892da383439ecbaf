"""What `min_recall` below 1 allows `closest`: FAISS orders the sets, and only the first are scored.

How far down that order to go is measured. For vectors, the queries are drawn from stored sets.
Nothing stored resembles a query of documents, so there the first searches of each sort are answered
exactly and learnt from, and so is a share of the later ones.
"""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.kinds.vectors.shortcuts import remembered
from enfold.engine.protocols import Query
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps, neighbours
from enfold.index.allowance import clock
from enfold.index.dense.proposals import AXES_PER_CODE, Proposer
from enfold.index.jit import frozen
from enfold.index.sparse.columns import Columns
from enfold.index.verify.pairing import Goal
from enfold.model.encoders.cells import CellEncoder
from enfold.schema.arrays import Array

HELD_OUT, LEAST_HELD_OUT = 64, 16  # queries that calibrate a shortlist of vectors
LEAST_SETS = 200  # for which a shortlist is worth its calibration
NEAR_CELLS = 16  # that each query element votes for

LEAST_PASSAGES = 20_000  # of a segment. A smaller one is scanned in under a millisecond.
LEAST_SEARCHES, MOST_SEARCHES = 32, 256  # that were answered exactly, and are learnt from
EXACT_EVERY = 64
MOST_DEPTH = 0.5  # beyond which a shortlist saves nothing


class Ranking(NamedTuple):
    """What a `closest` search asks for, besides its query."""

    goal: Goal
    min_recall: float
    limit: int
    # The exact search: from each part's bitmap of allowed rows, to the rows of its hits.
    nearest: Callable[[Query, list[Array]], list[Array]]


def _depths(hits: Array, order: Array) -> list[float]:
    """How far down the order each hit lies, as a share of the segment."""
    return list(np.flatnonzero(np.isin(order, hits)) / len(order))


def _depth_for(min_recall: float, depths: list[float], searches: int) -> float | None:
    """The depth that keeps this recall and a standard error more, if enough hits show it."""
    level = min_recall + np.sqrt(min_recall * (1 - min_recall) / searches)
    if not depths or (1 - level) * len(depths) < 1:
        return None
    return float(np.quantile(depths, level, method="higher"))


def _code_index(segment: Segment) -> neighbours.CodeIndex:
    def build() -> neighbours.CodeIndex:
        assert isinstance(segment.layout, Columns)
        return neighbours.CodeIndex(segment.layout.dense(len(segment.seq)))

    return remembered(segment, "codes", build)


def _votes(encoder: CellEncoder, query: VectorQuery) -> Array:
    """uint8 [width]: how much nearer than usual each cell lies to the query's elements."""
    centres = encoder.centres
    mean = centres.mean(axis=0)
    squared, cells = neighbours.knn(query.balls[0] - mean, centres - mean, NEAR_CELLS)
    votes = np.bincount(cells.ravel(), (squared[:, -1:] - squared).ravel(), len(centres))
    return np.round(255 * votes / (votes.max() or 1)).astype(np.uint8)


def _held_out_depths(
    encoder: CellEncoder, snapshot: Snapshot, like: VectorQuery, ranking: Ranking
) -> tuple[list[float], int]:
    """Also the number of queries. Each is drawn from a stored set, which its search leaves out."""
    rng, until = np.random.default_rng(0), clock() + budget.current().seconds_left / 2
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
        for part, rows, hits in zip(parts, allowed, ranking.nearest(query, allowed), strict=True):
            if len(hits):
                order = _code_index(part.segment).best(votes, part.sets, rows)
                depths += _depths(hits, order)
        asked += 1
    return depths, asked


def _of_vectors(
    query: VectorQuery, ranking: Ranking, snapshot: Snapshot, encoder: CellEncoder, sort: Hashable
) -> list[Array | None] | None:
    if snapshot.count < max(LEAST_SETS, 10 * ranking.limit):
        return None
    calibrate = partial(_held_out_depths, encoder, snapshot, query, ranking)
    depths, asked = remembered(snapshot.coder, sort, calibrate)
    if asked < LEAST_HELD_OUT or (depth := _depth_for(ranking.min_recall, depths, asked)) is None:
        return None
    votes = _votes(encoder, query)
    return [
        _code_index(segment).best(votes, int(depth * sets) + ranking.limit, live)
        for segment, live, sets in snapshot.parts
    ]


def _order(part: Part, points: Array) -> Array | None:
    """The live rows, the likeliest first. None for a segment that is better scanned whole."""
    sets = part.segment.rows.elements
    if len(sets.values) < LEAST_PASSAGES or points.shape[1] % AXES_PER_CODE:
        return None
    with budget.current().paused():
        proposer = remembered(part.segment, "proposer", partial(Proposer, sets))
    rows = bitmaps.to_rows(part.live)
    return rows[np.argsort(-proposer.scores(points)[rows], kind="stable")]


def _of_documents(
    query: VectorQuery, ranking: Ranking, snapshot: Snapshot, sort: Hashable
) -> list[Array | None] | None:
    points = query.balls[0].astype(np.float32)
    orders = [_order(part, points) for part in snapshot.parts]
    if all(order is None for order in orders):
        return None
    # The depths of each exact search's hits, and a count of all the searches.
    afresh = (deque[list[float]](maxlen=MOST_SEARCHES), count(1))
    learnt, turns = remembered(snapshot.coder, sort, lambda: afresh)
    depth = None
    if next(turns) % EXACT_EVERY and len(searches := list(learnt)) >= LEAST_SEARCHES:
        depth = _depth_for(ranking.min_recall, list(chain(*searches)), len(searches))
    if depth is None:
        found = zip(
            ranking.nearest(query, [part.live for part in snapshot.parts]), orders, strict=True
        )
        learnt.append(
            [at for hits, order in found if order is not None for at in _depths(hits, order)]
        )
    if depth is None or depth > MOST_DEPTH:
        return None
    return [
        None if order is None else order[: int(depth * len(order)) + ranking.limit]
        for order in orders
    ]


def shortlist_for(query: Query, ranking: Ranking, snapshot: Snapshot) -> list[Array] | None:
    """For each part, a bitmap of the rows worth verifying. None unless that keeps the recall."""
    encoder, (goal, _, limit, _) = snapshot.coder.encoder, ranking
    if not (isinstance(encoder, CellEncoder) and isinstance(query, VectorQuery)):
        return None
    if goal.within or not query.size or not limit:
        return None
    # Searches of one sort share their calibration.
    sort = (query.size.bit_length(), limit, goal.one_to_one, snapshot.count.bit_length())
    if snapshot.head.settings.kind == "document":
        listed = _of_documents(query, ranking, snapshot, sort)
    else:
        listed = _of_vectors(query, ranking, snapshot, encoder, sort)
    if listed is None:
        return None
    return [
        live if rows is None else frozen(bitmaps.from_rows(rows, len(live)))
        for rows, (_, live, _) in zip(listed, snapshot.parts, strict=True)
    ]
