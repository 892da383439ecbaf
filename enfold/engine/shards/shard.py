"""One replica of a shard: it follows its share of the change log, and answers fronts."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from cachetools import LRUCache, TTLCache

from enfold.engine.budget import Budget, Remainder
from enfold.engine.collection.repair import Findings
from enfold.engine.config import Config
from enfold.engine.search.views import view_of
from enfold.engine.segments.snapshot import Sizes, Snapshot
from enfold.engine.shards import wire
from enfold.engine.shards.share import ReplicaId, Share
from enfold.engine.shards.sockets import Address, Server
from enfold.engine.swaps import Overtaken
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError, NotFound, Unavailable
from enfold.schema.filters import Conditions

FOLLOW_SECONDS = 1.0  # between two polls of the database; a front's request does not wait for one
# Old snapshots stay this long after their last use, for fronts that still search those versions.
KEPT_SECONDS, MOST_KEPT = 20.0, 128

log = logging.getLogger("enfold")


class CollectionVersion(NamedTuple):
    name: str
    id: int
    version: int


class Read(NamedTuple):
    """Asks for a snapshot's answer to a `Message`."""

    wanted: CollectionVersion
    message: bytes  # pickled
    filter: Conditions | None  # of the view that is to answer


class Count(NamedTuple):
    """Asks for `Totals` as changes after version `since`. None means that it has forgotten that."""

    wanted: CollectionVersion
    since: int


class Check(NamedTuple):
    name: str


Work: TypeAlias = Read | Count | Check


class Call(NamedTuple):
    call_id: bytes  # by which it can be cancelled
    budget: Remainder
    work: Work


class Holding(NamedTuple):
    """What a replica has of a collection."""

    version: int
    sets: int
    index_bytes: int
    encoder_version: int


class Status(NamedTuple):
    is_loaded: bool = False
    failure: str | None = None  # of its last poll of the database
    holdings: dict[str, Holding] = {}  # noqa: RUF012


class Totals(NamedTuple):
    """What a shard adds to a front's snapshot."""

    sets: int
    nbytes: float
    terms: Array
    counts: Array  # of the sets that hold each of `terms`; or how those have changed


class Shard:
    def __init__(
        self, config: Config, replica_id: ReplicaId, host: str, warm_up: Callable[[], None]
    ) -> None:
        self._config, self._id, self._warm_up = config, replica_id, warm_up
        self._status = Status()
        self._share: Share | None = None
        self._ids: dict[str, int] | None = None  # of the collections, at the last poll
        self._lock = threading.Lock()
        self._kept: TTLCache[CollectionVersion, Snapshot] = TTLCache(MOST_KEPT, KEPT_SECONDS)
        self._reported: LRUCache[CollectionVersion, Array] = LRUCache(16)  # frequencies sent
        self._running: dict[bytes, Budget] = {}
        self._cancelled: LRUCache[bytes, bool] = LRUCache(1024)  # A cancel may overtake its call.
        self.asked_at = time.monotonic()  # when a front last asked for its status
        self._server, self._stopping = Server(host, self._work), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="shard", daemon=True)
        self._thread.start()

    @property
    def share(self) -> Share:
        if self._share is None or not self._status.is_loaded:
            raise Unavailable("it is still loading")
        return self._share

    def _catch_up(self, share: Share) -> Status:
        """An error in one collection stops no other. Its searches will raise that error."""
        latest, holdings, failure = share.store.all_latest(), {}, None
        if self._ids != (ids := {name: at.id for name, at in latest.items()}):
            share.keep_only(ids.keys())
            self._ids = ids
        for name, (id, version) in latest.items():
            try:
                if collection := share.named(name, id):
                    held = collection.snapshot(version)
                    size = (held.count, Sizes().answer(held)[0])
                    holdings[name] = Holding(held.version, *size, held.head.encoder_version)
            except NotFound:
                continue
            except EnfoldError as error:
                failure = f"{name}: {error}"
        return Status(True, failure, holdings)

    def _follow(self) -> None:
        self._warm_up()
        while not self._stopping.is_set():
            try:
                self._share = self._share or Share(self._config, self._id)
                self._status = self._catch_up(self._share)
            except Exception as error:
                if str(error) != self._status.failure:
                    log.exception("shard %d cannot follow the database", self._id.shard)
                self._status = self._status._replace(failure=str(error))
            with self._lock:
                self._kept.expire()
            self._stopping.wait(FOLLOW_SECONDS)

    def _snapshot(self, wanted: CollectionVersion) -> Snapshot:
        """At exactly that version, so that all shards show a write or none does."""
        name, id, version = wanted
        with self._lock:
            snapshot = self._kept.get(wanted)
        with suppress(NotFound):
            if collection := self.share.named(name, id):
                now = collection.follower.ready(version) or snapshot or collection.snapshot(version)
                if now.version < version:
                    raise Unavailable("it sees an older database than the front does")
                snapshot = now if now.version == version else snapshot
        if snapshot is None:
            raise Overtaken(f"{name} changed while its shards were being asked; try again")
        with self._lock:
            self._kept[wanted] = snapshot
        return snapshot

    def _totals(self, wanted: CollectionVersion, since: int) -> Totals | None:
        snapshot = self._snapshot(wanted)
        with self._lock:
            before = self._reported.get(wanted._replace(version=since))
            self._reported[wanted] = snapshot.frequencies
        counts = snapshot.frequencies
        if since:
            if before is None:
                return None
            counts = counts.copy()
            counts[: len(before)] -= before
        terms = np.flatnonzero(counts)
        return Totals(snapshot.count, snapshot.nbytes, terms, counts[terms])

    def _check(self, name: str) -> Findings:
        findings = self.share.check(name)
        if findings.faults:
            with self._lock:
                self._kept.clear()
                self._reported.clear()
        return findings

    def _do(self, work: Work) -> Any:
        match work:
            case Read(wanted, message, conditions):
                snapshot = view_of(self._snapshot(wanted), conditions)
                return wire.unpack(message, wire.shared_by(snapshot)).answer(snapshot)
            case Count(wanted, since):
                return self._totals(wanted, since)
            case Check(name):
                return self._check(name)

    def _work(self, packed: bytes) -> bytes:
        """From a pickled `Call` to its pickled result and error."""
        call_id, remainder, work = wire.unpack(packed)
        budget, result = Budget.resumed(remainder), None
        failure: Exception | None = None
        with self._lock:
            self._running[call_id] = budget
            if call_id in self._cancelled:
                budget.cancel()
        try:
            with budget:
                budget.check_time()
                result = self._do(work)
        except EnfoldError as error:
            failure = error
        except Exception:
            failure = RuntimeError(f"in shard {self._id.shard}:\n{traceback.format_exc()}")
        finally:
            with self._lock:
                self._running.pop(call_id, None)
        return wire.pack((result, failure))

    def cancel(self, call_id: bytes) -> None:
        with self._lock:
            self._cancelled[call_id] = True
            if budget := self._running.get(call_id):
                budget.cancel()

    def status(self) -> tuple[Status, Address]:
        self.asked_at = time.monotonic()
        return self._status, self._server.address

    def close(self) -> None:
        self._server.close()
        self._stopping.set()
        self._thread.join()
        if self._share:
            self._share.close()
