"""Giving back the space of deleted sets, and of terms that no set holds any more.

Neither changes an answer, or a set's version or place in the order. Each waits until it would
free a fixed share of the collection, so its cost is spread over the writes that caused it.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from enfold.engine.segments.follower import Follower
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head, Transaction
from enfold.index.layout import Layout
from enfold.schema.arrays import Array, Ragged
from enfold.schema.errors import Conflict

LEAST_WASTE = 1000  # tombstones, or unused terms
TOMBSTONES_PER_SET = 0.25
UNUSED_TERMS_SHARE = 0.3  # of the collection's bytes
_ROW_BYTES = 32  # that SQL adds to a set or a term, roughly


def _has_many_unused_terms(snapshot: Snapshot) -> bool:
    unused = snapshot.frequencies == 0
    if np.count_nonzero(unused) < LEAST_WASTE or time.time() < snapshot.head.loading_until:
        return False
    vocabulary = snapshot.kind.vocabulary
    lengths = np.fromiter(map(len, vocabulary.keys[: len(unused)]), np.int64)
    sizes = 2 * lengths + len(vocabulary.description(0).get("vector", b"")) + _ROW_BYTES
    of_sets = snapshot.nbytes + _ROW_BYTES * snapshot.count
    return bool(sizes[unused].sum() >= UNUSED_TERMS_SHARE * (sizes.sum() + of_sets))


def _renumbered(part: Part, snapshot: Snapshot, number_of: Array) -> Part:
    """Each term keeps its row of the encoder, so the codes stay as they are."""
    rows = part.live_rows()

    def layout() -> Layout:
        return (part.segment if part.alive == 1 else Segment.build(rows, snapshot.coder)).layout

    elements = Ragged(rows.elements.offsets, number_of[rows.elements.values])
    return Part.whole(Segment(rows._replace(elements=elements), layout))


def _drop_unused_terms(snapshot: Snapshot, transaction: Transaction, head: Head) -> Snapshot:
    """Returns the renumbered segments for saving. The snapshot's kind and coder are stale."""
    # A training under way is fitting a table to the current term numbers.
    if not (snapshot.leads_to(head) and transaction.lease(head, "reclaiming", 0)):
        raise Conflict(f"{head.name} is being trained; its unused terms are reclaimed afterwards")
    snapshot.kind.vocabulary.follow(transaction, head)
    last_committed = head._replace(version=head.version - 1)
    snapshot = snapshot.advanced(transaction, last_committed)
    if not _has_many_unused_terms(snapshot):
        raise Conflict(f"{head.name} has no unused terms to reclaim any more")
    kept = np.flatnonzero(snapshot.frequencies)
    transaction.keep_terms(head, kept)
    weights = transaction.encoder(head)
    table = weights.arrays["table"]  # has a row for each term that training saw
    arrays = weights.arrays | {"table": table[kept[kept < len(table)]]}
    transaction.add_encoder(head, weights._replace(arrays=arrays))
    if not snapshot.holds_parts:
        return snapshot
    number_of = np.cumsum(snapshot.frequencies > 0, dtype=np.int32) - 1
    parts = tuple(_renumbered(part, snapshot, number_of) for part in snapshot.parts)
    return replace(snapshot, parts=parts, frequencies=snapshot.frequencies[kept])


def reclaim(store: Store, follower: Follower) -> None:
    """Drops tombstones and terms if there are enough. Raises Conflict during training."""
    snapshot = follower.follow()
    with store.read() as transaction:
        tombstones = transaction.tombstones(snapshot.head)
    if tombstones > max(LEAST_WASTE, TOMBSTONES_PER_SET * snapshot.count):
        with store.write() as transaction:
            transaction.drop_tombstones(follower.head(transaction))
    if _has_many_unused_terms(snapshot):
        follower.replace_encoder(partial(_drop_unused_terms, snapshot))
