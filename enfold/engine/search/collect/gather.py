"""All that a reply needs from the segments of one snapshot, as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from enfold.engine.search.collect.base import Counts, Funnel, collect
from enfold.engine.search.collect.facets import FacetName, facet_collectors
from enfold.engine.search.collect.ranking import Ranked, Sort, TopHits
from enfold.engine.search.execute import Found, Matcher
from enfold.engine.search.plan import Plan
from enfold.engine.search.reply.hits import hits_of
from enfold.engine.search.stand_ins import Resolved
from enfold.engine.segments.snapshot import Snapshot

Guarantee: TypeAlias = Literal["exact", "superset", "measured"]

_COUNTS = Counts()


class Outcome(NamedTuple):
    """The matches of a search, and the matcher that found them."""

    matcher: Matcher
    found: list[Found]  # for each part of the snapshot
    guarantee: Guarantee


class Gathered(NamedTuple):
    guarantee: Guarantee
    funnel: Funnel
    page: Sequence[Ranked]
    hits: list[dict[str, Any]]  # the fields of a `Hit` for each of the page
    has_more: bool
    excluded: set[str]
    facets: Mapping[FacetName, Any]  # the whole counts, before the greatest are picked


def gather(
    plan: Plan, resolved: Resolved, outcome: Outcome, after: Ranked, snapshot: Snapshot
) -> Gathered:
    """The page starts behind `after`."""
    request, (matcher, found, guarantee) = plan.request, outcome
    limit, query, sort = request.limit, matcher.query, request.sort
    wanted = limit and limit + 1  # One more shows whether there is a next page.
    order = (not request.closest, after, Sort.read(sort) if sort else None, resolved.preferences)
    ranked = collect(TopHits(wanted, query.size, plan.goal.within, *order), snapshot, found)
    page, excluded, facets = ranked[:limit], set[str](), {}
    if plan.exclusion:
        excluded.update(*(in_part.excluded for in_part in found))
    if request.facets:
        collectors = facet_collectors(request.facets, query, plan.goal, snapshot)
        facets = {name: collect(each, snapshot, found) for name, each in collectors.items()}
    funnel, hits = collect(_COUNTS, snapshot, found), hits_of(page, plan, matcher, snapshot)
    return Gathered(guarantee, funnel, page, hits, len(ranked) > limit, excluded, facets)
