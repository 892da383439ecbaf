"""The fields of a segment's metadata, and filters as operations on them."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.metadata.entries import Entries
from enfold.engine.metadata.field import Bound, Field, Order
from enfold.index.search.program import Filter
from enfold.index.search.structs import AND, NOT, OR, PUSH
from enfold.schema.arrays import Array, Ragged
from enfold.schema.filters import BOUNDS, Conditions, inner_filters, joins_filters

CACHED_FIELDS = 32  # that every set has; more of those that few have
_PATIENCE_SECONDS = 0.05  # between two looks at the clock, while another search builds the index


def _add_equal(field: Field, values: Sequence[Any], bounds: list[Bound], filter: Filter) -> None:
    for _, value in {(isinstance(value, bool), value) for value in values if value is not None}:
        budget.current().check_time()
        field.add_between([Bound("gte", value), Bound("lte", value), *bounds], filter)


def _write_condition(field: Field, condition: dict[str, Any], filter: Filter) -> Iterator[None]:
    """Pushes a bitmap for each part of the condition, and yields after each."""
    bounds = [Bound(name, condition[name]) for name in BOUNDS if name in condition]
    if bounds or "in" in condition:
        filter.do(PUSH)
        if "in" in condition:
            _add_equal(field, condition["in"], bounds, filter)
        else:
            field.add_between(bounds, filter)
        yield
    if "ne" in condition or "nin" in condition:
        filter.do(PUSH)
        _add_equal(field, [*condition.get("nin", ()), condition.get("ne")], [], filter)
        filter.do(NOT)
        yield
    if "exists" in condition:
        filter.do(PUSH)
        filter.add_bitmap(field.present if condition["exists"] else ~field.present)
        yield


def _join(pushed: Iterable[object], operation: int, filter: Filter) -> None:
    """Leaves one bitmap in place of all that are pushed. With none, AND is true and OR false."""
    count = 0
    for count, _ in enumerate(pushed, 1):
        if count > 1:
            filter.do(operation)
    if not count:
        filter.do(PUSH)
        if operation == AND:
            filter.do(NOT)


class MetadataIndex:
    """Reads the metadata when a search first needs any, and sorts a field when one names it."""

    def __init__(self, records: Ragged) -> None:
        self._entries, self._size = Entries(records), records.rows
        room = CACHED_FIELDS * (self._size + 1024)
        self._fields: LRUCache[str, Field] = LRUCache(
            room, getsizeof=lambda field: min(room // 4, field.weight + 64)
        )
        self._lock, self._fields_lock = threading.Lock(), threading.Lock()

    @contextmanager
    def _read_entries(self) -> Iterator[Entries]:
        budget.current().check_may_wait()
        while not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            budget.current().check_time()
        try:
            self._entries.read_all()
            yield self._entries
        finally:
            self._lock.release()

    def field(self, name: str) -> Field:
        with self._fields_lock:
            if field := self._fields.get(name):
                return field
        with self._read_entries() as entries:
            with self._fields_lock:
                field = self._fields.get(name)
            field = field or Field(entries, name, self._size)
            with self._fields_lock:
                return self._fields.setdefault(name, field)

    def order(self, sort: str) -> Order:
        return self.field(sort.removeprefix("-")).order(sort.startswith("-"))

    def top_level_names(self, rows: Array | None) -> list[str]:
        with self._read_entries() as entries:
            return entries.top_level_names(rows)

    def _write_each(self, conditions: Conditions, filter: Filter) -> Iterator[None]:
        for name, value in conditions.items():
            if not joins_filters(name, value):
                yield from _write_condition(self.field(name), value, filter)
                continue
            budget.current().check_time()
            written = (self.filter(inner, filter) for inner in inner_filters(value))
            _join(written, AND if name == "$and" else OR, filter)
            if name == "$not":
                filter.do(NOT)
            yield

    def filter(self, conditions: Conditions, filter: Filter | None = None) -> Filter:
        """The operations that push the rows which meet every condition."""
        _join(self._write_each(conditions, filter := filter or Filter()), AND, filter)
        return filter
