"""Which sets a filter deletes, and the filters that are refused as mistakes."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from enfold.engine.metadata.plain import satisfies
from enfold.engine.search.reply.warnings import unknown_fields
from enfold.engine.search.scope import PassingIds, count_passing
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.transaction import Head, Transaction
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput
from enfold.schema.filters import Conditions, exceptions_in

_ANY_VALUE = {"boolean": {"in": [False, True]}, "number": {"gte": -math.inf}, "string": {"gte": ""}}


def _type_name(value: object) -> str:
    return "string" if isinstance(value, str) else "boolean" if type(value) is bool else "number"


def _mistakes(conditions: Conditions, snapshot: Snapshot) -> Iterator[str]:
    """`ne`, `nin` and `$not` name the sets to keep. If they name them wrongly, those would go."""

    def count(*filters: Conditions) -> int:
        return count_passing({"$and": list(filters)}, snapshot)

    kept_types: dict[str, set[str]] = {}  # by field
    for field, operator, operand in exceptions_in(conditions):
        types = kept_types.setdefault(field, set())
        values = operand if isinstance(operand, list | tuple) else [operand]
        if not values:
            yield f"filter: the empty list for {shown(field)} keeps no set"
        elif None in values:
            yield f"filter: null equals nothing, so it keeps no set; test {shown(field)} by exists"
        elif operator != "exists":
            types.update(map(_type_name, values))
    for unknown in unknown_fields(dict.fromkeys(kept_types, "filter"), snapshot):
        yield unknown.message
    for field, types in kept_types.items():
        for name in sorted(types):
            if not count({field: _ANY_VALUE[name]}):
                yield f"filter: no set has a {name} in {shown(field)}; give the value as stored"
        for name in sorted(_ANY_VALUE.keys() - types) if types else ():
            if count(conditions, {field: _ANY_VALUE[name]}):
                yield (
                    f"filter: some sets have a {name} in {shown(field)}, and would go for that "
                    "alone; mend them, or delete them by their values"
                )
    if kept_types and count(conditions) == snapshot.count:
        yield "filter: it names sets to keep, and keeps none; to delete all, drop the collection"


class Doomed:
    """The index finds them before the lock is taken, and SQL then says what has changed since."""

    def __init__(self, snapshot: Snapshot, conditions: dict[str, Any]) -> None:
        for mistake in _mistakes(conditions, snapshot) if snapshot.count else ():
            raise InvalidInput(f"{mistake}. Nothing was deleted")
        self._since, self._conditions = snapshot.version, conditions
        self._ids = set[str]().union(*snapshot.across(PassingIds(conditions)))

    def ids(self, transaction: Transaction, head: Head) -> list[str]:
        """Of every set that matches now, and perhaps of some that are gone already."""
        ids = set(self._ids)
        for run in transaction.changes(head, self._since):
            for change in run:
                if change.set_id is None:
                    continue
                if satisfies(from_json(change.metadata or "{}"), self._conditions):
                    ids.add(change.set_id)
                else:
                    ids.discard(change.set_id)
        return sorted(ids)
