"""One search, from its plan to its reply."""

from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import Literal, NamedTuple, TypeAlias

from enfold.engine.kinds.base import Query
from enfold.engine.search.closest import Closest
from enfold.engine.search.collect.base import Counts, Funnel, collect
from enfold.engine.search.collect.facets import facets_of
from enfold.engine.search.collect.ranking import BEFORE_ALL, Ranked, Sort, TopHits
from enfold.engine.search.execute import Found, Matcher, execute_all
from enfold.engine.search.plan import Plan
from enfold.engine.search.reply.hits import hits_of
from enfold.engine.search.reply.paging import cursor_after, page_start
from enfold.engine.search.reply.warnings import warnings_of
from enfold.engine.search.scope import allowed_rows, frequencies_among, version_of
from enfold.engine.search.stand_ins import Resolved, preferences, resolve
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.schema.arrays import Array
from enfold.schema.search import SearchReply

Guarantee: TypeAlias = Literal["exact", "superset", "measured"]

_COUNTS = Counts()
_reply_of = SearchReply.__pydantic_validator__.validate_python


class Trace(NamedTuple):
    """A finished search, as metrics and audits see it."""

    reply: SearchReply
    plan: Plan
    snapshot: Snapshot
    matcher: Matcher
    found: list[Found]  # for each part of the snapshot
    funnel: Funnel
    watch: Stopwatch
    page: Sequence[Ranked]

    @property
    def stages(self) -> dict[str, float]:
        """The seconds spent in those that it went through."""
        return self.watch.seconds()


_Outcome: TypeAlias = tuple[Matcher, list[Found], Guarantee]


def _find_closest(
    plan: Plan, resolved: Resolved, snapshot: Snapshot, allowed: list[Array], watch: Stopwatch
) -> _Outcome:
    request, shortcuts, shortlist = plan.request, snapshot.coder.shortcuts, None
    limit = request.limit and request.limit + plan.has_pages
    closest = Closest(snapshot, plan.goal, resolved, limit, watch)
    if plan.preferred or request.sort or request.facets:  # Distance does not lead, or all count.
        return *closest.everything(resolved.query, allowed), "exact"
    if request.cursor is not None:
        after = page_start(plan, closest.unbounded(resolved.query), (), snapshot)
        closest = closest._replace(after=after)
    elif shortcuts and request.min_recall < 1 and not plan.is_narrowed:
        asked = (plan.goal, request.min_recall, limit)
        shortlist = shortcuts.shortlist(resolved.query, snapshot, *asked, closest.rows)
    matcher, found = closest.find(resolved.query, shortlist or allowed)
    return matcher, found, "measured" if shortlist else "exact"


def _find(
    plan: Plan,
    snapshot: Snapshot,
    allowed: list[Array],
    watch: Stopwatch,
    ahead: Query | Matcher | None,
) -> _Outcome:
    request, shortcuts = plan.request, snapshot.coder.shortcuts
    guarantee: Guarantee = "exact" if request.verify else "superset"
    if isinstance(ahead, Matcher):
        return ahead, execute_all(ahead, snapshot, allowed, watch), guarantee
    resolved = resolve(plan, snapshot, ahead)
    watch.lap("stand_ins")
    if request.closest:
        return _find_closest(plan, resolved, snapshot, allowed, watch)
    if shortcuts and request.min_recall < 1 and request.verify and not plan.choices:
        narrowed = shortcuts.narrowed(resolved.query, snapshot, plan.goal, request.min_recall)
        if narrowed:
            resolved, guarantee = resolved._replace(query=narrowed), "measured"
    matcher = resolved.matcher(snapshot, plan.goal, request.verify)
    watch.lap("floor")
    return matcher, execute_all(matcher, snapshot, allowed, watch), guarantee


def run(
    plan: Plan,
    snapshot: Snapshot,
    store: Store | None = None,
    ahead: Query | Matcher | None = None,
) -> Trace:
    """Only `changed_since` needs `store`. `ahead` is what a batch has already made of the plan."""
    request, watch, visible = plan.request, Stopwatch(), None
    allowed = allowed_rows(request, snapshot, store)
    if request.filter:
        visible = partial(frequencies_among, snapshot, allowed)
        watch.lap("filter")
    matcher, found, guarantee = _find(plan, snapshot, allowed, watch, ahead)
    query, preferred = matcher.query, preferences(plan, snapshot) if plan.preferred else ()

    funnel = collect(_COUNTS, snapshot, found)
    limit, by_overlap = request.limit, not request.closest
    after = BEFORE_ALL if request.cursor is None else page_start(plan, matcher, preferred, snapshot)
    sort = Sort.read(request.sort) if request.sort else None
    wanted = limit and limit + 1  # One more shows whether there is a next page.
    top = TopHits(wanted, query.size, plan.goal.within, by_overlap, after, sort, preferred)
    ranked = collect(top, snapshot, found)

    page, names = ranked[:limit], query.names
    fields: dict[str, object] = {
        "hits": hits_of(page, plan, matcher, snapshot),
        "total": funnel.matched if by_overlap else None,
        "next_cursor": None,
        "guarantee": guarantee,
        "unknown": names.unknown(visible) if names else None,
        "version": version_of(snapshot),
    }
    if len(ranked) > len(page) and plan.has_pages:
        fields["next_cursor"] = cursor_after(page[-1], plan, matcher, preferred, snapshot)
    if plan.exclusion:
        fields["excluded"] = sorted({name for in_part in found for name in in_part.excluded})
    if request.facets:
        fields["facets"] = facets_of(request.facets, query, plan.goal, snapshot, found)
    if plan.exclusion or request.filter or sort or request.facets or preferred:
        fields["warnings"] = warnings_of(request, matcher.exclusion, preferred, snapshot, visible)
    fields["stats"] = {
        "sets": funnel.sets,
        "prefiltered": funnel.prefiltered,
        "dominated": funnel.dominated,
        "took_ms": int(1e6 * (perf_counter() - watch.started)) / 1000,
    }
    reply = _reply_of(fields)
    watch.lap("reply")
    return Trace(reply, plan, snapshot, matcher, found, funnel, watch, page)
