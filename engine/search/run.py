"""One search, from its plan to its reply."""

from typing import Literal, NamedTuple

from enfold.engine.kinds.base import Kind, Query
from enfold.engine.search.closest import Closest
from enfold.engine.search.collectors import Counts, Funnel, TopHits, collect
from enfold.engine.search.execute import Found, Matcher, execute_all
from enfold.engine.search.hits import hits_of
from enfold.engine.search.paging import cursor_after, page_start
from enfold.engine.search.plan import Plan
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.jit import frozen
from enfold.schema.arrays import Array
from enfold.schema.search import SearchReply

_COUNTS = Counts()


class Trace(NamedTuple):
    """A finished search, as metrics and audits see it."""

    reply: SearchReply
    plan: Plan
    snapshot: Snapshot
    matcher: Matcher
    found: list[Found]  # for each part of the snapshot
    funnel: Funnel
    stages: dict[str, float]  # the seconds spent in those that it went through


class _Outcome(NamedTuple):
    matcher: Matcher
    found: list[Found]
    guarantee: Literal["exact", "superset", "measured"]


def _allowed(plan: Plan, snapshot: Snapshot, watch: Stopwatch) -> list[Array]:
    """For each part, a bitmap of the live rows that pass the filter."""
    if not (conditions := plan.request.filter):
        return [part.live for part in snapshot.parts]
    allowed = [
        frozen(part.segment.metadata.matching(conditions, part.live)) for part in snapshot.parts
    ]
    watch.lap("filter")
    return allowed


def _find_closest(
    plan: Plan, query: Query, exclusion: Query | None, snapshot: Snapshot, watch: Stopwatch
) -> _Outcome:
    request, shortcuts, shortlist = plan.request, snapshot.coder.shortcuts, None
    closest = Closest(snapshot, plan.goal, exclusion, request.limit, watch)
    if shortcuts and request.min_recall < 1 and not (request.filter or exclusion):
        asked = (plan.goal, request.min_recall, request.limit)
        shortlist = shortcuts.shortlist(query, snapshot, *asked, closest.rows)
    matcher, found = closest.find(query, shortlist or _allowed(plan, snapshot, watch))
    return _Outcome(matcher, found, "measured" if shortlist else "exact")


def _find(
    plan: Plan, snapshot: Snapshot, kind: Kind, watch: Stopwatch, ahead: Query | Matcher | None
) -> _Outcome:
    request, coder, frequencies = plan.request, snapshot.coder, snapshot.frequencies
    guarantee: Literal["exact", "superset", "measured"] = "exact" if request.verify else "superset"
    if isinstance(ahead, Matcher):
        matcher = ahead
    else:
        query = ahead or kind.query(plan.question, frequencies)
        exclusion = plan.exclusion and kind.query(plan.exclusion, frequencies)
        watch.lap("stand_ins")
        if request.closest:
            return _find_closest(plan, query, exclusion, snapshot, watch)
        if request.min_recall < 1 and request.verify and coder.shortcuts:
            narrowed = coder.shortcuts.narrowed(query, snapshot, plan.goal, request.min_recall)
            query, guarantee = (narrowed, "measured") if narrowed else (query, guarantee)
        matcher = Matcher.of(coder, query, plan.goal, exclusion, request.verify)
        watch.lap("floor")
    allowed = _allowed(plan, snapshot, watch)
    return _Outcome(matcher, execute_all(matcher, snapshot, allowed, watch), guarantee)


def run(plan: Plan, snapshot: Snapshot, kind: Kind, ahead: Query | Matcher | None = None) -> Trace:
    """`ahead` is what a batch has already made of the plan."""
    request, watch = plan.request, Stopwatch()
    matcher, found, guarantee = _find(plan, snapshot, kind, watch, ahead)

    funnel = collect(_COUNTS, snapshot, found)
    # One more than the page holds, to know whether there is a next one.
    wanted, after = request.limit and request.limit + 1, page_start(plan, matcher, snapshot)
    top = TopHits(wanted, matcher.query.size, plan.goal.within, not request.closest, after)
    ranked = collect(top, snapshot, found)

    page, names = ranked[: request.limit], matcher.query.names
    has_more = len(ranked) > len(page) and not request.closest
    fields = {
        "hits": hits_of(page, plan, matcher, snapshot),
        "total": None if request.closest else funnel.matched,
        "next_cursor": cursor_after(page[-1], plan, matcher, snapshot) if has_more else None,
        "guarantee": guarantee,
        "unknown": names.unknown() if names else None,
        "excluded": plan.exclusion and sorted({name for at in found for name in at.excluded}),
        "stats": {
            "sets": funnel.sets,
            "prefiltered": funnel.prefiltered,
            "dominated": funnel.dominated,
            "took_ms": round(1000 * watch.elapsed, 3),
        },
    }
    reply = SearchReply.model_validate(fields)
    watch.lap("reply")
    return Trace(reply, plan, snapshot, matcher, found, funnel, watch.seconds)
