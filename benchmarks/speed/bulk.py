"""Many searches of tokens at once, and a search for a token that is not stored."""

import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks import corpora
from benchmarks.speed.ours import ENFOLD, NAME, Enfold, answer_in
from benchmarks.speed.report import Report, figure, timed
from benchmarks.speed.systems import Entry, check
from benchmarks.speed.term_peers import Roaring
from benchmarks.speed.terms import Corpus, Terms
from enfold.schema.arrays import Ragged

BATCH, JOINED, DISTINCT = 1000, 1_000_000, 1_000_000


def _batches(report: Report, ours: Enfold, corpus: Corpus) -> None:
    queries, search = corpus.subsets(BATCH, 2, 4), ours.collection.search
    spelt, batch = list(map(ours.prepared, queries)), ours.collection.search_batch
    ways = {
        "a loop": Entry(lambda asked: [answer_in(search(one)) for one in asked], list),
        "`search_batch`": Entry(lambda asked: list(map(answer_in, batch(asked))), list),
    }
    truths = list(map(corpus.containing, queries))
    for way in ways.values():
        for answer, truth in zip(way.ask(spelt), truths, strict=True):
            check(answer, truth, in_order=True)
    # A batch's replies outlive several garbage collections, and a full one visits every list.
    lists = corpora.retail()
    for beside, freezes in (("", True), (f", beside {len(lists):,} Python lists", False)):
        seconds = timed(ways, [spelt], 40, freezes)
        if freezes:
            title = f"{BATCH:,} searches of 2–4 tokens"
            report.times(title, {"`search_batch`": seconds["`search_batch`"]})
        looped, batched = (taken.mean() for taken in seconds.values())
        report.at_least(f"a loop / `search_batch`{beside}", looped / batched, 2)


def _drawn(corpus: Corpus) -> list[Terms]:
    """Two to four tokens of a random set, or all that it has."""
    rng = np.random.default_rng(1)
    rows, sizes = rng.integers(corpus.sets.rows, size=JOINED), rng.integers(2, 5, JOINED)
    drawn = zip(rows.tolist(), sizes.tolist(), strict=True)
    return [rng.permutation(corpus.sets.row(row))[:size].tolist() for row, size in drawn]


def _join(report: Report, scratch: Path, ours: Enfold, corpus: Corpus) -> None:
    """The whole command, from its start to a file, beside a loop that only gives its answers."""
    queries, peer = _drawn(corpus), Roaring.of(scratch, corpus)
    asked, output = scratch / "queries.parquet", scratch / "hits.parquet"
    table = pa.table({"id": np.arange(JOINED), "elements": list(map(corpus.spelt, queries))})
    pyarrow.parquet.write_table(table, asked)
    flags = ["--id", "id", "--elements", "elements", "--limit", "10", "--output", output]
    started = time.perf_counter()
    command = [ENFOLD, "join", NAME, asked, *flags, "--data", ours.folder]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    joined = time.perf_counter() - started
    found: list[int] = []
    started = time.perf_counter()
    for query in queries:
        found += peer.ask(query)[0]
    looped = time.perf_counter() - started
    ids = pyarrow.parquet.read_table(output)["id"].cast(pa.int64()).to_numpy()
    assert np.array_equal(ids, found), "the join and pyroaring differ"
    rows = [["`enfold join`", figure(joined)], ["a loop over pyroaring", figure(looped)]]
    report.table([f"{JOINED:,} queries, ten hits each", "seconds"], rows)
    report.at_most("`enfold join` / a loop over pyroaring", joined / looped, 1)


def _unknown(report: Report, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    codes = [f"sku-{number:012x}" for number in rng.choice(1 << 48, DISTINCT + 500, replace=False)]
    sets = Ragged(np.arange(0, DISTINCT + 1, 5), np.arange(DISTINCT, dtype=np.int32))
    ours = Enfold.of(scratch, Corpus("Distinct codes", sets, codes[:DISTINCT]))
    search, fresh = ours.collection.search, iter(codes[DISTINCT:])
    assert search([next(fresh)]).unknown and search([codes[7]]).hits[0].id == "1"
    entries = {
        "stored": Entry(lambda asked: search(asked).hits, lambda at: [codes[997 * at]]),
        "not stored": Entry(lambda asked: search(asked).unknown, lambda _: [next(fresh)]),
    }
    seconds = timed(entries, range(400), 1)
    stored, unknown = (taken.mean() for taken in seconds.values())
    work = f"among {DISTINCT:,} distinct tokens, a new one that is not stored / one that is"
    report.at_most(work, unknown / stored, 5)
    ours.close()


def measure(report: Report, scratch: Path, corpus: Corpus) -> None:
    report.heading(f"{corpus.name}: in bulk")
    ours = Enfold.of(scratch, corpus)
    _batches(report, ours, corpus)
    ours.close()
    _join(report, scratch, ours, corpus)
    _unknown(report, scratch)
