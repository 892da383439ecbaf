"""A query over tokens or texts: its elements, and the stored terms that may stand in for each."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from typing import Literal, NamedTuple, Protocol

import numpy as np

from enfold.engine import budget
from enfold.engine.matching.links import RULES, Links
from enfold.engine.protocols import Explanation, Question, Sameness
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head
from enfold.engine.vocabulary import Vocabulary
from enfold.index.verify.pairing import Goal, Groups, Matches, assign, favouring
from enfold.index.verify.terms import verify_terms
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.search_reply import Match, Unknown

MOST_SUGGESTIONS = 32  # unknown elements of one query that are given a `nearest`
_BYTES_PER_EXPLAINED_PAIR = 64
_NONE_REQUIRED = np.zeros(0, np.bool_)


class Element(NamedTuple):
    spelling: str
    key: str
    threshold: float  # the least similarity; unused for tokens


def identity_of(keys: Iterable[str], size: int, thresholds: object = None) -> object:
    """Cursors in use depend on its form."""
    return "\0".join(keys), thresholds, size


class _Pairs(NamedTuple):
    places: Array  # of each pair's element in the stored set
    elements: Array  # of the query
    links: Array
    staples: Array  # the places of the stored elements that staples took out
    staple_links: Array


class TermKind(Protocol):
    """The kind that made a query."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    def widened(
        self, elements: list[Element], size: int, question: Question, frequencies: Array
    ) -> "TermQuery": ...

    def nearest(self, keys: Sequence[str], frequencies: Array) -> list[str | None]: ...

    def by_brute_force(
        self, query: "TermQuery", store: Store, head: Head, pause: Callable[[], None]
    ) -> "TermQuery": ...


