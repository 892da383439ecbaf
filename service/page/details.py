"""What the page shows of a set beyond a search's reply. The routes are not part of the API."""

from contextlib import suppress
from itertools import zip_longest
from typing import Annotated, Any

from fastapi import FastAPI, Response
from fastapi import Request as HttpRequest
from pydantic import Field
from pydantic_core import to_json

from enfold.engine.collection import LocalCollection
from enfold.engine.verdicts.prose import plain
from enfold.schema.base import CollectionName, Request, SetId, parse
from enfold.schema.errors import NotFound
from enfold.schema.search import SearchRequest
from enfold.schema.sets import OneSet, StoredSet
from enfold.schema.verdicts import MAX_POINTS
from enfold.service.bodies import Reply, body_of, read
from enfold.service.guard.limits import check_search
from enfold.service.page.picture import pictures
from enfold.service.runtime import Runtime

MOST_HITS = 20
MOST_TERMS = 300
MOST_POINTS = 1024
MOST_NUMBERS = 4  # of a vector: the three that are shown, and one to tell that there are more


class DetailsRequest(Request):
    search: SearchRequest
    ids: Annotated[list[SetId], Field(max_length=MOST_HITS)]
    # By id: sentences of a document, to be given back as a reader sees them.
    sentences: dict[str, Annotated[list[str], Field(max_length=MAX_POINTS)]] = Field({})


def _whole(collection: LocalCollection, id: str) -> Reply:
    """The metadata comes as text too, since JavaScript would read 1.0 as 1."""
    try:
        stored = collection.get(parse(OneSet, {"id": id}).id)
    except NotFound:
        return {"stored": None}
    return {"stored": stored, "metadata_json": to_json(stored.metadata).decode()}


def _first(elements: list[Any]) -> list[Any]:
    if elements and isinstance(elements[0], list):
        return [vector[:MOST_NUMBERS] for vector in elements[:MOST_POINTS]]
    return elements[:MOST_TERMS]


def _as_read(text: str, passage: str) -> str:
    start = text.find(passage)
    return passage if start < 0 else plain(text, start, start + len(passage))


def _contents(found: StoredSet, asked: DetailsRequest) -> dict[str, Any]:
    if found.text is None:
        return {"elements": _first(found.elements)}
    return {
        "elements": [_as_read(found.text, one) for one in found.elements[:1]],
        "sentences": [_as_read(found.text, one) for one in asked.sentences.get(found.id, ())],
    }


def _details(collection: LocalCollection, asked: DetailsRequest) -> Reply:
    stored = []
    for id in asked.ids:
        with suppress(NotFound):  # deleted since the search
            stored.append(collection.get(id))
    drawn = pictures(collection, asked.search, [found.elements for found in stored])
    details = [
        {"id": found.id, "picture": picture} | _contents(found, asked)
        for found, picture in zip_longest(stored, drawn or ())
    ]
    return {"details": details}


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    @app.post("/page/details", include_in_schema=False)
    async def details(request: HttpRequest) -> Response:
        body = await body_of(request)

        def work() -> Reply:
            asked = read(DetailsRequest, body)
            check_search(runtime.policy, asked.search, "search.")
            return _details(runtime.database.collection(asked.search.collection), asked)

        return await runtime.reading(work, request)

    @app.get("/page/set", include_in_schema=False)
    async def whole_set(collection: CollectionName, id: str) -> Response:
        """The public route has the id in its path, where a browser would resolve ".."."""
        return await runtime.reading(lambda: _whole(runtime.database.collection(collection), id))
