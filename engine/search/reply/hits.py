"""The stored sets behind a page of matches."""

from collections.abc import Sequence
from typing import Any

from enfold.engine import budget, replies
from enfold.engine.search.collect.ranking import Ranked
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot


def hits_of(
    page: Sequence[Ranked], plan: Plan, matcher: Matcher, snapshot: Snapshot
) -> list[dict[str, Any]]:
    """The fields of a `Hit` for each."""
    request, parts, hits = plan.request, snapshot.parts, []
    is_plain = request.verify and not (
        plan.preferred or request.explain or request.include_elements
    )
    replies.make_room(len(page))
    for _, missing, minus_score, _, distance, _, matched, part, row in page:
        segment = parts[part].segment
        id, metadata, spellings = segment.record_fields(row)
        hit: dict[str, Any] = {
            "id": id,
            "distance": distance,
            "matched": matched,
            "missing": missing,
            "size": segment.size(row),
            "metadata": replies.metadata_of(metadata) if metadata else {},
        }
        hits.append(hit)
        if is_plain:
            continue
        budget.current().check_time()
        elements = segment.rows.elements.row(row)
        if plan.preferred:
            hit["score"] = 0.0 - minus_score
        if request.include_elements:
            hit["elements"] = replies.elements_of(snapshot.kind, elements, spellings)
        if request.explain:
            matches, unmatched, assumed = matcher.query.explain(elements, spellings, plan.goal)
            hit.update(matches=matches, unmatched=unmatched, assumed=assumed)
            replies.count_explanation(matches + (assumed or []), unmatched)
        if not request.verify:
            hit.update(distance=None, matched=None, missing=None)
    return hits
