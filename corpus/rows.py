"""Turning one piece of a file into rows of sets. This is the work that Ray can spread."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enfold.corpus import cells
from enfold.corpus.formats.pieces import (
    ABSENT,
    Column,
    Faults,
    FlatLists,
    Table,
    flattened,
    lists_of,
)
from enfold.corpus.shapes import Shape
from enfold.engine.kinds.vectors.packer import read_points, stored_dtype
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.base import clean_id, clean_token, fold_case, shown
from enfold.schema.collections import Settings
from enfold.schema.sets import MAX_NESTING, is_shallow

FIELD = "field:"
"""Starts the name of a column of metadata. Its cells are `,"name":value` in JSON, or null."""

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_to_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=cells.json_value
).encode


class PieceTask(NamedTuple):
    parse: Callable[[], Table]
    shape: Shape


class Stray(NamedTuple):
    """A cell that is no number, in a column of numbers."""

    line: int
    text: str


class Parsed(NamedTuple):
    sets: Any  # an Arrow table: line, id unless they are numbered, elements, and fields
    faults: Faults  # of the rows that it leaves out
    texts: dict[str, Stray]  # the first of each column


class _Conversion:
    def __init__(
        self, table: Table, shape: Shape, settings: Settings, skip: frozenset[str]
    ) -> None:
        self._table, self._shape, self._settings = table, shape, settings
        self._key = fold_case if settings.ignore_case else str
        self._skip = set(map(self._key, skip))
        self._faults = dict(table.faults)
        self._texts: dict[str, Stray] = {}

    def _column(self, name: str) -> Column:
        return self._table.columns.get(name, [ABSENT] * len(self._table.lines))

    def _each(
        self,
        name: str,
        column: Column,
        read: Callable[[Any], Any],
        row_of: Callable[[Array], Array] = lambda places: places,
    ) -> cells.Distinct:
        """Reads each distinct value once. One that is refused is None, and its rows are faults."""
        values, places = cells.distinct(column)
        results, problems = [], {}
        for value in values:
            try:
                results.append(read(value))
            except ValueError as error:
                problems[len(results)] = f"{name}: {error}"
                results.append(None)
        if problems:
            at = np.flatnonzero(np.isin(places, list(problems)))
            lines = self._table.lines[row_of(at)]
            for line, place in zip(lines.tolist(), places[at].tolist(), strict=True):
                self._faults.setdefault(line, problems[place])
        return cells.Distinct(results, places)

    def _text_column(self, name: str, column: Column, read: Callable[[Any], str | None]) -> Any:
        results, places = self._each(name, column, read)
        return pa.array(results, pa.string()).take(places)

    def _ids(self) -> Any:
        def read(value: object) -> str:
            if cells.is_blank(value):
                raise ValueError("is empty, and each row needs its id")
            return clean_id(value if type(value) is str else cells.as_written(value))

        parts = [self._text_column(name, self._column(name), read) for name in self._shape.ids]
        if len(parts) == 1:
            return parts[0]
        joined = pc.binary_join_element_wise(*parts, "/")
        return self._text_column("id", joined, lambda id: id and clean_id(id))

    def _list(self, value: object) -> list[Any]:
        shape = self._shape
        if isinstance(value, list):
            return value
        if value is ABSENT:
            raise ValueError("is missing; write [] for a set with no elements")
        if cells.is_blank(value):
            return []
        if isinstance(value, str) and shape.bracketed:
            return cells.bracketed_list(value, of_numbers=self._settings.kind == "vector")
        if isinstance(value, str) and shape.separator:
            return cells.separated_list(value, shape.separator)
        if shape.lists:
            raise ValueError(f"must be a list of elements, not {shown(value)}")
        return [value]

    def _lists(self, name: str) -> FlatLists:
        column, shape = self._column(name), self._shape
        if not isinstance(column, list):
            if hasattr(column, "value_lengths") and not pa.types.is_map(column.type):
                return flattened(column)
            if not (shape.separator or shape.bracketed):
                return FlatLists(np.arange(len(column) + 1), column)
            plain = pa.types.is_string(column.type) and not shape.bracketed
            if plain and not pc.any(pc.match_substring(column, '"')).as_py():
                return flattened(pc.split_pattern(column, shape.separator))
        results, places = self._each(name, column, self._list)
        lists = [results[place] or () for place in places.tolist()]
        values: Any = list(chain.from_iterable(lists))
        if set(map(type, values)) == {str}:
            with suppress(UnicodeError):
                values = pa.array(values)
        return FlatLists(offsets_of(list(map(len, lists))), values)

    def _flagged(self) -> FlatLists:
        rows = []
        for name in self._shape.flags:
            results, places = self._each(name, self._column(name), cells.flag)
            rows.append(np.flatnonzero(np.array(results, np.bool_)[places]))
        by_column = Ragged.of(rows)
        order = np.argsort(by_column.values, kind="stable")
        sizes = np.bincount(by_column.values, minlength=len(self._table.lines))
        names = pa.array(self._shape.flags).take(by_column.row_of_value[order])
        return FlatLists(offsets_of(sizes), names)

    def _token(self, value: object) -> str | None:
        if type(value) is str and value.isascii() and value.isalnum():  # clean as it is
            token = value
        elif cells.is_blank(value):
            return None
        else:
            token = clean_token(value if type(value) is str else cells.as_written(value))
        return None if self._skip and self._key(token) in self._skip else token

    def _tokens(self) -> Any:
        name = self._shape.elements
        lists = self._flagged() if name is None else self._lists(name)
        tokens, places = self._each(
            name or "elements",
            lists.values,
            self._token,
            lambda at: np.searchsorted(lists.offsets, at, "right") - 1,
        )
        cleaned = pa.array(tokens, pa.string()).dictionary_encode()
        numbers = Ragged(lists.offsets, cleaned.indices.fill_null(-1).to_numpy()[places])
        if cleaned.null_count:
            numbers = numbers.where(numbers.values >= 0)
        values = pa.DictionaryArray.from_arrays(numbers.values, cleaned.dictionary, safe=False)
        return lists_of(numbers.offsets, values)

    def _whole_vectors(self, column: Column) -> Ragged | None:
        """All at once, if they are in Arrow and none is at fault."""
        if not hasattr(column, "value_lengths"):
            return None
        sets = flattened(column)
        if not hasattr(sets.values, "value_lengths"):
            sets = FlatLists(np.arange(len(column) + 1), column)
        points, dim = flattened(sets.values), self._settings.dim
        if (points.sizes != dim).any():
            return None
        numbers = points.values.to_numpy(zero_copy_only=False).reshape(-1, dim or 1)
        try:
            return Ragged(sets.offsets, read_points(numbers, self._settings, dim, str))
        except ValueError:
            return None

    def _vectors(self) -> Any:
        name, settings = str(self._shape.elements), self._settings
        nothing = np.zeros((0, settings.dim or 1), stored_dtype(settings))

        def read(value: object) -> Array:
            points = self._list(value)
            if points and self._shape.grouped and not isinstance(points[0], list | tuple):
                points = [points]
            if points and settings.dim is None:
                raise ValueError(
                    "the first rows have no vector to tell their length; start with one"
                )
            return (
                read_points(points, settings, settings.dim, "vector {}".format)
                if points
                else nothing
            )

        sets = self._whole_vectors(self._column(name))
        if sets is None:
            results, places = self._each(name, self._column(name), read)
            rows = [nothing if results[at] is None else results[at] for at in places.tolist()]
            sets = Ragged(offsets_of(list(map(len, rows))), np.concatenate([nothing, *rows]))
        values = pa.FixedSizeListArray.from_arrays(sets.values.reshape(-1), nothing.shape[1])
        return lists_of(sets.offsets, values)

    def _field(self, name: str, alone: bool) -> Any:
        """With `alone`, a column named metadata holds the whole of it."""
        numbers, column = self._shape.numbers, self._column(name)
        point = (numbers or {}).get(name)
        typed, start, texts = cells.typed_text(point), f",{_to_json(name)}:", []

        def read(value: Any) -> str | None:
            if numbers is not None:
                if not value:
                    return None
                value = typed(text := value)
                if point and isinstance(value, str):
                    texts.append(text)
            elif value is None or value != value:
                return None
            whole = alone and name == "metadata" and isinstance(value, dict)
            if not is_shallow(value, MAX_NESTING - (not whole)):
                raise ValueError(f"must be nested at most {MAX_NESTING} deep")
            try:
                written = _to_json(value)
            except ValueError:
                raise ValueError("must hold only finite numbers") from None
            return (f",{written[1:-1]}" if value else None) if whole else start + written

        fields = self._text_column(name, column, read)
        if texts:
            line = self._table.lines[column.index(texts[0]).as_py()]
            self._texts[name] = Stray(int(line), texts[0])
        return fields

    def _refuse_totals(self, sets: dict[str, Any]) -> None:
        """A spreadsheet's last row may add up the others. It has a label and no elements."""
        untyped = self._shape.numbers is not None
        if untyped and len(sets["line"]) and not len(sets["elements"][-1]):
            for column in self._table.columns.values():
                if _TOTAL.fullmatch(str(column[-1].as_py())):
                    self._faults[int(sets["line"][-1])] = "is a row of totals, not a set; remove it"

    def run(self) -> Parsed:
        shape, lines = self._shape, self._table.lines
        sets = {"line": lines} | ({"id": self._ids()} if shape.ids else {})
        sets["elements"] = self._vectors() if self._settings.kind == "vector" else self._tokens()
        used = {*shape.ids, shape.elements, *shape.flags}
        others = [name for name in self._table.columns if name not in used]
        sets |= {FIELD + name: self._field(name, len(others) == 1) for name in others}
        self._refuse_totals(sets)
        table = pa.table(sets)
        if self._faults:
            table = table.filter(~np.isin(lines, list(self._faults)))
        return Parsed(table, dict(sorted(self._faults.items())), self._texts)


def read_piece(settings: Settings, skip: frozenset[str], task: PieceTask) -> Parsed:
    return _Conversion(task.parse(), task.shape, settings, skip).run()
