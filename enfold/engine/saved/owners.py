"""The saved searches of a key with a filter.

They are ordinary ones, whose ids have a prefix and whose filters include the key's. The key sees
neither. So two customers can use one id, and dumps, swaps and the operator's `match` need not know.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from enfold.engine import access
from enfold.schema.base import MAX_ID_LENGTH, parse
from enfold.schema.errors import InvalidInput
from enfold.schema.filters import Conditions
from enfold.schema.saved import SearchToSave


class Owner(NamedTuple):
    prefix: str  # empty for a caller without a filter, who sees all searches as they are stored
    filter: Conditions | None

    @classmethod
    def current(cls) -> Self:
        caller = access.current()
        return cls(caller.owner and f"key:{caller.owner}:", caller.filter)

    def new_id(self, id: str) -> str:
        if len(id) > (most := MAX_ID_LENGTH - len(self.prefix)):
            raise InvalidInput(f"id: must be at most {most} characters long")
        return self.prefix + id

    def stored_fields(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self.filter:
            return fields
        own = [] if fields.get("filter") is None else [fields["filter"]]
        parse(SearchToSave, stored := {**fields, "filter": {"$and": [self.filter, *own]}})
        return stored

    def _own_filter(self, stored: Conditions | None) -> Conditions | None:
        match stored:
            case {"$and": [first, *own], **rest} if first == self.filter and not (own[1:] or rest):
                return own[0] if own else None
        return stored

    def own_fields(self, stored: dict[str, Any]) -> dict[str, Any]:
        if not self.filter:
            return stored
        own = self._own_filter(stored.pop("filter", None))
        return stored if own is None else stored | {"filter": own}

    def own_filters(self, by_id: dict[str, Conditions | None]) -> dict[str, Conditions | None]:
        if not self.filter:
            return by_id.copy()
        own = (id for id in by_id if id.startswith(self.prefix))
        return {id.removeprefix(self.prefix): self._own_filter(by_id[id]) for id in own}
