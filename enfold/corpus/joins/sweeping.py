"""A join of plain token queries: arrays in and Arrow out, with no object for a query or a hit."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, tee
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json, to_json

from enfold.corpus.joins import searching
from enfold.corpus.joins.searching import Answers, Join
from enfold.corpus.staging import Staged
from enfold.engine import budget
from enfold.engine.collection.bulk import CleanSets
from enfold.engine.search.sweep import can_sweep, match_only_equals, sweep
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.writing.workers import HERE, Workers
from enfold.index.sparse.sweeps import END, MATCHED, PART, ROW
from enfold.model.gpu.driver import names_gpu
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.search import MAX_QUERY_ELEMENTS

QUERIES_PER_SWEEP = 4096


class _Queries(NamedTuple):
    ids: Any  # Arrow strings
    terms: Ragged
    can_match: Array  # False where a token is not stored

    def between(self, start: int, end: int) -> "_Queries":
        terms = self.terms.take(np.arange(start, end))
        return _Queries(self.ids.slice(start, end - start), terms, self.can_match[start:end])

    def matchable(self) -> Ragged:
        return self.terms.take(np.flatnonzero(self.can_match))


def is_plain(join: Join, staged: Staged, snapshot: Snapshot, device: str) -> bool:
    if names_gpu(device) or snapshot.head.settings.multiset or staged.largest > MAX_QUERY_ELEMENTS:
        return False
    keys = map(snapshot.kind.vocabulary.key, staged.spellings)
    return can_sweep(join.request, snapshot) and match_only_equals(keys, snapshot)


def _queries(sets: CleanSets, snapshot: Snapshot) -> _Queries:
    vocabulary, unknown = snapshot.kind.vocabulary, len(snapshot.frequencies)
    terms = [vocabulary.term_of.get(vocabulary.key(token), unknown) for token in sets.spellings]
    listed = np.minimum(np.array(terms, np.int64), unknown)[sets.elements.values]
    pairs = np.sort(sets.elements.row_of_value * (unknown + 1) + listed)
    rows, distinct = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], unknown + 1)
    can_match = np.ones(len(sets.ids), np.bool_)
    can_match[rows[distinct == unknown]] = False
    offsets = offsets_of(np.bincount(rows, minlength=len(sets.ids)))
    return _Queries(pa.array(sets.ids), Ragged(offsets, distinct.astype(np.int32)), can_match)


def _swept(snapshot: Snapshot, seconds: float, limit: int, queries: Ragged) -> tuple[Array, Array]:
    with budget.limited(seconds * max(1, queries.rows)):
        done = sweep(queries, limit, snapshot)
    return done.counts, done.hits


def _records(hits: Array, snapshot: Snapshot) -> tuple[Any, Array]:
    """The record and the size of each hit."""
    records, places, sizes = [pa.array([], pa.large_string())], [], np.empty(len(hits), np.int64)
    for number, part in enumerate(snapshot.parts):
        places.append(np.flatnonzero(hits[:, PART] == number))
        rows, (_, elements, stored) = hits[places[-1], ROW], part.segment.rows
        sizes[places[-1]] = elements.offsets[rows + 1] - elements.offsets[rows]
        texts = pa.LargeStringArray.from_buffers(stored.rows, *map(pa.py_buffer, stored))
        records.append(texts.take(rows))
    in_order = np.argsort(np.concatenate(places), kind="stable")
    return pa.concat_arrays(records).take(in_order), sizes


def _table(join: Join, queries: _Queries, numbers: Array, hits: Array, snapshot: Snapshot) -> Any:
    """`numbers` has each hit's query."""
    records, sizes = _records(hits, snapshot)
    fields = pc.split_pattern(records, "\0", max_splits=2)
    columns = {
        "query": queries.ids.take(numbers),
        "id": pc.list_element(fields, 0),
        "distance": np.zeros(len(hits)),
        "matched": queries.terms.sizes[numbers],
        "missing": np.zeros(len(hits), np.int64),
        "size": sizes,
    }
    if join.metadata:
        stored = pc.list_element(fields, 1).to_pylist()
        columns["metadata"] = [to_json(from_json(json or "{}")).decode() for json in stored]
    return pa.table(columns, join.schema)


def _runs(queries: _Queries, limit: int, snapshot: Snapshot, seconds: float) -> Iterator[_Queries]:
    """Cut so that the hits of one fit in memory. Only a count can tell that, if `limit` is high."""
    count = len(queries.ids)
    starts = range(0, count, QUERIES_PER_SWEEP)
    runs = [queries.between(start, min(start + QUERIES_PER_SWEEP, count)) for start in starts]
    if limit * QUERIES_PER_SWEEP <= searching.ROWS_PER_TASK:
        yield from runs
        return
    counted = HERE.map(partial(_swept, snapshot, seconds, 0), map(_Queries.matchable, runs))
    for run, (counts, _) in zip(runs, counted, strict=True):
        rows = np.zeros(len(run.ids), np.int64)
        rows[run.can_match] = np.minimum(counts[:, MATCHED], limit)
        cuts = np.flatnonzero(np.diff(np.cumsum(rows) // searching.ROWS_PER_TASK, prepend=-1))
        yield from (run.between(*ends) for ends in pairwise([*cuts.tolist(), len(rows)]))


def sweep_all(
    join: Join, staged: Staged, snapshot: Snapshot, seconds: float, workers: Workers
) -> Iterator[Answers]:
    """For a join that `is_plain`. It gives the rows that `search_all` would."""
    limit = 0 if join.counting else min(join.limit or snapshot.count, snapshot.count)
    batches = staged.prepared(partial(_queries, snapshot=snapshot))
    runs, tasks = tee(run for batch in batches for run in _runs(batch, limit, snapshot, seconds))
    work = partial(_swept, snapshot, seconds, limit)
    swept = workers.map(work, map(_Queries.matchable, tasks), "shared")
    for run, (counts, hits) in zip(runs, swept, strict=True):
        totals = np.zeros(len(run.ids), np.int64)
        totals[run.can_match] = counts[:, MATCHED]
        numbers = np.repeat(np.flatnonzero(run.can_match), np.diff(counts[:, END], prepend=0))
        for start in range(0, len(hits), searching.ROWS_PER_TASK):
            some = slice(start, start + searching.ROWS_PER_TASK)
            yield Answers(_table(join, run, numbers[some], hits[some], snapshot))
        rows = {"query": run.ids, "total": totals} if join.counting else None
        table = pa.table(rows, join.schema) if rows else join.schema.empty_table()
        yield Answers(table, len(totals), int((totals == 0).sum()))
