"""Metadata filters, as bitmaps of a segment's rows."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import ge, gt, le, lt
from typing import Any

import numpy as np
from cachetools import LRUCache
from pydantic_core import from_json

from enfold.index import bitmaps
from enfold.schema.arrays import Array, Ragged

CACHED_FIELDS = 32
_COMPARE = {"gt": gt, "gte": ge, "lt": lt, "lte": le}


def _type_of(value: object) -> type | None:
    """Only values of one type compare. True is not 1, but 1 is 1.0."""
    if isinstance(value, bool):
        return bool
    if isinstance(value, int | float):
        return float
    return str if isinstance(value, str) else None


class _Values:
    """The distinct values of one type in one field, sorted, with the rows that hold each."""

    def __init__(self, rows_of: dict[Any, list[int]]) -> None:
        self._values = sorted(rows_of)
        self._rows = Ragged.of([np.array(rows_of[value], np.int32) for value in self._values])

    def between(self, bounds: list[tuple[str, Any]]) -> Array:
        start, end = 0, len(self._values)
        for operator, operand in bounds:
            side = bisect_right if operator in ("gt", "lte") else bisect_left
            place = side(self._values, operand)
            start, end = (
                (max(start, place), end) if operator[0] == "g" else (start, min(end, place))
            )
        return self._rows.values[self._rows.offsets[start] : self._rows.offsets[end]]


def _ranges(condition: dict[str, Any]) -> Iterator[list[tuple[str, Any]]]:
    """A value meets the condition when it lies in one of these ranges."""
    bounds = [item for item in condition.items() if item[0] != "in"]
    if "in" not in condition:
        yield bounds
    for value in condition.get("in", ()):
        yield [("gte", value), ("lte", value), *bounds]


def satisfies(metadata: dict[str, Any], conditions: dict[str, dict[str, Any]]) -> bool:
    """What `MetadataIndex` finds, for one set and without an index."""

    def lies_in(item: Any, bounds: list[tuple[str, Any]]) -> bool:
        return _type_of(item) is not None and all(
            _type_of(operand) is _type_of(item) and _COMPARE[name](item, operand)
            for name, operand in bounds
        )

    return all(
        any(lies_in(item, bounds) for item in _items(metadata, field) for bounds in _ranges(wanted))
        for field, wanted in conditions.items()
    )


def _items(metadata: dict[str, Any], field: str) -> list[Any]:
    value = metadata.get(field)
    return value if isinstance(value, list) else [value]


class MetadataIndex:
    """Indexes a field when a filter first names it, since most fields never are."""

    def __init__(self, records: Ragged) -> None:
        self._records = records
        self._fields: LRUCache[str, dict[type, _Values]] = LRUCache(CACHED_FIELDS)
        self._lock = threading.Lock()

    def _index(self, field: str) -> dict[type, _Values]:
        data = self._records.values.tobytes()
        breaks = np.flatnonzero(self._records.values == 0).reshape(-1, 2)
        filled = np.flatnonzero(breaks[:, 1] > breaks[:, 0] + 1)
        found: dict[type, dict[Any, list[int]]] = {}
        for row, start, end in zip(filled.tolist(), *breaks[filled].T.tolist(), strict=True):
            for item in _items(from_json(data[start + 1 : end]), field):
                if sort := _type_of(item):
                    found.setdefault(sort, {}).setdefault(item, []).append(row)
        return {sort: _Values(rows_of) for sort, rows_of in found.items()}

    def matching(self, conditions: dict[str, dict[str, Any]], allowed: Array) -> Array:
        """Those of the allowed rows that meet every condition."""
        for field, condition in conditions.items():
            with self._lock:
                if field not in self._fields:
                    self._fields[field] = self._index(field)
                by_type = self._fields[field]
            rows = [bitmaps.NO_ROWS]
            for bounds in _ranges(condition):
                sort, *others = {_type_of(operand) for _, operand in bounds}
                if sort in by_type and not others:
                    rows.append(by_type[sort].between(bounds))
            allowed = allowed & bitmaps.from_rows(np.concatenate(rows), len(allowed))
        return allowed
