"""Comparing a collection's index with SQL, and building it again if they differ."""

from functools import partial
from typing import NamedTuple

import numpy as np

from enfold.engine.collection import LocalCollection
from enfold.engine.progress import Progress, silent
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage import scans
from enfold.engine.storage.store import Store
from enfold.engine.swaps import retried
from enfold.engine.vocabulary import tally
from enfold.index import bitmaps


class Findings(NamedTuple):
    sets: int
    faults: dict[str, int]  # how many there were of each sort; all are repaired


def _set_faults(
    store: Store, collection: LocalCollection, snapshot: Snapshot, progress: Progress
) -> dict[str, int]:
    seqs = [part.segment.rows.seq[bitmaps.to_rows(part.live)] for part in snapshot.parts]
    stored, held, equal = [np.zeros(0, np.int64)], 0, 0
    for page in scans.set_pages(store, snapshot.head):
        by_seq = {row.seq: row for row in page}
        stored.append(np.array(list(by_seq)))
        for segment, live, _ in snapshot.parts:
            rows = segment.rows_of(stored[-1])
            for row in rows[bitmaps.holds(live, rows)].tolist():
                truth = by_seq[segment.seq[row]]
                record = (truth.set_id, truth.metadata or "", truth.spellings or "")
                elements = segment.rows.elements.row(row).tobytes()
                held += 1
                equal += (segment.record(row), elements) == (record, truth.elements)
        progress(collection.name, held, snapshot.count)
    indexed, true = np.concatenate([stored[0], *seqs]), np.concatenate(stored)
    known = np.concatenate([true, scans.changed_since(store, snapshot.head)])
    return {
        "sets missing from the index": len(np.setdiff1d(true, indexed)),
        "sets that differ": held - equal,
        "sets too many": len(indexed) - len(np.intersect1d(indexed, known)),
    }


def _code_faults(snapshot: Snapshot) -> dict[str, int]:
    frequencies, wrong = snapshot.frequencies.copy(), 0
    for part in snapshot.parts:
        sets = part.segment.rows.elements
        wrong += not part.segment.layout.stores(snapshot.coder.encode(sets), sets.sizes)
        frequencies -= tally(part.live_rows().elements, snapshot.head)
    return {"segments with wrong codes": wrong, "wrong counts": int((frequencies != 0).sum())}


def _check_index(store: Store, collection: LocalCollection, progress: Progress) -> dict[str, int]:
    snapshot = collection.snapshot()
    faults = _set_faults(store, collection, snapshot, progress)
    if not any(faults.values()):
        faults = _code_faults(snapshot)
    if any(faults.values()):
        collection.rebuild()
    elif collection.follower.cache.times_damaged:
        faults["damaged index files"] = collection.follower.cache.times_damaged
        collection.follower.compact()
    return {fault: int(count) for fault, count in faults.items() if count}


def check(store: Store, collection: LocalCollection, progress: Progress = silent) -> Findings:
    """Writes may go on meanwhile. The sets that they change are not compared."""
    faults = retried(partial(_check_index, store, collection, progress), after=scans.Reclaimed)
    return Findings(collection.snapshot().count, faults)
