"""The database of a front: the same methods as in one process, with the segments in shards."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from enfold.engine.collection import LocalCollection
from enfold.engine.collection.repair import Findings
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.progress import Progress, silent
from enfold.engine.protocols import Packer
from enfold.engine.search.run import Trace
from enfold.engine.shards.fleet import Fleet, Replica, ReplicaConnection
from enfold.engine.shards.front import FrontFollower
from enfold.engine.shards.shard import Check, Holding
from enfold.engine.swaps import retried
from enfold.schema.search import Searches, SearchRequest


class Health(NamedTuple):
    is_ready: bool
    failure: str | None
    holdings: dict[str, Holding]
    lags: dict[str, int]  # for each collection, the writes that it has yet to apply


class _FrontCollection(LocalCollection):
    def __init__(self, fleet: Fleet, *others: Any) -> None:
        self.follower_type = partial(FrontFollower, fleet)
        super().__init__(*others)

    def packer(self) -> Packer:
        """From SQL alone, so that inserts go on while a shard is down."""
        with self._store.read() as transaction:
            head = self.follower.head(transaction)
            return self.follower.kind_at(transaction, head).packer(head.settings)


class Front(LocalDatabase):
    def __init__(
        self, config: Config, connect: Callable[[Config], Sequence[Sequence[ReplicaConnection]]]
    ) -> None:
        """`connect` starts the shards, or finds those that another front has started."""
        super().__init__(config, "shards/front")  # It makes the tables, which shards look for.
        try:
            self.fleet = Fleet(connect(config.model_copy(update={"data": self._folder})))
        except BaseException:
            super().close()
            raise
        self.collection_type = partial(_FrontCollection, self.fleet)

    def wait_until_ready(self, stopping: threading.Event | None = None) -> None:
        self.fleet.wait(stopping=stopping)

    def health(self) -> list[list[Health]]:
        """Of each shard's replicas, as they last reported."""
        latest = self.store.all_latest()

        def of(replica: Replica) -> Health:
            _, failure, holdings = replica.status
            held = {name: holding for name, holding in holdings.items() if name in latest}
            lags = {
                name: max(0, at.version - (held[name].version if name in held else 0))
                for name, at in latest.items()
            }
            return Health(replica.is_ready, failure, held, lags)

        return [list(map(of, replicas)) for replicas in self.fleet.shards]

    def traced(self, request: SearchRequest) -> Trace:
        return retried(partial(super().traced, request))

    def search_if_quick(self, request: SearchRequest, nbytes: float) -> None:
        """Every search waits for the shards."""

    def search_batch_json(self, searches: Searches) -> list[bytes]:
        return retried(partial(super().search_batch_json, searches))

    def check(self, name: str, progress: Progress = silent) -> Findings:
        """Every replica compares its own index with SQL, and repairs it."""
        self.collection(name)
        progress(name, 0, None)
        self.fleet.wait(for_all=True)
        faults = {
            f"{fault} in shard {replica_id.shard}, replica {replica_id.replica}": count
            for replica_id, findings in self.fleet.ask_all(Check(name)).items()
            for fault, count in findings.faults.items()
        }
        self._open.pop(name, None)  # Its counts may have come from a faulty shard.
        progress(name, 1, 1)
        return Findings(self.collection(name).snapshot().count, faults)

    def close(self) -> None:
        """The shards stay, for other fronts."""
        super().close()
        self.fleet.close()
