"""All the metadata of a segment, read once into one flat table."""

from array import array
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import from_json

from enfold.engine import budget
from enfold.engine.metadata.plain import items_of, values_at
from enfold.engine.metadata.values import Scalar
from enfold.index import bitmaps
from enfold.schema.arrays import Array, Ragged, offsets_of

LONG_TEXT = 200  # characters. Longer ones are not kept, but read again if a search names them.
_BYTES_PER_STEP = 1 << 17  # that are read between two looks at the clock

# The codes of entries that hold no kept value.
NULL, CONTAINER, LONG = -1, -2, -3
_ROOT = 0


class Entries:
    """An entry says that a row has a value at a path. Paths and values are numbered."""

    def __init__(self, records: Ragged) -> None:
        self._records = records
        self._read = 0  # rows
        self._rows, self._paths, self._codes = array("i"), array("i"), array("i")
        self._path_of: dict[tuple[int, str], int] = {}  # by its parent's number and its last step
        self._code_of: dict[Any, int] = {}
        self.values: list[Scalar] = [False, True]  # These two are apart, since True == 1.

    def _metadata(self, row: int) -> dict[str, Any]:
        text = self._records.row(row).tobytes().split(b"\0")[1]
        fields: dict[str, Any] = from_json(text or b"{}")
        return fields

    def _code(self, value: Any) -> int:
        if value is None:
            return NULL
        if (sort := type(value)) is bool:
            return int(value)
        if sort is dict or sort is list:
            return CONTAINER
        if sort is str and len(value) > LONG_TEXT:
            return LONG
        if (code := self._code_of.get(value)) is None:
            code = self._code_of[value] = len(self.values)
            self.values.append(value)
        return code

    def _add(self, row: int, parent: int, fields: dict[str, Any]) -> None:
        path_of = self._path_of
        for step, value in fields.items():
            path = path_of.get((parent, step)) or path_of.setdefault(
                (parent, step), len(path_of) + 1
            )
            for item in (value, *value) if type(value) is list else (value,):
                self._rows.append(row)
                self._paths.append(path)
                self._codes.append(self._code(item))
                if type(item) is dict:
                    self._add(row, path, item)

    def read_all(self) -> None:
        """If the request's time runs out, the next call goes on from there."""
        offsets, data = self._records
        while self._read < self._records.rows:
            budget.current().check_time()
            first, start = self._read, offsets[self._read]
            end = max(first + 1, int(offsets.searchsorted(start + _BYTES_PER_STEP, "right")) - 1)
            # Spellings and the next id run together, so every other piece is metadata.
            texts = data[start : offsets[end]].tobytes().split(b"\0")[1::2]
            for row, text in enumerate(texts, first):
                if text:
                    self._add(row, _ROOT, from_json(text))
            self._read = end
        self._code_of = {}

    def top_level_names(self, rows: Array | None) -> list[str]:
        """Those in a bitmap of rows, or in all, in the order of their first use."""
        names = {path: step for (parent, step), path in self._path_of.items() if parent == _ROOT}
        if rows is None:
            return list(names.values())
        paths = np.asarray(self._paths)[bitmaps.holds(rows, np.asarray(self._rows))]
        return [names[path] for path in dict.fromkeys(paths.tolist()) if path in names]

    @cached_property
    def _by_path(self) -> Ragged:
        """The places of each path's entries."""
        paths = np.asarray(self._paths)
        counts = np.bincount(paths, minlength=len(self._path_of) + 1)
        return Ragged(offsets_of(counts), np.argsort(paths, kind="stable").astype(np.int32))

    def _at(self, steps: list[str]) -> tuple[Array, Array]:
        path = _ROOT
        for step in steps:
            path = self._path_of.get((path, step), -1)
        places = self._by_path.row(max(path, _ROOT))  # The root has no entries.
        return np.asarray(self._rows)[places], np.asarray(self._codes)[places]

    def of(self, field: str) -> tuple[Array, Array]:
        """The rows and codes of a field's entries. A set's top-level key of that name wins."""
        rows, codes = self._at([field])
        if "." not in field:
            return rows, codes
        nested_rows, nested_codes = self._at(field.split("."))
        kept = ~np.isin(nested_rows, rows)
        return np.append(rows, nested_rows[kept]), np.append(codes, nested_codes[kept])

    def long_texts(self, field: str, row: int) -> list[str]:
        items = items_of(values_at(self._metadata(row), field))
        return [item for item in items if type(item) is str and len(item) > LONG_TEXT]
