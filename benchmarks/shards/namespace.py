"""Ray in a network namespace that has only loopback. It is never started anywhere else."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

ENTER = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
NODE = {
    "object_store_memory": 1 << 29,
    "node_ip_address": "127.0.0.1",
    "include_log_monitor": False,
}


def is_inside() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def environment(home: str) -> dict[str, str]:
    """`home` is an empty folder with a short name, since Ray keeps its sockets there."""
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    return dict(os.environ) | {
        "HOME": home,
        "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
        "HF_HUB_OFFLINE": "1",
        "RAY_TMPDIR": home,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_worker_niceness": "0",  # Or any other work on the machine would starve the actors.
        "RAY_enable_worker_prestart": "0",  # Idle workers would only take the two cores' time.
    }


@contextmanager
def cluster_of(nodes: int, cpus: int = 1) -> Iterator[Any]:
    """That many, and a head that takes no shards. This process joins it."""
    assert is_inside(), "the network is not isolated"
    import ray
    from ray.cluster_utils import Cluster

    from enfold.engine.shards.actors import NAMESPACE
    from enfold.engine.shards.cluster import join

    head = NODE | {"num_cpus": 0, "include_dashboard": False, "no_monitor": True}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        for _ in range(nodes):
            cluster.add_node(num_cpus=cpus, **NODE)
        join(cluster.address, NAMESPACE)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def actors() -> dict[str, dict[str, Any]]:
    """The live replicas, by name. Those of one shard differ only after the last dot."""
    from ray._private.state import actors as listed  # The public list needs Ray's dashboard.

    return {one["Name"]: one for one in listed().values() if one["State"] == "ALIVE"}


def end_shards() -> None:
    import ray

    pids = {one["Pid"] for one in actors().values()}
    processes = [process for process in psutil.process_iter() if process.pid in pids]
    for entry in ray.util.placement_group_table().values():
        if entry["state"] != "REMOVED":
            ray.util.remove_placement_group(ray.util.get_placement_group(entry["name"]))
    while actors():
        time.sleep(0.1)
    psutil.wait_procs(processes, 60)  # Ray lists an actor as dead while it may still be writing.
