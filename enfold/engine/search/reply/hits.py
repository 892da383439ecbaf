"""The stored sets behind the pages of some searches, as JSON."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from enfold.engine import budget, replies
from enfold.engine.search.execute import sort_values
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Place, Results
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.search.program import json_of_hits
from enfold.index.search.structs import DISTANCE, MINUS_SCORE, PART, ROW
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError


def details_of(search: Search, hit: Sequence[float], snapshot: Snapshot) -> dict[str, Any]:
    """The fields of a `Hit` that only some searches ask for."""
    request, details = search.plan.request, dict[str, Any]()
    if search.preferences:
        details["score"] = 0.0 - hit[MINUS_SCORE]
    if request.include_elements or request.explain:
        budget.current().check_time()
        segment, row = snapshot.parts[int(hit[PART])].segment, int(hit[ROW])
        elements, spellings = segment.rows.elements.row(row), segment.record(row).spellings
        if request.include_elements:
            details["elements"] = replies.elements_of(snapshot.kind, elements, spellings)
        if request.explain:
            matches, unmatched, assumed = search.query.explain(
                elements, spellings, search.plan.goal
            )
            replies.count_explanation(matches + (assumed or []), unmatched)
            details |= {"unmatched": unmatched, "matches": matches}
            details |= {} if assumed is None else {"assumed": assumed}
    return details


def places_of(search: Search, hits: Array, snapshot: Snapshot) -> list[Place]:
    names, anchors = search.query.names, [list[str]()] * len(hits)
    for number, hit in enumerate(hits.tolist() if search.query.tolerance is not None else ()):
        if names and hit[DISTANCE]:
            sets = snapshot.parts[int(hit[PART])].segment.rows.elements
            anchors[number] = names.anchor(sets.row(int(hit[ROW])))
    return list(map(Place, anchors, sort_values(search.plan.request.sort, hits, snapshot)))


def show_hits(
    searches: Sequence[Search], results: Results, snapshot: Snapshot, is_share: bool
) -> None:
    """Fills in the texts of the results, and the places of the hits that may end a page."""
    hits, has_distances = results.hits, snapshot.kind.has_distances
    if not len(hits):
        return
    distances = to_json(hits[:, DISTANCE].tolist()) if has_distances else b""
    results.texts = texts = json_of_hits(
        snapshot.pinned, hits, distances, budget.current().allowance
    )
    replies.make_room_for_json(texts)
    for number, page in enumerate(results.pages()):
        search = searches[number]
        request = search.plan.request
        if page and (has_distances or request.sort):
            first = page.start if is_share else page.stop - 1
            results.places.update(
                enumerate(places_of(search, hits[first : page.stop], snapshot), first)
            )
        if search.preferences or request.include_elements or request.explain:
            try:
                for at, hit in enumerate(hits[page.start : page.stop].tolist(), page.start):
                    texts[at] = b"%b,%b" % (
                        texts[at][:-1],
                        to_json(details_of(search, hit, snapshot))[1:],
                    )
            except EnfoldError as error:
                vars(error)["search"] = number
                raise
