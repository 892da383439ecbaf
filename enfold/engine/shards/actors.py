"""Shards as Ray actors. Ray places them, watches them and starts them again.

They have names and belong to no front, so any number of fronts find the same ones.
"""

import gc
import sys
import threading
import time
from concurrent.futures import Future
from importlib.metadata import version
from typing import Any

import xxhash

from enfold.engine.compiling import rehearsals
from enfold.engine.compiling.ahead import compile_when_needed
from enfold.engine.config import Config
from enfold.engine.shards.cluster import join
from enfold.engine.shards.shard import Shard, Status
from enfold.engine.shards.share import ReplicaId
from enfold.engine.shards.sockets import Address
from enfold.schema.errors import InvalidInput, Unavailable

import ray  # isort: skip  # `cluster` has said how to install it, if it is missing.
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy  # isort: skip

NAMESPACE = "enfold"
CPUS = 0.1  # that a replica reserves: enough for Ray to spread them, and to skip nodes with none
RETIRE_SECONDS = 600.0  # without a front, after which shards end
_SWITCH_SECONDS = 0.0002  # that a thread waits for the GIL


class ShardActor:
    def __init__(self, config: Config, replica_id: ReplicaId, retire_seconds: float) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()
        compile_when_needed(config)
        self._shard = Shard(
            config, replica_id, ray.util.get_node_ip_address(), rehearsals.quick_searches
        )
        group = ray.util.get_current_placement_group()
        threading.Thread(target=self._retire, args=(group, retire_seconds), daemon=True).start()

    def _retire(self, group: Any, seconds: float) -> None:
        while (left := self._shard.asked_at + seconds - time.monotonic()) > 0:
            time.sleep(left)
        ray.util.remove_placement_group(group)  # That ends the processes of all its replicas.

    def status(self) -> tuple[Status, Address]:
        return self._shard.status()

    def cancel(self, call_id: bytes) -> None:
        self._shard.cancel(call_id)


_Actor: Any = ray.remote(num_cpus=CPUS, max_restarts=-1, enable_task_events=False)(ShardActor)


def _name_of(config: Config, shard: int) -> str:
    """Fronts share shards if they agree on the release, the database, the folder, N and R."""
    url = config.database_url.get_secret_value() if config.database_url else ""
    digest = xxhash.xxh3_64_hexdigest(repr((version("enfold"), url, str(config.data))).encode())
    return f"enfold-{digest}-{config.shards}x{config.replicas}-{shard}"


def _group_of(name: str, replicas: int) -> Any:
    """The placement group of one shard, which puts each of its replicas on another node."""
    try:
        return ray.util.get_placement_group(name)
    except ValueError:
        nodes = sum(node["Alive"] and node["Resources"].get("CPU", 0) > 0 for node in ray.nodes())
    if nodes < replicas:
        raise InvalidInput(
            f"--replicas: {replicas} need as many nodes with CPUs, and the cluster has {nodes}"
        )
    try:
        return ray.util.placement_group(
            [{"CPU": CPUS}] * replicas, "STRICT_SPREAD", name=name, lifetime="detached"
        )
    except ray.exceptions.RaySystemError:  # Another front has just made it.
        return ray.util.get_placement_group(name)


class ActorConnection:
    def __init__(self, config: Config, replica_id: ReplicaId) -> None:
        self._config, self._id = config, replica_id
        self._actor = self._found_or_started()
        self._last_status: Future[Any] | None = None

    def _found_or_started(self) -> Any:
        config, (shard, replica) = self._config, self._id
        name = _name_of(config, shard)
        group = _group_of(name, config.replicas)
        return _Actor.options(
            # An actor whose group was removed keeps its name for ever, and never starts again.
            name=f"{name}-{group.id.hex()[:8]}.{replica}",
            namespace=NAMESPACE,
            lifetime="detached",
            get_if_exists=True,
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, replica),
        ).remote(config, self._id, RETIRE_SECONDS)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        last = self._last_status if method == "status" else None
        if last and (not last.done() or last.exception()):  # It may have retired, or been killed.
            try:
                self._actor = self._found_or_started()
            except (InvalidInput, ValueError, ray.exceptions.RayError) as error:
                raise Unavailable(str(error)) from error
        answer: Future[Any] = getattr(self._actor, method).remote(*arguments).future()
        if method == "status":
            self._last_status = answer
        return answer


def connect_to_actors(config: Config) -> list[list[ActorConnection]]:
    assert config.ray and config.shards
    join(config.ray, NAMESPACE)
    on_cpu = config.model_copy(update={"device": "cpu"})  # Only fronts run a model.
    return [
        [ActorConnection(on_cpu, ReplicaId(shard, replica)) for replica in range(config.replicas)]
        for shard in range(config.shards)
    ]
