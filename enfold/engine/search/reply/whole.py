"""The reply to a search, from what was gathered for the whole collection."""

from functools import partial
from time import perf_counter

from enfold.engine.protocols import Query
from enfold.engine.search.collect.facets import shown_facets
from enfold.engine.search.collect.gather import Gathered
from enfold.engine.search.plan import Plan
from enfold.engine.search.reply.cursors import Cursor
from enfold.engine.search.reply.paging import cursor_after
from enfold.engine.search.reply.warnings import warnings_of
from enfold.engine.search.scope import version_of, visible_frequencies
from enfold.engine.search.stand_ins import Resolved
from enfold.engine.search.stopwatch import Stopwatch
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.schema.search_reply import SearchReply

_validated = SearchReply.__pydantic_validator__.validate_python


def reply_to(
    plan: Plan,
    resolved: Resolved,
    query: Query,
    gathered: Gathered,
    last: Cursor | None,
    snapshot: Snapshot,
    store: Store | None,
    watch: Stopwatch,
) -> SearchReply:
    """`query` is the one that found the hits. `last` ends the page, if another follows."""
    request, funnel, names = plan.request, gathered.funnel, query.names
    visible = partial(visible_frequencies, request, snapshot, store) if request.filter else None
    fields: dict[str, object] = {
        "hits": gathered.hits,
        "total": None if request.closest else funnel.matched,
        "next_cursor": last and cursor_after(last, plan, resolved, snapshot),
        "guarantee": gathered.guarantee,
        "unknown": names.unknown(visible) if names else None,
        "version": version_of(snapshot),
    }
    if plan.exclusion:
        fields["excluded"] = sorted(gathered.excluded)
    if request.facets:
        fields["facets"] = shown_facets(request.facets, query, snapshot, gathered.facets)
    if plan.exclusion or request.filter or request.sort or request.facets or plan.preferred:
        fields["warnings"] = warnings_of(request, resolved, snapshot, visible)
    fields["stats"] = {
        "sets": funnel.sets,
        "prefiltered": funnel.prefiltered,
        "dominated": funnel.dominated,
        "took_ms": int(1e6 * (perf_counter() - watch.started)) / 1000,
    }
    reply: SearchReply = _validated(fields)
    watch.lap("reply")
    return reply
