"""The routes under /collections."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from enfold.schema.base import CollectionName, parse
from enfold.schema.changes import RenameRequest
from enfold.schema.collections import (
    CollectionInfo,
    CollectionList,
    ElementList,
    Rules,
    Settings,
    TrainingReport,
    TrainingRequest,
)
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.lexicons import Lexicon, LexiconInfo
from enfold.schema.loads import LastLoad, LoadState
from enfold.schema.sets import DeleteReply, ElementsRequest, ListRequest, OneSet, SetPage, StoredSet
from enfold.service.bodies import body_of, read, takes
from enfold.service.guard.limits import check_comparison
from enfold.service.runtime import Runtime

BODIES = (Settings, Rules, CompareRequest, RenameRequest, Lexicon, TrainingRequest, LastLoad)


class _AnyId(PathConvertor):
    regex = "(?s:.+)"  # Starlette's own stops at a line break, which would name another set.


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    database = runtime.database
    register_url_convertor("any_id", _AnyId())

    @app.get("/collections", response_model=CollectionList)
    async def list_collections() -> Response:
        return await runtime.reading(lambda: CollectionList(collections=database.describe_all()))

    @app.put("/collections/{name}", response_model=CollectionInfo, openapi_extra=takes(Settings))
    async def create_collection(name: CollectionName, request: Request) -> Response:
        """Repeating this with the same settings is harmless."""
        body = await body_of(request)
        return await runtime.writing(lambda: runtime.create(name, read(Settings, body)).describe())

    @app.get("/collections/{name}", response_model=CollectionInfo)
    async def describe_collection(name: CollectionName) -> Response:
        return await runtime.reading(lambda: database.collection(name).describe())

    @app.patch("/collections/{name}", response_model=CollectionInfo, openapi_extra=takes(Rules))
    async def change_rules(name: CollectionName, request: Request) -> Response:
        """Nothing is indexed again."""
        body = await body_of(request)
        return await runtime.writing(
            lambda: database.collection(name).change_rules(read(Rules, body))
        )

    @app.delete("/collections/{name}", response_model=DeleteReply)
    async def drop_collection(name: CollectionName) -> Response:
        def work() -> DeleteReply:
            database.drop(name)
            return DeleteReply(deleted=1)

        return await runtime.writing(work)

    @app.post(
        "/collections/{name}/rename",
        response_model=CollectionInfo,
        openapi_extra=takes(RenameRequest),
    )
    async def rename_collection(name: CollectionName, request: Request) -> Response:
        """With `replace`, it takes another collection's place, and no search of that one fails."""
        body = await body_of(request)
        return await runtime.writing(lambda: database.rename(name, read(RenameRequest, body)))

    @app.post(
        "/collections/{name}/train",
        response_model=TrainingReport,
        openapi_extra=takes(TrainingRequest, required=False),
    )
    async def train(name: CollectionName, request: Request) -> Response:
        """Trains a new encoder, and keeps it if it leaks less. Searches go on meanwhile."""
        body = await body_of(request)
        return await runtime.training(
            lambda: database.collection(name).train(weights=read(TrainingRequest, body).decoded())
        )

    @app.put(
        "/collections/{name}/lexicon", response_model=LexiconInfo, openapi_extra=takes(Lexicon)
    )
    async def set_lexicon(name: CollectionName, request: Request) -> Response:
        """Replaces the collection's own lexicon. Nothing is indexed again."""
        body = await body_of(request)
        return await runtime.writing(
            lambda: database.collection(name).set_lexicon(read(Lexicon, body))
        )

    @app.get("/collections/{name}/lexicon", response_model=Lexicon)
    async def get_lexicon(name: CollectionName) -> Response:
        """The collection's own concepts, without those of the built-in lexicons."""
        return await runtime.reading(lambda: database.collection(name).lexicon())

    @app.delete("/collections/{name}/lexicon", response_model=DeleteReply)
    async def delete_lexicon(name: CollectionName) -> Response:
        return await runtime.writing(
            lambda: DeleteReply(deleted=int(database.collection(name).delete_lexicon()))
        )

    @app.post(
        "/collections/{name}/compare",
        response_model=Comparison,
        openapi_extra=takes(CompareRequest),
    )
    async def compare(name: CollectionName, request: Request) -> Response:
        """Whether two tokens or texts match, and by which rule or veto. Neither need be stored."""
        body = await body_of(request)
        return await runtime.reading(
            lambda: database.collection(name).compare(
                check_comparison(runtime.policy, read(CompareRequest, body))
            ),
            request,
        )

    @app.get("/collections/{name}/load", response_model=LoadState)
    async def load_state(name: CollectionName) -> Response:
        """What `enfold index` asks before it changes anything."""
        return await runtime.reading(lambda: database.collection(name).load_state())

    @app.put("/collections/{name}/load", response_model=LoadState, openapi_extra=takes(LastLoad))
    async def note_load(name: CollectionName, request: Request) -> Response:
        """Records how a load's files read, for the next load to compare its own with."""
        body = await body_of(request)
        return await runtime.writing(
            lambda: database.collection(name).note_load(read(LastLoad, body))
        )

    @app.get("/collections/{name}/elements", response_model=ElementList)
    async def list_elements(
        name: CollectionName, asked: Annotated[ElementsRequest, Query()]
    ) -> Response:
        """Stored elements that start with `like` or resemble it."""
        return await runtime.reading(lambda: database.collection(name).list_elements(asked))

    @app.get("/collections/{name}/sets", response_model=SetPage)
    async def list_sets(name: CollectionName, asked: Annotated[ListRequest, Query()]) -> Response:
        """In the order of insertion."""
        return await runtime.reading(lambda: database.collection(name).list_sets(asked))

    @app.get("/collections/{name}/sets/{id:any_id}", response_model=StoredSet)
    async def get_set(name: CollectionName, id: str) -> Response:
        return await runtime.reading(
            lambda: database.collection(name).get(parse(OneSet, {"id": id}).id)
        )

    @app.delete("/collections/{name}/sets/{id:any_id}", response_model=DeleteReply)
    async def delete_set(name: CollectionName, id: str) -> Response:
        def work() -> DeleteReply:
            database.collection(name).delete_one(parse(OneSet, {"id": id}).id)
            return DeleteReply(deleted=1)

        return await runtime.writing(work)
