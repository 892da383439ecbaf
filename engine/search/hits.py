"""Step 4 of a search: the stored sets behind a page of matches."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from enfold.engine import budget
from enfold.engine.search.collectors import Ranked
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot


def hits_of(
    page: Sequence[Ranked], plan: Plan, matcher: Matcher, snapshot: Snapshot
) -> list[dict[str, Any]]:
    """The fields of a `Hit` for each."""
    request, hits = plan.request, []
    for match in page:
        segment, row = snapshot.parts[match.part].segment, match.row
        id, metadata, spellings = segment.record(row)
        hit: dict[str, Any] = {
            "id": id,
            "distance": match.distance,
            "matched": match.matched,
            "missing": match.missing,
            "size": segment.size(row),
            "metadata": from_json(metadata) if metadata else {},
        }
        if request.explain:
            budget.current().check_time()
            elements = segment.rows.elements.row(row)
            hit["matches"], hit["unmatched"] = matcher.query.explain(elements, spellings, plan.goal)
        elif not request.verify:
            hit.update(distance=None, matched=None, missing=None)
        hits.append(hit)
    return hits
