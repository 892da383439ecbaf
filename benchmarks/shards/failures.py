"""Two fronts under mixed load, while actors and nodes are killed again and again.

One writer notes what the collection holds at each version. Every reply names its version, so it is
compared with brute force at exactly that one.
"""

import os
import random
import signal
import threading
import time
from bisect import bisect_right
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import httpx2

import enfold
from benchmarks.servers import http_server
from benchmarks.shards import namespace
from enfold.engine.storage.sqlite import SQLiteStore

SHARDS, NODES, IDS, TOKENS = 3, 3, 2000, [f"t{number}" for number in range(40)]
KILLS_PER_NODE = 3  # Every third kill takes a whole node.
WRITES_PER_TRAINING = 150


class Reply(NamedTuple):
    tokens: list[str]
    least_version: int  # that had been acknowledged when it was asked
    reply: enfold.SearchReply


class Load:
    def __init__(self, folder: Path, urls: list[str]) -> None:
        self._folder, self._urls = folder, urls
        self.versions, self.states = [0], [dict[str, frozenset[str]]()]
        self.replies: list[Reply] = []
        self.refused: Counter[str] = Counter()
        self.slowest = 0.0  # seconds
        self.stopping = threading.Event()

    def write(self) -> None:
        rng, state = random.Random(0), dict[str, frozenset[str]]()
        with ExitStack() as opened:
            store = opened.enter_context(closing(SQLiteStore(self._folder)))
            fronts = [
                opened.enter_context(enfold.connect(url)).collection("c") for url in self._urls
            ]
            for turn in count(1):
                front, ids = rng.choice(fronts), list(map(str, rng.sample(range(IDS), 30)))
                if turn % WRITES_PER_TRAINING == 0:
                    try:
                        front.train()
                    except enfold.Unavailable:
                        self.refused["trainings"] += 1
                elif turn % 4 == 0:
                    assert front.delete_many(ids) == len(state.keys() & ids)
                    state = {id: held for id, held in state.items() if id not in ids}
                else:
                    new = {id: frozenset(rng.sample(TOKENS, 8)) for id in ids}
                    front.insert({"id": id, "elements": sorted(new[id])} for id in ids)
                    state = state | new  # A replaced set keeps its place, as it does in Enfold.
                self.states.append(state)
                with store.read() as transaction:
                    self.versions.append(transaction.head("c").seen_version)
                if self.stopping.wait(0.1):
                    return

    def search(self, seed: int) -> None:
        rng = random.Random(seed)
        with httpx2.Client(base_url=self._urls[seed % 2], timeout=60, trust_env=False) as http:
            while not self.stopping.wait(0.03):
                tokens, least = rng.sample(TOKENS, 2), self.versions[-1]
                asked = {"collection": "c", "elements": tokens, "facets": {"elements": 99}}
                reply = http.post("/containment/search", json=asked)
                self.slowest = max(self.slowest, reply.elapsed.total_seconds())
                if reply.status_code == 200:
                    self.replies.append(Reply(tokens, least, enfold.SearchReply(**reply.json())))
                else:
                    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1"), (
                        reply.text
                    )
                    self.refused["searches"] += 1

    def is_right(self, tokens: list[str], least_version: int, reply: enfold.SearchReply) -> bool:
        state = self.states[bisect_right(self.versions, reply.version) - 1]
        true = [id for id, held in state.items() if held.issuperset(tokens)]
        others = Counter(token for id in true for token in state[id] - set(tokens))
        assert reply.facets and reply.facets.elements is not None
        return (
            reply.version >= least_version
            and ([hit.id for hit in reply.hits], reply.total) == (true[:10], len(true))
            and {facet.value: facet.count for facet in reply.facets.elements} == others
        )


def _wait_until_whole(urls: list[str], replicas: int) -> None:
    deadline = time.monotonic() + 300
    for url in urls:
        while True:
            shards = httpx2.get(f"{url}/readyz", timeout=60, trust_env=False).json().get("shards")
            if shards and all(shard["replicas"] == replicas for shard in shards):
                break
            assert time.monotonic() < deadline, "the shards did not come back"
            time.sleep(0.1)


def _kill(cluster: Any, is_node: bool, rng: random.Random) -> None:
    alive = namespace.actors()
    for shard in {name.rpartition(".")[0] for name in alive}:
        nodes = [one["Address"]["NodeID"] for at, one in alive.items() if at.startswith(shard)]
        assert len(set(nodes)) == len(nodes), "two replicas of a shard share a node"
    victim = alive[name := rng.choice(sorted(alive))]
    if is_node:
        [node] = [one for one in cluster.worker_nodes if one.node_id == victim["Address"]["NodeID"]]
        cluster.remove_node(node, allow_graceful=False)
        cluster.add_node(num_cpus=1, **namespace.NODE)
    else:
        os.kill(victim["Pid"], signal.SIGKILL)
    deadline = time.monotonic() + 300
    while namespace.actors().get(name, victim)["Pid"] == victim["Pid"]:
        assert time.monotonic() < deadline, "Ray did not start the replica again"
        time.sleep(0.1)


def measure(folder: Path, replicas: int, seconds: float) -> None:
    os.environ["ENFOLD_TRAIN_SECONDS"] = "1e-9"  # It takes the best start, and loads no torch.
    with namespace.cluster_of(NODES) as cluster, ExitStack() as started:
        flags = ("--ray", cluster.address, "--shards", SHARDS, "--replicas", replicas)
        fronts = [
            started.enter_context(http_server("enfold", "serve", "--data", folder, *flags))
            for _ in range(2)
        ]
        urls = [f"http://127.0.0.1:{port}" for port, _ in fronts]
        _wait_until_whole(urls, replicas)
        db = started.enter_context(enfold.connect(urls[0]))
        collection = db.create_collection("c", auto_train=False)
        load, rng, recoveries = Load(folder, urls), random.Random(0), list[float]()
        with ThreadPoolExecutor(4) as threads:
            jobs = [threads.submit(load.write), *(threads.submit(load.search, n) for n in range(3))]
            try:
                end = time.monotonic() + seconds
                while time.monotonic() < end or len(recoveries) < KILLS_PER_NODE:
                    time.sleep(1)
                    began = time.monotonic()
                    _kill(cluster, (len(recoveries) + 1) % KILLS_PER_NODE == 0, rng)
                    _wait_until_whole(urls, replicas)
                    recoveries.append(time.monotonic() - began)
            finally:
                load.stopping.set()
        for job in jobs:
            job.result()
        stored = {one.id: frozenset(one.elements) for one in collection.iter_sets()}
        encoder = collection.info().encoder
    del os.environ["ENFOLD_TRAIN_SECONDS"]
    wrong = sum(not load.is_right(*reply) for reply in load.replies)
    lost, nodes = len(stored.items() ^ load.states[-1].items()), len(recoveries) // KILLS_PER_NODE
    print(
        f"{SHARDS} shards, {replicas} replicas: killed {len(recoveries) - nodes} actors and "
        f"{nodes} nodes; whole again after {min(recoveries):.0f} to {max(recoveries):.0f} s\n"
        f"  {len(load.states) - 1:,} writes, up to encoder {encoder.version}; {lost} sets lost\n"
        f"  {len(load.replies):,} answers, the slowest in {load.slowest:.1f} s; {wrong} wrong; "
        f"refused with 503: {dict(load.refused) or 'none'}",
        flush=True,
    )
    assert load.replies and not (wrong or lost) and (replicas == 1 or not load.refused)
