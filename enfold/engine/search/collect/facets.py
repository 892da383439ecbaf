"""The collectors that count over all the matches of a search."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from enfold.engine import budget, replies
from enfold.engine.metadata.values import Key, Scalar
from enfold.engine.protocols import Query
from enfold.engine.search.collect.base import Collector
from enfold.engine.search.execute import Found
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps
from enfold.index.pooling import frequencies_in
from enfold.index.verify.pairing import Goal
from enfold.schema.arrays import Array
from enfold.schema.errors import InvalidInput
from enfold.schema.search import FacetRequest
from enfold.schema.search_reply import FacetCount, Facets

_BYTES_PER_COUNT = 200


class TermCounts(NamedTuple):
    """How many matches hold each term."""

    distinct: int

    def collect(self, place: int, part: Part, found: Found) -> Array:
        return frequencies_in(part.segment.rows.elements, found.rows(), self.distinct)

    def merge(self, several: Sequence[Array]) -> Array:
        return sum(several, np.zeros(self.distinct, np.int64))


class MissingCounts(NamedTuple):
    """How many matches leave each element of the contained side unpaired."""

    query: Query
    goal: Goal

    def collect(self, place: int, part: Part, found: Found) -> Counter[str | int]:
        query, goal, sets = self.query, self.goal, part.segment.rows.elements
        matches = (found.proven(query.size, goal.within), found.verified)
        rows = np.concatenate([some.rows[some.missing > 0] for some in matches])
        counts: Counter[str | int] = Counter()
        if query.names and not (goal.one_to_one or goal.within):
            counts.update(query.names.lacking(sets, rows))
            return counts
        for row in rows.tolist():  # What is left over depends on the pairing.
            budget.current().check_time()
            counts.update(set(query.explain(sets.row(row), "", goal).unmatched))
        return counts

    def merge(self, several: Sequence[Counter[str | int]]) -> Counter[str | int]:
        return sum(several, Counter())


class Counted(NamedTuple):
    value: Scalar  # the least spelling that one of the sets has
    sets: int


class FieldCounts(NamedTuple):
    """How many matches have each value in a field of their metadata."""

    name: str

    def collect(self, place: int, part: Part, found: Found) -> dict[Key, Counted]:
        field = part.segment.metadata.field(self.name)
        counts = field.counts(matches := found.bitmap(len(part.live)))
        held = np.flatnonzero(counts).tolist()
        remedy = f"{self.name} has too many values to count; narrow the search"
        budget.current().take(_BYTES_PER_COUNT * len(held), remedy)

        def has_any(rows: Array) -> bool:
            return bool(bitmaps.count_each(np.array([0, len(rows)]), rows, matches)[0])

        return {
            field.keys[at]: Counted(field.spelling(at, has_any), int(counts[at])) for at in held
        }

    def merge(self, several: Sequence[dict[Key, Counted]]) -> dict[Key, Counted]:
        merged: dict[Key, Counted] = {}
        for counts in several:
            for key, counted in counts.items():
                value, sets = merged.get(key, (counted.value, 0))
                merged[key] = Counted(min(value, counted.value, key=str), sets + counted.sets)
        return merged


def _greatest(counts: Iterable[tuple[Any, Counted]], limit: int) -> list[FacetCount]:
    """Each count comes behind what orders it among equal ones."""
    top = heapq.nsmallest(limit, counts, key=lambda entry: (-entry[1].sets, entry[0]))
    replies.make_room(len(top), characters=sum(len(str(counted.value)) for _, counted in top))
    return [FacetCount(value=value, count=sets) for _, (value, sets) in top]


def _of_names(counts: Mapping[Any, int], limit: int) -> list[FacetCount]:
    return _greatest(((name, Counted(name, sets)) for name, sets in counts.items() if sets), limit)


def _of_terms(counts: Array, spellings: Sequence[str], limit: int) -> list[FacetCount]:
    held = np.flatnonzero(counts)
    if 0 < limit < len(held):
        held = held[counts[held] >= np.partition(counts[held], -limit)[-limit]]
    return _of_names({spellings[term]: int(counts[term]) for term in held.tolist()}, limit)


FacetName: TypeAlias = tuple[str, ...]
"""("elements",), ("missing",), or "metadata" and a field."""


def facet_collectors(
    asked: FacetRequest, query: Query, goal: Goal, snapshot: Snapshot
) -> dict[FacetName, Collector[Any]]:
    def of_terms(facet: str) -> TermCounts:
        if not query.names:
            raise InvalidInput(f"facets.{facet}: stored vectors have no names to count them by")
        return TermCounts(len(snapshot.frequencies))

    collectors: dict[FacetName, Collector[Any]] = {}
    if asked.elements is not None:
        collectors["elements",] = of_terms("elements")
    if asked.missing is not None:
        is_by_term = goal.within and not (goal.one_to_one and query.names)
        collectors["missing",] = of_terms("missing") if is_by_term else MissingCounts(query, goal)
    return collectors | {("metadata", name): FieldCounts(name) for name in asked.metadata or ()}


def shown_facets(
    asked: FacetRequest, query: Query, snapshot: Snapshot, counts: Mapping[FacetName, Any]
) -> Facets:
    """`counts` has what each of `facet_collectors` gave for the whole collection."""

    def unpaired(facet: str, limit: int | None) -> list[FacetCount] | None:
        if limit is None:
            return None
        if isinstance(counted := counts[facet,], Counter):
            return _of_names(counted, limit)
        assert query.names
        counted[query.names.terms] = 0
        return _of_terms(counted, snapshot.kind.vocabulary.spellings, limit)

    facets = Facets()
    facets.elements = unpaired("elements", asked.elements)
    facets.missing = unpaired("missing", asked.missing)
    if asked.metadata is not None:
        facets.metadata = {
            name: _greatest(counts["metadata", name].items(), asked.values)
            for name in asked.metadata
        }
    return facets
