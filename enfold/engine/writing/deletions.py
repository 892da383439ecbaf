"""Which sets a filter deletes."""

from functools import partial
from typing import Any

from pydantic_core import from_json

from enfold.engine import budget
from enfold.engine.metadata.plain import satisfies
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.transaction import Head, Transaction
from enfold.index import bitmaps


def _matching_ids(conditions: dict[str, Any], snapshot: Snapshot) -> set[str]:
    ids: set[str] = set()
    for segment, live, _ in snapshot.parts:
        rows = bitmaps.to_rows(segment.metadata.matching(conditions, live))
        ids.update(segment.record(row).id for row in rows.tolist())
        budget.current().check_time()
    return ids


class Doomed:
    """The index finds them before the lock is taken, and SQL then says what has changed since."""

    def __init__(self, snapshot: Snapshot, conditions: dict[str, Any]) -> None:
        self._since, self._conditions = snapshot.version, conditions
        self._ids = set[str]().union(*snapshot.across(partial(_matching_ids, conditions)))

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
