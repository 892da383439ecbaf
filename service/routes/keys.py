"""The routes under /keys, and the one by which the page learns what its own key may do."""

from fastapi import Request, Response

from enfold.schema.base import CollectionName
from enfold.schema.keys import KeyList, KeyRequest, NewKey
from enfold.schema.sets import DeleteReply
from enfold.service.bodies import Body, read, written
from enfold.service.routes.declaring import Routes


def add_routes(routes: Routes) -> None:
    app, runtime, database = routes.app, routes.runtime, routes.runtime.database

    @app.post("/keys", response_model=NewKey, openapi_extra=routes.takes(KeyRequest))
    async def create_key(body: Body) -> Response:
        """Only this reply has the key itself. The service keeps its hash."""
        reply = await runtime.writing(lambda: database.create_key(read(KeyRequest, body)))
        reply.headers["Cache-Control"] = "no-store"
        return reply

    @routes.add("GET", "/keys", "reading")
    def list_keys() -> KeyList:
        return KeyList(keys=database.keys())

    @routes.add("DELETE", "/keys/{id}", "writing")
    def delete_key(id: CollectionName) -> DeleteReply:
        """Once this has replied, no replica takes the key."""
        database.delete_key(id)
        return DeleteReply(deleted=1)

    @app.get("/page/key", include_in_schema=False)
    async def own_key(request: Request) -> Response:
        caller = request.scope["caller"]
        return written({"kind": caller.kind, "key": caller.key})
