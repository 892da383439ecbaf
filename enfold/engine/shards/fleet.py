"""A front's view of the shards: which replicas answer, and asking one of each shard."""

import itertools
import logging
import math
import os
import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

from enfold.engine import budget
from enfold.engine.shards import wire
from enfold.engine.shards.shard import Call, Status, Work
from enfold.engine.shards.share import ReplicaId
from enfold.engine.shards.sockets import BROKEN, Address, Pool
from enfold.engine.swaps import Overtaken
from enfold.schema.errors import StorageError, Unavailable

ASK_SECONDS = 0.5  # between two requests for a replica's status
SILENT_SECONDS = 10.0  # after which a replica that has neither answered nor failed is passed over
_POLL_SECONDS = 0.02  # between two checks of the deadline, while a shard works
_BYTES_UNPICKLED = 8  # for each byte of a result, roughly

log = logging.getLogger("enfold")


class ReplicaConnection(Protocol):
    """Calls `status` or `cancel` on a `Shard`. The future fails if the replica is lost."""

    def call(self, method: str, *arguments: Any) -> Future[Any]: ...


class Replica:
    def __init__(self, replica_id: ReplicaId, control: ReplicaConnection) -> None:
        self.id, self.control = replica_id, control
        self.status, self._asked_at, self._heard_at = Status(), -math.inf, -math.inf
        self._asking: Future[tuple[Status, Address]] | None = None
        self.pool: Pool | None = None

    @property
    def is_ready(self) -> bool:
        return self.status.is_loaded and time.monotonic() - self._heard_at < SILENT_SECONDS

    def lose(self, error: Exception | None = None) -> None:
        """Marks it as down until its next status, and drops its sockets, which may be broken."""
        if error:
            log.warning("lost the connection to shard %d, replica %d: %r", *self.id, error)
        self.status, self.pool = Status(), None

    def _take_status(self, answer: Future[tuple[Status, Address]]) -> None:
        if answer.exception():
            return self.lose()
        status, address = answer.result()
        if self.pool is None or self.pool.address != address:
            self.pool = Pool(address)
        if status.failure and status.failure != self.status.failure:
            log.error("shard %d, replica %d: %s", *self.id, status.failure)
        self._heard_at, self.status = time.monotonic(), status

    def ask_status(self) -> None:
        is_overdue = time.monotonic() - self._asked_at > SILENT_SECONDS
        if self._asking is None or self._asking.done() or is_overdue:
            self._asked_at = time.monotonic()
            self._asking = self.control.call("status")
            self._asking.add_done_callback(self._take_status)


class _Sent(NamedTuple):
    replica: Replica
    pool: Pool
    connection: Connection


class _ShardRequest:
    """One call to one shard. It moves on to the next replica until one answers."""

    def __init__(self, replicas: Sequence[Replica], call: Call, packed: bytes) -> None:
        self._shard, self._call = replicas[0].id.shard, call
        self._untried = iter(replicas)
        self._cause: Exception | None = None
        self._sent: _Sent | None = self._send(packed)

    def _send(self, packed: bytes) -> _Sent:
        for replica in self._untried:
            if replica.is_ready and (pool := replica.pool):
                try:
                    (connection := pool.take()).send_bytes(packed)
                    return _Sent(replica, pool, connection)
                except BROKEN as error:
                    replica.lose(error)
        if isinstance(self._cause, Overtaken | StorageError):
            raise self._cause
        raise Unavailable(
            f"no replica of shard {self._shard} can answer: "
            f"{self._cause or 'it is starting or catching up'}; try again shortly"
        )

    def _awaited(self, sent: _Sent, spent: budget.Budget) -> bytes | None:
        """None if the replica is lost or silent."""
        try:
            while not sent.connection.poll(_POLL_SECONDS):
                spent.check_time()
                if not sent.replica.is_ready:
                    return None
            packed = sent.connection.recv_bytes()
        except BROKEN as error:
            sent.replica.lose(error)
            return None
        self._sent = None
        sent.pool.give_back(sent.connection)
        return packed

    def result(self, spent: budget.Budget) -> Any:
        while True:
            if self._sent and (packed := self._awaited(self._sent, spent)) is not None:
                spent.check_room(_BYTES_UNPICKLED * len(packed), "ask for fewer hits or values")
                result, error = wire.unpack(packed)
                if error is None:
                    return result
                if not isinstance(error, Unavailable | StorageError):
                    raise error
                self._cause = self._cause if isinstance(self._cause, Overtaken) else error
            self.cancel()
            self._sent = self._send(wire.pack(self._call._replace(budget=spent.remainder)))

    def cancel(self) -> None:
        sent, self._sent = self._sent, None
        if sent:
            sent.connection.close()
            sent.replica.control.call("cancel", self._call.call_id)


