"""What each option of a search costs, beside the plain search that has the same matches."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import enfold
from benchmarks.servers import postgres
from benchmarks.speed.ours import Enfold, index_file
from benchmarks.speed.report import Report, timed, verify
from benchmarks.speed.systems import Entry
from benchmarks.speed.term_peers import Postgres, array_of
from benchmarks.speed.terms import Corpus, Terms
from enfold.schema.arrays import Array

PRICES, SHOPS = 10_000, 20  # distinct values of the two fields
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
    return Entry(
        lambda options: search(**options),
        searches.__getitem__,
        lambda reply: ([hit.id for hit in reply.hits], reply.total),
        in_order=True,
    )


def measure(report: Report, scratch: Path, corpus: Corpus) -> None:
    report.heading(f"{corpus.name}: options")
    ours, queries = WithMetadata.of(scratch, corpus), corpus.subsets(200, 2, 4)
    search, numbers, entries = ours.collection.search, range(len(queries)), {}
    for name, cases in _options(corpus, queries).items():
        entries[name] = _entry(search, [options for options, _ in cases])
        verify({name: entries[name]}, numbers, [truth for _, truth in cases])
    seconds = timed(entries, numbers, 5)
    report.times(f"`Collection.search`, 2–4 tokens; {len(queries)} queries", seconds)
    plain = seconds.pop("plain").mean()
    for name, taken in seconds.items():
        report.at_most(f"{name} / plain", taken.mean() / plain, 3)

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
    report.at_least("facets: PostgreSQL / `Collection.search`", postgres_mean / enfold_mean, 10)
    ours.close()
