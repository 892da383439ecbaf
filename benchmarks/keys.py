"""A search under a key with a filter, beside the operator's search with that filter.

python -m benchmarks.keys [SETS]
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import enfold
from benchmarks import corpora
from benchmarks.servers import Connection, http_server, postgres, search_body

QUERIES, TURN = 500, 100
TARGET = 1.2
SHARES = {"large": 0.5, "small": 0.01, "others": 0.49}  # of the sets, by customer
OPERATOR = "operator"
COMPARED = ("hits", "total", "facets")


class Case(NamedTuple):
    name: str
    tenant: str
    options: dict[str, Any]
    asks_anything: bool = False  # Otherwise queries are drawn from the customer's own sets.
    writes: bool = False  # Another customer inserts a set before every tenth search.


CASES = (
    Case("1% of the sets", "small", {}),
    Case("50% of the sets", "large", {}),
    Case("50%, `within` and near misses", "large", {"relation": "within", "max_missing": 1}),
    Case("50%, with facets", "large", {"facets": {"metadata": ["tenant"], "elements": 10}}),
    Case("50%, a write every 10 searches", "large", {}, writes=True),
    Case("1%, asking for others' elements", "small", {}, asks_anything=True),
)


def processor_seconds(pid: int) -> float:
    """Of another process, to the nanosecond. Linux derives a process's clock from its pid."""
    return time.clock_gettime(~pid << 3 | 2)


def tenants_of(sets: list[list[str]]) -> list[str]:
    drawn = np.random.default_rng(0).choice(list(SHARES), len(sets), p=list(SHARES.values()))
    return list(map(str, drawn))


@contextmanager
def serving(sets: list[list[str]], kind: str, **environment: str) -> Iterator[tuple[int, int]]:
    settings = {"ENFOLD_API_KEY": OPERATOR, "ENFOLD_AUDIT_SHARE": "0"} | environment
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, settings):
        with enfold.open(folder) as db:
            collection = db.create_collection("c", kind=kind, auto_train=False)
            collection.insert(
                stored | {"metadata": {"tenant": tenant}}
                for stored, tenant in zip(corpora.numbered(sets), tenants_of(sets), strict=True)
            )
            collection.train()
        with http_server("enfold", "serve", "--data", folder) as server:
            yield server


def measured(case: Case, queries: list[list[str]], port: int, pid: int) -> list[float]:
    """The service's processor time for a search: with the filter, and under the key."""
    filter = {"tenant": case.tenant}
    with enfold.connect(f"http://127.0.0.1:{port}", key=OPERATOR) as db:
        key = db.create_key(case.tenant, collections=["c"], filter=filter).key
    sides = [(Connection(port, OPERATOR), {"filter": filter}), (Connection(port, key), {})]
    bodies = [
        [search_body(collection="c", elements=query, **case.options, **more) for query in queries]
        for _, more in sides
    ]
    step = 10 if case.writes else TURN

    def turn(number: int, start: int) -> tuple[float, list[bytes]]:
        if case.writes:
            new = {"id": "new", "elements": queries[start], "metadata": {"tenant": "others"}}
            sides[0][0].request(
                b"POST /containment/insert", search_body(collection="c", sets=[new])
            )
        before = processor_seconds(pid)
        replies = sides[number][0].search_pipelined(bodies[number][start : start + step])
        return processor_seconds(pid) - before, replies

    seconds = np.zeros(2)
    for is_timed in (False, True):
        for start in range(0, len(queries), step):
            spent, replies = zip(*(turn(at, start) for at in (0, 1)), strict=True)
            seconds += np.multiply(spent, is_timed)
            for pair in zip(*replies, strict=True):
                filtered, scoped = map(json.loads, pair)
                assert all(filtered.get(name) == scoped.get(name) for name in COMPARED), pair
    return list(seconds / len(queries))


def report(title: str, sets: list[list[str]], kind: str, count: int, **environment: str) -> None:
    owners = tenants_of(sets)
    with serving(sets, kind, **environment) as server:
        for case in CASES[:count]:
            own = [one for one, owner in zip(sets, owners, strict=True) if owner == case.tenant]
            queries = corpora.subsets(sets if case.asks_anything else own, QUERIES, (2, 3))
            filtered, scoped = measured(case, queries, *server)
            times = f"{1e6 * filtered:,.0f} µs | {1e6 * scoped:,.0f} µs | {scoped / filtered:.2f}"
            print(f"| {len(sets):,} {title} | {case.name} | {times} |", flush=True)


def main(count: int = 100_000) -> None:
    print(f"| sets | the key sees | with the filter | under the key | ratio (target {TARGET}) |")
    print("|---|---|---|---|---|")
    baskets = corpora.retail()
    report("baskets", corpora.grown(baskets, count), "token", len(CASES))
    report("recipes, as texts", corpora.recipes()[:count], "text", len(CASES))
    with postgres() as connection:
        url = f"postgresql://bench@/postgres?host={connection.info.host}"
        report("baskets, on PostgreSQL", baskets[:count], "token", 2, ENFOLD_DATABASE_URL=url)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
