"""The stored sets behind the pages of some searches, as JSON."""

from collections.abc import Sequence
from itertools import compress, repeat
from operator import not_
from typing import Any

from pydantic_core import to_json

from enfold.engine import budget, replies
from enfold.engine.matching.coverage import is_known
from enfold.engine.matching.criteria import criteria_of
from enfold.engine.matching.text.reading import Reader
from enfold.engine.search.execute import sort_values
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Place, Results, blame
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.search.program import COUNTS, HITS, json_of_hits
from enfold.index.search.structs import DISTANCE, MINUS_SCORE, PART, ROW
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError


def _checking_reader(search: Search) -> Reader | None:
    """The one by which a search of tokens or texts excludes, if that has a lexicon."""
    question = search.plan.exclusion
    if not (question and search.query.names and (question.rules.lexicons or question.lexicon)):
        return None
    return criteria_of(question.rules, question.lexicon, False, "exclusion").reader


def _preferred(search: Search, elements: Array) -> list[str | int]:
    """The preferences that a set holds. A vector is named by its place in `prefer`."""
    held, anything = list[str | int](), Goal(max_missing=UNLIMITED)
    for place, (query, _) in enumerate(search.preferences):
        if not query.explain(elements, "", anything).unmatched:
            [name] = query.explain(elements[:0], "", anything).unmatched
            held.append(name if isinstance(name, str) else place)
    return held


def details_of(
    search: Search, hit: Sequence[float], snapshot: Snapshot, checking: Reader | None = None
) -> dict[str, Any]:
    """The fields of a `Hit` that `include_elements`, `explain` and an exclusion add."""
    budget.current().check_time()
    request, details = search.plan.request, dict[str, Any]()
    segment, row = snapshot.parts[int(hit[PART])].segment, int(hit[ROW])
    elements, kind = segment.rows.elements.row(row), snapshot.kind
    if request.include_elements:
        details["elements"] = replies.elements_of(kind, elements, segment.record(row).spellings)
    if checking:
        keys = map(kind.vocabulary.keys.__getitem__, elements.tolist())
        known = list(map(is_known, keys, repeat(checking)))
        shown = [] if all(known) else kind.show(elements, segment.record(row).spellings)
        details["unchecked"] = list(compress(shown, map(not_, known)))
    if request.explain:
        spellings = segment.record(row).spellings
        matches, unmatched, assumed = search.query.explain(elements, spellings, search.plan.goal)
        preferred = _preferred(search, elements)
        replies.count_explanation(matches + (assumed or []), unmatched + preferred)
        details |= {"unmatched": unmatched, "matches": matches}
        details |= {} if assumed is None else {"assumed": assumed}
        details |= {"preferred": preferred} if search.preferences else {}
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
    allowance = budget.current().allowance
    results.texts = texts = json_of_hits(snapshot.pinned, hits, distances, allowance)
    replies.make_room_for_json(texts)
    end = 0
    for number, search in enumerate(searches):
        start, end, request = end, end + results.counts[COUNTS * number + HITS], search.plan.request
        if start == end:
            continue
        if has_distances or request.sort:
            first = start if is_share else end - 1
            results.places.update(enumerate(places_of(search, hits[first:end], snapshot), first))
        if search.preferences:
            scores = to_json([0.0 - minus for minus in hits[start:end, MINUS_SCORE].tolist()])
            for at, score in enumerate(scores[1:-1].split(b","), start):
                texts[at] = b'%b,"score":%b}' % (texts[at][:-1], score)
        checking = _checking_reader(search)
        if request.include_elements or request.explain or checking:
            try:
                for at, hit in enumerate(hits[start:end].tolist(), start):
                    details = to_json(details_of(search, hit, snapshot, checking))
                    texts[at] = b"%b,%b" % (texts[at][:-1], details[1:])
            except EnfoldError as error:
                raise blame(error, number) from None
