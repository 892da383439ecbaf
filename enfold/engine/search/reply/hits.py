"""The stored sets behind a page of matches."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

from enfold.engine import budget, replies
from enfold.engine.search.collect.ranking import Ranked
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot

_Shown: TypeAlias = tuple[int, int, float, int, int]
_shown_of = attrgetter("part", "row", "distance", "matched", "missing")


def _hits(page: Iterable[_Shown], snapshot: Snapshot) -> list[dict[str, Any]]:
    hits, parts = [], snapshot.parts
    for part, row, distance, matched, missing in page:
        id, metadata, size = parts[part].segment.summary(row)
        hits.append(
            {
                "id": id,
                "distance": distance,
                "matched": matched,
                "missing": missing,
                "size": size,
                "metadata": replies.metadata_of(metadata) if metadata else {},
            }
        )
    return hits


def tied_hits(page: Sequence[Sequence[int]], size: int, snapshot: Snapshot) -> list[dict[str, Any]]:
    """For sets that hold all `size` tokens of a query. Each is given by its seq, part and row."""
    replies.make_room(len(page))
    return _hits([(part, row, 0.0, size, 0) for _, part, row in page], snapshot)


def hits_of(
    page: Sequence[Ranked], plan: Plan, matcher: Matcher, snapshot: Snapshot
) -> list[dict[str, Any]]:
    """The fields of a `Hit` for each."""
    request, parts = plan.request, snapshot.parts
    replies.make_room(len(page))
    hits = _hits(map(_shown_of, page), snapshot)
    if request.verify and not (plan.preferred or request.explain or request.include_elements):
        return hits
    for hit, ranked in zip(hits, page, strict=True):
        budget.current().check_time()
        segment = parts[ranked.part].segment
        elements = segment.rows.elements.row(ranked.row)
        spellings = segment.record(ranked.row).spellings
        if plan.preferred:
            hit["score"] = 0.0 - ranked.minus_score
        if request.include_elements:
            hit["elements"] = replies.elements_of(snapshot.kind, elements, spellings)
        if request.explain:
            matches, unmatched, assumed = matcher.query.explain(elements, spellings, plan.goal)
            hit.update(matches=matches, unmatched=unmatched, assumed=assumed)
            replies.count_explanation(matches + (assumed or []), unmatched)
        if not request.verify:
            hit.update(distance=None, matched=None, missing=None)
    return hits
