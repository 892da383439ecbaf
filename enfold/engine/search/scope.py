"""The sets that a search may see: live ones that pass its filter and `changed_since`."""

from functools import partial

import numpy as np

from enfold.engine import budget
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.engine.storage.store import Store
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.pooling import frequencies_in
from enfold.schema.arrays import Array
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest


def version_of(snapshot: Snapshot) -> int:
    """As replies give it, and as `changed_since` takes it."""
    return snapshot.head.version_offset + snapshot.version


def _holding(part: Part, seqs: Array) -> Array:
    return part.live ^ part.without(seqs)[0].live


def _written_since(version: int, snapshot: Snapshot, store: Store | None) -> list[Array]:
    if store is None:
        raise InvalidInput("changed_since: applies only to a search of a stored collection")
    runs = [np.zeros(0, np.int64)]
    with store.read() as transaction:
        if not (since := transaction.version_seen_as(snapshot.head, version)):
            return [part.live for part in snapshot.parts]
        for run in transaction.written_between(snapshot.head, since, snapshot.version):
            budget.current().check_time()
            runs.append(np.array(run, np.int64))
    seqs = np.concatenate(runs)
    return [_holding(part, seqs) for part in snapshot.parts]


def allowed_rows(request: SearchRequest, snapshot: Snapshot, store: Store | None) -> list[Array]:
    """A bitmap for each part."""
    if request.changed_since is None:
        allowed = [part.live for part in snapshot.parts]
    else:
        allowed = list(map(frozen, _written_since(request.changed_since, snapshot, store)))
    if not request.filter:
        return allowed
    return [
        frozen(part.segment.metadata.matching(request.filter, rows))
        for part, rows in zip(snapshot.parts, allowed, strict=True)
    ]


def _frequencies_among(request: SearchRequest, store: Store | None, snapshot: Snapshot) -> Array:
    counts = np.zeros(len(snapshot.frequencies), np.int64)
    for part, rows in zip(snapshot.parts, allowed_rows(request, snapshot, store), strict=True):
        counts += frequencies_in(part.segment.rows.elements, bitmaps.to_rows(rows), len(counts))
    return counts


def visible_frequencies(request: SearchRequest, snapshot: Snapshot, store: Store | None) -> Array:
    """How many of the allowed sets hold each term."""
    return np.asarray(np.sum(snapshot.across(partial(_frequencies_among, request, store)), axis=0))
