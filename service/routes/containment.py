"""The routes under /containment."""

from typing import cast

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from enfold.schema.changes import DeleteRequest, UpdateReply, UpdateRequest
from enfold.schema.search import BatchRequest, SearchRequest
from enfold.schema.search_reply import BatchReply, SearchReply
from enfold.schema.sets import (
    DeleteReply,
    EmbedReply,
    EmbedRequest,
    InsertReply,
    InsertRequest,
)
from enfold.service.bodies import Reply, body_of, read, takes, written
from enfold.service.errors import EXPECTED, respond
from enfold.service.guard import limits
from enfold.service.guard.middleware import route_path
from enfold.service.runtime import Runtime

BODIES = (SearchRequest, BatchRequest, InsertRequest, UpdateRequest, DeleteRequest, EmbedRequest)
QUICK_BYTES = 4096


class _AheadOfRouter:
    """Middleware that answers one route itself. FastAPI's layers take as long as a search does."""

    def __init__(self, app: ASGIApp, route: APIRoute) -> None:
        self._app, self._route = app, route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or route_path(scope) != self._route.path:
            return await self._app(scope, receive, send)
        scope["route"], request = self._route, Request(scope, receive)
        try:
            response = await self._route.endpoint(request)
        except EXPECTED as error:
            response = await respond(request, error)
        await response(scope, receive, send)


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    database, policy = runtime.database, runtime.policy

    def search_in(body: bytes) -> SearchRequest:
        return limits.check_search(policy, read(SearchRequest, body))

    @app.post("/containment/search", response_model=SearchReply, openapi_extra=takes(SearchRequest))
    async def search(request: Request) -> Response:
        """The stored sets that contain the given elements, or lie within them."""
        body = await body_of(request)
        if len(body) > QUICK_BYTES or not runtime.warm:
            return await runtime.reading(
                lambda: database.traced(search_in(body)).replies[0], request
            )
        asked = search_in(body)
        if reply := database.search_if_quick(asked, policy.max_work_bytes):
            return written(reply)
        return await runtime.reading(lambda: database.traced(asked).replies[0], request)

    app.add_middleware(_AheadOfRouter, route=cast(APIRoute, app.routes[-1]))

    @app.post(
        "/containment/search/batch", response_model=BatchReply, openapi_extra=takes(BatchRequest)
    )
    async def search_batch(request: Request) -> Response:
        """Several searches, which share the work of embedding and of finding stand-ins."""
        body = await body_of(request)

        def work() -> Reply:
            searches = read(BatchRequest, body).searches
            limits.check_searches(policy, searches)
            return b'{"results":[%b]}' % b",".join(database.search_batch_json(searches))

        return await runtime.reading(work, request)

    @app.post("/containment/insert", response_model=InsertReply, openapi_extra=takes(InsertRequest))
    async def insert(request: Request) -> Response:
        """Adds or replaces sets by id: all of them, or none."""
        body = await body_of(request)

        def work() -> InsertReply:
            asked = read(InsertRequest, body)
            limits.check_sets(policy, asked.sets)
            collection = database.collection(asked.collection)
            return collection.insert(
                asked.sets, overwrite=asked.overwrite, skip_unchanged=asked.skip_unchanged
            )

        return await runtime.writing_sets(work)

    @app.post("/containment/update", response_model=UpdateReply, openapi_extra=takes(UpdateRequest))
    async def update(request: Request) -> Response:
        """Edits the elements and metadata of sets in place: all of them, or none."""
        body = await body_of(request)

        def work() -> UpdateReply:
            asked = read(UpdateRequest, body)
            limits.check_sets(policy, asked.sets)
            return database.collection(asked.collection).update_sets(asked.sets)

        return await runtime.writing_sets(work)

    @app.post("/containment/delete", response_model=DeleteReply, openapi_extra=takes(DeleteRequest))
    async def delete(request: Request) -> Response:
        """Deletes sets by id or by a filter, and counts those that there were."""
        body = await body_of(request)

        def work() -> DeleteReply:
            asked = read(DeleteRequest, body)
            limits.check_count(policy, asked.ids or (), "ids")
            collection, since = database.collection(asked.collection), asked.unchanged_since
            if asked.filter:
                return DeleteReply(deleted=collection.delete_where(asked.filter, since))
            return DeleteReply(deleted=collection.delete(asked.ids or (), since))

        return await runtime.writing_sets(work)

    @app.post("/containment/embed", response_model=EmbedReply, openapi_extra=takes(EmbedRequest))
    async def embed(request: Request) -> Response:
        """The code of each set. A subset's code is nowhere greater than its superset's."""
        body = await body_of(request)

        def work() -> EmbedReply:
            asked = read(EmbedRequest, body)
            for place, elements in enumerate(asked.sets):
                limits.check_elements(policy, elements, f"sets[{place}]")
            return database.collection(asked.collection).embed(asked.sets)

        return await runtime.reading(work, request)
