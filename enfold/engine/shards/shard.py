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
from enfold.engine.segments.snapshot import Sizes, Snapshot
from enfold.engine.shards import wire
from enfold.engine.shards.share import Seat, Share
from enfold.engine.shards.sockets import Address, Server
from enfold.engine.swaps import Overtaken
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError, NotFound, Unavailable

FOLLOW_SECONDS = 1.0  # between two looks at the database, when no front asks for a version
KEPT_SECONDS, MOST_KEPT = 20.0, 128  # for which, and how many, snapshots outlive their last use

log = logging.getLogger("enfold")


class Moment(NamedTuple):
    """One version of one collection."""

    name: str
    id: int
    version: int


class Read(NamedTuple):
    moment: Moment
    message: bytes  # for `Snapshot.across`, packed


class Count(NamedTuple):
    """Gives `Totals`, whose counts are changes after version `since`; or None if those are lost."""

    moment: Moment
    since: int


class Check(NamedTuple):
    name: str


Work: TypeAlias = Read | Count | Check


class Call(NamedTuple):
    ticket: bytes  # by which it can be cancelled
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
    failure: str | None = None  # of its last look at the database
    holdings: dict[str, Holding] = {}  # noqa: RUF012


class Totals(NamedTuple):
    """What a shard adds to a front's snapshot."""

    sets: int
    nbytes: float
    terms: Array
    counts: Array  # of the sets that hold each of `terms`; or how those have changed


class Shard:
    def __init__(self, config: Config, seat: Seat, host: str, warm_up: Callable[[], None]) -> None:
        self._config, self._seat, self._warm_up = config, seat, warm_up
        self._status = Status()
        self._share: Share | None = None
        self._ids: dict[str, int] | None = None  # of the collections, at the last look
        self._lock = threading.Lock()
        self._kept: TTLCache[Moment, Snapshot] = TTLCache(MOST_KEPT, KEPT_SECONDS)
        self._reported: LRUCache[Moment, Array] = LRUCache(16)  # frequencies that fronts have
        self._running: dict[bytes, Budget] = {}
        self._cancelled: LRUCache[bytes, bool] = LRUCache(1024)  # A cancel may overtake its call.
        self.asked_at = time.monotonic()  # by a front, for its status
        self._server, self._stopping = Server(host, self._work), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="shard", daemon=True)
        self._thread.start()

    @property
    def share(self) -> Share:
        if self._share is None or not self._status.is_loaded:
            raise Unavailable("it is still loading")
        return self._share

    def _catch_up(self, share: Share) -> Status:
        """One collection's trouble stops no other. Its own searches will meet it again."""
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
                self._share = self._share or Share(self._config, self._seat)
                self._status = self._catch_up(self._share)
            except Exception as error:
                if str(error) != self._status.failure:
                    log.exception("shard %d cannot follow the database", self._seat.shard)
                self._status = self._status._replace(failure=str(error))
            with self._lock:
                self._kept.expire()
            self._stopping.wait(FOLLOW_SECONDS)

    def _snapshot(self, moment: Moment) -> Snapshot:
        """At exactly that version, so that all shards show a write or none does."""
        name, id, version = moment
        with self._lock:
            snapshot = self._kept.get(moment)
        with suppress(NotFound):
            if collection := self.share.named(name, id):
                now = collection.follower.ready(version) or snapshot or collection.snapshot(version)
                if now.version < version:
                    raise Unavailable("it sees an older database than the front does")
                snapshot = now if now.version == version else snapshot
        if snapshot is None:
            raise Overtaken(f"{name} changed while its shards were being asked; try again")
        with self._lock:
            self._kept[moment] = snapshot
        return snapshot

    def _totals(self, moment: Moment, since: int) -> Totals | None:
        snapshot = self._snapshot(moment)
        with self._lock:
            before = self._reported.get(moment._replace(version=since))
            self._reported[moment] = snapshot.frequencies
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
            case Read(moment, message):
                snapshot = self._snapshot(moment)
                return wire.unpack(message, wire.shared_by(snapshot)).answer(snapshot)
            case Count(moment, since):
                return self._totals(moment, since)
            case Check(name):
                return self._check(name)

    def _work(self, packed: bytes) -> bytes:
        """Takes a `Call`, and gives its result and its error."""
        ticket, remainder, work = wire.unpack(packed)
        budget, result = Budget.resumed(remainder), None
        failure: Exception | None = None
        with self._lock:
            self._running[ticket] = budget
            if ticket in self._cancelled:
                budget.cancel()
        try:
            with budget:
                budget.check_time()
                result = self._do(work)
        except EnfoldError as error:
            failure = error
        except Exception:
            failure = RuntimeError(f"in shard {self._seat.shard}:\n{traceback.format_exc()}")
        finally:
            with self._lock:
                self._running.pop(ticket, None)
        return wire.pack((result, failure))

    def cancel(self, ticket: bytes) -> None:
        with self._lock:
            self._cancelled[ticket] = True
            if budget := self._running.get(ticket):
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
