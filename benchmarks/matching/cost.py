"""python -m benchmarks.matching.cost: what the rules cost a search, on a million recipes.

Each set of rules is timed in a process of its own, and the processes take turns. With `--earlier`,
a checkout of an earlier version builds the collection and is what the others are compared with.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora

TURN = 20  # queries
# It uses only what every version has. A threshold that was never used before is in no cache.
_WORKER = """
import itertools, json, sys, time, enfold
with enfold.open(sys.argv[1]) as db:
    if not db.collections():
        db.create_collection("c", kind="text", auto_train=False)
    recipes, serial = db.collection("c"), itertools.count(1)
    for line in sys.stdin:
        order, seconds, hits = json.loads(line), [], 0
        if "sets" in order:
            recipes.insert(order["sets"])
        if "train" in order:
            recipes.train()
        if "rules" in order:
            recipes.update(**order["rules"])
        least = recipes.info().min_similarity
        for query in order.get("queries", ()):
            fresh = {} if order["cached"] else {"min_similarity": least + 1e-15 * next(serial)}
            started = time.perf_counter()
            hits += recipes.search(query, **fresh).total
            seconds.append(time.perf_counter() - started)
        print(json.dumps({"seconds": seconds, "hits": hits}), flush=True)
"""
RULES: dict[str, dict[str, Any]] = {
    "default": {"typos": True},
    "ingredients": {
        "typos": True,
        "lexicons": ["food"],
        "match_words": "head",
        "ignore_amounts": True,
        "min_similarity": 0.85,
    },
}


class Worker:
    def __init__(self, checkout: Path, folder: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WORKER, folder],
            cwd=checkout,
            env=os.environ | {"PYTHONPATH": str(checkout)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def do(self, **order: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def _build(checkout: Path, folder: Path, sets: list[list[str]]) -> None:
    builder, numbered = Worker(checkout, folder), list(corpora.numbered(sets))
    for start in range(0, len(sets), 100_000):
        builder.do(sets=numbered[start : start + 100_000])
    builder.do(train=True)
    builder.close()


def _race(workers: dict[str, Worker], queries: list[list[str]], cached: bool) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in workers}
    hits = {
        name: worker.do(queries=queries, cached=True)["hits"] for name, worker in workers.items()
    }
    for start in [*range(0, len(queries), TURN)] * 3:
        for name, worker in workers.items():
            seconds[name] += worker.do(queries=queries[start : start + TURN], cached=cached)[
                "seconds"
            ]
    # The least of a query's three times is the one that other work disturbed least.
    means = {name: np.reshape(times, (3, -1)).min(axis=0).mean() for name, times in seconds.items()}
    for name, mean in means.items():
        print(
            f"| {name} | {'yes' if cached else 'no'} | {1000 * mean:.2f} ms "
            f"| {mean / means['earlier']:.2f} | {hits[name] / len(queries):,.0f} |"
        )


def main() -> None:
    here = Path(__file__).parents[2]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, default=here, help="default: this one, typos off")
    parser.add_argument("--sets", type=int, default=1_000_000)
    parser.add_argument(
        "--built", type=Path, help="a folder that keeps the collection between runs"
    )
    arguments = parser.parse_args()
    sets = corpora.grown(corpora.recipes(), arguments.sets)
    queries = corpora.subsets(sets, 300, (3, 3))
    with tempfile.TemporaryDirectory() as scratch:
        built = arguments.built or Path(scratch, "built")
        if not built.exists():
            _build(arguments.earlier, built, sets)
        earlier = {"typos": False} if arguments.earlier == here else {}
        workers = {}
        for name, rules in {"earlier": earlier, **RULES}.items():
            folder = shutil.copytree(built, Path(scratch, name))
            workers[name] = Worker(arguments.earlier if name == "earlier" else here, folder)
            workers[name].do(rules=rules)
        print("| rules | stand-ins cached | mean | ratio | matches a query |\n" + "|---" * 5 + "|")
        for cached in (True, False):
            _race(workers, queries, cached)
        for worker in workers.values():
            worker.close()


if __name__ == "__main__":
    main()
