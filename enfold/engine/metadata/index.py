"""Filters, as bitmaps of a segment's rows."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.metadata.entries import Entries
from enfold.engine.metadata.field import Bound, Field
from enfold.schema.arrays import Array, Ragged
from enfold.schema.filters import BOUNDS, Conditions, joins_filters

CACHED_FIELDS = 32  # that every set has; more of those that few have
_PATIENCE_SECONDS = 0.05  # between two looks at the clock, while another search builds the index


def _add_equal(field: Field, values: Sequence[Any], bounds: list[Bound], bitmap: Array) -> None:
    for _, value in {(isinstance(value, bool), value) for value in values if value is not None}:
        budget.current().check_time()
        field.add_between([Bound("gte", value), Bound("lte", value), *bounds], bitmap)


def _meeting(field: Field, condition: dict[str, Any], allowed: Array) -> Array:
    bounds = [Bound(name, condition[name]) for name in BOUNDS if name in condition]
    if bounds or "in" in condition:
        wanted = np.zeros(len(allowed), np.uint64)
        if "in" in condition:
            _add_equal(field, condition["in"], bounds, wanted)
        else:
            field.add_between(bounds, wanted)
        allowed = allowed & wanted
    if "ne" in condition or "nin" in condition:
        unwanted = np.zeros(len(allowed), np.uint64)
        _add_equal(field, [*condition.get("nin", ()), condition.get("ne")], [], unwanted)
        allowed = allowed & ~unwanted
    if "exists" in condition:
        allowed = allowed & (field.present if condition["exists"] else ~field.present)
    return allowed


class MetadataIndex:
    """Reads the metadata when a search first needs any, and sorts a field when one names it."""

    def __init__(self, records: Ragged) -> None:
        self._entries, self._size = Entries(records), records.rows
        room = CACHED_FIELDS * (self._size + 1024)
        self._fields: LRUCache[str, Field] = LRUCache(
            room, getsizeof=lambda field: min(room // 4, field.weight + 64)
        )
        self._lock = threading.Lock()

    @contextmanager
    def _read_entries(self) -> Iterator[Entries]:
        while not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            budget.current().check_time()
        try:
            self._entries.read_all()
            yield self._entries
        finally:
            self._lock.release()

    def field(self, name: str) -> Field:
        with self._read_entries() as entries:
            if (field := self._fields.get(name)) is None:
                field = self._fields[name] = Field(entries, name, self._size)
            return field

    def top_level_names(self) -> list[str]:
        with self._read_entries() as entries:
            return list(entries.top_level_names())

    def matching(self, conditions: Conditions, allowed: Array) -> Array:
        """Those of the allowed rows that meet every condition."""
        for name, value in conditions.items():
            budget.current().check_time()
            if not joins_filters(name, value):
                allowed = _meeting(self.field(name), value, allowed)
            elif name == "$not":
                allowed = allowed & ~self.matching(value, allowed)
            elif name == "$and":
                for inner in value:
                    allowed = self.matching(inner, allowed)
            else:
                met = np.zeros(len(allowed), np.uint64)
                for inner in value:
                    met |= self.matching(inner, allowed)
                allowed = met
        return allowed
