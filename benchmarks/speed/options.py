"""What each option of a search costs, beside the plain search that has the same matches."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import enfold
from benchmarks.servers import postgres
from benchmarks.speed.ours import Enfold, answer_in, index_file
from benchmarks.speed.report import Report, figure, timed, verify
from benchmarks.speed.systems import Entry, check
from benchmarks.speed.term_peers import Postgres, array_of
from benchmarks.speed.terms import Corpus, Terms
from enfold.schema.arrays import Array

PRICES, SHOPS = 10_000, 20  # distinct values of the two fields
BATCH, BATCHES, ROUNDS, ROUND_SECONDS = 100, 10, 5, 1
_FACETS = """
    SELECT count(*) FROM sets, unnest(terms) AS term
    WHERE terms @> %(query)s::integer[] AND term <> ALL(%(query)s::integer[])
    GROUP BY term ORDER BY 1 DESC LIMIT 10
"""


def _fields(corpus: Corpus) -> dict[str, Array]:
    rng, count = np.random.default_rng(0), corpus.sets.rows
    return {"price": rng.integers(PRICES, size=count), "shop": rng.integers(SHOPS, size=count)}


class WithMetadata(Enfold):
    name = "Enfold with metadata"

    @staticmethod
    def build(folder: Path, corpus: Any, **settings: Any) -> float | None:
        table = pa.Table.from_batches(corpus.batches(spelt=True))
        for name, values in _fields(corpus).items():
            table = table.append_column(name, pa.array(values))
        pyarrow.parquet.write_table(table, path := folder.with_suffix(".parquet"))
        return index_file(folder, path)


def _options(corpus: Corpus, queries: list[Terms]) -> dict[str, list[tuple[dict[str, Any], Array]]]:
    """For each option and query: the search, and its matches in order by brute force."""
    fields, asked = _fields(corpus), dict[str, list[tuple[dict[str, Any], Array]]]()
    for query, others in zip(queries, corpus.subsets(len(queries), 3, 3), strict=True):
        met, (first, *rest) = corpus.met(query), (spelt := corpus.spelt(query))
        rows = np.flatnonzero(met == len(query))
        either = corpus.met([[query[0], others[0]], *query[1:]]) == len(query)
        holds_first = corpus.met(query[:1]) == 1
        near = np.flatnonzero(holds_first & (met == len(query) - 1))
        price, low = fields["price"][rows], sum(query) % (PRICES // 2)
        shop = sum(query) % SHOPS

        def ordered(by: Array, rows: Array = rows) -> Array:
            return rows[np.argsort(by, kind="stable")]

        for name, options, truth in (
            ("plain", {}, rows),
            (
                "`any_of` two",
                {"elements": [{"any_of": [first, corpus.spellings[others[0]]]}, *rest]},
                np.flatnonzero(either),
            ),
            ("`required`", {"elements": [{"value": first, "required": True}, *rest]}, rows),
            (
                "`required`, `max_missing: 1`",
                {"elements": [{"value": first, "required": True}, *rest], "max_missing": 1},
                np.append(rows, near),
            ),
            (
                "three `prefer`s",
                {"prefer": corpus.spelt(others)},
                ordered(-corpus.met(others)[rows]),
            ),
            ("`sort`", {"sort": "-price"}, ordered(-price)),
            (
                "a filter on one value",
                {"filter": {"shop": shop}},
                rows[fields["shop"][rows] == shop],
            ),
            (
                "a filter on a range",
                {"filter": {"price": {"gte": low, "lt": low + PRICES // 2}}},
                rows[(price >= low) & (price < low + PRICES // 2)],
            ),
        ):
            asked.setdefault(name, []).append(({"elements": spelt} | options, truth))
    return asked


def _entry(search: Callable[..., enfold.SearchReply], searches: list[dict[str, Any]]) -> Entry:
    return Entry(lambda options: answer_in(search(**options)), searches.__getitem__, in_order=True)


def _threads(report: Report, ours: Enfold, corpus: Corpus) -> None:
    """The batches filter on one value and on a range, by turns."""
    fields, queries, batches = _fields(corpus), corpus.subsets(BATCH * BATCHES, 2, 4), []

    def answers(spelt: list[list[str]], conditions: dict[str, Any]) -> list[Any]:
        return list(map(answer_in, ours.collection.search_batch(spelt, filter=conditions)))

    for number in range(BATCHES):
        conditions: dict[str, Any] = {"shop": number}
        passes = fields["shop"] == number
        if number % 2:
            low, high = 500 * number, 500 * number + PRICES // 2
            conditions = {"price": {"gte": low, "lt": high}}
            passes = (fields["price"] >= low) & (fields["price"] < high)
        some = queries[number::BATCHES]
        right = answers(spelt := list(map(corpus.spelt, some)), conditions)
        for answer, rows in zip(right, map(corpus.containing, some), strict=True):
            check(answer, rows[passes[rows]], in_order=True)
        batches.append((spelt, conditions, right))

    def answered_until(end: float) -> int:
        done = 0
        while time.perf_counter() < end:
            spelt, conditions, right = batches[done % BATCHES]
            assert answers(spelt, conditions) == right
            done += 1
        return done * BATCH

    rates: dict[int, list[float]] = {1: [], 2: []}
    with ThreadPoolExecutor(2) as pool:
        for threads in [*rates] * ROUNDS:
            started = time.perf_counter()
            done = sum(pool.map(answered_until, [started + ROUND_SECONDS] * threads))
            rates[threads].append(done / (time.perf_counter() - started))
    one, two = (float(np.mean(rounds)) for rounds in rates.values())
    header = [f"threads of one process; filtered batches of {BATCH}", "searches a second"]
    report.table(header, [["1", figure(one)], ["2", figure(two)]])
    report.at_least("filtered batches: two threads / one, in searches a second", two / one, 1.6)


def measure(report: Report, scratch: Path, corpus: Corpus) -> None:
    report.heading(f"{corpus.name}: options")
    ours, queries = WithMetadata.of(scratch, corpus), corpus.subsets(200, 2, 4)
    search, numbers, entries = ours.collection.search, range(len(queries)), {}
    for name, cases in _options(corpus, queries).items():
        entries[name] = _entry(search, [options for options, _ in cases])
        verify({name: entries[name]}, numbers, [truth for _, truth in cases])
    seconds = timed(entries, numbers, 5)
    report.relative("2–4 tokens with an option", seconds)
    plain = seconds.pop("plain").mean()
    dearest = max(seconds, key=lambda name: seconds[name].mean())
    report.at_most(f"the dearest option ({dearest}) / plain", seconds[dearest].mean() / plain, 1.8)
    _threads(report, ours, corpus)

    with postgres() as connection:
        Postgres(connection, corpus)

        def by_us(query: Terms) -> list[int]:
            facets = search(corpus.spelt(query), facets={"elements": 10}).facets
            return [entry.count for entry in facets.elements]

        def by_postgres(query: Terms) -> list[int]:
            counted = connection.execute(_FACETS, {"query": array_of(query)}, prepare=False)
            return [count for (count,) in counted]

        assert all(by_us(query) == by_postgres(query) for query in queries[:100])
        entries = {"Enfold": Entry(by_us, list), "PostgreSQL, unnest": Entry(by_postgres, list)}
        seconds = timed(entries, queries[:100], 1)
    report.times("the ten commonest other elements; 100 queries", seconds)
    enfold_mean, postgres_mean = (taken.mean() for taken in seconds.values())
    report.at_least("facets: PostgreSQL / `Collection.search`", postgres_mean / enfold_mean, 15)
    ours.close()
