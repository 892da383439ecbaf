"""The greatest of the counts over all the matches of a search."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from enfold.engine import replies
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Counted, Tally
from enfold.engine.search.tallies import misses_by_term
from enfold.schema.arrays import Array
from enfold.schema.search import FacetRequest


def _greatest(counts: Iterable[tuple[Any, Counted]], limit: int) -> list[dict[str, Any]]:
    """Each count comes behind what orders it among equal ones."""
    top = heapq.nsmallest(limit, counts, key=lambda entry: (-entry[1].sets, entry[0]))
    replies.make_room(len(top), characters=sum(len(str(counted.value)) for _, counted in top))
    return [{"value": value, "count": sets} for _, (value, sets) in top]


def _of_names(counts: Mapping[Any, int], limit: int) -> list[dict[str, Any]]:
    return _greatest(((name, Counted(name, sets)) for name, sets in counts.items() if sets), limit)


def _of_terms(counts: Array, spellings: Sequence[str], limit: int) -> list[dict[str, Any]]:
    held = np.flatnonzero(counts)
    if 0 < limit < len(held):
        held = held[counts[held] >= np.partition(counts[held], -limit)[-limit]]
    names = map(spellings.__getitem__, held.tolist() if limit else ())
    return _of_names(dict(zip(names, counts[held].tolist(), strict=False)), limit)


def shown_facets(
    asked: FacetRequest, search: Search, tally: Tally, spellings: Sequence[str]
) -> dict[str, Any]:
    """The fields of `Facets`."""
    facets: dict[str, Any] = {}
    if (names := search.query.names) and np.ndim(tally.terms):
        tally.terms[names.terms] = 0
    if asked.elements is not None:
        facets["elements"] = _of_terms(tally.terms, spellings, asked.elements)
    if asked.missing is not None and misses_by_term(search):
        facets["missing"] = _of_terms(tally.terms, spellings, asked.missing)
    elif asked.missing is not None:
        facets["missing"] = _of_names(tally.missing, asked.missing)
    if asked.metadata is not None:
        facets["metadata"] = {
            name: _greatest(tally.fields.get(name, {}).items(), asked.values)
            for name in asked.metadata
        }
    return facets
