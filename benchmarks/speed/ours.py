"""Enfold as a system under test, on its defaults: in process, over HTTP, and its index alone."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet

import enfold
from benchmarks.corpora import numbered
from benchmarks.servers import Connection, PlainClient, http_server, search_body
from benchmarks.speed.systems import Answer, Embedded, Entry
from benchmarks.speed.terms import Corpus
from enfold.engine.search.execute import find
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Results
from enfold.engine.search.scope import filtered
from enfold.index.search.program import MATCHED_SETS
from enfold.index.search.structs import PART, ROW

NAME = "bench"
ENFOLD = Path(sys.executable).with_name("enfold")


def index(folder: Path, corpus: Corpus) -> float:
    """The seconds that `enfold index` takes, from a Parquet file."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        path, schema = Path(scratch) / "sets.parquet", next(corpus.batches(spelt=True)).schema
        with pyarrow.parquet.ParquetWriter(path, schema) as file:
            for batch in corpus.batches(spelt=True):
                file.write_batch(batch)
        return index_file(folder, path)


def index_file(folder: Path, path: Path) -> float:
    columns = ("--id", "id", "--elements", "elements")
    started = time.perf_counter()
    subprocess.run(
        [ENFOLD, "index", path, "--collection", NAME, *columns, "--data", folder],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return time.perf_counter() - started


def answer_in(reply: enfold.SearchReply) -> Answer:
    return [hit.id for hit in reply.hits], reply.total or 0


class Enfold(Embedded):
    name = "Enfold"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._db = enfold.open(folder)
        self.collection = self._db.collection(NAME)
        spellings = folder.with_suffix(".spellings")
        self._spellings = json.loads(spellings.read_text()) if spellings.exists() else None

    @staticmethod
    def build(folder: Path, corpus: Any, **settings: Any) -> float | None:
        with enfold.open(folder) as db:
            collection = db.create_collection(NAME, **settings)
            if not isinstance(corpus, Corpus):
                collection.insert(numbered(corpus.sets))
                collection.train()
                return None
        folder.with_suffix(".spellings").write_text(json.dumps(corpus.spellings))
        return index(folder, corpus)

    @classmethod
    def idle(cls, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch, enfold.open(scratch) as db:
            tiny = db.create_collection(NAME)
            tiny.insert(numbered([["a"]]))
            tiny.search(["a"])

    def prepared(self, query: Any) -> Any:
        return [self._spellings[term] for term in query] if self._spellings else query

    def ask(self, query: Any) -> Answer:
        return answer_in(self.collection.search(query))

    def close(self) -> None:
        self._db.close()

    def entry(self, **options: Any) -> Entry:
        search = partial(self.collection.search, **options)
        return Entry(lambda query: answer_in(search(query)), self.prepared, in_order=True)

    def index_layer(self) -> Entry:
        """From tokens to rows: no request, no look at the database, and no reply."""
        snapshot = self.collection._backend.snapshot()
        plan = filtered(None, snapshot).plan

        def ask(tokens: list[str]) -> Results:
            question = plan.question._replace(elements=tokens)
            query = snapshot.kind.query(question, snapshot.frequencies)
            return find([Search(plan, query, query, plan.goal, 10)], snapshot)

        def answer(results: Results) -> Answer:
            hits = results.hits[:, [PART, ROW]].astype(int).tolist()
            ids = [snapshot.parts[part].segment.record(row).id for part, row in hits]
            return ids, results.counts[MATCHED_SETS]

        return Entry(ask, self.prepared, answer, True)

    @contextmanager
    def served(self, *arguments: object) -> Iterator[int]:
        with http_server("enfold", "serve", "--data", self.folder, *arguments) as (port, _):
            yield port

    def over_http(self, port: int, **options: Any) -> Entry:
        """Through Python's own client, with the encoding and the decoding."""
        client = PlainClient(port)

        def ask(elements: Any) -> Answer:
            reply = client.search({"collection": NAME, "elements": elements} | options)
            return [hit["id"] for hit in reply["hits"]], reply["total"]

        return Entry(ask, self.prepared, in_order=True)

    def connected(self, port: int, **options: Any) -> Entry:
        search = enfold.connect(f"http://127.0.0.1:{port}").collection(NAME).search
        return Entry(
            lambda query: answer_in(search(query, **options)), self.prepared, in_order=True
        )

    def over_socket(self, port: int, **options: Any) -> Entry:
        """Only the server's time, for comparing it with itself or with an empty route."""

        def prepared(query: Any) -> bytes:
            return search_body(collection=NAME, elements=self.prepared(query), **options)

        return Entry(
            Connection(port).search,
            prepared,
            lambda body: answer_in(enfold.SearchReply.model_validate_json(body)),
            True,
        )
