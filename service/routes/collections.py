"""The routes under /collections."""

from typing import Annotated

from fastapi import Query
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
from enfold.service.bodies import PathId
from enfold.service.guard.limits import check_comparison, check_judge
from enfold.service.routes.declaring import Routes

_ONE, _SET = "/collections/{name}", "/collections/{name}/sets/{id:any_id}"


class _AnyId(PathConvertor):
    regex = "(?s:.+)"  # Starlette's own stops at a line break, which would name another set.


def add_routes(routes: Routes) -> None:
    runtime, database = routes.runtime, routes.runtime.database
    register_url_convertor("any_id", _AnyId())

    @routes.add("GET", "/collections", "reading")
    def list_collections() -> CollectionList:
        return CollectionList(collections=database.describe_all())

    @routes.add("PUT", _ONE, "writing")
    def create_collection(name: CollectionName, settings: Settings) -> CollectionInfo:
        """Repeating this with the same settings is harmless."""
        return runtime.create(name, settings).describe()

    @routes.add("GET", _ONE, "reading")
    def describe_collection(name: CollectionName) -> CollectionInfo:
        return database.collection(name).describe()

    @routes.add("PATCH", _ONE, "writing")
    def change_rules(name: CollectionName, rules: Rules) -> CollectionInfo:
        """Nothing is indexed again."""
        check_judge(runtime.policy, rules)
        return database.collection(name).change_rules(rules)

    @routes.add("DELETE", _ONE, "writing")
    def drop_collection(name: CollectionName) -> DeleteReply:
        database.drop(name)
        return DeleteReply(deleted=1)

    @routes.add("POST", f"{_ONE}/rename", "writing")
    def rename_collection(name: CollectionName, asked: RenameRequest) -> CollectionInfo:
        """With `replace`, it takes another collection's place, and no search of that one fails."""
        return database.rename(name, asked)

    @routes.add("POST", f"{_ONE}/train", "training", needs_body=False)
    def train(name: CollectionName, asked: TrainingRequest) -> TrainingReport:
        """Trains a new encoder, and keeps it if it leaks less. Searches go on meanwhile."""
        return database.collection(name).train(weights=asked.decoded())

    @routes.add("PUT", f"{_ONE}/lexicon", "writing")
    def set_lexicon(name: CollectionName, lexicon: Lexicon) -> LexiconInfo:
        """Replaces the collection's own lexicon. Nothing is indexed again."""
        return database.collection(name).set_lexicon(lexicon)

    @routes.add("GET", f"{_ONE}/lexicon", "reading")
    def get_lexicon(name: CollectionName) -> Lexicon:
        """The collection's own concepts, without those of the built-in lexicons."""
        return database.collection(name).lexicon()

    @routes.add("DELETE", f"{_ONE}/lexicon", "writing")
    def delete_lexicon(name: CollectionName) -> DeleteReply:
        return DeleteReply(deleted=int(database.collection(name).delete_lexicon()))

    @routes.add("POST", f"{_ONE}/compare", "reading")
    def compare(name: CollectionName, asked: CompareRequest) -> Comparison:
        """Whether two tokens or texts match, and by which rule or veto. Neither need be stored."""
        return database.collection(name).compare(check_comparison(runtime.policy, asked))

    @routes.add("GET", f"{_ONE}/load", "reading")
    def load_state(name: CollectionName) -> LoadState:
        """What `enfold index` asks before it changes anything."""
        return database.collection(name).load_state()

    @routes.add("PUT", f"{_ONE}/load", "writing")
    def note_load(name: CollectionName, load: LastLoad) -> LoadState:
        """Records how a load's files read, for the next load to compare its own with."""
        return database.collection(name).note_load(load)

    @routes.add("GET", f"{_ONE}/elements", "reading")
    def list_elements(
        name: CollectionName, asked: Annotated[ElementsRequest, Query()]
    ) -> ElementList:
        """Stored elements that start with `like` or resemble it."""
        return database.collection(name).list_elements(asked)

    @routes.add("GET", f"{_ONE}/sets", "reading")
    def list_sets(name: CollectionName, asked: Annotated[ListRequest, Query()]) -> SetPage:
        """In the order of insertion."""
        return database.collection(name).list_sets(asked)

    @routes.add("GET", _SET, "reading")
    def get_set(name: CollectionName, id: PathId) -> StoredSet:
        return database.collection(name).get(id)

    @routes.add("DELETE", _SET, "writing")
    def delete_set(name: CollectionName, id: PathId) -> DeleteReply:
        database.collection(name).delete_one(id)
        return DeleteReply(deleted=1)
