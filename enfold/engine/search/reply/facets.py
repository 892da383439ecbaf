"""The greatest of the counts over all the matches of a search."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from enfold.engine import replies
from enfold.engine.metadata.values import Key, Scalar
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Counted, Tally
from enfold.engine.search.tallies import misses_by_term
from enfold.schema.arrays import Array
from enfold.schema.search import FacetRequest


def _greatest(counts: Iterable[tuple[int, Any, Scalar]], limit: int) -> list[dict[str, Any]]:
    """Each is minus a count, what orders it among equal ones, and the value."""
    top = sorted(counts)[:limit]
    replies.make_room(len(top), characters=sum([len(str(value)) for _, _, value in top]))
    return [{"value": value, "count": -minus} for minus, _, value in top]


def _of_terms(counts: Array, spellings: Sequence[str], limit: int) -> list[dict[str, Any]]:
    held = (counts > 0).nonzero()[0]
    counts = counts[held]
    if 0 < limit < len(held):
        is_high = counts >= np.sort(counts)[-limit]
        held, counts = held[is_high], counts[is_high]
    names = list(map(spellings.__getitem__, held.tolist() if limit else ()))
    return _greatest(zip((-counts).tolist(), names, names, strict=False), limit)


def _of_values(counts: Mapping[Key, Counted], limit: int) -> list[dict[str, Any]]:
    return _greatest([(-sets, key, value) for key, (value, sets) in counts.items()], limit)


def shown_facets(
    asked: FacetRequest, search: Search, tally: Tally, spellings: Sequence[str]
) -> dict[str, Any]:
    """The fields of `Facets`."""
    facets: dict[str, Any] = {}
    if (names := search.query.names) and isinstance(tally.terms, np.ndarray):
        tally.terms[names.terms] = 0
    if asked.elements is not None:
        facets["elements"] = _of_terms(tally.terms, spellings, asked.elements)
    if asked.missing is not None and misses_by_term(search):
        facets["missing"] = _of_terms(tally.terms, spellings, asked.missing)
    elif asked.missing is not None:
        lacking = [(-sets, name, name) for name, sets in tally.missing.items() if sets]
        facets["missing"] = _greatest(lacking, asked.missing)
    if asked.metadata is not None:
        facets["metadata"] = {
            name: _of_values(tally.fields.get(name, {}), asked.values) for name in asked.metadata
        }
    return facets
