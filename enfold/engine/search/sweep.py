"""Plain searches of tokens, answered as arrays.

A plain search asks which sets contain some stored tokens, and has no option but `limit`. Its
matches all tie, so floor, dominance, verification and the page fit in one loop of a kernel. That
takes a lone search past most of the interpreter, and a batch past nearly all of it.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter
from time import perf_counter
from typing import Any, NamedTuple, cast

import numpy as np

from enfold.engine import budget, replies
from enfold.engine.kinds.terms.coders import TermCoder
from enfold.engine.kinds.terms.query import identity_of
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.protocols import Question
from enfold.engine.search.collect.base import Funnel
from enfold.engine.search.plan import uses_only
from enfold.engine.search.reply.hits import tied_hits
from enfold.engine.search.reply.paging import plain_cursor
from enfold.engine.search.scope import version_of
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.sparse.columns import Columns
from enfold.index.sparse.sweeps import END, NO_COUNTS, NO_HITS, sweep_part
from enfold.schema.arrays import Array, Ragged
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchReply
from enfold.schema.unread import unread

_PLAIN = frozenset({"collection", "elements", "limit"})


def can_sweep(request: SearchRequest, snapshot: Snapshot) -> bool:
    """As far as the collection and the options say. The elements have a say too."""
    is_table = type(snapshot.coder) is TermCoder and type(snapshot.kind) is TokenKind
    return is_table and uses_only(request, _PLAIN)


def match_only_equals(keys: Iterable[str], snapshot: Snapshot) -> bool:
    kind = cast(TokenKind, snapshot.kind)
    return kind.match_only_equals(snapshot.head.settings, snapshot.lexicon, keys)


def plain_terms(request: SearchRequest, snapshot: Snapshot) -> list[int] | None:
    """The terms of a plain search, or None if it is not one."""
    if not can_sweep(request, snapshot):
        return None
    vocabulary, elements = snapshot.kind.vocabulary, request.elements
    try:
        try:
            terms = list(map(vocabulary.term_of.__getitem__, elements))
        except KeyError:  # They may be numbers, or in another letter case.
            elements = list(map(vocabulary.key_of, elements))
            terms = list(map(vocabulary.term_of.__getitem__, elements))
        are_held = all(map(snapshot.frequencies.data.__getitem__, terms))
    except (LookupError, TypeError, ValueError):
        return None
    is_plain = are_held and 0 < len(terms) == len(set(terms))
    return terms if is_plain and match_only_equals(elements, snapshot) else None


class Sweep(NamedTuple):
    """Plain searches that were answered together."""

    snapshot: Snapshot
    queries: Ragged  # of terms
    limit: int
    counts: Array  # a row for each query; `index/sparse/sweeps.py` names the columns
    hits: Array
    watch: Stopwatch
    seconds: float
    shown: list[dict[str, Any]] | None = None  # the fields of each hit, if shards have read them

    @property
    def funnels(self) -> list[Funnel]:
        sets = self.snapshot.count
        return [Funnel(sets, *counts) for counts in self.counts[:, :END].tolist()]

    @property
    def stages(self) -> dict[str, float]:
        """The mean seconds of a search. Verification counts as dominance."""
        return {stage: spent / len(self.counts) for stage, spent in self.watch.seconds().items()}

    def question(self, number: int) -> Question:
        snapshot, keys = self.snapshot, self.snapshot.kind.vocabulary.keys
        elements = [keys[term] for term in self.queries.row(number).tolist()]
        return Question(elements, (), snapshot.head.settings, False, lexicon=snapshot.lexicon)

    def _reply_fields(self, number: int, terms: Sequence[int]) -> dict[str, Any]:
        snapshot, size, cursor = self.snapshot, len(terms), None
        prefiltered, dominated, total, end = self.counts[number].tolist()
        places = slice(end - min(total, self.limit), end)
        page = self.hits[places].tolist()
        if page and total > len(page):
            keys = map(snapshot.kind.vocabulary.keys.__getitem__, terms)
            cursor = plain_cursor(identity_of(keys, size), size, page[-1][0], snapshot)
        return {
            "hits": tied_hits(page, size, snapshot) if self.shown is None else self.shown[places],
            "total": total,
            "next_cursor": cursor,
            "guarantee": "exact",
            "unknown": [],
            "warnings": [],
            "version": version_of(snapshot),
            "stats": {
                "sets": snapshot.count,
                "prefiltered": prefiltered,
                "dominated": dominated,
                "took_ms": int(1e6 * self.seconds / len(self.counts)) / 1000,
            },
        }

    def reply(self, number: int, terms: Sequence[int]) -> SearchReply:
        """It keeps the snapshot until it is read. `terms` are that query's."""
        return unread(partial(self._reply_fields, number, terms))


def one_query(terms: list[int]) -> Ragged:
    return Ragged(np.array((0, len(terms))), np.array(terms, np.int32))


def sweep(queries: Ragged, limit: int, snapshot: Snapshot) -> Sweep:
    """Each query is distinct terms, as int32. The snapshot is one that `can_sweep` accepts."""
    watch, counts, hits = Stopwatch(), NO_COUNTS, NO_HITS
    _, coordinates, minima, exact = cast(TermCoder, snapshot.coder).floor_of_terms(queries.values)
    asked = (queries.offsets, queries.values, coordinates, minima, exact, limit)
    watch.lap("floor")
    allowance = budget.current().allowance
    for place, (segment, live, _) in enumerate(snapshot.parts):
        rows, stored = segment.rows, cast(Columns, segment.layout).stored
        where = (stored, rows.elements.offsets, rows.elements.values, rows.seq, live, place)
        counts, hits = sweep_part(*where, *asked, counts, hits, allowance)
    if not snapshot.parts:
        counts = np.zeros((queries.rows, END + 1), np.int64)
    watch.lap("dominance")
    return Sweep(snapshot, queries, limit, counts, hits, watch, perf_counter() - watch.started)


def _swept_in_shard(queries: Ragged, limit: int, snapshot: Snapshot) -> tuple[list[Any], list[Any]]:
    """The counts and the hits of each query, as lists, which travel sooner than arrays."""
    swept, pages, start = sweep(queries, limit, snapshot), [], 0
    counts, hits = swept.counts.tolist(), swept.hits.tolist()
    for size, (*_, end) in zip(queries.sizes.tolist(), counts, strict=True):
        page, start = hits[start:end], end
        pages.append(list(zip(page, tied_hits(page, size, snapshot), strict=True)))
    return counts, pages


def sweep_anywhere(queries: Ragged, limit: int, snapshot: Snapshot) -> Sweep:
    """Like `sweep`, but a front has its shards do it, and merges their pages."""
    if snapshot.holds_parts:
        return sweep(queries, limit, snapshot)
    watch, merged = Stopwatch(), []
    by_shard = snapshot.across(partial(_swept_in_shard, queries, limit))
    counts = np.sum([counts for counts, _ in by_shard], axis=0)
    for number, pages in enumerate(zip(*(pages for _, pages in by_shard), strict=True)):
        merged += sorted(chain.from_iterable(pages), key=itemgetter(0))[:limit]
        counts[number, END] = len(merged)
    replies.make_room(len(merged))
    hits, shown = np.array([hit for hit, _ in merged], np.int64), [hit for _, hit in merged]
    watch.lap("dominance")
    return Sweep(
        snapshot, queries, limit, counts, hits, watch, perf_counter() - watch.started, shown
    )
