"""Where a page of hits starts and ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine.protocols import Query
from enfold.engine.search.closest import ANY_DISTANCE
from enfold.engine.search.prepare import Rank, Search
from enfold.engine.search.reply.cursors import Cursor, read_cursor, write_cursor
from enfold.engine.search.results import Place, Results
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.search.structs import SEARCH
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.arrays import Ragged
from enfold.schema.collections import RULE_NAMES, Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.search import OPTIONS

DISTANCE_TOLERANCE = 1e-4  # between two processes, for texts that each has embedded itself
_NOWHERE = Place((), None)

# Cursors in use hold a digest of these, by their places. Any other option is added by its name.
_RULES_IN_ORDER = (
    "aliases",
    "match_words",
    "max_distance",
    "min_similarity",
    "never_match",
    "one_to_one",
    "strict_terms",
)
_OTHER_RULES = sorted(RULE_NAMES.difference(_RULES_IN_ORDER), reverse=True)
_REMOVED_RULES = ("", ", ('mirror_within', True)")  # Cursors of format 2 into texts may hold it.
_PLACED = "relation max_missing min_overlap assume exclude filter verify min_recall closest"
_OTHER_OPTIONS = {name for name, option in OPTIONS.items() if option.decides_hits}.difference(
    RULE_NAMES, _PLACED.split(), ("prefer", "sort", "changed_since", "judge")
)


def _described(rules: Settings) -> tuple[str, str]:
    """The rules that come before the filter, and those that come after it."""
    values = vars(rules)
    others = (f", {(name, values[name])!r}" for name in _OTHER_RULES if values[name])
    return repr(list(map(values.get, _RULES_IN_ORDER))), "".join(others)


def question_of(search: Search, snapshot: Snapshot, removed_rule: str = "") -> str:
    """All that decides which sets match, and in what order, written as a tuple."""
    if (options := search.plan.memo.get(key := f"options{removed_rule}")) is None:
        options = search.plan.memo[key] = _options(search, snapshot, removed_rule)
    return f"({snapshot.head.uid!r}, {search.asked.identity!r}, {options})"


def _options(search: Search, snapshot: Snapshot, removed_rule: str) -> str:
    request, rules, head = search.plan.request, search.plan.question.rules, snapshot.head
    memo = snapshot.memo if rules is head.settings else {}
    first_rules, later = memo.get("rules") or memo.setdefault("rules", _described(rules))
    later += f"{removed_rule}, {snapshot.lexicon.digest!r}" if snapshot.lexicon else removed_rule
    if search.preferences or request.sort or request.changed_since is not None:
        preferred = [(query.identity, weight) for query, weight in search.preferences]
        later += f", {preferred!r}, {request.sort!r}, {request.changed_since!r}"
    for name in sorted(_OTHER_OPTIONS & request.model_fields_set) if _OTHER_OPTIONS else ():
        later += f", {(name, getattr(request, name))!r}"
    exclusion = search.exclusion and search.exclusion.identity
    conditions = request.filter and sorted(request.filter.items())
    return (
        f"{exclusion!r}, {search.plan.goal[:4]!r}, "
        f"{first_rules}, {conditions!r}, {request.verify!r}, {request.min_recall!r}{later}"
    )


def _terms_of(anchor: Sequence[str | int], snapshot: Snapshot) -> list[int]:
    """Without those that have been reclaimed since, or that a view no longer holds."""
    term_of = snapshot.kind.vocabulary.term_of
    by_key = [term_of[key] for key in anchor if isinstance(key, str) and key in term_of]
    by_number = [term for term in anchor if isinstance(term, int) and not snapshot.head.generation]
    terms, held = by_key + by_number, snapshot.frequencies
    return [term for term in terms if not snapshot.filter or (term < len(held) and held[term])]


def _distance_now(last: Cursor, query: Query, goal: Goal, snapshot: Snapshot) -> float:
    """The last hit's distance as this process works it out, which may differ in its last digits."""
    if query.tolerance is None or not query.names:
        raise InvalidInput("cursor: pass a reply's next_cursor unchanged")
    terms = np.array(_terms_of(last.anchor, snapshot), np.int32)
    if not len(terms) or not snapshot.frequencies.size:
        return last.distance
    sets = Ragged(frozen(np.array([0, len(terms)])), frozen(terms))
    anything = goal._replace(max_missing=UNLIMITED, min_overlap=0)
    distance = float(query.verify(sets, np.zeros(1, np.int32), anything).distance[0])
    is_same = len(terms) == len(last.anchor) or abs(distance - last.distance) < DISTANCE_TOLERANCE
    return distance if is_same else last.distance


class DistanceOfSet(NamedTuple):
    """The same for a hit with no terms, which is looked up. None if it has changed or gone."""

    last: Cursor
    query: Query
    goal: Goal

    def answer(self, snapshot: Snapshot) -> float | None:
        for segment, live, _ in snapshot.parts:
            rows = segment.rows_of(np.array([self.last.seq]))
            rows = rows[bitmaps.holds(live, rows)]
            for distance in self.query.verify(segment.rows.elements, rows, self.goal).distance:
                if abs(distance - self.last.distance) < DISTANCE_TOLERANCE:
                    return float(distance)
        return None


def page_start(search: Search, snapshot: Snapshot) -> Rank:
    """The last hit of the page before."""
    request, goal = search.plan.request, search.goal
    assert request.cursor is not None
    last = read_cursor(
        request.cursor, *(question_of(search, snapshot, rule) for rule in _REMOVED_RULES)
    )
    query = search.query.widened(ANY_DISTANCE) if request.closest else search.query
    distance = _distance_now(last, query, goal, snapshot) if last.anchor else last.distance
    if search.plan.question.rules.text_model and not query.names:
        again = snapshot.across(DistanceOfSet(last, query, goal))
        distance = next((found for found in again if found is not None), last.distance)
    minus_overlap = 0 if request.closest else -last.matched
    return Rank(last.sorted_by, last.missing, -last.score, minus_overlap, distance, last.seq)


def cursor_after(search: Search, results: Results, hit: int, snapshot: Snapshot) -> bytes:
    _, missing, minus_score, _, distance, seq, matched = results.hits[hit].tolist()[:SEARCH]
    anchor, sorted_by = results.places.get(hit, _NOWHERE)
    counts, score = (int(missing), max(0, int(matched))), 0.0 - minus_score
    return write_cursor(
        question_of(search, snapshot), (*counts, distance, int(seq), anchor, score, sorted_by)
    )
