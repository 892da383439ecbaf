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

    def met_by(self, matched: set[int]) -> Array:
        """The search of each clause that has one of these probes."""
        is_met = np.zeros(len(self._search_of), np.bool_)
        if clauses := [self._with_probe[probe] for probe in matched if probe in self._with_probe]:
            is_met[np.concatenate(clauses)] = True
        return np.take(self._search_of, np.flatnonzero(is_met))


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
        self._probes = probes
        self._contains, self._within = _Clauses(), _Clauses()
        self._required, self._excluded = _Clauses(), _Clauses()
        self._goals: Array = np.zeros((0, 6), np.int64)  # a row for each search; see `add`
        self._fewest_pairs = array("q")  # of each search, which rules most out at little cost

    def add(self, plan: Plan, snapshot: Snapshot) -> int:
        """Returns the search's number."""
        question, goal, search = plan.question, plan.goal, len(self._fewest_pairs)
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
        self._goals = appended(self._goals, search, np.array([row]))
        self._fewest_pairs.append(0 if goal.within else len(clauses) - goal.max_missing)
        return search

    def candidates(self, scratch: Snapshot) -> list[int]:
        """The numbers of the searches that may find its one set."""
        by_element, count = self._probes.matched(scratch), len(self._fewest_pairs)
        matched = set[int]().union(*by_element)
        pairs = np.bincount(self._contains.met_by(matched), minlength=count)
        for probes in by_element:
            budget.current().check_time()
            pairs[self._within.met_by(probes)] += 1
        near = np.flatnonzero(pairs >= self._fewest_pairs)
        goals, pairs = self._goals.take(near, axis=0), pairs[near]
        within, max_missing, min_overlap, or_complete, clauses, required = goals.T
        missing = np.where(within, len(by_element), clauses) - pairs
        passes = (pairs >= min_overlap) | ((or_complete > 0) & (missing == 0))
        passes &= missing <= max_missing
        passes &= np.bincount(self._required.met_by(matched), minlength=count)[near] == required
        passes &= np.bincount(self._excluded.met_by(matched), minlength=count)[near] == 0
        return list(near[passes].tolist())
