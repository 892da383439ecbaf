"""Answering a whole file of queries. A join is a long batch, whose hits become Arrow tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json, to_json

from enfold.corpus.staging import Staged
from enfold.engine.config import Config
from enfold.engine.parallel import Need, cores
from enfold.engine.search.answer import results_of
from enfold.engine.search.prepare import Search
from enfold.engine.search.reply.hits import details_of, places_of
from enfold.engine.search.reply.paging import cursor_after
from enfold.engine.search.results import at_fault, blame
from enfold.engine.search.run import Batch
from enfold.engine.search.scope import written_since
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.engine.writing.workers import Workers
from enfold.index.search.program import COUNTS, HAS_MORE, HITS, MATCHED_SETS
from enfold.index.search.structs import (
    DISTANCE,
    MATCHED,
    MINUS_SCORE,
    MISSING,
    PART,
    ROW,
    UNVERIFIED,
)
from enfold.model.gpu.driver import names_gpu
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.errors import EnfoldError, InvalidInput
from enfold.schema.search import MAX_QUERY_ELEMENTS, Alike, SearchRequest
from enfold.schema.search_reply import SearchReply

QUERIES_PER_TASK = 2048
HITS_PER_PAGE = 100_000
ROWS_PER_TASK = 500_000  # after which a task hands back the rest of its queries

_HIT = {
    "id": "string",
    "distance": "float64",
    "matched": "int64",
    "missing": "int64",
    "size": "int64",
}


class Pages(NamedTuple):
    """A page for each of some searches."""

    columns: dict[str, Any]  # of all their hits
    sizes: list[int]
    totals: list[int]
    cursors: dict[int, str]  # by the number of a search that has more hits


Searcher: TypeAlias = Callable[["Join", Alike, bool], Pages]
"""Gives cursors only if its last argument asks for them. `at_fault` tells whose an error is."""


class Queries(NamedTuple):
    """Some that have not begun; or one that goes on from a cursor."""

    ids: Sequence[str]
    elements: list[list[Any]]
    cursor: str | None = None
    given: int = 0  # hits so far


class Answers(NamedTuple):
    rows: Any  # an Arrow table
    finished: int  # queries
    unmatched: int  # queries with no hit
    rest: list[Queries]


class Join(NamedTuple):
    """What is asked of every query."""

    request: SearchRequest  # Its elements are added to each query's.
    limit: int | None = None  # of hits for each query
    counting: bool = False  # one row a query, with its total
    metadata: bool = False
    page: int = HITS_PER_PAGE

    @property
    def details(self) -> list[str]:
        """The fields of a hit that `include_elements` and `explain` add."""
        request = self.request
        asked = {"elements": request.include_elements}
        asked |= dict.fromkeys(("unmatched", "matches"), request.explain)
        asked["assumed"] = request.explain and len(request.assume) > 0
        asked["preferred"] = request.explain and len(request.prefer) > 0
        return [name for name in asked if asked[name] and not self.counting]

    @property
    def schema(self) -> Any:
        columns = {"total": "int64"} if self.counting else _HIT
        scored = {"score": "float64"} if len(self.request.prefer) and not self.counting else {}
        as_json = dict.fromkeys(["metadata"] * self.metadata + self.details, "string")
        return pa.schema({"query": "string"} | columns | scored | as_json)

    def columns_of(self, hits: Sequence[dict[str, Any]], names: Sequence[str]) -> dict[str, Any]:
        def cell(name: str, value: Any) -> Any:
            return value if name in _HIT or name == "score" else to_json(value).decode()

        return {name: [cell(name, hit.get(name)) for hit in hits] for name in names}

    def _pages(self, search: Searcher, queries: Queries) -> tuple[Any, Pages]:
        request, ids, asked = self.request, queries.ids, queries.elements
        if request.elements:
            asked = [elements + request.elements for elements in asked]
        share = self.page if request.closest else min(self.page, ROWS_PER_TASK // len(ids) or 1)
        wanted = 0 if self.counting else self.limit - queries.given if self.limit else share + 1
        request = request.model_copy(update={"limit": min(share, wanted), "cursor": queries.cursor})
        try:
            if (most := max(sizes := list(map(len, asked)))) > MAX_QUERY_ELEMENTS:
                too_many = InvalidInput(f"has over {MAX_QUERY_ELEMENTS:,} elements")
                raise blame(too_many, sizes.index(most))
            pages = search(self, Alike(request, asked), wanted > share)
        except EnfoldError as error:
            raise type(error)(f"query {shown(ids[at_fault(error)])}: {error}") from None
        if self.counting:
            return pa.table({"query": ids, "total": pages.totals}, self.schema), pages
        repeated = pa.array(ids).take(np.repeat(np.arange(len(ids)), pages.sizes))
        return pa.table({"query": repeated} | pages.columns, self.schema), pages

    def answer(self, search: Searcher, queries: Queries) -> Answers:
        """First pages come together. A query that has more goes on alone."""
        table, pages = self._pages(search, queries)
        tables, start, ends = [], 0, list(accumulate(pages.sizes))
        finished, rest, (ids, elements, _, given) = len(ends), list[Queries](), queries
        for at, cursor in pages.cursors.items():
            tables.append(table[start : (start := ends[at])])
            one = Queries([ids[at]], [elements[at]], cursor, given + pages.sizes[at])
            while one.cursor and one.given != self.limit and sum(map(len, tables)) < ROWS_PER_TASK:
                more, page = self._pages(search, one)
                tables.append(more)
                one = one._replace(cursor=page.cursors.get(0), given=one.given + len(more))
            if one.cursor and one.given != self.limit:
                finished, rest = at, [one, Queries(ids[at + 1 :], elements[at + 1 :])]
                break
        else:
            tables.append(table[start:])
        found = pages.totals if self.counting else pages.sizes
        unmatched = 0 if given else found[:finished].count(0)
        return Answers(pa.concat_tables(tables), finished, unmatched, rest)


def pages_of_replies(
    replies: Callable[[Alike], Iterator[SearchReply]], join: Join, searches: Alike, continues: bool
) -> Pages:
    """A `Searcher` for a service or a front."""
    read: list[SearchReply] = []
    try:
        for reply in replies(searches):
            read.append(reply)
    except EnfoldError as error:
        raise blame(error, len(read)) from None
    hits = [vars(hit) for reply in read for hit in reply.hits]
    return Pages(
        join.columns_of(hits, join.schema.names[1:]),
        [len(reply.hits) for reply in read],
        [reply.total or 0 for reply in read],
        {
            at: reply.next_cursor
            for at, reply in enumerate(read)
            # A page of documents ends early if judging takes all its time.
            if reply.next_cursor and (continues or len(reply.hits) < searches.request.limit)
        },
    )


def _columns(join: Join, hits: Array, snapshot: Snapshot) -> dict[str, Any]:
    """Read from the segments, with no object for a hit."""
    records, places = [pa.array([], pa.large_string())], [np.zeros(0, np.int64)]
    sizes = np.empty(len(hits), np.int64)
    for number, part in enumerate(snapshot.parts):
        places.append(np.flatnonzero(hits[:, PART] == number))
        rows, (_, elements, stored) = hits[places[-1], ROW].astype(np.int64), part.segment.rows
        sizes[places[-1]] = elements.offsets[rows + 1] - elements.offsets[rows]
        texts = pa.LargeStringArray.from_buffers(stored.rows, *map(pa.py_buffer, stored))
        records.append(texts.take(rows))
    in_order = pa.concat_arrays(records).take(np.argsort(np.concatenate(places), kind="stable"))
    fields = pc.split_pattern(in_order, "\0", max_splits=2)
    unverified = hits[:, MATCHED] == UNVERIFIED
    columns = {"id": pc.list_element(fields, 0), "size": sizes, "score": 0 - hits[:, MINUS_SCORE]}
    for name, column in (("distance", DISTANCE), ("matched", MATCHED), ("missing", MISSING)):
        columns[name] = pa.array(hits[:, column].astype(_HIT[name]), mask=unverified)
    if join.metadata:
        stored = pc.list_element(fields, 1).to_pylist()
        columns["metadata"] = [to_json(from_json(json or "{}")).decode() for json in stored]
    return columns


def _pages_here(batch: Batch, join: Join, alike: Alike, continues: bool) -> Pages:
    snapshot = batch.snapshot

    def found(searches: list[Search], _: float) -> tuple[list[int], Array, list[Any], list[Any]]:
        results, details, cursors = results_of(searches, snapshot), [], list[str | None]()
        pages = results.pages() if continues or join.details else ()
        for search, page, has_more in zip(
            searches, pages, results.counts[HAS_MORE::COUNTS], strict=False
        ):
            hits = results.hits[page.start : page.stop]
            details += [details_of(search, hit, snapshot) for hit in hits.tolist() if join.details]
            cursors.append(None)
            if continues and has_more and search.plan.has_pages:
                [results.places[page[-1]]] = places_of(search, hits[-1:], snapshot)
                cursors[-1] = cursor_after(search, results, page[-1], snapshot).decode()
        return results.counts, results.hits, details, cursors

    counts, hits, details, cursors = zip(*batch.map(found, [alike]), strict=True)
    counts, details, cursors = (
        list(chain.from_iterable(each)) for each in (counts, details, cursors)
    )
    return Pages(
        _columns(join, np.concatenate(hits), snapshot) | join.columns_of(details, join.details),
        counts[HITS::COUNTS],
        counts[MATCHED_SETS::COUNTS],
        {number: cursor for number, cursor in enumerate(cursors) if cursor},
    )


def _known(seqs: Array | None, _snapshot: Snapshot, _version: int) -> Array | None:
    return seqs


def one_moment(
    join: Join, snapshot: Snapshot, store: Store, config: Config
) -> tuple[Searcher, Need]:
    """Searches the snapshot, whatever is written later, and on any machine."""
    version, device = join.request.changed_since, config.device
    changed = partial(_known, None if version is None else written_since(store, snapshot, version))
    need: Need = "device" if snapshot.kind.vocabulary.runs_model or names_gpu(device) else "shared"
    threads = cores() if need == "device" else 1  # Otherwise the tasks run side by side.
    batch = Batch(snapshot, changed, config.search_seconds, device, threads)
    return partial(_pages_here, batch), need


def _tasks(staged: Staged) -> Iterator[Queries]:
    for sets in staged.batches():
        offsets, values = sets.elements
        spellings = np.array(sets.spellings, object)
        for start in range(0, len(sets.ids), QUERIES_PER_TASK):
            ends = offsets[start : start + QUERIES_PER_TASK + 1]
            held = values[ends[0] : ends[-1]]
            spelt = (spellings[held] if len(spellings) else held).tolist()
            elements = [spelt[first:end] for first, end in pairwise((ends - ends[0]).tolist())]
            yield Queries(sets.ids[start : start + QUERIES_PER_TASK], elements)


def search_all(
    join: Join, staged: Staged, search: Searcher, need: Need, workers: Workers
) -> Iterator[Answers]:
    """In the order of the queries, and for each in the order of its hits."""
    for answers in workers.map(partial(join.answer, search), _tasks(staged), need):
        yield answers
        rest = answers.rest  # Too many rows for one task to hold: stream them from here.
        while rest := [queries for queries in rest if queries.ids]:
            yield (answers := join.answer(search, rest[0]))
            rest = answers.rest + rest[1:]
