"""A join, and the way to answer any: with a search for each query."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
from pydantic_core import to_json

from enfold.corpus.staging import Staged, spelt_out
from enfold.engine.config import Config
from enfold.engine.parallel import Need
from enfold.engine.search.batches import run_batch
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.writing.workers import Workers
from enfold.model.gpu.driver import names_gpu
from enfold.schema.base import shown
from enfold.schema.errors import EnfoldError, InvalidInput
from enfold.schema.search import MAX_QUERY_ELEMENTS, SearchRequest
from enfold.schema.search_reply import SearchReply

QUERIES_PER_TASK = 256
HITS_PER_PAGE = 100_000
ROWS_PER_TASK = 500_000  # after which a task hands back the rest of its queries

_HIT = {
    "id": "string",
    "distance": "float64",
    "matched": "int64",
    "missing": "int64",
    "size": "int64",
}

Searcher: TypeAlias = Callable[[list[SearchRequest]], Iterator[SearchReply]]


class JoinQuery(NamedTuple):
    id: str
    elements: list[Any]
    cursor: str | None = None
    given: int = 0  # hits so far


class Answers(NamedTuple):
    rows: Any  # an Arrow table
    finished: int = 0  # queries
    unmatched: int = 0  # queries with no hit
    rest: Sequence[JoinQuery] = ()


class Join(NamedTuple):
    """What is asked of every query."""

    request: SearchRequest  # without elements
    limit: int | None = None  # of hits for each query
    counting: bool = False  # one row a query, with its total
    metadata: bool = False
    page: int = HITS_PER_PAGE

    @property
    def schema(self) -> Any:
        columns = {"total": "int64"} if self.counting else _HIT
        columns = columns | ({"metadata": "string"} if self.metadata else {})
        return pa.schema({"query": "string"} | columns)

    def _request(self, query: JoinQuery) -> SearchRequest:
        if len(query.elements) > MAX_QUERY_ELEMENTS:
            raise InvalidInput(f"query {shown(query.id)}: has over {MAX_QUERY_ELEMENTS:,} elements")
        wanted = self.page if self.limit is None else self.limit - query.given
        limit = 0 if self.counting else min(self.page, wanted)
        fields = {"elements": query.elements, "limit": limit, "cursor": query.cursor}
        return self.request.model_copy(update=fields)

    def _add(self, columns: dict[str, list[Any]], query: JoinQuery, reply: SearchReply) -> None:
        if self.counting:
            columns["query"].append(query.id)
            columns["total"].append(reply.total)
            return
        columns["query"] += [query.id] * len(reply.hits)
        for name in _HIT:
            columns[name] += [getattr(hit, name) for hit in reply.hits]
        if self.metadata:
            columns["metadata"] += [to_json(hit.metadata).decode() for hit in reply.hits]

    def answer(self, search: Searcher, queries: Sequence[JoinQuery]) -> Answers:
        columns: dict[str, list[Any]] = {name: [] for name in self.schema.names}
        replies = search(list(map(self._request, queries)))
        unmatched, rest = 0, list[JoinQuery]()
        for place, query in enumerate(queries):
            if len(columns["query"]) >= ROWS_PER_TASK:
                rest = list(queries[place:])
                break
            try:
                reply = next(replies)
                unmatched += not (reply.hits or reply.total)
                self._add(columns, query, reply)
                query = query._replace(
                    cursor=reply.next_cursor, given=query.given + len(reply.hits)
                )
            except EnfoldError as error:
                raise type(error)(f"query {shown(query.id)}: {error}") from None
            if query.cursor and query.given != self.limit:
                rest = [query, *queries[place + 1 :]]
                break
        return Answers(pa.table(columns, self.schema), len(queries) - len(rest), unmatched, rest)


def _searched(
    snapshot: Snapshot, seconds: float, device: str, requests: list[SearchRequest]
) -> Iterator[SearchReply]:
    return (trace.reply for trace in run_batch(requests, snapshot, seconds, device))


def one_moment(snapshot: Snapshot, config: Config) -> tuple[Searcher, Need]:
    """Searches the snapshot, whatever is written later, and on any machine."""
    kind, device = snapshot.kind, config.device
    need: Need = "device" if kind.vocabulary.runs_model or names_gpu(device) else "state"
    return partial(_searched, snapshot, config.search_seconds, device), need


def _tasks(staged: Staged) -> Iterator[list[JoinQuery]]:
    for sets in staged.batches():
        for start in range(0, len(sets.ids), QUERIES_PER_TASK):
            ids = enumerate(sets.ids[start : start + QUERIES_PER_TASK], start)
            yield [JoinQuery(id, spelt_out(sets, row)) for row, id in ids]


def _answer_task(join: Join, search: Searcher, queries: list[JoinQuery]) -> Answers:
    answers = [join.answer(search, queries)]
    while answers[-1].rest and sum(len(part.rows) for part in answers) < ROWS_PER_TASK:
        answers.append(join.answer(search, answers[-1].rest))
    rows, finished, unmatched, rests = zip(*answers, strict=True)
    return Answers(pa.concat_tables(rows), sum(finished), sum(unmatched), rests[-1])


def search_all(
    join: Join, staged: Staged, search: Searcher, need: Need, workers: Workers
) -> Iterator[Answers]:
    """In the order of the queries, and for each in the order of its hits."""
    for answers in workers.map(partial(_answer_task, join, search), _tasks(staged), need):
        yield answers
        while answers.rest:  # Too many rows for one task to hold: stream them from here.
            answers = join.answer(search, answers.rest)
            yield answers
