"""Where a page of hits starts and ends."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from enfold.engine.protocols import Query
from enfold.engine.search.closest import ANY_DISTANCE
from enfold.engine.search.collect.ranking import Ranked, Sort
from enfold.engine.search.plan import Plan
from enfold.engine.search.reply.cursors import Cursor, read_cursor, write_cursor
from enfold.engine.search.stand_ins import Resolved
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.jit import frozen
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.arrays import Ragged
from enfold.schema.collections import RULE_NAMES, Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest

# Those of the first release, whose cursors must still be read.
_RULES_IN_ORDER = (
    "aliases",
    "match_words",
    "max_distance",
    "min_similarity",
    "never_match",
    "one_to_one",
    "strict_terms",
)
_HAIR = 1e-4
_PLAIN = SearchRequest(collection="any", elements=[])


def _besides_elements(
    request: SearchRequest, goal: Goal, settings: Settings, snapshot: Snapshot
) -> tuple[object, ...]:
    rules = vars(settings)
    return (
        (goal.within, goal.one_to_one, goal.max_missing, goal.min_overlap),
        list(map(rules.get, _RULES_IN_ORDER)),
        request.filter and sorted(request.filter.items()),
        request.verify,
        request.min_recall,
        *[
            (name, rules[name])
            for name in sorted(RULE_NAMES.difference(_RULES_IN_ORDER), reverse=True)
            if rules[name]
        ],
        *([snapshot.lexicon.digest] if snapshot.lexicon else []),
    )


def _asked(plan: Plan, resolved: Resolved, snapshot: Snapshot) -> object:
    """All that decides which sets match, and in what order. Cursors in use depend on its form."""
    request, preferences = plan.request, resolved.preferences
    asked = (
        snapshot.head.uid,
        resolved.query.identity,
        resolved.exclusion and resolved.exclusion.identity,
        *_besides_elements(request, plan.goal, plan.question.rules, snapshot),
    )
    if not (preferences or request.sort or request.changed_since is not None):
        return asked
    preferred = [(one.matcher.query.identity, one.weight) for one in preferences]
    return (*asked, preferred, request.sort, request.changed_since)


def plain_cursor(identity: object, size: int, seq: int, snapshot: Snapshot) -> str:
    """What `cursor_after` gives for a search with no options, whose matches all tie."""
    rules = snapshot.head.settings
    rest = _besides_elements(_PLAIN, Goal(False, bool(rules.one_to_one)), rules, snapshot)
    return write_cursor((snapshot.head.uid, identity, None, *rest), Cursor(0, size, 0.0, seq, ()))


def _terms_of(anchor: Sequence[str | int], snapshot: Snapshot) -> list[int]:
    """Without those that have been reclaimed since."""
    term_of = snapshot.kind.vocabulary.term_of
    by_key = [term_of[key] for key in anchor if isinstance(key, str) and key in term_of]
    by_number = [term for term in anchor if isinstance(term, int) and not snapshot.head.generation]
    return by_key + by_number


def _distance_now(last: Cursor, query: Query, goal: Goal, snapshot: Snapshot) -> float:
    """The last hit's distance as this process works it out, which may differ by a hair."""
    if query.tolerance is None:
        raise InvalidInput("cursor: pass a reply's next_cursor unchanged")
    terms = np.array(_terms_of(last.anchor, snapshot), np.int32)
    if not len(terms) or not snapshot.frequencies.size:
        return last.distance
    sets = Ragged(frozen(np.array([0, len(terms)])), frozen(terms))
    anything = goal._replace(max_missing=UNLIMITED, min_overlap=0)
    distance = float(query.verify(sets, np.zeros(1, np.int32), anything).distance[0])
    is_whole = len(terms) == len(last.anchor)
    return distance if is_whole or abs(distance - last.distance) < _HAIR else last.distance


def _distance_of_set(last: Cursor, query: Query, goal: Goal, snapshot: Snapshot) -> float | None:
    """The same for a hit with no terms, which is looked up. None if it has changed or gone."""
    for part in snapshot.parts:
        rows = part.without(np.array([last.seq]))[1]
        if len(rows):
            again = query.verify(part.segment.rows.elements, rows, goal).distance
            if len(again) and abs(again[0] - last.distance) < _HAIR:
                return float(again[0])
    return None


def page_start(plan: Plan, resolved: Resolved, snapshot: Snapshot) -> Ranked:
    """The last hit of the page before."""
    request, goal = plan.request, plan.goal
    assert request.cursor is not None
    last = read_cursor(_asked(plan, resolved, snapshot), request.cursor)
    query = resolved.query.widened(ANY_DISTANCE) if request.closest else resolved.query
    distance = _distance_now(last, query, goal, snapshot) if last.anchor else last.distance
    if plan.question.rules.text_model and not query.names:
        again = snapshot.across(partial(_distance_of_set, last, query, goal))
        distance = next((found for found in again if found is not None), last.distance)
    minus_overlap = 0 if request.closest else -last.matched
    lead = Sort.read(request.sort).lead(last.sorted_by) if request.sort else ()
    return Ranked(lead, last.missing, -last.score, minus_overlap, distance, last.seq)


def place_of(hit: Ranked, plan: Plan, query: Query, snapshot: Snapshot) -> Cursor:
    """What a cursor keeps of a hit that ends a page."""
    segment, anchor, value = snapshot.parts[hit.part].segment, list[str](), None
    if plan.request.sort:
        sort = Sort.read(plan.request.sort)
        value = sort.value(segment.metadata.field(sort.field), hit.row)
    if hit.distance and (names := query.names):
        anchor = names.anchor(segment.rows.elements.row(hit.row))
    score = 0.0 - hit.minus_score
    return Cursor(hit.missing, hit.matched, hit.distance, hit.seq, anchor, score, value)


def cursor_after(last: Cursor, plan: Plan, resolved: Resolved, snapshot: Snapshot) -> str:
    return write_cursor(_asked(plan, resolved, snapshot), last)
