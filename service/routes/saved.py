"""The routes of saved searches."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from enfold.schema.base import CollectionName, parse
from enfold.schema.saved import MatchReply, MatchRequest, SavedSearch, SearchPage, SearchToSave
from enfold.schema.sets import DeleteReply, ListRequest, OneSet
from enfold.service.bodies import body_of, fields_of, read, takes
from enfold.service.guard import limits
from enfold.service.runtime import Runtime

BODIES = (SearchToSave, MatchRequest)
_ONE = "/collections/{name}/searches/{id:any_id}"


def _checked(id: str) -> str:
    return parse(OneSet, {"id": id}).id


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    database, policy = runtime.database, runtime.policy

    @app.put(_ONE, response_model=SavedSearch, openapi_extra=takes(SearchToSave))
    async def save_search(name: CollectionName, id: str, request: Request) -> Response:
        """Stores a search for /containment/match, in place of any that has this id."""
        body = await body_of(request)

        def work() -> SavedSearch:
            limits.check_search(policy, parse(SearchToSave, fields := fields_of(body)))
            with runtime.budget():
                return database.collection(name).save_search(_checked(id), fields)

        return await runtime.writing(work)

    @app.get(_ONE, response_model=SavedSearch)
    async def get_search(name: CollectionName, id: str) -> Response:
        return await runtime.reading(lambda: database.collection(name).get_search(_checked(id)))

    @app.delete(_ONE, response_model=DeleteReply)
    async def delete_search(name: CollectionName, id: str) -> Response:
        def work() -> DeleteReply:
            database.collection(name).delete_search(_checked(id))
            return DeleteReply(deleted=1)

        return await runtime.writing(work)

    @app.get("/collections/{name}/searches", response_model=SearchPage)
    async def list_searches(
        name: CollectionName, asked: Annotated[ListRequest, Query()]
    ) -> Response:
        """In the order of their ids."""
        return await runtime.reading(lambda: database.collection(name).list_searches(asked))

    @app.post("/containment/match", response_model=MatchReply, openapi_extra=takes(MatchRequest))
    async def match(request: Request) -> Response:
        """The saved searches that would find this set. It stores nothing."""
        body = await body_of(request)

        def work() -> MatchReply:
            asked = read(MatchRequest, body)
            limits.check_elements(policy, asked.elements, "elements")
            limits.check_documents(policy, [asked.text], "text")
            return database.collection(asked.collection).match(asked)

        return await runtime.reading(work, request)
