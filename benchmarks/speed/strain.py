"""Searches in batches on two cores, beside writes and training, and after many replacements."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.servers import Connection, search_body
from benchmarks.speed.ours import NAME, Enfold
from benchmarks.speed.report import Report, figure, timed, verify
from benchmarks.speed.systems import Entry, check
from benchmarks.speed.terms import Corpus, Terms
from enfold.schema.arrays import Array

BATCH, CLIENTS, BATCH_SECONDS = 100, 8, 3
INSERTS, SETS_PER_INSERT = 10, 20_000


@contextmanager
def _on_cores(count: int) -> Iterator[None]:
    """A process that starts inside keeps to them."""
    every = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(every)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, every)


def _batches(report: Report, ours: Enfold, queries: list[Terms], truths: list[Array]) -> None:
    searches = [{"collection": NAME, "elements": ours.prepared(query)} for query in queries]
    starts = range(0, len(queries), BATCH)
    bodies = [search_body(searches=searches[at : at + BATCH]) for at in starts]

    def send(port: int, body: bytes) -> bytes:
        return Connection(port).request(b"POST /containment/search/batch", body)

    def answered_until(port: int, end: float) -> int:
        for done, body in enumerate(cycle(bodies)):
            if time.perf_counter() > end:
                return done * BATCH
            send(port, body)
        raise AssertionError

    rates: dict[int, list[float]] = {1: [], 2: []}
    with ExitStack() as servers:
        ports = {}
        for cores in rates:
            with _on_cores(cores):
                ports[cores] = servers.enter_context(ours.served("--workers", cores))
        for cores, port in [*ports.items()] * 4:
            replies = [
                reply for body in bodies for reply in json.loads(send(port, body))["results"]
            ]
            for reply, truth in zip(replies, truths, strict=True):
                check(([hit["id"] for hit in reply["hits"]], reply["total"]), truth, True)
            started = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as clients:
                ends = [started + BATCH_SECONDS] * CLIENTS
                done = sum(clients.map(answered_until, [port] * CLIENTS, ends))
            rates[cores].append(done / (time.perf_counter() - started))
    means = {cores: float(np.mean(rounds[1:])) for cores, rounds in rates.items()}
    rows = [[f"{cores}", figure(rate)] for cores, rate in means.items()]
    report.table([f"cores and workers; batches of {BATCH} over HTTP", "searches a second"], rows)
    report.at_least("batch search: two cores / one", means[2] / means[1], 1.7)


def _beside(
    work: Callable[[], object], entry: Entry, queries: Sequence[Terms], truths: Sequence[Array]
) -> Array:
    """The times of searches, one after another, while the work lasts."""
    seconds, replies = [], []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        for body in cycle(list(map(entry.prepared, queries))):
            if running.done():
                break
            started = time.perf_counter()
            replies.append(entry.ask(body))
            seconds.append(time.perf_counter() - started)
    running.result()
    for reply, truth in zip(replies, cycle(truths)):
        check(entry.answer(reply), truth, True)
    return np.array(seconds)


def _under_load(
    report: Report, ours: Enfold, corpus: Corpus, queries: list[Terms], truths: list[Array]
) -> None:
    """The inserts write stored sets again, which keeps the answers as they are."""
    rows = np.random.default_rng(0).permutation(corpus.sets.rows)[: INSERTS * SETS_PER_INSERT]
    sets = [{"id": row, "elements": corpus.spelt(corpus.sets.row(row))} for row in rows.tolist()]
    bodies = [search_body(collection=NAME, sets=sets[at::INSERTS]) for at in range(INSERTS)]
    with ours.served() as port:

        def post(path: str, body: bytes = b"") -> bytes:
            return Connection(port).request(f"POST {path}".encode(), body)

        works: dict[str, Callable[[], object]] = {
            "idle": lambda: time.sleep(5),
            "retraining": lambda: post(f"/collections/{NAME}/train"),
            "a bulk insert": lambda: [post("/containment/insert", body) for body in bodies],
        }
        entry = ours.over_socket(port)
        verify({"": entry}, queries, truths)
        seconds = {name: _beside(work, entry, queries, truths) for name, work in works.items()}
    report.relative("2–4 tokens over HTTP, while the same worker does this", seconds)
    for name in list(works)[1:]:
        ratio = np.median(seconds[name]) / np.median(seconds["idle"])
        report.at_most(f"during {name} / idle, at p50", float(ratio), 2)


def _half_replaced(report: Report, scratch: Path, corpus: Corpus, queries: list[Terms]) -> None:
    """Starts from a corpus in which every other set is a different one, and puts them right."""
    rows = np.arange(corpus.sets.rows)
    earlier = corpus.sets.take(np.where(rows % 2, rows, rows[::-1]))
    worn = Enfold.of(scratch, corpus._replace(name=f"{corpus.name} worn", sets=earlier))
    for some in np.array_split(np.random.default_rng(0).permutation(rows[::2]), 50):
        sets = (
            {"id": row, "elements": corpus.spelt(corpus.sets.row(row))} for row in some.tolist()
        )
        worn.collection.insert(sets)
    time.sleep(10)  # for the compaction that runs by itself
    fresh = Enfold.of(scratch, corpus)
    entries = {"a fresh build": fresh.entry(), "half replaced, in 50 inserts": worn.entry()}
    truths = list(map(corpus.containing, queries))
    verify(entries, queries, truths)
    new, old = (timings.mean() for timings in timed(entries, queries, 3).values())
    report.at_most("after replacing half the sets / a fresh build", old / new, 1.3)
    fresh.close()
    worn.close()


def measure(report: Report, scratch: Path, corpus: Corpus) -> None:
    report.heading(f"{corpus.name}: under strain")
    queries = corpus.subsets(500, 2, 4)
    truths = list(map(corpus.containing, queries))
    fresh = Enfold.of(scratch, corpus)
    _batches(report, fresh, queries, truths)
    fresh.close()
    folder = shutil.copytree(fresh.folder, scratch / "written")
    shutil.copy(fresh.folder.with_suffix(".spellings"), folder.with_suffix(".spellings"))
    written = Enfold(folder)
    written.close()
    _under_load(report, written, corpus, queries, truths)
    shutil.rmtree(folder)
    _half_replaced(report, scratch, corpus, queries)
