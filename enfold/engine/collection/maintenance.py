"""When a collection reclaims space and trains its encoder."""

import threading
import time
from typing import Any

from enfold.engine.collection.core import OpenCollection
from enfold.engine.progress import Progress, silent
from enfold.engine.search.run import Trace
from enfold.engine.segments.reclaiming import reclaim
from enfold.engine.training.drift import Drift, record_training
from enfold.engine.training.run import retrain
from enfold.schema.collections import TrainingReport
from enfold.schema.errors import Conflict, Unavailable

TRAIN_FROM = 256  # sets
RETRAIN_AT_GROWTH = 4
QUIET_SECONDS = 2.0  # without a write, so that training does not chase a bulk load
RECLAIM_SECONDS = 1.0  # between two checks for space to reclaim


class Maintenance(OpenCollection):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._drift, self._training = Drift(self._store), threading.Lock()
        self._may_have_waste, self._next_reclaim = False, 0.0

    def reclaim_soon(self) -> None:
        self._may_have_waste = True
        self._compactor.request(self.reclaim, self._next_reclaim - time.monotonic())

    def reclaim(self) -> None:
        """Does nothing unless this process has removed sets since the last time."""
        if self._may_have_waste:
            self._may_have_waste, self._next_reclaim = False, time.monotonic() + RECLAIM_SECONDS
            try:
                reclaim(self._store, self.follower)
            except (Conflict, Unavailable):
                self._next_reclaim += 10 * RECLAIM_SECONDS
                self.reclaim_soon()

    def train(self, progress: Progress = silent, weights: bytes | None = None) -> TrainingReport:
        with self._training:
            report = retrain(self._store, self.follower, self._config, progress, weights)
            record_training(self._store, self.snapshot().head, report)
            return report

    def train_soon(self) -> None:
        self._trainer.request(self._train_if_outgrown, QUIET_SECONDS)

    @property
    def outgrown(self) -> bool:
        snapshot = self.snapshot()
        enough = max(TRAIN_FROM, RETRAIN_AT_GROWTH * snapshot.head.trained_on)
        crowded = snapshot.count > 0 and snapshot.unowned_terms > snapshot.head.term_count // 8
        return snapshot.head.settings.auto_train and (snapshot.count >= enough or crowded)

    def _train_if_outgrown(self) -> None:
        if self.outgrown and not self._training.locked():
            self.train(self._trainer.checkpoint)

    def watch(self, trace: Trace) -> None:
        if self._drift.note(trace) and trace.snapshot.head.settings.auto_train:
            self._trainer.request(self._train_if_drifted)

    def _train_if_drifted(self) -> None:
        snapshot = self.snapshot()
        if self._drift.has_drifted(snapshot.head, snapshot.count) and not self._training.locked():
            self.train(self._trainer.checkpoint)
