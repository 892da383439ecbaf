"""Changing a set or a saved search from what a tab last saw. The routes are not in the API.

Each request has the `old` state and the `new`, and null stands for none. It is refused if it would
overwrite a third state. It can be sent twice, and with the two exchanged it undoes itself.
"""

from typing import Any, Self

from pydantic import model_validator

from enfold.schema.base import CollectionName, Request, SetId, parse
from enfold.schema.saved import SearchToSave
from enfold.schema.sets import NewSet
from enfold.service.bodies import Reply
from enfold.service.guard import limits
from enfold.service.routes.declaring import Routes


class SetChange(Request):
    collection: CollectionName
    old: NewSet | None
    new: NewSet | None

    @model_validator(mode="after")
    def _is_of_one_set(self) -> Self:
        if len({one.id for one in (self.old, self.new) if one}) != 1:
            raise ValueError("new: give it, old or both, with one id")
        return self


class SearchChange(Request):
    collection: CollectionName
    id: SetId
    old: dict[str, Any] | None
    new: dict[str, Any] | None


def add_routes(routes: Routes) -> None:
    named, policy = routes.runtime.database.collection, routes.runtime.policy

    @routes.add("POST", "/page/set", "writing_sets", is_public=False)
    def change_set(change: SetChange) -> Reply:
        limits.check_sets(policy, [vars(change.new)] if change.new else [])
        named(change.collection).change_set(change.old, change.new)
        return {}

    @routes.add("POST", "/page/search", "writing", is_public=False)
    def change_search(change: SearchChange) -> Reply:
        if change.new is not None:
            limits.check_search(policy, parse(SearchToSave, change.new))
        with routes.runtime.budget():
            named(change.collection).change_search(change.id, change.old, change.new)
        return {}