def _run(choices: Sequence[Sequence[Replica]], work: Work) -> list[Any]:
    """`results[i]` comes from the first of `choices[i]` that answers."""
    spent, requests = budget.current(), []
    call = Call(os.urandom(12), spent.remainder, work)
    packed = wire.pack(call)
    try:
        for replicas in choices:
            requests.append(_ShardRequest(replicas, call, packed))
        return [request.result(spent) for request in requests]
    except BaseException:
        for request in requests:
            request.cancel()
        raise


class Fleet:
    def __init__(self, controls: Sequence[Sequence[ReplicaConnection]]) -> None:
        """`controls[s][r]` reaches replica `r` of shard `s`."""
        self.shards = [
            [Replica(ReplicaId(shard, number), one) for number, one in enumerate(of_shard)]
            for shard, of_shard in enumerate(controls)
        ]
        self._usual_turn = random.SystemRandom().randrange(len(controls[0]))
        self._turns = itertools.count(self._usual_turn)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="fleet", daemon=True)
        self._thread.start()

    @property
    def replicas(self) -> list[Replica]:
        return [replica for replicas in self.shards for replica in replicas]

    def _watch(self) -> None:
        while not self._closed.is_set():
            for replica in self.replicas:
                with suppress(Unavailable):
                    replica.ask_status()
            self._closed.wait(ASK_SECONDS if self.is_ready else _POLL_SECONDS * 5)

    @property
    def is_ready(self) -> bool:
        return all(any(one.is_ready for one in replicas) for replicas in self.shards)

    def wait(self, for_all: bool = False, stopping: threading.Event | None = None) -> None:
        """Until a replica of each shard is ready. With `for_all`, until all replicas are."""
        enough, warn_at = all if for_all else any, time.monotonic() + SILENT_SECONDS
        for shard, replicas in enumerate(self.shards):
            while not enough(one.is_ready for one in replicas):
                failures = [one.status.failure for one in replicas if not one.is_ready]
                if (any if for_all else all)(failures):
                    cause = next(filter(None, failures), "it is restarting")
                    raise StorageError(f"shard {shard} cannot start: {cause}")
                if time.monotonic() > warn_at:
                    warn_at = math.inf
                    log.warning(
                        "Waiting for shard %d to load. `ray status` shows if it lacks a node.",
                        shard,
                    )
                if (stopping or self._closed).wait(_POLL_SECONDS):
                    raise Unavailable("the front is stopping")

    def ask(self, work: Work, in_turns: bool = True) -> list[Any]:
        """Each shard's result. Replicas take turns, unless `in_turns` is false."""
        turn = (next(self._turns) if in_turns else self._usual_turn) % len(self.shards[0])
        return _run([some[turn:] + some[:turn] for some in self.shards], work)

    def ask_all(self, work: Work) -> dict[ReplicaId, Any]:
        results = _run([[replica] for replica in self.replicas], work)
        return {one.id: result for one, result in zip(self.replicas, results, strict=True)}

    def close(self) -> None:
        self._closed.set()
        self._thread.join(SILENT_SECONDS)
