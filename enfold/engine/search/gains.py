"""The facet `gains`: the stored elements that would add the most matches to a `within` search.

One reading of the near misses bounds every element's gain from above. The elements are then tried
in the order of their bounds, each by a real search, until no other could be among the best.
"""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from enfold.engine import budget, replies
from enfold.engine.kinds.choices import Wanted
from enfold.engine.kinds.terms.query import TermQuery
from enfold.engine.protocols import Question
from enfold.engine.search.asking import is_one_element
from enfold.engine.search.execute import find, find_anywhere
from enfold.engine.search.prepare import Search, prepare
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.search.program import MATCHED_SETS
from enfold.index.verify.completing import count_completed
from enfold.index.verify.pairing import UNLIMITED
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.errors import TooCostly
from enfold.schema.search import FacetRequest

MOST_TEXTS = 20_000  # Each is compared with all the others.
_BYTES_PER_TERM = 300
_ROWS_AT_ONCE = 1 << 14  # between two looks at the clock
_ONLY_COUNTING = {"facets": None, "prefer": (), "sort": None, "limit": 0}


class _Gain(NamedTuple):
    """The best is the least."""

    minus_count: int
    minus_frequency: int
    name: str
    term: int


def _coverers(question: Question, snapshot: Snapshot) -> Ragged:
    """For each term, the terms that would pair with it as elements of the query."""
    last = snapshot.memo.get("coverers")
    if last and last[0] == question.rules:
        return cast(Ragged, last[1])
    kind, frequencies = snapshot.kind, snapshot.frequencies
    held = np.flatnonzero(frequencies).astype(np.int32)
    if kind.has_distances and len(held) > MOST_TEXTS:
        raise TooCostly(
            f"facets.gains: the collection has over {MOST_TEXTS:,} distinct texts; "
            "facets.missing counts what near misses lack"
        )
    budget.current().check_room(_BYTES_PER_TERM * len(held), "leave out facets.gains")
    every = question._replace(elements=[kind.spellings[term] for term in held.tolist()], staples=())
    query = cast(TermQuery, kind.query(every, frequencies))
    owners = held[Ragged(query.offsets, query.terms).row_of_value]
    offsets = offsets_of(np.bincount(query.terms, minlength=len(frequencies)))
    coverers = Ragged(frozen(offsets), frozen(owners[np.argsort(query.terms)]))
    snapshot.memo["coverers"] = (question.rules, coverers)
    return coverers


class MostGained(NamedTuple):
    """Gives, for each term, at least the number of matches that adding it would bring."""

    search: Search
    coverers: Ragged

    def answer(self, snapshot: Snapshot) -> Array:
        search, goal = replace(self.search, keeps_matches=True), self.search.goal
        coverers = Ragged(*map(frozen, self.coverers))
        is_paired, max_missing = np.zeros(coverers.rows, np.bool_), goal.max_missing
        if goal.one_to_one:  # It makes one more pair, but may take a term from another element.
            new_pairs, max_missing = 1, UNLIMITED
        else:
            is_paired[cast(TermQuery, search.query.names).terms] = True
            repeats = search.plan.question.rules.multiset
            new_pairs = UNLIMITED if repeats else int(np.bincount(coverers.values).max())
        near = goal._replace(
            max_missing=min(UNLIMITED, goal.max_missing + new_pairs),
            min_overlap=max(0, goal.min_overlap - new_pairs),
        )
        now, nearly = (
            find([one], snapshot).tallies[0].matches for one in (search, replace(search, goal=near))
        )
        counts = np.zeros((coverers.rows, 3), np.int64)
        for part, matches, near_misses in zip(snapshot.parts, now, nearly, strict=True):
            sets, rows = part.segment.rows.elements, bitmaps.to_rows(near_misses & ~matches)
            counts[:, 1] = 0
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                budget.current().check_time()
                some = rows[start : start + _ROWS_AT_ONCE]
                count_completed(sets, some, is_paired, max_missing, coverers, counts)
        return counts[:, 0]


def _counting(search: Search, snapshot: Snapshot, added: list[str]) -> Search:
    """The same search with these elements too, for its total alone."""
    plan = search.plan
    question = plan.question if plan.choices else cast(TermQuery, search.query).question
    elements = [*question.elements, *added]
    plan = replace(
        plan,
        request=plan.request.model_copy(update=_ONLY_COUNTING),
        question=question._replace(elements=elements),
        choices=plan.choices and [*plan.choices, *(Wanted([one], len(elements)) for one in added)],
        exclusion=None,
    )
    return replace(prepare(plan, snapshot), exclusion=search.exclusion, changed=search.changed)


def _best(gains: list[_Gain], asked: FacetRequest, coverers: Ragged) -> list[_Gain]:
    def are_alike(one: int, other: int) -> bool:
        return one in coverers.row(other) and other in coverers.row(one)

    best: list[_Gain] = []
    for gain in sorted(gains):
        budget.current().check_time()
        if not (asked.distinct and any(are_alike(gain.term, better.term) for better in best)):
            best.append(gain)
    return best[: asked.gains]


def gains_of(
    asked: FacetRequest, search: Search, total: int, frequencies: Array, snapshot: Snapshot
) -> list[dict[str, Any]]:
    """`frequencies` are of the sets that the search may see. No other set's element is offered."""
    if not (asked.gains and frequencies.any()):
        return []
    question, spellings = search.plan.question, snapshot.kind.spellings
    coverers = _coverers(question, snapshot)
    most = np.sum(snapshot.across(MostGained(_counting(search, snapshot, []), coverers)), axis=0)
    most[frequencies == 0] = 0
    if search.exclusion and search.exclusion.names:
        most[search.exclusion.names.terms] = 0
    bounds = (
        _Gain(-int(most[term]), -int(frequencies[term]), spellings[term], term)
        for term in np.flatnonzero(most).tolist()
    )
    tried: list[_Gain] = []
    best: list[_Gain] = []
    for bound in sorted(bounds):
        if len(best) == asked.gains and best[-1] < bound:
            break
        if is_one_element(bound.name, question.rules, question.lexicon):
            found = find_anywhere(_counting(search, snapshot, [bound.name]), snapshot)
            if (count := found.counts[MATCHED_SETS] - total) > 0:
                tried.append(bound._replace(minus_count=-count))
                best = _best(tried, asked, coverers) if len(tried) >= asked.gains else []
    best = _best(tried, asked, coverers)
    replies.make_room(len(best), characters=sum(len(gain.name) for gain in best))
    return [{"value": gain.name, "count": -gain.minus_count} for gain in best]
