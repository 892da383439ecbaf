"""The routes that search, write and embed sets."""

from typing import cast

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from enfold.schema.changes import DeleteRequest, UpdateReply, UpdateRequest
from enfold.schema.overlap import OverlapReply, OverlapRequest
from enfold.schema.search import BatchRequest, SearchRequest
from enfold.schema.search_reply import BatchReply, SearchReply
from enfold.schema.sets import DeleteReply, EmbedReply, EmbedRequest, InsertReply, InsertRequest
from enfold.service.bodies import body_of, read, written
from enfold.service.errors import EXPECTED, respond
from enfold.service.guard import limits
from enfold.service.guard.middleware import route_path
from enfold.service.routes.declaring import Routes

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


def add_routes(routes: Routes) -> None:
    app, runtime = routes.app, routes.runtime
    database, policy = runtime.database, runtime.policy

    def search_in(body: bytes) -> SearchRequest:
        return limits.check_search(policy, read(SearchRequest, body))

    @app.post(
        "/containment/search", response_model=SearchReply, openapi_extra=routes.takes(SearchRequest)
    )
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

    @routes.add("POST", "/containment/search/batch", "reading", response_model=BatchReply)
    def search_batch(asked: BatchRequest) -> bytes:
        """Several searches, which share the work of embedding and of finding stand-ins."""
        limits.check_searches(policy, asked.searches)
        return b'{"results":[%b]}' % b",".join(database.search_batch_json(asked.searches))

    @routes.add("POST", "/containment/insert", "writing_sets")
    def insert(asked: InsertRequest) -> InsertReply:
        """Adds or replaces sets by id: all of them, or none."""
        limits.check_sets(policy, asked.sets)
        return database.collection(asked.collection).insert(
            asked.sets, overwrite=asked.overwrite, skip_unchanged=asked.skip_unchanged
        )

    @routes.add("POST", "/containment/update", "writing_sets")
    def update(asked: UpdateRequest) -> UpdateReply:
        """Edits the elements and metadata of sets in place: all of them, or none."""
        limits.check_sets(policy, asked.sets)
        return database.collection(asked.collection).update_sets(asked.sets)

    @routes.add("POST", "/containment/delete", "writing_sets")
    def delete(asked: DeleteRequest) -> DeleteReply:
        """Deletes sets by id or by a filter, and counts those that there were."""
        limits.check_count(policy, asked.ids or (), "ids")
        collection, since = database.collection(asked.collection), asked.unchanged_since
        if asked.filter:
            return DeleteReply(deleted=collection.delete_where(asked.filter, since))
        return DeleteReply(deleted=collection.delete(asked.ids or (), since))

    @routes.add("POST", "/containment/embed", "reading")
    def embed(asked: EmbedRequest) -> EmbedReply:
        """The code of each set. A subset's code is nowhere greater than its superset's."""
        for place, elements in enumerate(asked.sets):
            limits.check_elements(policy, elements, f"sets[{place}]")
        return database.collection(asked.collection).embed(asked.sets)

    @routes.add("POST", "/overlap/embed", "reading")
    def embed_overlap(asked: OverlapRequest) -> OverlapReply:
        """Signed vectors, whose inner product is 0 for sets that share fewer than `s` tokens."""
        limits.check_count(policy, asked.sets, "sets")
        for place, elements in enumerate(asked.sets):
            limits.check_elements(policy, elements, f"sets[{place}]")
        reply = database.collection(asked.collection).embed_overlap(asked)
        runtime.metrics.observe_overlap(asked.collection, reply)
        return reply
