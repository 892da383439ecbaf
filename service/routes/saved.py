"""The routes of saved searches."""

from typing import Annotated

from fastapi import Query

from enfold.schema.base import CollectionName, parse
from enfold.schema.saved import MatchReply, MatchRequest, SavedSearch, SearchPage, SearchToSave
from enfold.schema.sets import DeleteReply, ListRequest
from enfold.service.bodies import Body, PathId, fields_of
from enfold.service.guard import limits
from enfold.service.routes.declaring import Routes

_ONE = "/collections/{name}/searches/{id:any_id}"


def add_routes(routes: Routes) -> None:
    database, policy = routes.runtime.database, routes.runtime.policy

    # Its fields are stored as they were given, so it reads the body itself.
    @routes.add("PUT", _ONE, "writing", openapi_extra=routes.takes(SearchToSave))
    def save_search(name: CollectionName, id: PathId, body: Body) -> SavedSearch:
        """Stores a search for /containment/match, in place of any that has this id."""
        limits.check_search(policy, parse(SearchToSave, fields := fields_of(body)))
        with routes.runtime.budget():
            return database.collection(name).save_search(id, fields)

    @routes.add("GET", _ONE, "reading")
    def get_search(name: CollectionName, id: PathId) -> SavedSearch:
        return database.collection(name).get_search(id)

    @routes.add("DELETE", _ONE, "writing")
    def delete_search(name: CollectionName, id: PathId) -> DeleteReply:
        database.collection(name).delete_search(id)
        return DeleteReply(deleted=1)

    @routes.add("GET", "/collections/{name}/searches", "reading")
    def list_searches(name: CollectionName, asked: Annotated[ListRequest, Query()]) -> SearchPage:
        """In the order of their ids."""
        return database.collection(name).list_searches(asked)

    @routes.add("POST", "/containment/match", "reading")
    def match(asked: MatchRequest) -> MatchReply:
        """The saved searches that would find this set. It stores nothing."""
        limits.check_elements(policy, asked.elements, "elements")
        limits.check_documents(policy, [asked.text], "text")
        return database.collection(asked.collection).match(asked)
