"""The peers for tokens and texts. Each is given terms as numbers, which is its best case."""

import pickle
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute
import qdrant_edge as qdrant
from lancedb.index import LabelList
from pyroaring import BitMap

from benchmarks.speed.systems import Answer, Cost, Embedded, Entry, resident_bytes
from benchmarks.speed.terms import Corpus, Terms
from enfold.index.jit import kernel
from enfold.schema.arrays import Array, Ragged, offsets_of


class Roaring(Embedded):
    """A plain inverted index: one bitmap for each term."""

    name = "pyroaring"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with (folder / "bitmaps").open("rb") as file:
            self._bitmaps: list[BitMap] = pickle.load(file)

    @staticmethod
    def build(folder: Path, corpus: Corpus, **settings: Any) -> None:
        rows = corpus.sets.row_of_value[np.argsort(corpus.sets.values, kind="stable")]
        ends = offsets_of(np.bincount(corpus.sets.values, minlength=len(corpus.spellings)))
        bitmaps = [
            BitMap(holders.tolist(), optimize=True) for holders in np.split(rows, ends[1:-1])
        ]
        (folder / "bitmaps").write_bytes(pickle.dumps(bitmaps))

    def ask(self, query: Terms) -> Answer:
        rows = BitMap.intersection(*sorted(map(self._bitmaps.__getitem__, query), key=len))
        return list(rows[:10]), len(rows)


@kernel
def _held_whole(starts: Array, rows: Array, offsets: Array, terms: Array, query: Array) -> Array:
    is_asked, found, count = np.zeros(len(starts), np.bool_), np.empty(len(rows), np.int32), 0
    is_asked[query] = True
    for term in query:
        for place in range(starts[term], starts[term + 1]):
            at, end = offsets[place], offsets[place + 1]
            while at < end and is_asked[terms[at]]:
                at += 1
            found[count] = rows[place]
            count += at == end
    return found[:count]


class RarestElement(Embedded):
    """For `within`: each set is filed under its rarest term, and its other terms are tested."""

    name = "rarest-element index, in numba"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._arrays = list(np.load(folder / "arrays.npz").values())

    @staticmethod
    def build(folder: Path, corpus: Corpus, **settings: Any) -> None:
        offsets, terms = corpus.sets
        terms = terms[np.lexsort((np.bincount(terms)[terms], corpus.sets.row_of_value))]
        rows = np.argsort(terms[offsets[:-1]], kind="stable").astype(np.int32)
        starts = offsets_of(np.bincount(terms[offsets[:-1]], minlength=len(corpus.spellings)))
        np.savez(folder / "arrays.npz", starts, rows, *Ragged(offsets, terms).take(rows))

    def ask(self, query: Terms) -> Answer:
        found = _held_whole(*self._arrays, np.array(query))
        return found[:10].tolist(), len(found)


class Qdrant(Embedded):
    """Points without vectors, and a lookup index on their payload, made before they are added."""

    name = "Qdrant Edge"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._shard = qdrant.EdgeShard.load(str(folder))

    @staticmethod
    def build(folder: Path, corpus: Corpus, **settings: Any) -> None:
        unused = {"unused": qdrant.EdgeVectorParams(1, qdrant.Distance.Dot)}
        shard = qdrant.EdgeShard.create(str(folder), qdrant.EdgeConfig(unused))
        lookup = qdrant.IntegerIndexParams(lookup=True, range=False, enable_hnsw=False)
        shard.update(qdrant.UpdateOperation.create_field_index("terms", lookup))
        for batch in corpus.batches():
            rows = zip(*batch.to_pydict().values(), strict=True)
            points = [qdrant.Point(id, {}, {"terms": terms}) for id, terms in rows]
            for at in range(0, len(points), 5000):
                shard.update(qdrant.UpdateOperation.upsert_points(points[at : at + 5000]))
        shard.optimize()
        shard.close()

    def ask(self, query: Terms) -> Answer:
        held = [qdrant.FieldCondition("terms", qdrant.MatchValue(term)) for term in query]
        wanted = qdrant.Filter(must=held)
        page = qdrant.ScrollRequest(limit=10, filter=wanted, with_payload=False, with_vector=False)
        total = self._shard.count(qdrant.CountRequest(exact=True, filter=wanted))
        return [point.id for point in self._shard.scroll(page)[0]], total

    def close(self) -> None:
        self._shard.close()


