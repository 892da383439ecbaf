"""The routes under /collections."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from enfold.schema.base import CollectionName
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
from enfold.schema.sets import DeleteReply, ElementsRequest, ListRequest, SetPage, StoredSet
from enfold.service.bodies import Body, PathId, read, takes
from enfold.service.guard.limits import check_comparison, check_judge
from enfold.service.runtime import Runtime

BODIES = (Settings, Rules, CompareRequest, RenameRequest, Lexicon, TrainingRequest, LastLoad)
_ONE, _SET = "/collections/{name}", "/collections/{name}/sets/{id:any_id}"


class _AnyId(PathConvertor):
    regex = "(?s:.+)"  # Starlette's own stops at a line break, which would name another set.


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    database = runtime.database
    register_url_convertor("any_id", _AnyId())

    @app.get("/collections", response_model=CollectionList)
    async def list_collections() -> Response:
        return await runtime.reading(lambda: CollectionList(collections=database.describe_all()))

    @app.put(_ONE, response_model=CollectionInfo, openapi_extra=takes(Settings))
    async def create_collection(name: CollectionName, body: Body) -> Response:
        """Repeating this with the same settings is harmless."""
        return await runtime.writing(lambda: runtime.create(name, read(Settings, body)).describe())

    @app.get(_ONE, response_model=CollectionInfo)
    async def describe_collection(name: CollectionName) -> Response:
        return await runtime.reading(lambda: database.collection(name).describe())

    @app.patch(_ONE, response_model=CollectionInfo, openapi_extra=takes(Rules))
    async def change_rules(name: CollectionName, body: Body) -> Response:
        """Nothing is indexed again."""

        def work() -> CollectionInfo:
            check_judge(runtime.policy, rules := read(Rules, body))
            return database.collection(name).change_rules(rules)

        return await runtime.writing(work)

    @app.delete(_ONE, response_model=DeleteReply)
    async def drop_collection(name: CollectionName) -> Response:
        def work() -> DeleteReply:
            database.drop(name)
            return DeleteReply(deleted=1)

        return await runtime.writing(work)

    @app.post(f"{_ONE}/rename", response_model=CollectionInfo, openapi_extra=takes(RenameRequest))
    async def rename_collection(name: CollectionName, body: Body) -> Response:
        """With `replace`, it takes another collection's place, and no search of that one fails."""
        return await runtime.writing(lambda: database.rename(name, read(RenameRequest, body)))

    @app.post(
        f"{_ONE}/train",
        response_model=TrainingReport,
        openapi_extra=takes(TrainingRequest, required=False),
    )
    async def train(name: CollectionName, body: Body) -> Response:
        """Trains a new encoder, and keeps it if it leaks less. Searches go on meanwhile."""
        return await runtime.training(
            lambda: database.collection(name).train(weights=read(TrainingRequest, body).decoded())
        )

    @app.put(f"{_ONE}/lexicon", response_model=LexiconInfo, openapi_extra=takes(Lexicon))
    async def set_lexicon(name: CollectionName, body: Body) -> Response:
        """Replaces the collection's own lexicon. Nothing is indexed again."""
        return await runtime.writing(
            lambda: database.collection(name).set_lexicon(read(Lexicon, body))
        )

    @app.get(f"{_ONE}/lexicon", response_model=Lexicon)
    async def get_lexicon(name: CollectionName) -> Response:
        """The collection's own concepts, without those of the built-in lexicons."""
        return await runtime.reading(lambda: database.collection(name).lexicon())

    @app.delete(f"{_ONE}/lexicon", response_model=DeleteReply)
    async def delete_lexicon(name: CollectionName) -> Response:
        return await runtime.writing(
            lambda: DeleteReply(deleted=int(database.collection(name).delete_lexicon()))
        )

    @app.post(f"{_ONE}/compare", response_model=Comparison, openapi_extra=takes(CompareRequest))
    async def compare(name: CollectionName, body: Body, request: Request) -> Response:
        """Whether two tokens or texts match, and by which rule or veto. Neither need be stored."""
        return await runtime.reading(
            lambda: database.collection(name).compare(
                check_comparison(runtime.policy, read(CompareRequest, body))
            ),
            request,
        )

    @app.get(f"{_ONE}/load", response_model=LoadState)
    async def load_state(name: CollectionName) -> Response:
        """What `enfold index` asks before it changes anything."""
        return await runtime.reading(lambda: database.collection(name).load_state())

    @app.put(f"{_ONE}/load", response_model=LoadState, openapi_extra=takes(LastLoad))
    async def note_load(name: CollectionName, body: Body) -> Response:
        """Records how a load's files read, for the next load to compare its own with."""
        return await runtime.writing(
            lambda: database.collection(name).note_load(read(LastLoad, body))
        )

    @app.get(f"{_ONE}/elements", response_model=ElementList)
    async def list_elements(
        name: CollectionName, asked: Annotated[ElementsRequest, Query()]
    ) -> Response:
        """Stored elements that start with `like` or resemble it."""
        return await runtime.reading(lambda: database.collection(name).list_elements(asked))

    @app.get(f"{_ONE}/sets", response_model=SetPage)
    async def list_sets(name: CollectionName, asked: Annotated[ListRequest, Query()]) -> Response:
        """In the order of insertion."""
        return await runtime.reading(lambda: database.collection(name).list_sets(asked))

    @app.get(_SET, response_model=StoredSet)
    async def get_set(name: CollectionName, id: PathId) -> Response:
        return await runtime.reading(lambda: database.collection(name).get(id))

    @app.delete(_SET, response_model=DeleteReply)
    async def delete_set(name: CollectionName, id: PathId) -> Response:
        def work() -> DeleteReply:
            database.collection(name).delete_one(id)
            return DeleteReply(deleted=1)

        return await runtime.writing(work)
