"""The routes of saved searches."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from enfold.schema.base import CollectionName, parse
from enfold.schema.saved import MatchReply, MatchRequest, SavedSearch, SearchPage, SearchToSave
from enfold.schema.sets import DeleteReply, ListRequest
from enfold.service.bodies import Body, PathId, fields_of, read, takes
from enfold.service.guard import limits
from enfold.service.runtime import Runtime

BODIES = (SearchToSave, MatchRequest)
_ONE = "/collections/{name}/searches/{id:any_id}"


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    database, policy = runtime.database, runtime.policy

    @app.put(_ONE, response_model=SavedSearch, openapi_extra=takes(SearchToSave))
    async def save_search(name: CollectionName, id: PathId, body: Body) -> Response:
        """Stores a search for /containment/match, in place of any that has this id."""

        def work() -> SavedSearch:
            limits.check_search(policy, parse(SearchToSave, fields := fields_of(body)))
            with runtime.budget():
                return database.collection(name).save_search(id, fields)

        return await runtime.writing(work)

    @app.get(_ONE, response_model=SavedSearch)
    async def get_search(name: CollectionName, id: PathId) -> Response:
        return await runtime.reading(lambda: database.collection(name).get_search(id))

    @app.delete(_ONE, response_model=DeleteReply)
    async def delete_search(name: CollectionName, id: PathId) -> Response:
        def work() -> DeleteReply:
            database.collection(name).delete_search(id)
            return DeleteReply(deleted=1)

        return await runtime.writing(work)

    @app.get("/collections/{name}/searches", response_model=SearchPage)
    async def list_searches(
        name: CollectionName, asked: Annotated[ListRequest, Query()]
    ) -> Response:
        """In the order of their ids."""
        return await runtime.reading(lambda: database.collection(name).list_searches(asked))

    @app.post("/containment/match", response_model=MatchReply, openapi_extra=takes(MatchRequest))
    async def match(body: Body, request: Request) -> Response:
        """The saved searches that would find this set. It stores nothing."""

        def work() -> MatchReply:
            asked = read(MatchRequest, body)
            limits.check_elements(policy, asked.elements, "elements")
            limits.check_documents(policy, [asked.text], "text")
            return database.collection(asked.collection).match(asked)

        return await runtime.reading(work, request)