class Lance(Embedded):
    name = "LanceDB"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._table = lancedb.connect(folder).open_table("sets")

    @staticmethod
    def build(folder: Path, corpus: Corpus, **settings: Any) -> None:
        table = lancedb.connect(folder).create_table(
            "sets", pa.Table.from_batches(corpus.batches())
        )
        table.create_index("elements", config=LabelList())

    def ask(self, query: Terms) -> Answer:
        wanted = f"array_has_all(elements, {query})"
        page = self._table.search().where(wanted).select(["id"]).limit(10).to_arrow()
        return page["id"].to_pylist(), self._table.count_rows(wanted)


class Postgres:
    """An integer array for each set under a GIN index, asked over a Unix socket."""

    def __init__(self, connection: psycopg.Connection[Any], corpus: Corpus) -> None:
        self.connection, self._prepares = connection, False
        self.name = f"PostgreSQL {connection.info.server_version // 10000}"
        lines = [_copy_text(batch) for batch in corpus.batches()]
        connection.execute("SET maintenance_work_mem = '1GB'; SET random_page_cost = 1.1")
        started = time.perf_counter()
        connection.execute("CREATE TABLE sets (id integer, terms integer[])")
        with connection.cursor().copy("COPY sets FROM STDIN") as copy:
            for text in lines:
                copy.write(text)
        connection.execute("CREATE INDEX ON sets USING gin (terms)")
        connection.execute("VACUUM ANALYZE sets")
        self._seconds = time.perf_counter() - started

    def answer(self, condition: str, arguments: Sequence[Any]) -> Answer:
        statement = f"SELECT (array_agg(id))[:10], count(*) FROM sets WHERE {condition}"
        found = self.connection.execute(statement, arguments, prepare=self._prepares)
        ids, total = found.fetchall()[0]
        return ids or [], total

    def entry(self, operator: str) -> Entry:
        condition = f"terms {operator} %s::integer[]"
        return Entry(lambda query: self.answer(condition, query), lambda query: [array_of(query)])

    def _plan(self, mode: str | None) -> None:
        self._prepares = mode is not None
        self.connection.execute(f"SET plan_cache_mode = {mode or 'auto'}")

    def tune(self, entry: Entry, queries: Sequence[Terms]) -> None:
        """Takes the quickest for these: unprepared, or prepared with either sort of plan."""
        prepared, seconds = list(map(entry.prepared, queries)), {}
        for mode in (None, "force_custom_plan", "force_generic_plan") * 2:
            self._plan(mode)
            started = time.perf_counter()
            for query in prepared:
                entry.ask(query)
            seconds[mode] = time.perf_counter() - started
        self._plan(best := min(seconds, key=seconds.__getitem__))
        print(f"PostgreSQL is quickest with {best or 'no prepared statement'}", flush=True)

    def cost(self) -> Cost:
        """Memory is that of the server's process, with the shared buffers that it has touched."""
        [(disk,)] = self.connection.execute("SELECT pg_total_relation_size('sets')").fetchall()
        return Cost(self._seconds, resident_bytes(self.connection.info.backend_pid), disk)


def array_of(terms: Any) -> str:
    return "{" + ",".join(map(str, terms)) + "}"


def _copy_text(batch: pa.RecordBatch) -> str:
    terms = pyarrow.compute.binary_join(batch["elements"].cast(pa.list_(pa.string())), ",")
    rows = zip(batch["id"].to_pylist(), terms.to_pylist(), strict=True)
    return "".join(f"{id}\t{{{joined}}}\n" for id, joined in rows)
