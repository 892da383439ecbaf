"""The routes under /keys, and the one by which the page learns what its own key may do."""

from fastapi import FastAPI, Request, Response

from enfold.schema.base import CollectionName
from enfold.schema.keys import KeyList, KeyRequest, NewKey
from enfold.schema.sets import DeleteReply
from enfold.service.bodies import Body, read, takes, written
from enfold.service.runtime import Runtime

BODIES = (KeyRequest,)


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    database = runtime.database

    @app.post("/keys", response_model=NewKey, openapi_extra=takes(KeyRequest))
    async def create_key(body: Body) -> Response:
        """Only this reply has the key itself. The service keeps its hash."""
        reply = await runtime.writing(lambda: database.create_key(read(KeyRequest, body)))
        reply.headers["Cache-Control"] = "no-store"
        return reply

    @app.get("/keys", response_model=KeyList)
    async def list_keys() -> Response:
        return await runtime.reading(lambda: KeyList(keys=database.keys()))

    @app.delete("/keys/{id}", response_model=DeleteReply)
    async def delete_key(id: CollectionName) -> Response:
        """Once this has replied, no replica takes the key."""

        def work() -> DeleteReply:
            database.delete_key(id)
            return DeleteReply(deleted=1)

        return await runtime.writing(work)

    @app.get("/page/key", include_in_schema=False)
    async def own_key(request: Request) -> Response:
        caller = request.scope["caller"]
        return written({"kind": caller.kind, "key": caller.key})
