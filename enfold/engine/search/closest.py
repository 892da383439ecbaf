"""`closest`: a loop around the pass, which widens the tolerance until enough sets match.

Where dominance lets too many sets through, a scan bounds every set's distance from below, and the
loop widens the rows that it searches instead.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from enfold.engine.kinds.vectors import scanner
from enfold.engine.kinds.vectors.shortlists import Ranking, shortlist_for
from enfold.engine.protocols import Query
from enfold.engine.search.execute import find, find_anywhere, matching_rows
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Results
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.search.program import DOMINATED
from enfold.index.search.structs import DISTANCE, MISSING, PART, ROW
from enfold.schema.arrays import Array

WIDENINGS = 12  # doublings of the tolerance, after which it is dropped altogether
ANY_DISTANCE = 1e100
SPARE = 8  # sets that a scan verifies beyond a page, since its bounds are a little low
SCANNED_PER_VERIFIED = 16  # sets, in the same time

Widened: TypeAlias = tuple[Search, Results]
"""A search that finds the closest sets in one pass, and what it found."""


def _run(search: Search, snapshot: Snapshot) -> Widened:
    return search, find_anywhere(search, snapshot)


def unbounded(search: Search) -> Search:
    """Matches at any distance, so no floor could rule a set out."""
    return replace(search, query=search.query.widened(ANY_DISTANCE), screens=False)


def _unverified(search: Search) -> Search:
    """Counts the sets that pass dominance."""
    return replace(search, limit=0, verifies=False, required=None, exclusion=None)


def _scan(search: Search, snapshot: Snapshot) -> Widened:
    """Verifies in the order of the bounds, until none is left under the last hit's distance."""
    scanned, parts = unbounded(search), snapshot.parts
    rows = matching_rows(replace(_unverified(scanned), keeps_matches=True), snapshot)
    bounds = [
        scanner.least_totals(search.query, part.segment, some, search.goal.within)
        for part, some in zip(parts, rows, strict=True)
    ]
    ascending = np.sort(np.concatenate(bounds))
    passed = int(ascending.searchsorted(search.after.distance if search.after else 0))
    count = passed + search.limit + SPARE
    while True:
        cut = ascending[count - 1] if count < len(ascending) else np.inf
        scanned.scope = [
            bitmaps.from_rows(some[least <= cut], len(part.live))
            for some, least, part in zip(rows, bounds, parts, strict=True)
        ]
        results, needed = find([scanned], snapshot), len(ascending)
        # A set that misses an element comes after all that miss none, whatever its bound.
        if len(results.hits) == search.limit and not results.hits[-1, MISSING]:
            needed = int(ascending.searchsorted(results.hits[-1, DISTANCE], "right"))
        if needed <= count:
            return scanned, results
        count = min(needed, 4 * count)


def _widen(search: Search, snapshot: Snapshot) -> Widened:
    query, complete = search.query, search.goal._replace(max_missing=0)
    if query.tolerance is None:  # Elements are equal or not, so there is nothing to widen.
        return _run(search, snapshot)
    if not search.limit:
        return _run(replace(unbounded(search), changed=np.zeros(0, np.int64)), snapshot)
    tolerance, affordable = query.tolerance or 1e-3, 0.0
    if can_scan := scanner.can_bound(query):
        # Dominance goes on until it would have cost more than the scan, in sets to verify.
        in_scope = find([replace(_unverified(search), screens=False)], snapshot).counts[DOMINATED]
        affordable = in_scope / SCANNED_PER_VERIFIED
    goal, is_wide_enough = complete, False
    for _ in range(WIDENINGS + 1 if search.limit < snapshot.count else 0):
        wider = replace(search, query=query.widened(tolerance), goal=goal)
        if can_scan:
            affordable -= find([_unverified(wider)], snapshot).counts[DOMINATED]
            if affordable < search.limit:
                return _scan(search, snapshot)
        results = find_anywhere(wider, snapshot)
        if is_wide_enough:
            return wider, results
        if len(results.hits) == search.limit:
            # No pair of a nearer set can be further apart than the last hit's total distance.
            bound = float(results.hits[-1, DISTANCE]) * (1 + 1e-9) + 1e-9
            if bound <= tolerance:
                return wider, results
            goal, tolerance, is_wide_enough = complete._replace(max_total=bound), bound, True
            continue
        if (wider.query.tolerance or 0) < tolerance * (1 - 1e-6):  # No cosine is lower.
            break
        tolerance *= 2
    return _run(unbounded(search), snapshot)


def find_closest(search: Search, snapshot: Snapshot) -> Widened:
    plan, request = search.plan, search.plan.request
    # Distance does not lead, or all the sets count.
    if search.preferences or request.sort or request.facets:
        return _run(unbounded(search), snapshot)
    # The hit after the page must be found too, to show whether there is a next page.
    search, shortlist = replace(search, limit=search.limit and search.limit + plan.has_pages), None

    def nearest(query: Query, scope: Sequence[Array]) -> list[Array]:
        hits = _widen(replace(search, query=query, scope=scope), snapshot)[1].hits
        return [hits[hits[:, PART] == part, ROW].astype(int) for part in range(len(scope))]

    if request.min_recall < 1 and not (plan.is_narrowed or request.cursor or snapshot.filter):
        ranking = Ranking(search.goal, request.min_recall, search.limit, nearest)
        search.scope = shortlist = shortlist_for(search.query, ranking, snapshot)
    widened, results = _widen(search, snapshot)
    results.guarantee, widened.limit = "measured" if shortlist else "exact", request.limit
    results.keep_best([widened], [results.hits], [])
    return widened, results
