"""One training: choose a start, descend, and keep whichever encoder leaks least."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from enfold.engine import forks
from enfold.engine.config import Config
from enfold.engine.progress import Progress
from enfold.engine.protocols import weights_of
from enfold.engine.segments.follower import Follower
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head, Transaction
from enfold.engine.training.recipes import recipe_for
from enfold.engine.training.study import CHOOSING, REPORTING, Entrant, Exam, Recipe, Study
from enfold.schema.collections import NETWORKS, TrainingReport
from enfold.schema.errors import Conflict, InvalidInput

LEASE_SECONDS = 120  # for which a trainer that died keeps others from training
NEGLIGIBLE = 1e-6  # leakage at which the faster of two encoders is the better
UNMEASURABLE = 1e-7  # leakage of which an exam sees too little to tell a gain
HARMLESS_SETS = 0.1  # that leak into an average search, and cost it far less than its planning
NO_PRUNING = 0.5  # leakage, from which a search of documents does better without dominance
PATIENCE = 3  # rounds without a gain
LEAST_GAIN = 0.02  # of the leakage


class Scored(NamedTuple):
    leakage: float
    entrant: Entrant


class Contest(NamedTuple):
    exam: Exam
    initialised: Scored
    trained: Scored | None  # the best round, even if it is worse than its start


def contest(
    study: Study, recipe: Recipe, seconds: float, progress: Progress, good_enough: float = 0
) -> Contest:
    """Descends until the time is up, the rounds end or stop helping, or it is `good_enough`."""
    started = time.monotonic()

    def go_on() -> bool:
        spent = time.monotonic() - started
        progress("Training", min(spent, seconds), seconds)
        return spent < seconds

    exam, scores = None, []
    for encoder in recipe.starts():
        go_on()
        entrant = study.enter(encoder)
        exam = exam or study.exam(recipe, CHOOSING, entrant)
        scores.append(Scored(study.leakage(entrant, exam), entrant))
        if scores[-1].leakage <= NEGLIGIBLE:
            break
    assert exam is not None
    initialised = min(scores, key=lambda score: score.leakage)
    trained, to_beat, idle = None, initialised.leakage, 0
    if initialised.leakage > good_enough and go_on():
        for entrant in recipe.improve(initialised.entrant, go_on):
            leakage, idle = study.leakage(entrant, exam), idle + 1
            if leakage < (1 - LEAST_GAIN) * to_beat:
                to_beat, idle = leakage, 0
            if trained is None or leakage < trained.leakage:
                trained = Scored(leakage, entrant)
            if idle == PATIENCE or leakage <= good_enough or not go_on():
                break
    return Contest(exam, initialised, trained)


class _Lease:
    """The right to train a collection, which one process holds at a time.

    Processes that share a data folder take turns by a file lock, and hold the lease under one
    name. So one that was killed keeps only other hosts waiting.
    """

    def __init__(self, store: Store, head: Head, folder: Path) -> None:
        self._store, self._head, self._holder = store, head, f"{socket.gethostname()}:{folder}"
        self._turn = FileLock(folder / "training.lock", blocking=False)
        self._busy = Conflict(f"another process is training {head.name}; let it finish")
        self._renewed = -float(LEASE_SECONDS)

    def take(self, transaction: Transaction) -> None:
        if not transaction.lease(self._head, self._holder, LEASE_SECONDS):
            transaction.head(self._head.name, self._head.id)  # It may have been dropped.
            raise self._busy
        self._renewed = time.monotonic()

    def renew(self) -> None:
        if time.monotonic() - self._renewed > LEASE_SECONDS / 4:
            with self._store.write() as transaction:
                self.take(transaction)

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            turn = self._turn.acquire()
        except Timeout:
            raise self._busy from None
        with turn:
            with self._store.write() as transaction:
                self.take(transaction)
            try:
                yield
            finally:
                with self._store.write() as transaction:
                    transaction.lease(self._head, self._holder, 0)


def _best(
    study: Study, recipe: Recipe, old: Entrant, seconds: float, progress: Progress
) -> Entrant:
    good_enough = max(UNMEASURABLE, HARMLESS_SETS / study.snapshot.count)
    exam, initialised, trained = contest(study, recipe, seconds, progress, good_enough)
    best = trained if trained and trained.leakage < initialised.leakage else initialised
    if study.snapshot.unowned_terms or best.leakage < study.leakage(old, exam):
        return best.entrant
    # Where both hardly leak, a fitted or wider encoder is still the faster one.
    wider = best.entrant.coder.encoder.width > old.coder.encoder.width
    faster = wider or not study.snapshot.trained
    return best.entrant if faster and best.leakage <= NEGLIGIBLE else old


def _given(study: Study, recipe: Recipe, weights: bytes) -> Entrant:
    from enfold.engine.training.networks import NetworkRecipe

    if not isinstance(recipe, NetworkRecipe):
        name = study.settings.encoder.name
        raise InvalidInput(
            f"weights: the encoder {name} takes none; create a collection of texts or vectors "
            f"whose encoder is their activation, one of {', '.join(NETWORKS)}"
        )
    return study.enter(recipe.adopt(weights))


def retrain(
    store: Store,
    follower: Follower,
    config: Config,
    progress: Progress,
    weights: bytes | None = None,
) -> TrainingReport:
    """`weights`, a saved MASNet, are served in place of training any."""
    started = time.monotonic()
    lease = _Lease(store, follower.follow().head, follower.folder)

    def report(task: str, done: float, total: float | None) -> None:
        forks.busy.yield_to_fork()
        lease.renew()
        progress(task, done, total)

    with forks.busy, lease.held():
        snapshot = follower.follow()
        study = Study(snapshot, seed=snapshot.head.encoder_version)
        recipe = recipe_for(study, config.device)
        old = study.enter(snapshot.coder.encoder)
        if weights is None:
            winner = _best(study, recipe, old, config.train_seconds, report)
        else:
            winner = _given(study, recipe, weights)
        replaced = winner is not old
        unseen = study.exam(recipe, REPORTING, winner)
        before, after = study.leakage(old, unseen), study.leakage(winner, unseen)
        report("Training", 1, 1)
        if replaced:
            report("Re-encoding", 0, None)
            # If the terms were renumbered while the lease lapsed, the swap refuses the old ones.
            snapshot = now if (now := follower.follow()).kind is study.kind else snapshot
            snapshot = snapshot.reencoded(winner.coder, follower.encode)
            report("Re-encoding", 1, 1)

        def record(transaction: Transaction, head: Head) -> Snapshot:
            lease.take(transaction)
            transaction.update(head, trained_on=snapshot.count)
            if replaced:
                transaction.add_encoder(head, weights_of(winner.coder.encoder, trained=True))
            return snapshot

        if replaced:
            follower.replace_encoder(record)
        else:
            with follower.write() as opened:
                record(*opened)
    can_prune = snapshot.head.settings.kind != "document" or after < NO_PRUNING
    return TrainingReport(
        leakage_before=before if can_prune else None,
        leakage_after=after if can_prune else None,
        queries=len(unseen.queries),
        replaced=replaced,
        encoder=follower.follow().encoder,
        seconds=round(time.monotonic() - started, 1),
    )
