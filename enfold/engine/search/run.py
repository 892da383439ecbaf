"""One search, from its plan to its reply."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from enfold.engine.protocols import Query
from enfold.engine.search.closest import Closest, Elsewhere
from enfold.engine.search.collect.base import Funnel
from enfold.engine.search.collect.gather import Guarantee, Outcome, gather
from enfold.engine.search.collect.ranking import BEFORE_ALL, Ranked
from enfold.engine.search.execute import Found, Matcher, execute_all
from enfold.engine.search.plan import Plan
from enfold.engine.search.reply.paging import page_start, place_of
from enfold.engine.search.reply.whole import reply_to
from enfold.engine.search.scope import allowed_rows
from enfold.engine.search.stand_ins import Resolved, resolve
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.schema.arrays import Array
from enfold.schema.search_reply import SearchReply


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
    matched_elsewhere: Callable[[], list[Array]] = list  # the seqs of the matches in each shard

    @property
    def stages(self) -> dict[str, float]:
        """The seconds spent in those that it went through."""
        return self.watch.seconds()


def _find_closest(plan: Plan, closest: Closest, allowed: list[Array]) -> Outcome:
    request, snapshot, query = plan.request, closest.snapshot, closest.resolved.query
    if plan.preferred or request.sort or request.facets:  # Distance does not lead, or all count.
        return Outcome(*closest.everything(query, allowed), "exact")
    shortcuts, shortlist = snapshot.coder.shortcuts, None
    if shortcuts and request.min_recall < 1 and not (plan.is_narrowed or request.cursor):
        asked = (plan.goal, request.min_recall, closest.limit)
        shortlist = shortcuts.shortlist(query, snapshot, *asked, closest.rows)
    return Outcome(*closest.find(query, shortlist or allowed), "measured" if shortlist else "exact")


def find(
    plan: Plan,
    resolved: Resolved,
    after: Ranked,
    snapshot: Snapshot,
    store: Store | None,
    watch: Stopwatch,
    elsewhere: Elsewhere | None = None,
) -> Outcome:
    request, shortcuts, matcher = plan.request, snapshot.coder.shortcuts, resolved.made
    allowed = allowed_rows(request, snapshot, store)
    if request.filter:
        watch.lap("filter")
    guarantee: Guarantee = "exact" if request.verify else "superset"
    if matcher is None:
        if request.closest:
            limit = request.limit and request.limit + plan.has_pages
            closest = Closest(snapshot, plan.goal, resolved, limit, watch, after, elsewhere)
            return _find_closest(plan, closest, allowed)
        if shortcuts and request.min_recall < 1 and request.verify and not plan.choices:
            narrowed = shortcuts.narrowed(resolved.query, snapshot, plan.goal, request.min_recall)
            if narrowed:
                resolved, guarantee = resolved._replace(query=narrowed), "measured"
        matcher = resolved.matcher(snapshot, plan.goal, request.verify)
        watch.lap("floor")
    return Outcome(matcher, execute_all(matcher, snapshot, allowed, watch), guarantee)


def run(
    plan: Plan,
    snapshot: Snapshot,
    store: Store | None = None,
    ahead: Query | Matcher | None = None,
) -> Trace:
    """Only `changed_since` needs `store`. `ahead` is what a batch has already made of the plan."""
    watch = Stopwatch()
    resolved = resolve(plan, snapshot, ahead)
    after = BEFORE_ALL if plan.request.cursor is None else page_start(plan, resolved, snapshot)
    watch.lap("stand_ins")
    matcher, found, _ = outcome = find(plan, resolved, after, snapshot, store, watch)
    gathered, last = gather(plan, resolved, outcome, after, snapshot), None
    if gathered.has_more and plan.has_pages:
        last = place_of(gathered.page[-1], plan, matcher.query, snapshot)
    reply = reply_to(plan, resolved, matcher.query, gathered, last, snapshot, store, watch)
    return Trace(reply, plan, snapshot, matcher, found, gathered.funnel, watch, gathered.page)
