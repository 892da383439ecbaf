"""Searches through a front. It finds the stand-ins once; the shards execute and collect."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from enfold.engine import budget, replies
from enfold.engine.protocols import Query
from enfold.engine.search.batches import made_ahead
from enfold.engine.search.collect.base import Counts, collect
from enfold.engine.search.collect.facets import facet_collectors
from enfold.engine.search.collect.gather import Gathered, gather
from enfold.engine.search.collect.ranking import BEFORE_ALL, Ranked, TopHits
from enfold.engine.search.execute import Matcher, execute_all, seqs_of
from enfold.engine.search.plan import Plan, plan_search
from enfold.engine.search.reply.cursors import Cursor
from enfold.engine.search.reply.paging import page_start, place_of
from enfold.engine.search.reply.whole import reply_to
from enfold.engine.search.run import Trace, find
from enfold.engine.search.scope import allowed_rows
from enfold.engine.search.screen import OPEN
from enfold.engine.search.stand_ins import Resolved, resolve
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError
from enfold.schema.search import SearchRequest

SEARCHES_PER_CALL = 128


class _Order(NamedTuple):
    """What every shard is told of a search."""

    plan: Plan
    resolved: Resolved
    after: Ranked
    store: Store


class _Part(NamedTuple):
    """What one shard answers."""

    gathered: Gathered
    places: list[Cursor]  # of each hit, since any may end the merged page


def _answer(order: _Order, snapshot: Snapshot) -> _Part:
    plan, resolved, after, store = order
    outcome = find(plan, resolved, after, snapshot, store, Stopwatch())
    gathered, query = gather(plan, resolved, outcome, after, snapshot), outcome.matcher.query
    return _Part(gathered, [place_of(hit, plan, query, snapshot) for hit in gathered.page])


def _answer_each(orders: Sequence[_Order], snapshot: Snapshot) -> list[_Part | EnfoldError]:
    """It ends with the first error, so that the front can name the search at fault."""
    parts: list[_Part | EnfoldError] = []
    try:
        for order in orders:
            parts.append(_answer(order, snapshot))
    except EnfoldError as error:
        parts.append(error)
    return parts


def _matched_seqs(order: _Order, snapshot: Snapshot) -> Array:
    plan, resolved, after, store = order
    return seqs_of(find(plan, resolved, after, snapshot, store, Stopwatch()).found, snapshot)


def _top(
    request: SearchRequest, store: Store, matcher: Matcher, top: TopHits, snapshot: Snapshot
) -> list[Ranked]:
    allowed = allowed_rows(request, snapshot, store)
    return collect(top, snapshot, execute_all(matcher, snapshot, allowed))


def _order(plan: Plan, ahead: Query | Matcher | None, snapshot: Snapshot, store: Store) -> _Order:
    request, resolved = plan.request, resolve(plan, snapshot, ahead)
    after = BEFORE_ALL if request.cursor is None else page_start(plan, resolved, snapshot)

    def elsewhere(matcher: Matcher, top: TopHits) -> list[Ranked]:
        return top.merge(snapshot.across(partial(_top, request, store, matcher, top)))

    # Widening texts takes the model, so the front does it. Each shard widens vectors by itself.
    if request.closest and resolved.query.names and resolved.query.tolerance is not None:
        made = find(plan, resolved, after, snapshot, store, Stopwatch(), elsewhere).matcher
        resolved = resolved._replace(made=made)
    return _Order(plan, resolved, after, store)


def _merged(
    parts: Sequence[_Part], plan: Plan, query: Query, snapshot: Snapshot
) -> tuple[Gathered, Cursor | None]:
    """As one process would have gathered it, and the end of the page if another follows."""
    request, each = plan.request, [part.gathered for part in parts]
    found: list[tuple[Ranked, dict[str, Any], Cursor]] = []
    for gathered, places in parts:
        found += zip(gathered.page, gathered.hits, places, strict=True)
    found.sort(key=lambda hit: hit[0])
    page, facets = found[: request.limit], {}
    replies.make_room(len(page))
    if request.facets:
        for name, collector in facet_collectors(request.facets, query, plan.goal, snapshot).items():
            facets[name] = collector.merge([one.facets[name] for one in each])
    whole = Gathered(
        guarantee=max(map(attrgetter("guarantee"), each), key=lambda word: word != "exact"),
        funnel=Counts().merge([one.funnel for one in each]),
        page=[ranked for ranked, _, _ in page],
        hits=[hit for _, hit, _ in page],
        has_more=len(found) > len(page) or any(one.has_more for one in each),
        excluded=set[str]().union(*(one.excluded for one in each)),
        facets=facets,
    )
    return whole, page[-1][2] if whole.has_more and plan.has_pages else None


def _trace(order: _Order, parts: Sequence[Any], snapshot: Snapshot, watch: Stopwatch) -> Trace:
    for part in parts:
        if isinstance(part, EnfoldError):
            raise part
    plan, resolved, _, store = order
    matcher = resolved.made or Matcher(
        resolved.query, plan.goal, OPEN, resolved.exclusion, required=resolved.required
    )
    gathered, last = _merged(parts, plan, matcher.query, snapshot)
    reply = reply_to(plan, resolved, matcher.query, gathered, last, snapshot, store, watch)
    again = partial(snapshot.across, partial(_matched_seqs, order))
    return Trace(reply, plan, snapshot, matcher, [], gathered.funnel, watch, gathered.page, again)


def run_across(plan: Plan, snapshot: Snapshot, store: Store) -> Trace:
    watch = Stopwatch()
    order = _order(plan, None, snapshot, store)
    watch.lap("stand_ins")
    parts = snapshot.across(partial(_answer, order))
    watch.lap("dominance")
    return _trace(order, parts, snapshot, watch)


def _run_together(
    requests: Sequence[SearchRequest], snapshot: Snapshot, store: Store
) -> Iterator[Trace]:
    """Raises a search's error in its turn, after the traces of those before it."""
    orders, failure = [], None
    try:
        for request, (plan, ahead) in zip(requests, made_ahead(requests, snapshot), strict=False):
            orders.append(_order(plan or plan_search(request, snapshot), ahead, snapshot, store))
    except EnfoldError as error:
        failure = error
    by_shard = snapshot.across(partial(_answer_each, orders))
    for order, *parts in zip(orders, *by_shard, strict=False):
        yield _trace(order, parts, snapshot, Stopwatch())
    if failure:
        raise failure


def run_batch_across(
    requests: Sequence[SearchRequest], snapshot: Snapshot, seconds: float, store: Store
) -> Iterator[Trace]:
    for start in range(0, len(requests), SEARCHES_PER_CALL):
        some, traces = requests[start : start + SEARCHES_PER_CALL], list[Trace]()
        try:
            with budget.limited(seconds * len(some)):
                for trace in _run_together(some, snapshot, store):
                    traces.append(trace)
        except EnfoldError:
            yield from traces
            raise
        yield from traces
