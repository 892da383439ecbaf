"""Writing searches as a program, and running it over a snapshot's segments.

Searches, batches, joins, saved searches, shards, training and audits all find their matches here.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from time import perf_counter
from typing import Any, NamedTuple, cast

import numpy as np

from enfold.engine import budget
from enfold.engine.protocols import Query
from enfold.engine.search.bounds import OPEN, bounds_of, pinned_bounds
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Results, merged
from enfold.engine.search.tallies import Counters
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.pointers import Pinned
from enfold.index.search.program import Filter, Program, words_of_terms
from enfold.index.search.structs import PART, ROW
from enfold.index.verify.pairing import HOLDS_ANY, Goal
from enfold.schema.arrays import Array
from enfold.schema.filters import Conditions

_HOLDS_ALL = Goal()
_PLAN = attrgetter("plan")


def _add_test(
    program: Program,
    query: Query,
    goal: Goal,
    snapshot: Snapshot,
    bounds: Pinned | None = None,
    weight: float = 0,
) -> None:
    if bounds is None and not snapshot.table:
        bounds = pinned_bounds(bounds_of(snapshot.coder, query, goal))
    if words := query.words:
        return program.add_test(goal, words, bounds, weight)
    sets = [part.segment.rows.elements for part in snapshot.parts]
    words = words_of_terms(query.size, [])
    program.add_test(
        goal, words, bounds, weight, lambda at, rows: query.verify(sets[at], rows, goal)
    )


def _scope(search: Search, part: int, segment: Segment) -> Array | None:
    scope = search.scope[part] if search.scope else None
    if search.changed is None:
        return scope
    changed = bitmaps.from_rows(segment.rows_of(search.changed), -(-len(segment.seq) // 64))
    return changed if scope is None else changed & scope


def _filters(conditions: Conditions, snapshot: Snapshot) -> list[Filter]:
    """For each part. The last are kept, since a batch or a walk through pages repeats them."""
    spelt, last = repr(conditions), snapshot.memo.get("filters")  # As values, 1 would equal True.
    if not last or last[0] != spelt:
        filters = [part.segment.metadata.filter(conditions) for part in snapshot.parts]
        last = snapshot.memo["filters"] = (spelt, filters)
    return cast(list[Filter], last[1])


def _add_inputs(
    program: Program, search: Search, snapshot: Snapshot, counters: Counters | None
) -> None:
    request, goal = search.plan.request, search.goal
    filters = _filters(request.filter, snapshot) if request.filter else None
    for part, (segment, _, _) in enumerate(snapshot.parts):
        inputs: dict[str, Any] = counters.inputs(part) if counters else {}
        if request.sort:
            order = segment.metadata.order(request.sort)
            inputs["leads"] = order.leads
            inputs["lead_after"] = order.lead_of(search.after.sorted_by) if search.after else 0
        if goal.within and search.screens:
            inputs["ceiling"] = segment.for_ceiling(goal.max_missing > 0, snapshot.table)
        program.add_inputs(
            filters[part] if filters else None, _scope(search, part, segment), **inputs
        )


def _add_search(program: Program, search: Search, snapshot: Snapshot) -> Counters | None:
    request, required, exclusion = search.plan.request, search.required, search.exclusion
    counters, arrays = None, ()
    if request.facets or exclusion or search.keeps_matches:
        counters = Counters(program, search, snapshot)
    if counters or search.after:
        after = search.after and np.array((0, *search.after[1:]), float)
        arrays = (after, *(counters.arrays if counters else (None,) * 3))  # type: ignore[assignment]
    has_scope = bool(search.scope) or search.changed is not None
    has_inputs = bool(counters or has_scope or request.filter or request.sort or search.goal.within)
    program.add_search(
        search.limit,
        not request.closest,
        search.verifies,
        required is not None,
        exclusion is not None,
        len(search.preferences),
        has_inputs,
        arrays,
    )
    _add_test(program, search.query, search.goal, snapshot, None if search.screens else OPEN)
    if required:
        _add_test(program, required, Goal(one_to_one=search.goal.one_to_one), snapshot)
    if exclusion:  # Only a table's bounds cost less to make than they would save here.
        _add_test(program, exclusion, HOLDS_ANY, snapshot, None if snapshot.table else OPEN)
    for query, weight in search.preferences:
        _add_test(program, query, _HOLDS_ALL, snapshot, None, weight)
    if has_inputs:
        _add_inputs(program, search, snapshot, counters)
    return counters


def sort_values(sort: str | None, hits: Array, snapshot: Snapshot) -> list[Any]:
    """Of each hit, in the field that `sort` names."""
    if not sort:
        return [None] * len(hits)
    orders = [part.segment.metadata.order(sort) for part in snapshot.parts]
    return [orders[int(part)].value_of(int(row)) for part, row in hits[:, [PART, ROW]].tolist()]


def find(searches: Sequence[Search], snapshot: Snapshot) -> Results:
    """In the segments of this process, with one call of the kernel.

    Neighbours that share a plan must differ in nothing but their queries and scopes.
    """
    started, program, collection = perf_counter(), Program(), snapshot.pinned
    counters: dict[int, Counters] = {}
    for _, alike in groupby(searches, _PLAN):
        for search in alike:
            if counting := _add_search(program, search, snapshot):
                counters[program.searches - 1] = counting
            elif len(searches) > 1 and snapshot.table and not search.scope:
                # Its words are all that was written for its query.
                program.repeat_search([other.query.words for other in alike])
    written, spent = perf_counter(), budget.current()
    try:
        counts, hits, filtering, verifying = program.run(collection, spent.allowance)
    except budget.STOPS as stop:
        raise spent.too_costly(stop) from None
    screening = perf_counter() - written - filtering - verifying
    results = Results(counts, hits, (written - started, filtering, screening, verifying), {}, {})
    for number, counting in counters.items():
        results.tallies[number] = counting.tally()
    if len(snapshot.parts) > 1 and any(search.plan.request.sort for search in searches):
        pages = [hits[page.start : page.stop] for page in results.pages()]
        sorts = (search.plan.request.sort for search in searches)
        values = [sort_values(*asked, snapshot) for asked in zip(sorts, pages, strict=True)]
        results.keep_best(searches, pages, values)
    return results


def matching_rows(search: Search, snapshot: Snapshot) -> list[Array]:
    """Of all the matches, for each part. The search must keep them."""
    return list(map(bitmaps.to_rows, find([search], snapshot).tallies[0].matches))


class Find(NamedTuple):
    searches: Sequence[Search]

    def answer(self, snapshot: Snapshot) -> Results:
        return find(self.searches, snapshot)


def find_anywhere(search: Search, snapshot: Snapshot) -> Results:
    """In this process, or in the shards of a front."""
    return merged(snapshot.across(Find([search])), [search])
