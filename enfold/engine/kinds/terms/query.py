"""A query over tokens or texts: its elements, and the stored terms that may stand in for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise, zip_longest
from typing import NamedTuple, Protocol

import numpy as np

from enfold.engine import budget
from enfold.engine.matching.links import EQUAL, NO_LINKS, RULES, Links
from enfold.engine.protocols import Explanation, Question, Sameness
from enfold.engine.vocabulary import Vocabulary
from enfold.index.search.program import grouped, verified, words_of_links, words_of_terms
from enfold.index.verify.pairing import Goal, Groups, Matches, assign, favouring
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.search_reply import Match, Unknown

MOST_SUGGESTIONS = 32  # unknown elements of one query that are given a `nearest`
_BYTES_PER_EXPLAINED_PAIR = 64


class Element(NamedTuple):
    spelling: str
    key: str
    threshold: float  # the least similarity; unused for tokens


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


@dataclass(slots=True)
class TermQuery:
    kind: TermKind
    question: Question
    frequencies: Array
    elements: list[Element]  # the query's, then the staples
    size: int
    # Where no rule gives stand-ins, just each element's own term, or -1 if it is not stored.
    equals: list[int] | None
    linked: Sequence[Links] = ()  # otherwise, the stand-ins of each
    tolerance: float | None = None
    _joined: tuple[Array, Links] | None = field(default=None, init=False)

    def _end_to_end(self) -> tuple[Array, Links]:
        if self._joined is None and self.equals is None:
            sizes = [len(links.terms) for links in self.linked]
            self._joined = np.array([0, *accumulate(sizes)]), Links.join(self.linked)
        elif self._joined is None:
            terms = np.array(self.equals, np.int32)
            self._joined = offsets_of(terms >= 0), Links.at_zero(terms[terms >= 0], EQUAL)
        return self._joined

    @property
    def offsets(self) -> Array:
        """Of each element's links."""
        return self._end_to_end()[0]

    @property
    def links(self) -> Links:
        return self._end_to_end()[1]

    @property
    def words(self) -> list[int]:
        if self.equals is None:
            return words_of_links(self.size, [links.words for links in self.linked])
        return words_of_terms(self.size, self.equals)

    @property
    def staples(self) -> int:
        return len(self.elements) - self.size

    @property
    def identity(self) -> object:
        """Cursors in use depend on its form."""
        _, keys, thresholds = zip(*self.elements, strict=True) if self.elements else ((), (), ())
        return "\0".join(keys), thresholds if any(thresholds) else None, self.size

    @property
    def pairs_once(self) -> bool:
        if self.equals is not None and not self.question.rules.multiset:
            return True
        return bool(self.question.rules.one_to_one) and self.size == len(self.elements)

    def widened(self, tolerance: float) -> "TermQuery":
        threshold = max(-1.0, 1 - tolerance)
        elements = [element._replace(threshold=threshold) for element in self.elements[: self.size]]
        elements += self.elements[self.size :]
        return self.kind.widened(elements, self.size, self.question, self.frequencies)

    @property
    def sameness(self) -> list[Sameness]:
        return [element[1:] for element in self.elements[: self.size]]

    def _grouped_offsets(self, groups: Groups) -> Array:
        """Of the links of each group, and then of each staple."""
        return np.append(self.offsets[groups.offsets], self.offsets[self.size + 1 :])

    def _names(self, groups: Groups) -> list[str]:
        spelt = [element.spelling for element in self.elements]
        return [" or ".join(spelt[start:end]) for start, end in pairwise(groups.offsets.tolist())]

    def verify(
        self, sets: Ragged, rows: Array, goal: Goal, groups: Groups | None = None
    ) -> Matches:
        words = self.words
        if groups:
            words = grouped(words, groups.offsets[1:].tolist(), groups.required.tolist())
        return verified(words, sets, rows, goal, budget.current().allowance)

    def _pairs(self, stored: Array, goal: Goal, groups: Groups) -> _Pairs:
        by_term = np.argsort(self.links.terms, kind="stable")
        terms = self.links.terms[by_term]
        first, end = np.searchsorted(terms, stored, "left"), np.searchsorted(terms, stored, "right")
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
        groups = groups or Groups.singles(self.size)
        stored = self.kind.vocabulary.show(elements, spellings)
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

    @property
    def terms(self) -> Array:
        if self.equals is None:
            return np.concatenate([NO_LINKS.terms, *[links.terms for links in self.linked]])
        return np.array([term for term in self.equals if term >= 0], np.int32)

    def _unstored(self) -> list[Element]:
        """The elements that have no stand-in in any live set."""
        counts, asked = self.frequencies.data, self.elements[: self.size]  # quicker than NumPy
        if self.equals is not None:
            if -1 not in self.equals and all(map(counts.__getitem__, self.equals)):
                return []
            return [one for one, term in zip(asked, self.equals) if term < 0 or not counts[term]]  # noqa: B905
        held = (any(map(counts.__getitem__, links.terms.data)) for links in self.linked)
        return [element for element, is_held in zip(asked, held, strict=False) if not is_held]

    def unknown(self, visible: Callable[[], Array] | None = None) -> list[Unknown]:
        if not (unstored := self._unstored()):
            return []
        lost = {element.key: element for element in unstored}
        frequencies = visible() if visible else self.frequencies
        nearest = self.kind.nearest(list(lost)[:MOST_SUGGESTIONS], frequencies)
        return [
            Unknown(element=element.spelling, nearest=suggested)
            for element, suggested in zip_longest(lost.values(), nearest)
        ]

    def anchor(self, elements: Array) -> list[str]:
        # The last digits of a text's vector depend on the batch in which it was embedded, so
        # another process, or storing the text, can change the last digits of a distance.
        if self.tolerance is None:
            return []
        keys, terms = self.kind.vocabulary.keys, elements.tolist()
        linked = set(terms).intersection(chain(*[links.terms.data for links in self.linked]))
        return [keys[term] for term in terms if term in linked]
