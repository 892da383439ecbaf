"""Many clients read and write over HTTP, checking every answer, while memory is watched. Linux.

ENFOLD_DATABASE_URL chooses PostgreSQL. The database must hold no collection named `soak`.
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import enfold
from benchmarks.corpora import numbered, retail, subsets
from benchmarks.servers import Connection, http_server, search_body

NAME = "soak"
OWN_SETS, OWN_TOKENS = 300, 40
TRAIN_EVERY = 60  # seconds


class Client:
    """Its sets and tokens are its own, so it knows what every search of them must return."""

    def __init__(self, port: int, number: int, shared: list[tuple[list[str], int]]) -> None:
        self._port, self._rng, self._shared = port, random.Random(number), shared
        self._ids = [f"{number}/{place}" for place in range(OWN_SETS)]
        self._tokens = [f"{number}:{place}" for place in range(OWN_TOKENS)]
        self._model: dict[str, set[str]] = {}
        self._connection = Connection(port)

    def _post(self, route: str, **fields: Any) -> Any:
        if self._rng.random() < 0.05:  # A new connection may reach another worker.
            self._connection = Connection(self._port)
        line = f"POST /containment/{route}".encode()
        return json.loads(self._connection.request(line, search_body(collection=NAME, **fields)))

    def insert(self) -> None:
        ids = self._rng.sample(self._ids, self._rng.choice([1, 5, 50]))
        sets = {id: self._rng.sample(self._tokens, self._rng.randint(1, 8)) for id in ids}
        reply = self._post("insert", sets=[{"id": id, "elements": sets[id]} for id in ids])
        assert reply["updated"] == len(self._model.keys() & ids)
        self._model |= {id: set(tokens) for id, tokens in sets.items()}

    def delete(self) -> None:
        ids = self._rng.sample(self._ids, 20)
        assert self._post("delete", ids=ids)["deleted"] == len(self._model.keys() & ids)
        self._model = {id: tokens for id, tokens in self._model.items() if id not in ids}

    def search_own(self) -> None:
        within, missing = self._rng.random() < 0.3, self._rng.randint(0, 1)
        query = set(self._rng.sample(self._tokens, 15 if within else 2))
        options = {"relation": "within" if within else "contains", "max_missing": missing}
        reply = self._post("search", elements=list(query), limit=OWN_SETS, **options)
        assert {hit["id"] for hit in reply["hits"]} == {
            id
            for id, tokens in self._model.items()
            if tokens & query and len(tokens - query if within else query - tokens) <= missing
        }

    def search_shared(self) -> None:
        query, total = self._rng.choice(self._shared)
        assert self._post("search", elements=query)["total"] == total

    def run(self, until: float) -> Counter[str]:
        done = Counter[str]()
        actions = (self.insert, self.delete, self.search_own, self.search_shared)
        while time.monotonic() < until:
            [action] = self._rng.choices(actions, (15, 5, 40, 40))
            action()
            done[action.__name__] += 1
        return done


def _train(port: int, until: float) -> Counter[str]:
    done = Counter[str]()
    while time.monotonic() + TRAIN_EVERY < until:
        time.sleep(TRAIN_EVERY / 2)
        Connection(port).request(f"POST /collections/{NAME}/train".encode())
        done["train"] += 1
    return done


def _resident_mib(pid: int) -> float:
    """Of the process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    [kib] = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024 + sum(_resident_mib(int(child)) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=300)
    arguments = parser.parse_args()
    sets = retail()
    stored = list(map(set, sets))
    shared = [
        (query, sum(map(set(query).issubset, stored))) for query in subsets(sets, 500, (2, 4))
    ]
    with tempfile.TemporaryDirectory() as folder, enfold.open(folder) as db:
        db.create_collection(NAME, auto_train=False).insert(numbered(sets))
        with (
            http_server("enfold", "serve", "--data", folder, "--workers", 2) as (port, pid),
            ThreadPoolExecutor(arguments.clients + 1) as threads,
        ):
            until = time.monotonic() + arguments.seconds
            clients = [Client(port, number, shared) for number in range(arguments.clients)]
            running = [threads.submit(client.run, until) for client in clients]
            running.append(threads.submit(_train, port, until))
            memory = []
            while wait(running, arguments.seconds / 10).not_done:
                memory.append(round(_resident_mib(pid)))
            done = sum((worker.result() for worker in running), Counter[str]())
            metrics = Connection(port).request(b"GET /metrics").decode()
        db.drop_collection(NAME)
    print(f"{done.total():,} requests, all answered rightly with status 200: {dict(done)}")
    print(f"resident MiB after each tenth of the time: {memory}")
    print(*re.findall(r"^enfold_audits?_.*", metrics, re.MULTILINE), sep="\n")


if __name__ == "__main__":
    main()
