"""Noticing that an encoder no longer fits its collection, and the record of its trainings."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from enfold.engine.search.run import Trace
from enfold.engine.storage.store import Store
from enfold.engine.storage.tables import collections, sets
from enfold.engine.storage.transaction import Head
from enfold.schema.collections import TrainingReport

WINDOW = 200  # searches
LOOK_SECONDS = 10.0  # between two windows
DRIFT = 4  # times the leakage that training reached
HARMLESS = 1e-3  # leakage
CHANGED_SHARE = 0.1  # of the sets; with fewer, training would find what it found before


class Trainings(NamedTuple):
    finished: int
    last: TrainingReport | None
    version: int  # of the collection when the last one ended
    under_way: bool


def trainings_of(store: Store, head: Head) -> Trainings:
    for row in store.fetch(collections.select().where(collections.c.id == head.id)):
        last = row.last_training and TrainingReport.model_validate_json(row.last_training)
        leased = (row.lease_until or 0) > time.time()
        return Trainings(row.trainings, last, row.trained_version, leased)
    return Trainings(0, None, 0, False)


def record_training(store: Store, head: Head, report: TrainingReport) -> None:
    with store.write() as transaction:
        transaction.update(
            head,
            trainings=collections.c.trainings + 1,
            last_training=report.model_dump_json(),
            trained_version=collections.c.version,
        )


class Drift:
    """Mean leakage over windows of searches. It takes no lock, so a search may go uncounted."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._searches, self._sum, self._next_look = 0, 0.0, 0.0
        self._window = (0.0, 0)  # its leakage, and the encoder's version
        self._encoder = 0

    def note(self, trace: Trace) -> bool:
        """Whether a window has just ended that is worth a look at `has_drifted`."""
        if self._encoder != (encoder := trace.snapshot.head.encoder_version):
            self._searches, self._sum, self._encoder = 0, 0.0, encoder
        for number, search in enumerate(trace.searches):
            if not (search.goal.within or search.goal.max_missing) and search.plan.shows_leakage:
                self._sum += trace.funnel(number).leakage
                self._searches += 1
        if self._searches < WINDOW:
            return False
        self._window, self._searches, self._sum = (self._sum / self._searches, encoder), 0, 0.0
        if self._window[0] <= HARMLESS or time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + LOOK_SECONDS
        return True

    def has_drifted(self, head: Head, count: int) -> bool:
        (leakage, encoder), trainings = self._window, trainings_of(self._store, head)
        if encoder != head.encoder_version or trainings.last is None:
            return False
        if (reached := trainings.last.leakage_after) is None or leakage <= DRIFT * reached:
            return False
        later = (sets.c.collection_id == head.id, sets.c.version > trainings.version)
        [(changed,)] = self._store.fetch(sa.select(sa.func.count()).where(*later))
        return bool(changed >= CHANGED_SHARE * count)
