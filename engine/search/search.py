"""One search, from its request to its reply."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from enfold.engine.kinds.base import Kind, Query, Question
from enfold.engine.search import ranking, shortcuts
from enfold.engine.search.cursors import Cursor, read_cursor, write_cursor
from enfold.engine.search.funnel import (
    UNLIMITED,
    Found,
    Screen,
    screen_for,
    unverified,
    verified,
    without_proof,
)
from enfold.engine.search.ranking import FIRST, Order, Rank, Ranked
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.jit import check_deadline, clock, frozen
from enfold.index.layout import Candidates, Layout
from enfold.index.verify.pairing import MAX_EDGES, Goal, Matches
from enfold.schema.arrays import Array, Ragged
from enfold.schema.collections import RULE_NAMES
from enfold.schema.errors import InvalidInput, TooCostly
from enfold.schema.search import SearchReply, SearchRequest

STAGES = ("stand_ins", "filter", "floor", "dominance", "verification", "reply")
WIDENINGS = 12  # doublings of the tolerance, after which `closest` drops it altogether
_CHEAPER = "use fewer elements, a tighter threshold or a lower max_missing"


class Funnel(NamedTuple):
    """How many sets were left after each stage."""

    sets: int
    prefiltered: int
    dominated: int
    matched: int


class Trace(NamedTuple):
    """A finished search, as metrics and audits see it."""

    reply: SearchReply
    request: SearchRequest
    snapshot: Snapshot
    query: Query
    exclusion: Query | None
    goal: Goal
    found: list[Found]
    funnel: Funnel
    stages: dict[str, float]  # the seconds spent in those that it went through
    shows_leakage: bool  # Only dominance and verification took sets out.


class Screened(NamedTuple):
    """What a batch has done ahead for one of its searches."""

    query: Query
    screen: Callable[[Layout, Array], Candidates]


def question_of(request: SearchRequest, snapshot: Snapshot) -> Question:
    rules = snapshot.head.settings.with_rules(request)
    return Question(request.elements, request.assume, rules, request.relation == "within")


class Search:
    def __init__(
        self, request: SearchRequest, snapshot: Snapshot, kind: Kind, seconds: float
    ) -> None:
        self._request, self._snapshot, self._kind, self._seconds = request, snapshot, kind, seconds
        self._started = self._lap_started = clock()
        self._stages: dict[str, float] = {}
        self._question = question_of(request, snapshot)
        self._ahead: Screened | None = None
        self._exclusion: Query | None = None
        self._excluded: set[str] = set()
        self._guarantee = "exact" if request.verify else "superset"

    def _lap(self, stage: str) -> None:
        now = clock()
        self._stages[stage] = self._stages.get(stage, 0.0) + now - self._lap_started
        self._lap_started = now

    def plan(self) -> tuple[Query, Screen]:
        query = self._kind.query(self._question, self._snapshot.frequencies)
        staples = len(self._request.assume)
        return query, screen_for(self._snapshot.coder, query, self._goal(query), staples)

    def run(self, ahead: Screened | None = None) -> Trace:
        self._ahead = ahead
        try:
            return self._run()
        except TimeoutError:
            raise TooCostly(
                f"the search passed its limit of {self._seconds:g} s (ENFOLD_SEARCH_SECONDS); "
                f"{_CHEAPER}"
            ) from None
        except MemoryError:
            raise TooCostly(f"over {MAX_EDGES:,} pairs of elements match; {_CHEAPER}") from None

    def _run(self) -> Trace:
        request, question, frequencies = self._request, self._question, self._snapshot.frequencies
        query = self._ahead.query if self._ahead else self._kind.query(question, frequencies)
        if len(request.exclude):
            rules = question.rules.model_copy(update={"match_words": "any"})
            excluding = Question(request.exclude, (), rules, False, "exclude")
            self._exclusion = self._kind.query(excluding, frequencies)
        self._lap("stand_ins")
        goal = self._goal(query)
        allowed = [part.live for part in self._snapshot.parts]
        if request.filter:
            allowed = [
                frozen(part.segment.metadata.matching(request.filter, part.live))
                for part in self._snapshot.parts
            ]
            self._lap("filter")

        order = Order(goal.within, not request.closest, self._after(query, goal))
        if request.closest and query.tolerance is not None:
            query, found = self._closest(query, goal, self._shortlist(query, goal) or allowed)
        else:
            query = self._narrowed(query, goal) or query
            found = self._find(query, goal, allowed)
        ranked = ranking.first(found, query.size, order, request.limit + 1) if request.limit else []
        funnel = self._funnel(found)
        reply = self._reply(query, goal, funnel, ranked)
        self._lap("reply")
        plain = request.verify and not (request.closest or request.filter or self._exclusion)
        asked = (request, self._snapshot, query, self._exclusion, goal)
        return Trace(reply, *asked, found, funnel, self._stages, plain)

    def _goal(self, query: Query) -> Goal:
        request = self._request
        max_missing, min_overlap = request.max_missing, request.min_overlap
        if max_missing is None:
            # Tokens are equal or not, so the closest sets are those that lack the fewest.
            unlimited = min_overlap is not None or (request.closest and query.tolerance is None)
            max_missing = UNLIMITED if unlimited else 0
        if min_overlap is None:
            min_overlap = int(max_missing > 0)
        one_to_one = bool(self._question.rules.one_to_one)
        # Loading the text model is not the query's fault, so the limit starts after it.
        deadline = self._lap_started + self._seconds
        return Goal(self._question.within, one_to_one, max_missing, min_overlap, np.inf, deadline)

    def _find(self, query: Query, goal: Goal, allowed: list[Array]) -> list[Found]:
        request = self._request
        coder, ahead = self._snapshot.coder, self._ahead
        screen = ahead.screen if ahead else screen_for(coder, query, goal, len(request.assume))
        self._lap("floor")
        found = []
        for (segment, _, _), rows in zip(self._snapshot.parts, allowed, strict=True):
            candidates = screen(segment.layout, rows)
            if self._exclusion or request.closest or not request.verify:
                candidates = without_proof(candidates)
            self._lap("dominance")
            sets = segment.rows.elements
            if request.verify:
                matches = verified(query, sets, candidates.doubtful, goal)
            else:
                matches = unverified(candidates.doubtful)
            if self._exclusion:
                matches = self._without_excluded(self._exclusion, sets, matches, goal)
            found.append(Found(segment, candidates, matches))
            self._lap("verification")
            if self._lap_started > goal.deadline:
                raise TimeoutError
        return found

    def _without_excluded(
        self, exclusion: Query, sets: Ragged, matches: Matches, goal: Goal
    ) -> Matches:
        any_one = Goal(False, False, UNLIMITED, 1, np.inf, goal.deadline)
        dropped = verified(exclusion, sets, matches.rows, any_one).rows
        self._excluded.update(exclusion.found_in(sets, dropped))
        return matches.where(~np.isin(matches.rows, dropped))

    def _narrowed(self, query: Query, goal: Goal) -> Query | None:
        request = self._request
        if request.min_recall == 1 or not request.verify:
            return None
        if narrowed := shortcuts.narrowed(query, self._snapshot, goal, request.min_recall):
            self._guarantee = "measured"
        return narrowed

    def _shortlist(self, query: Query, goal: Goal) -> list[Array] | None:
        request = self._request
        if request.min_recall == 1 or request.filter or self._exclusion:
            return None

        def closest(held_out: Query, allowed: list[Array]) -> list[tuple[Segment, int]]:
            found = self._closest(held_out, goal, allowed)[1]
            order = Order(goal.within, False, FIRST)
            return [(hit[6], hit[5]) for hit in ranking.first(found, 0, order, request.limit)]

        asked = (request.min_recall, request.limit)
        if listed := shortcuts.shortlist(query, self._snapshot, goal, *asked, closest):
            self._guarantee = "measured"
        return listed

    def _closest(self, query: Query, goal: Goal, allowed: list[Array]) -> tuple[Query, list[Found]]:
        """Widens the tolerance until enough sets match, and then to the last one's distance.

        No pair of a nearer set can be further apart than that total, so none is left out.
        """
        request, snapshot, order = self._request, self._snapshot, Order(goal.within, False, FIRST)
        limit, complete = request.limit, goal._replace(max_missing=0)
        tolerance = query.tolerance or 1e-3
        for _ in range(WIDENINGS if 0 < limit < snapshot.count else 0):
            wider = query.widened(tolerance)
            found = self._find(wider, complete, allowed)
            ranked = ranking.first(found, query.size, order, limit)
            if len(ranked) == limit:
                bound = ranked[-1][2] * (1 + 1e-9) + 1e-9
                if bound > tolerance:
                    wider = query.widened(bound)
                    found = self._find(wider, complete._replace(max_total=bound), allowed)
                return wider, found
            if (wider.tolerance or 0) < tolerance * (1 - 1e-6):  # A cosine can fall no further.
                break
            tolerance *= 2
        wider = query.widened(1e100)
        return wider, self._find(wider, goal, allowed) if limit else []

    def _asked(self, query: Query, goal: Goal) -> object:
        """All that decides which sets match, and in what order."""
        request, rules = self._request, vars(self._question.rules)
        return (
            self._snapshot.head.uid,
            query.identity,
            self._exclusion and self._exclusion.identity,
            goal[:4],
            [rules[name] for name in _RULES_IN_ORDER],
            request.filter and sorted(request.filter.items()),
            request.verify,
            request.min_recall,
        )

    def _after(self, query: Query, goal: Goal) -> Rank:
        if self._request.cursor is None:
            return FIRST
        cursor = read_cursor(self._asked(query, goal), self._request.cursor)
        distance = cursor.distance
        if cursor.anchor:
            if query.tolerance is None or self._snapshot.frequencies.size == 0:
                raise InvalidInput("cursor: pass a reply's next_cursor unchanged")
            terms = np.array(cursor.anchor, np.int32)
            sets = Ragged(frozen(np.array([0, len(terms)])), frozen(terms))
            anything = goal._replace(max_missing=UNLIMITED, min_overlap=0)
            distance = float(query.verify(sets, np.zeros(1, np.int32), anything).distance[0])
        return cursor.missing, -cursor.matched, distance, cursor.seq

    def _hit(self, query: Query, goal: Goal, ranked: Ranked) -> dict[str, Any]:
        missing, _, distance, _, matched, row, segment = ranked
        id, metadata, spellings = segment.record(row)
        hit = {
            "id": id,
            "distance": distance,
            "matched": matched,
            "missing": missing,
            "size": segment.size(row),
            "metadata": from_json(metadata) if metadata else {},
        }
        if self._request.explain:
            check_deadline(goal.deadline)
            elements = segment.rows.elements.row(row)
            hit["matches"], hit["unmatched"] = query.explain(elements, spellings, goal)
        elif not self._request.verify:
            hit.update(distance=None, matched=None, missing=None)
        return hit

    def _funnel(self, found: list[Found]) -> Funnel:
        prefiltered = dominated = matched = 0
        for _, candidates, matches in found:
            prefiltered += candidates.prefiltered
            dominated += candidates.proven_count + len(candidates.doubtful)
            matched += candidates.proven_count + len(matches.rows)
        return Funnel(self._snapshot.count, prefiltered, dominated, matched)

    def _reply(self, query: Query, goal: Goal, funnel: Funnel, ranked: list[Ranked]) -> SearchReply:
        request = self._request
        next_cursor = None
        if len(ranked) > request.limit and not request.closest:
            missing, _, distance, seq, matched, row, segment = ranked[request.limit - 1]
            anchor = query.anchor(segment.rows.elements.row(row)) if distance else []
            last = Cursor(missing, matched, distance, seq, anchor)
            next_cursor = write_cursor(self._asked(query, goal), last)
        reply = {
            "hits": [self._hit(query, goal, entry) for entry in ranked[: request.limit]],
            "total": None if request.closest else funnel.matched,
            "next_cursor": next_cursor,
            "guarantee": self._guarantee,
            "unknown": query.unknown(),
            "excluded": sorted(self._excluded) if self._exclusion else None,
            "stats": {
                "sets": funnel.sets,
                "prefiltered": funnel.prefiltered,
                "dominated": funnel.dominated,
                "took_ms": round(1000 * (clock() - self._started), 3),
            },
        }
        return SearchReply.model_validate(reply)


_RULES_IN_ORDER = sorted(RULE_NAMES)
