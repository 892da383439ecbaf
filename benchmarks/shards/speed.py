"""Baskets in one process and on shards, in turns: memory, a single search, and a scan."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora
from benchmarks.shards import namespace
from benchmarks.speed.ours import NAME, Enfold
from benchmarks.speed.report import Report
from benchmarks.speed.systems import resident_bytes
from benchmarks.speed.terms import Corpus
from enfold.engine.config import Config
from enfold.engine.segments.snapshot import Sizes
from enfold.engine.shards.actors import connect_to_actors
from enfold.engine.shards.database import Front
from enfold.facade import Database
from enfold.schema.arrays import Array

SCAN = {"relation": "within", "max_missing": 3}
STRETCH = 25  # queries that one side answers before the other's turn


def _race(sides: Sequence[Callable[[Any], Any]], queries: Sequence[Any], rounds: int) -> Array:
    """Milliseconds, [side, search]. The first round only compares the replies."""
    for query in queries:
        one, *others = (side(query).model_dump(exclude={"stats"}) for side in sides)
        assert all(other == one for other in others), f"the replies to {query} differ"
    times: list[list[float]] = [[] for _ in sides]
    for start in list(range(0, len(queries), STRETCH)) * rounds:
        for side, taken in zip(sides, times, strict=True):
            for query in queries[start : start + STRETCH]:
                began = time.perf_counter()
                side(query)
                taken.append(1000 * (time.perf_counter() - began))
    return np.array(times)


def _front(folder: Path, address: str, shards: int) -> Front:
    """Once its shards have saved their segments, and have been started again from those."""
    config = Config(data=folder, ray=address, shards=shards)
    for occasion in ("from SQL, or from an earlier run's files", "from their files"):
        namespace.end_shards()
        began, front = time.monotonic(), Front(config, connect_to_actors)
        front.wait_until_ready()
        print(f"{shards} shards started {occasion}: {time.monotonic() - began:.0f} s", flush=True)
        if occasion == "from their files":
            break
        while len(list(folder.glob(f"shards/*-of-{shards}.0/*/*/current.json"))) < shards:
            time.sleep(0.5)
        front.close()
    return front


def measure(scratch: Path, millions: float) -> None:
    real, report = Corpus.of("Retail", corpora.retail()), Report()
    corpus = real.grown(millions)
    queries = list(map(real.spelt, real.subsets(500, 2, 4)))
    pantries = list(map(real.spelt, real.unions(25, 60)))
    whole = Enfold.of(scratch, corpus)
    whole_bytes = Sizes().answer(whole.collection._backend.snapshot())[0]
    database_bytes = (whole.folder / "enfold.db").stat().st_size
    print(
        f"{corpus.name}: {whole_bytes / corpus.sets.rows:.0f} bytes of index for each set, "
        f"and {database_bytes / corpus.sets.rows:.0f} of SQL",
        flush=True,
    )
    with namespace.cluster_of(2) as cluster:
        with closing(front := _front(whole.folder, cluster.address, 4)):
            spread = Database(front).collection(NAME)
            one, four = _race([whole.collection.search, spread.search], queries, 3)
            held = [replica.holdings[NAME].index_bytes for [replica] in front.health()]
            resident = [resident_bytes(actor["Pid"]) for actor in namespace.actors().values()]
            began = time.perf_counter()
            spread.search_batch(queries)
            batched = 1000 * (time.perf_counter() - began) / len(queries)
        print("index of each shard:", *(f"{nbytes / 2**20:.0f} MiB" for nbytes in held))
        print("memory of each actor:", *(f"{nbytes / 2**20:.0f} MiB" for nbytes in resident))
        for name, times in (("one process", one), ("4 shards", four)):
            print(f"{name}: p50 {np.median(times):.2f} ms, p99 {np.quantile(times, 0.99):.2f} ms")
        print(f"4 shards, in a batch: {batched:.2f} ms for each search")
        report.at_most("largest shard / a quarter of the index", 4 * max(held) / whole_bytes, 1.3)
        report.at_most("4 shards less one process, p50", np.median(four) - np.median(one), 3, " ms")

        with closing(front := _front(whole.folder, cluster.address, 2)):
            sides = (whole.collection, Database(front).collection(NAME))
            one, two = _race([partial(side.search, **SCAN) for side in sides], pantries, 5)
        print(f"a scan: {one.mean():.1f} ms in one process, {two.mean():.1f} ms on 2 shards")
        report.at_least("a scan: one core / 2 shards on two cores", one.mean() / two.mean(), 1.6)
    whole.close()
