"""An inverted index of saved searches, which leaves the few that may find a given set.

Each element of a search is a clause: a list of probes, of which the set must match one. Counting
the clauses that a set meets gives at least the number of pairs that the search would make. Under
`within`, the set's elements that match any of the search's probes are counted instead.
"""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import islice

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.choices import Wanted
from enfold.engine.saved.probes import Probe, ProbeMaker
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.vocabulary import appended
from enfold.schema.arrays import Array


class _Clauses:
    """Lists of probes, each of which belongs to a search."""

    def __init__(self) -> None:
        self._search_of = array("q")  # by the number of a clause
        self._with_probe: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))

    def add(self, search: int, probes: Iterable[Probe]) -> None:
        for probe in probes:
            self._with_probe[probe.number].append(len(self._search_of))
        self._search_of.append(search)

    def count_met(self, matched: Iterable[set[int]], searches: int) -> Array:
        """For each search, how many times one of these sets of probes meets one of its clauses."""
        times = np.zeros(len(self._search_of))
        for probes in matched:
            budget.current().check_time()
            if clauses := [
                self._with_probe[probe] for probe in probes if probe in self._with_probe
            ]:
                times[np.concatenate(clauses)] += 1  # A clause that is listed twice counts once.
        met = np.flatnonzero(times)
        return np.bincount(np.take(self._search_of, met), times[met], searches)


def is_decided_by_counting(plan: Plan, snapshot: Snapshot) -> bool:
    """Whether the search finds every set that the prefilter leaves, and so need not be run.

    Only the probes of tokens are exact. Under `within`, a count does not tell staples from
    elements, nor which elements were paired.
    """
    has_required = any(element.required for element in plan.choices or ())
    if plan.goal.within and (len(plan.question.staples) or has_required):
        return False
    return not (snapshot.kind.has_distances or plan.goal.one_to_one)


class Prefilter:
    def __init__(self, probes: ProbeMaker) -> None:
        self._probes, self._count = probes, 0
        self._contains, self._within = _Clauses(), _Clauses()
        self._required, self._excluded = _Clauses(), _Clauses()
        self._goals: Array = np.zeros((0, 6), np.int64)  # a row for each search; see `add`

    def add(self, plan: Plan, snapshot: Snapshot) -> int:
        """Returns the search's number."""
        question, goal, search = plan.question, plan.goal, self._count
        wanted = plan.choices or [Wanted([element], 0) for element in question.elements]
        apart = question._replace(
            elements=[value for element in wanted for value in element.values],
            rules=question.rules.model_copy(update={"multiset": True}),
        )
        probes = self._probes.of(apart, snapshot)
        # Only a sure match may drop a set.
        if plan.exclusion and is_decided_by_counting(plan, snapshot):
            self._excluded.add(search, self._probes.of(plan.exclusion, snapshot))
        remaining, clauses = iter(probes), dict[Hashable, list[Probe]]()
        for place, element in enumerate(wanted):
            clause = list(islice(remaining, len(element.values)))
            # Equal elements count once. The strictest decides, so any of them is needed too.
            collapses = len(clause) == 1 and not question.rules.multiset
            clauses.setdefault(clause[0].sameness if collapses else place, clause)
            if element.required:
                self._required.add(search, clause)
        for clause in [probes] if goal.within else clauses.values():
            (self._within if goal.within else self._contains).add(search, clause)
        sizes = (len(clauses), sum(element.required for element in wanted))
        row = (goal.within, goal.max_missing, goal.min_overlap, goal.or_complete, *sizes)
        self._goals, self._count = appended(self._goals, search, np.array([row])), search + 1
        return search

    def candidates(self, scratch: Snapshot) -> list[int]:
        """The numbers of the searches that may find its one set."""
        by_element, count = self._probes.matched(scratch), self._count
        whole = [set[int]().union(*by_element)]
        within, max_missing, min_overlap, or_complete, clauses, required = self._goals[:count].T
        pairs = self._contains.count_met(whole, count) + self._within.count_met(by_element, count)
        missing = np.where(within, len(by_element), clauses) - pairs
        near = np.flatnonzero(missing <= max_missing)
        passes = (pairs[near] >= min_overlap[near]) | (
            (or_complete[near] > 0) & (missing[near] == 0)
        )
        passes &= self._required.count_met(whole, count)[near] == required[near]
        passes &= self._excluded.count_met(whole, count)[near] == 0
        return list(near[passes].tolist())