@dataclass(slots=True)
class TermQuery:
    kind: TermKind
    question: Question
    frequencies: Array
    elements: list[Element]  # the query's, then the staples
    size: int
    offsets: Array  # of each element's links
    links: Links
    only_equals: bool  # no element has a stand-in but itself
    tolerance: float | None

    @property
    def staples(self) -> int:
        return len(self.elements) - self.size

    @property
    def identity(self) -> object:
        _, keys, thresholds = zip(*self.elements, strict=True) if self.elements else ((), (), ())
        return identity_of(keys, self.size, thresholds if any(thresholds) else None)

    @property
    def pairs_once(self) -> bool:
        if self.only_equals and not self.question.rules.multiset:
            return True
        return bool(self.question.rules.one_to_one) and self.size == len(self.elements)

    def copies(self) -> Array | None:
        """Which repeat of its term each link is, from 1, if repeats need a partner each."""
        rules = self.question.rules
        if not (rules.multiset and rules.one_to_one):
            return None
        seen: Counter[int] = Counter()
        copies = []
        for term in self.links.terms[: self.offsets[self.size]].tolist():
            seen[term] += 1
            copies.append(seen[term])
        return np.array(copies, np.int64)

    def widened(self, tolerance: float) -> "TermQuery":
        threshold = max(-1.0, 1 - tolerance)
        elements = [element._replace(threshold=threshold) for element in self.elements[: self.size]]
        elements += self.elements[self.size :]
        return self.kind.widened(elements, self.size, self.question, self.frequencies)

    @property
    def sameness(self) -> list[Sameness]:
        return [Sameness(element.key, element.threshold) for element in self.elements[: self.size]]

    def _grouped_offsets(self, groups: Groups) -> Array:
        """Of the links of each group, and then of each staple."""
        return np.append(self.offsets[groups.offsets], self.offsets[self.size + 1 :])

    def _names(self, groups: Groups) -> list[str]:
        spelt = [element.spelling for element in self.elements]
        return [" or ".join(spelt[start:end]) for start, end in pairwise(groups.offsets.tolist())]

    def verify(
        self, sets: Ragged, rows: Array, goal: Goal, groups: Groups | None = None
    ) -> Matches:
        offsets, size, required = self.offsets, self.size, _NONE_REQUIRED
        if groups:
            offsets, size, required = self._grouped_offsets(groups), groups.size, groups.required
        stand_ins = (offsets, self.links.terms, self.links.distances, size, required)
        pairing = (self.only_equals and size == self.size, goal, budget.current().allowance)
        return Matches(*verify_terms(sets.offsets, sets.values, rows, *stand_ins + pairing))

    def _pairs(self, stored: Array, goal: Goal, groups: Groups) -> _Pairs:
        by_term = np.argsort(self.links.terms, kind="stable")
        first, end = (np.searchsorted(self.links.terms[by_term], stored, side) for side in _SIDES)
        budget.current().check_pairs((end - first).sum(), _BYTES_PER_EXPLAINED_PAIR)
        starts = offsets_of(end - first)
        link = by_term[np.repeat(first - starts[:-1], end - first) + np.arange(starts[-1])]
        place = Ragged(starts, link).row_of_value
        element = np.searchsorted(self._grouped_offsets(groups), link, "right") - 1
        assumed = np.flatnonzero(element >= groups.size)
        assumed = assumed[np.argsort(self.links.distances[link[assumed]], kind="stable")]
        staples, nearest = np.unique(place[assumed], return_index=True)
        staple_links = link[assumed[nearest]]
        kept = ~np.isin(place, staples)
        place, element, link = place[kept], element[kept], link[kept]
        costs = self.links.distances[link]
        if goal.one_to_one:
            edges = (element.astype(np.int32), favouring(costs, groups.required[element]))
            allowance = budget.current().allowance
            chosen = assign(offsets_of(kept)[starts], *edges, groups.size, allowance)
            chosen = chosen[chosen >= 0]
        else:
            contained = place if goal.within else element
            order = np.lexsort((self.links.rules[link], costs, contained))
            chosen = order[np.unique(contained[order], return_index=True)[1]]
        chosen = chosen[np.argsort(element[chosen], kind="stable")]
        return _Pairs(place[chosen], element[chosen], link[chosen], staples, staple_links)

    def explain(
        self, elements: Array, spellings: str, goal: Goal, groups: Groups | None = None
    ) -> Explanation:
        groups, stored = (
            groups or Groups.singles(self.size),
            self.kind.vocabulary.show(elements, spellings),
        )
        places, paired, links, staples, staple_links = self._pairs(elements, goal, groups)

        def shown(places: Array, links: Array) -> list[Match]:
            values = np.searchsorted(self.offsets, links, "right") - 1
            return [
                Match(
                    query=self.elements[value].spelling,
                    stored=stored[place],
                    distance=self.links.distances[link],
                    by=RULES[self.links.rules[link]],
                )
                for place, value, link in zip(places, values, links, strict=True)
            ]

        contained, settled = stored, {*places, *staples}
        if not goal.within:
            contained, settled = self._names(groups), {*paired}
        return Explanation(
            shown(places, links),
            [name for at, name in enumerate(contained) if at not in settled],
            shown(staples, staple_links) if self.staples else None,
        )

    @property
    def names(self) -> "TermQuery":
        return self

    def by_brute_force(self, store: Store, head: Head, pause: Callable[[], None]) -> "TermQuery":
        return self.kind.by_brute_force(self, store, head, pause)

    @property
    def terms(self) -> Array:
        return self.links.terms

    def lacking(self, sets: Ragged, rows: Array, groups: Groups | None = None) -> dict[str, int]:
        groups, lacking = groups or Groups.singles(self.size), dict[str, int]()
        for name, (start, end) in zip(self._names(groups), pairwise(groups.offsets), strict=True):
            links = Links(*(field[self.offsets[start] : self.offsets[end]] for field in self.links))
            offsets = np.array([0, len(links.terms)])
            alone = replace(self, size=1, offsets=offsets, links=links)
            without = len(rows) - len(alone.verify(sets, rows, Goal()).rows)
            lacking[name] = max(without, lacking.get(name, 0))
        return lacking

    def unknown(self, visible: Callable[[], Array] | None = None) -> list[Unknown]:
        terms = self.links.terms
        all_stored = self.only_equals and len(terms) == len(self.elements)
        # For a few terms, memory views are several times quicker than NumPy.
        if all_stored and all(map(self.frequencies.data.__getitem__, terms.tolist())):
            return []
        held = self.frequencies[terms]
        alive = np.diff(offsets_of(held > 0)[self.offsets[: self.size + 1]])
        lost = {
            self.elements[place].key: self.elements[place] for place in np.flatnonzero(alive == 0)
        }
        frequencies = visible() if lost and visible else self.frequencies
        nearest = self.kind.nearest(list(lost)[:MOST_SUGGESTIONS], frequencies) if lost else []
        return [
            Unknown(element=element.spelling, nearest=suggested)
            for element, suggested in zip_longest(lost.values(), nearest)
        ]

    def found_in(self, sets: Ragged, rows: Array) -> list[str]:
        terms = self.links.terms[np.isin(self.links.terms, sets.take(rows).values)]
        return self.kind.vocabulary.show(terms, "")

    def anchor(self, elements: Array) -> list[str]:
        # The last digits of a text's vector depend on the batch in which it was embedded, so
        # another process, or storing the text, can shift the distances of a query by a hair.
        if self.tolerance is None:
            return []
        keys = self.kind.vocabulary.keys
        linked = set(self.links.terms.tolist())
        return [keys[term] for term in elements.tolist() if term in linked]


_SIDES: tuple[Literal["left"], Literal["right"]] = ("left", "right")
