"""Filters and exclusions that match no set, with suggestions from what the sets do hold.

A search's `warnings` say some of this in words. The page needs the parts, to make buttons of them.
The routes are not part of the API.
"""

from collections.abc import Iterable
from typing import Any

from fastapi import FastAPI, Response
from fastapi import Request as HttpRequest
from pydantic import BaseModel
from rapidfuzz import fuzz, process

from enfold.engine.metadata.values import Scalar, key_of
from enfold.engine.search.execute import find_anywhere
from enfold.engine.search.plan import plan_search
from enfold.engine.search.reply.warnings import unmatched_exclusions
from enfold.engine.search.scope import count_passing, filtered
from enfold.engine.segments.snapshot import Snapshot
from enfold.schema.base import CollectionName
from enfold.schema.filters import BOUNDS, joins_filters
from enfold.schema.search import FacetRequest, SearchRequest
from enfold.schema.search_reply import Unknown
from enfold.service.bodies import body_of, read
from enfold.service.guard.limits import check_search
from enfold.service.runtime import Runtime

MOST_OFFERED = 6
MOST_FIELDS = 1000
MOST_DOUBTS = 8  # of each sort
LEAST_LIKENESS = 60  # out of 100


class Doubts(BaseModel):
    exclusions: list[Unknown] = []
    fields: list[dict[str, Any]] = []  # that no set has, each with fields to offer
    values: list[dict[str, Any]] = []  # that no set has in their field, each with values to offer
    bounds: list[dict[str, Any]] = []  # that no set meets, each with the field's least and greatest


def _is_met(snapshot: Snapshot, field: str, condition: dict[str, Any]) -> bool:
    return count_passing({field: condition}, snapshot) > 0


def _values_of(snapshot: Snapshot, name: str) -> list[Scalar]:
    """The commonest first."""
    search = filtered(None, snapshot, FacetRequest(metadata=[name]))
    counts = find_anywhere(search, snapshot).tallies[0].fields.get(name, {})
    return [value for _, (value, _) in sorted(counts.items(), key=lambda at: (-at[1].sets, at[0]))]


def _offered(typed: object, held: Iterable[Any]) -> list[Any]:
    """The values most like the typed one, or else the first few."""
    held = list(held)
    alike = process.extract(
        str(typed),
        list(map(str, held)),
        scorer=fuzz.ratio,
        processor=str.casefold,
        limit=MOST_OFFERED,
        score_cutoff=LEAST_LIKENESS,
    )
    return [held[place] for _, _, place in alike] or held[:MOST_OFFERED]


def _doubt(doubts: Doubts, snapshot: Snapshot, field: str, condition: dict[str, Any]) -> None:
    if not _is_met(snapshot, field, {"exists": True}):
        others = (name for name in snapshot.field_names() if name != field)
        doubts.fields.append({"field": field, "fields": _offered(field, others)})
        return
    for value in (*condition.get("in", ()), *condition.get("nin", ())):
        if len(doubts.values) < MOST_DOUBTS and not _is_met(snapshot, field, {"in": [value]}):
            values = _offered(value, _values_of(snapshot, field))
            doubts.values.append({"field": field, "value": value, "values": values})
    for operator in condition.keys() & BOUNDS:
        value = condition[operator]
        if not _is_met(snapshot, field, {operator: value}) and (
            held := _values_of(snapshot, field)
        ):
            ends = {"least": min(held, key=key_of), "greatest": max(held, key=key_of)}
            doubts.bounds.append({"field": field, "operator": operator, "value": value} | ends)


def doubts_about(request: SearchRequest, snapshot: Snapshot) -> Doubts:
    doubts = Doubts()
    plan = plan_search(request, snapshot)
    if plan.exclusion and plan.asking:
        query = snapshot.kind.query(plan.exclusion, snapshot.frequencies)
        doubts.exclusions = list(unmatched_exclusions(query, plan.asking))[:MOST_DOUBTS]
    for field, condition in (request.filter or {}).items():
        if len(doubts.fields) < MOST_DOUBTS and not joins_filters(field, condition):
            _doubt(doubts, snapshot, field, condition)
    return doubts


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    def snapshot_of(name: str) -> Snapshot:
        return runtime.database.collection(name).snapshot()

    @app.post("/page/doubts", include_in_schema=False)
    async def doubts(request: HttpRequest) -> Response:
        body = await body_of(request)

        def work() -> Doubts:
            asked = check_search(runtime.policy, read(SearchRequest, body))
            return doubts_about(asked, snapshot_of(asked.collection))

        return await runtime.reading(work, request)

    @app.get("/page/fields", include_in_schema=False)
    async def fields(collection: CollectionName) -> Response:
        return await runtime.reading(
            lambda: {"fields": snapshot_of(collection).field_names()[:MOST_FIELDS]}
        )
