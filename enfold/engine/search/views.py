"""A view: a snapshot that holds only the sets which pass a filter, as if there were no others.

It shares its segments with the whole snapshot. Only the bitmaps of live rows, the frequencies and
the terms that its kind knows are its own. So whatever reads a snapshot needs no filter of its own.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from pydantic_core import from_json

from enfold.engine import budget
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.kinds.terms.visible import FirstUses
from enfold.engine.search.execute import find
from enfold.engine.search.scope import filtered
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.engine.vocabulary import tally
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.schema.arrays import Array
from enfold.schema.filters import Conditions

CACHED_BYTES = 1 << 27  # of the views of a snapshot, and of the counts of a segment
_BYTES_PER_VIEW, _BYTES_PER_TERM = 4096, 40


class _Uses(NamedTuple):
    """The first use of each term in some sets of one segment."""

    terms: Array
    seqs: Array
    places: Array  # in the set
    respelt: dict[int, str]


@dataclass
class _Counts:
    """Of the rows of one segment that pass a filter. Later snapshots start from it."""

    live: Array
    terms: Array
    sets: Array  # that hold each of them
    uses: _Uses | None = None


_lock = threading.Lock()
_counts: WeakKeyDictionary[Segment, LRUCache[str, _Counts]] = WeakKeyDictionary()


def _cache(nbytes: Callable[[Any], int]) -> LRUCache[str, Any]:
    return LRUCache(CACHED_BYTES, lambda kept: min(CACHED_BYTES, _BYTES_PER_VIEW + nbytes(kept)))


def _counts_of(part: Part, view: Snapshot) -> _Counts:
    segment, live, _ = part
    with _lock:
        if (cache := _counts.get(segment)) is None:
            cache = _cache(lambda kept: kept.live.nbytes + _BYTES_PER_TERM * len(kept.terms))
            _counts[segment] = cache
        before = cache.get(spelt := repr(view.filter))

    def counted(rows: Array) -> Array:
        return tally(segment.rows.elements.take(bitmaps.to_rows(rows)), view.head)

    if before and np.array_equal(before.live, live):
        return before
    if before and not (live & ~before.live).any():  # Some have been replaced or deleted since.
        counts = _Counts(
            live, before.terms, before.sets - counted(before.live ^ live)[before.terms]
        )
        if before.uses and bitmaps.holds(live, segment.rows_of(before.uses.seqs)).all():
            counts.uses = before.uses
    else:
        sets = counted(live)
        counts = _Counts(live, np.flatnonzero(sets), sets[sets > 0])
    with _lock:
        cache[spelt] = counts
    return counts


def _uses_in(segment: Segment, live: Array, term_count: int) -> _Uses:
    sets = segment.rows.elements.take(rows := bitmaps.to_rows(live))
    first = np.full(term_count, len(sets.values))
    np.minimum.at(first, sets.values, np.arange(len(sets.values)))
    terms = np.flatnonzero(first < len(sets.values))
    holders = np.searchsorted(sets.offsets, first[terms], "right") - 1
    rows, places, respelt = rows[holders], first[terms] - sets.offsets[holders], {}
    offsets, records = segment.rows.records
    # A record ends with its spellings, or with a NUL if it has none of its own.
    for at in np.flatnonzero(records[offsets[rows + 1] - 1]).tolist():
        if spelling := dict(from_json(segment.record(rows[at]).spellings)).get(places[at]):
            respelt[int(terms[at])] = spelling
    return _Uses(terms, segment.rows.seq[rows], places, respelt)


class Holdings(NamedTuple):
    """Gives for each part of a view its number of sets, its terms, and their frequencies."""

    def answer(self, view: Snapshot) -> list[tuple[int, Array, Array]]:
        counts = ((part.sets, _counts_of(part, view)) for part in view.parts)
        return [(sets, held.terms, held.sets) for sets, held in counts]


class UsesOfTerms(NamedTuple):
    def answer(self, view: Snapshot) -> list[_Uses]:
        found = []
        for part in view.parts:
            counts = _counts_of(part, view)
            counts.uses = counts.uses or _uses_in(part.segment, part.live, view.head.term_count)
            found.append(counts.uses)
        return found


def _first_uses(view: Snapshot) -> FirstUses:
    with budget.current().paused():
        uses = list(chain.from_iterable(view.across(UsesOfTerms())))
    if not uses:
        return np.zeros(0, np.int64), {}
    terms, seqs, places = (np.concatenate([one[at] for one in uses]) for at in range(3))
    order = np.lexsort((places, seqs))
    first = order[np.sort(np.unique(terms[order], return_index=True)[1])]
    source = np.zeros(view.head.term_count, np.int64)  # the part that has each term's first use
    source[terms[first]] = np.repeat(np.arange(len(uses)), [len(one.terms) for one in uses])[first]
    respelt = {
        term: spelling
        for number, one in enumerate(uses)
        for term, spelling in one.respelt.items()
        if source[term] == number
    }
    return terms[first], respelt


def _passing(whole: Snapshot, conditions: Conditions) -> tuple[Part, ...]:
    search = replace(filtered(conditions, whole), keeps_matches=True)
    parts = (
        Part(part.segment, frozen(rows[: len(part.live)]), bitmaps.count(rows))
        for part, rows in zip(whole.parts, find([search], whole).tallies[0].matches, strict=True)
    )
    return tuple(part for part in parts if part.sets)


def _made(whole: Snapshot, conditions: Conditions) -> Snapshot:
    parts = _passing(whole, conditions) if whole.parts else ()
    narrowed = replace(whole, filter=conditions, parts=parts)
    count, frequencies, kind = 0, np.zeros(len(whole.frequencies), np.int64), whole.kind
    for sets, terms, holders in chain.from_iterable(narrowed.across(Holdings())):
        count += sets
        frequencies[terms] += holders
    if isinstance(kind, TokenKind):
        kind = kind.narrowed(partial(_first_uses, narrowed))
    view = replace(narrowed, kind=kind, frequencies=frequencies)
    vars(view)["count"] = count  # A front has no parts to count.
    return view


def _bytes_of(view: Snapshot) -> int:
    return 2 * view.frequencies.nbytes + 2 * sum(part.live.nbytes for part in view.parts)


def view_of(whole: Snapshot, conditions: Conditions | None) -> Snapshot:
    if not conditions:
        return whole
    with _lock:
        if (views := whole.memo.get("views")) is None:
            views = whole.memo["views"] = _cache(_bytes_of)
        view: Snapshot | None = views.get(spelt := repr(conditions))
    if view is None:
        budget.current().check_may_wait()
        view = _made(whole, conditions)
        with _lock:
            views[spelt] = view
    return view
