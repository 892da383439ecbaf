"""What the caller may see: some collections, and in them the sets that pass a filter.

The service opens an `Access` for each request, and the engine asks `current()` at the few places
where names and sets are read: `Transaction`, `LocalDatabase._latest` and `OpenCollection.snapshot`.
It is not passed along by hand, so no route can be left without it. The library and background work
find `EVERYTHING`.
"""

import fnmatch
import hashlib
import json
import re
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from pydantic_core import from_json, to_json

from enfold.engine.metadata.plain import items_of, satisfies, values_at
from enfold.schema.base import shown
from enfold.schema.errors import Forbidden
from enfold.schema.filters import Conditions, fields_in

# A load builds a collection under such a name, and then renames it.
_UNFINISHED = re.compile(r"\.(loading|enfold-incoming)-[0-9a-f]+\Z")


class Access:
    def __init__(
        self, collections: Sequence[str] | None = None, filter: Conditions | None = None
    ) -> None:
        self._names = collections and re.compile("|".join(map(fnmatch.translate, collections)))
        self.filter, self.is_scoped = filter, bool(collections or filter)
        # Keys with one filter share their saved searches, so a key can be replaced by a new one.
        spelt = json.dumps(filter, sort_keys=True).encode()
        self.owner = hashlib.sha256(spelt).hexdigest()[:16] if filter else ""

    def sees_collection(self, name: str) -> bool:
        names = self._names
        return not names or bool(names.match(name) or names.match(_UNFINISHED.sub("", name)))

    def sees_set(self, metadata: str | None) -> bool:
        """`metadata` is JSON, as it is stored."""
        return not self.filter or satisfies(from_json(metadata or "{}"), self.filter)

    def check_unfiltered(self, change: str) -> None:
        if self.filter:
            raise Forbidden(f"Authorization: a key with a filter cannot {change}")

    def check_new_name(self, name: str) -> None:
        """The refusal is the same whether or not a hidden collection has that name."""
        self.check_unfiltered("make or rename a collection")
        if not self.sees_collection(name):
            raise Forbidden(f"Authorization: {shown(name)} is not among this key's collections")

    def may_write(self, new: str | None, old: str | None) -> bool:
        """By the metadata of a set and of the one that it replaces, if any."""
        if not self.filter:
            return True
        if not self.sees_set(new) or (old is not None and not self.sees_set(old)):
            return False
        # A list passes by any one item, so {"tenant": ["acme", "rival"]} would show among the
        # rival's sets too. Each item that a write adds must pass by itself.
        fields, before = from_json(new or "{}"), from_json(old or "{}")
        return all(
            satisfies(fields | {field: item}, self.filter)
            for field in fields_in(self.filter)
            for item in _added(values_at(fields, field), values_at(before, field))
        )


def _added(values: list[Any], before: list[Any]) -> list[Any]:
    kept = set(map(to_json, items_of(before)))  # As values, 1 would equal True.
    return [item for item in items_of(values) if to_json(item) not in kept]


EVERYTHING, NOTHING = Access(), Access([""])  # No collection has an empty name.

opened: ContextVar[Access] = ContextVar("access")


def current() -> Access:
    return opened.get(EVERYTHING)
