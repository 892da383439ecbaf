"""A set's code beside the floor or ceiling of a query, for people to look at."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from enfold.engine.collection import LocalCollection
from enfold.engine.search.bounds import ceiling_of, floor_of
from enfold.engine.search.plan import plan_search
from enfold.engine.search.prepare import prepare
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.arrays import NO_COORDINATE, Array, Floor
from enfold.schema.search import SearchRequest

MOST_ELEMENTS = 256  # of a query that is drawn
MOST_CLAUSES = 12  # that are drawn one by one
MOST_COORDINATES = 24  # of one clause


class Clause(BaseModel):
    """Where the stand-ins of one query element could show in a code, those that do first."""

    element: str
    met: bool
    coordinates: list[int]


class Picture(BaseModel):
    """Codes and bounds are the (coordinate, value) pairs that are not zero."""

    width: int
    code: list[tuple[int, int]]
    bound: list[tuple[int, int]]  # the ceiling, or those parts of the floor that the code meets
    clauses: list[Clause]


def _sparse(dense: Array) -> list[tuple[int, int]]:
    lit = np.flatnonzero(dense)
    return list(zip(lit.tolist(), dense[lit].tolist(), strict=True))


def _against(floor: Floor, code: Array, names: Sequence[str | int]) -> tuple[Array, list[Clause]]:
    real = floor.coordinates != NO_COORDINATE
    reached = ((code[floor.coordinates] >= floor.minima) | ~real).all(axis=1)
    met = real & reached[:, None]
    bound = np.zeros_like(code)
    np.maximum.at(bound, floor.coordinates[met], floor.minima[met])
    clauses = []
    for place, name in enumerate(names[:MOST_CLAUSES]):
        if isinstance(name, str):  # A vector has no name, and lights too much to list.
            alternatives = slice(floor.offsets[place], floor.offsets[place + 1])
            lit = floor.coordinates[alternatives][np.argsort(~reached[alternatives], kind="stable")]
            distinct = list(dict.fromkeys(lit[lit != NO_COORDINATE].tolist()))[:MOST_COORDINATES]
            clauses.append(
                Clause(element=name, met=bool(reached[alternatives].any()), coordinates=distinct)
            )
    return bound, clauses


def pictures(
    collection: LocalCollection, request: SearchRequest, sets: Sequence[list[Any]]
) -> list[Picture] | None:
    """One for each set, or None if the search has no one bound that could be drawn."""
    if request.closest or not 0 < len(request.elements) + len(request.assume) <= MOST_ELEMENTS:
        return None
    snapshot = collection.snapshot()
    if snapshot.head.settings.kind == "document":  # The passages alone do not give their codes.
        return None
    if snapshot.filter:  # The encoder's weights tell what hidden sets hold.
        return None
    coder, settings = snapshot.coder, snapshot.head.settings
    plan = plan_search(request, snapshot)
    query = prepare(plan, snapshot).query
    codes = coder.embed(sets, settings).dense() if sets else ()
    if request.relation == "within":
        ceiling = ceiling_of(coder, query).maxima
        drawn = [(ceiling, list[Clause]()) for _ in codes]
    else:
        # Against the empty set, every element of the query is named as unpaired.
        empty = snapshot.kind.unpack([b""], settings).values
        names = query.explain(empty, "", Goal(max_missing=UNLIMITED)).unmatched
        floor = floor_of(coder, query, False)
        drawn = [_against(floor, code, names) for code in codes]
    return [
        Picture(width=len(code), code=_sparse(code), bound=_sparse(bound), clauses=clauses)
        for code, (bound, clauses) in zip(codes, drawn, strict=True)
    ]
