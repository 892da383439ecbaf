"""An index of saved searches, which leaves the few that may find a given set.

Each element of a search is a clause: the probes, of which the set must match one. A search that
needs k of its n clauses is filed under its n − k + 1 rarest, since a set that meets none of those
cannot meet k. `within` is the mirror image. It is filed under every probe, and a set that may have
m elements unpaired looks under its m + 1 rarest elements.

Where the probes are exact and an element may pair any number of times, counting clauses is the
whole test, and the search need not be run.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

from enfold.engine import budget
from enfold.engine.kinds.choices import Wanted
from enfold.engine.saved.probes import Probe, ProbeMaker
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot

Clause: TypeAlias = tuple[int, ...]
_ALWAYS = -1  # in place of a probe, for searches that a set can satisfy without matching any


class _Within(NamedTuple):
    max_missing: int
    needs_pair: bool
    or_complete: bool  # A set with nothing unpaired needs no pair.


@dataclass(eq=False, slots=True)
class Entry:
    """What a set must have for one search to find it."""

    text: bytes
    clauses: tuple[Clause, ...]  # under `within`, one with every probe
    required: tuple[Clause, ...]
    excluded: Clause  # empty unless `is_proof`: only a sure match may drop a set
    need: int  # clauses to meet, or under `within`, the set's elements to pair
    within: _Within | None
    filed_under: Clause
    is_proof: bool  # Every set that it admits is found.

    def admits(self, by_element: list[set[int]], matched: set[int]) -> bool:
        if self.within is None:
            spare = len(self.clauses) - self.need
            for clause in self.clauses:
                if matched.isdisjoint(clause) and (spare := spare - 1) < 0:
                    return False
        else:
            unpaired = sum(probes.isdisjoint(self.clauses[0]) for probes in by_element)
            has_pairs = len(by_element) - unpaired >= self.need
            if unpaired > self.within.max_missing or not (
                has_pairs or (self.within.or_complete and not unpaired)
            ):
                return False
        return matched.isdisjoint(self.excluded) and not any(map(matched.isdisjoint, self.required))


def _clause(probes: Iterable[Probe]) -> Clause:
    return tuple({probe.number for probe in probes})


class Prefilter:
    def __init__(self, probes: ProbeMaker) -> None:
        self._probes = probes
        self._mentions: Counter[int] = Counter()
        self._filed: defaultdict[_Within | None, defaultdict[int, set[Entry]]] = defaultdict(
            lambda: defaultdict(set)
        )

    def _rarity(self, probes: list[Probe]) -> tuple[int, int]:
        """Where no set says what is common, the other searches do."""
        mentions = sum(self._mentions[probe.number] for probe in probes)
        return sum(probe.sets for probe in probes), mentions

    def add(self, text: bytes, plan: Plan, snapshot: Snapshot) -> Entry:
        question, goal = plan.question, plan.goal
        wanted = plan.choices or [Wanted([element], 0) for element in question.elements]
        apart = question._replace(
            elements=[value for element in wanted for value in element.values],
            rules=question.rules.model_copy(update={"multiset": True}),
        )
        probes = self._probes.of(apart, snapshot)
        self._mentions.update(probe.number for probe in probes)
        remaining, required = iter(probes), []
        distinct: dict[Hashable, list[Probe]] = {}
        for place, element in enumerate(wanted):
            of_element = list(islice(remaining, len(element.values)))
            # Equal elements count once. The strictest decides, so any of them is needed too.
            collapses = len(of_element) == 1 and not question.rules.multiset
            distinct.setdefault(of_element[0].sameness if collapses else place, of_element)
            if element.required:
                required.append(of_element)

        if goal.within:
            within = _Within(goal.max_missing, goal.min_overlap > 0, goal.or_complete)
            clauses = [_clause(probes)]
            filed_under: Clause = (*clauses[0], _ALWAYS)
            need = goal.min_overlap
        else:
            within, ordered = None, sorted(distinct.values(), key=self._rarity)
            clauses = list(map(_clause, ordered))
            need = max(len(clauses) - goal.max_missing, goal.min_overlap)
            if need > len(clauses):
                filed_under = ()
            elif required and need < len(clauses):
                filed_under = _clause(min(required, key=self._rarity))
            elif need:
                rarest = ordered[: len(ordered) - need + 1]
                filed_under = _clause(probe for of_element in rarest for probe in of_element)
            else:
                filed_under = (_ALWAYS,)
        # A `within` clause does not tell staples from elements, nor which of them were used.
        is_plain = not (goal.within and (len(question.staples) or required))
        is_proof = is_plain and not (snapshot.kind.has_distances or goal.one_to_one)
        excluded = self._probes.of(plan.exclusion, snapshot) if is_proof and plan.exclusion else ()
        entry = Entry(
            text=text,
            clauses=tuple(clauses),
            required=tuple(map(_clause, required)),
            excluded=_clause(excluded),
            need=need,
            within=within,
            filed_under=filed_under,
            is_proof=is_proof,
        )
        for number in filed_under:
            self._filed[within][number].add(entry)
        return entry

    def remove(self, entry: Entry) -> None:
        for number in entry.filed_under:
            self._filed[entry.within][number].discard(entry)

    def _places(
        self, within: _Within | None, by_element: list[set[int]], matched: set[int]
    ) -> Iterable[int]:
        """Where to look among the searches of one sort."""
        if within is None:
            return [*matched, _ALWAYS]
        if len(by_element) <= within.max_missing:
            return matched if within.needs_pair and by_element else [_ALWAYS]
        filed = self._filed[within]
        rarest = sorted(by_element, key=lambda probes: sum(len(filed.get(at, ())) for at in probes))
        return set[int]().union(*rarest[: within.max_missing + 1])

    def candidates(self, scratch: Snapshot) -> list[Entry]:
        by_element = self._probes.matched(scratch)
        matched, left = set[int]().union(*by_element), []
        for within, filed in self._filed.items():
            places = self._places(within, by_element, matched)
            found = iter(set[Entry]().union(*filter(None, map(filed.get, places))))
            while run := list(islice(found, 256)):
                budget.current().check_time()
                left += [entry for entry in run if entry.admits(by_element, matched)]
        return left
