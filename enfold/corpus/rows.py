"""Turning one piece of a file into rows of sets. This is the work that Ray can spread."""

import datetime
import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enfold.corpus.formats.pieces import ABSENT, Faults, FlatLists, Table, flattened, lists_of
from enfold.corpus.shapes import Shape
from enfold.corpus.sizes.room import check_size
from enfold.corpus.titles import with_title
from enfold.corpus.values import cells, lists
from enfold.corpus.values.cells import Column, values_of
from enfold.engine.kinds.documents.passages import MAX_CHARACTERS, EmbeddedDocument, checked_text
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
    room: int | None  # bytes that its sets may take, written out


class Parsed(NamedTuple):
    sets: Any  # an Arrow table: line, id unless they are numbered, elements, and fields
    faults: Faults  # of the rows that it leaves out
    # By column of numbers or dates: the line and the text of its first cell that stays a text.
    strays: dict[str, tuple[int, str]]
    size: int  # of its ids, tokens and metadata, written out


class _Conversion:
    def __init__(self, task: PieceTask, settings: Settings, skip: frozenset[str]) -> None:
        self._table, self._shape, self._settings = task.parse(), task.shape, settings
        self._room, self._size = task.room, 0
        self._key = fold_case if settings.ignore_case else str
        self._skip = {self._key(cells.as_seen(token)) for token in skip}
        self._faults = dict(self._table.faults)
        self._strays: dict[str, tuple[int, str]] = {}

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

    def _count_size(self, texts: list[str | None], places: Array) -> None:
        """A column's name is written out for each row, so a short file can make long sets."""
        if self._room is not None:
            lengths = np.array([len(text or "") for text in texts], np.int64)
            self._size += int(lengths[places].sum())
            check_size(self._size, self._room)

    def _text_column(self, name: str, column: Column, read: Callable[[Any], str | None]) -> Any:
        results, places = self._each(name, column, read)
        self._count_size(results, places)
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
        if isinstance(value, str) and shape.from_r:
            return lists.r_vector(value)
        if isinstance(value, str) and shape.bracketed:
            return lists.bracketed_list(value, of_numbers=self._settings.kind == "vector")
        if isinstance(value, str) and shape.separator:
            return lists.separated_list(value, shape.separator)
        if shape.lists:
            raise ValueError(f"must be a list of elements, not {shown(value)}")
        return [value]

    def _lists(self, name: str) -> FlatLists:
        column, shape = self._column(name), self._shape
        if not (isinstance(column, list) or shape.field):  # Arrow is far quicker, where it serves.
            if hasattr(column, "value_lengths") and not pa.types.is_map(column.type):
                return flattened(column)
            written = shape.bracketed or shape.from_r
            if not (shape.separator or written):
                return FlatLists(np.arange(len(column) + 1), column)
            guards = r'["(\[]' if shape.separator in (",", ";") else '"'
            plain = pa.types.is_string(column.type) and not written
            if plain and not pc.any(pc.match_substring_regex(column, guards)).as_py():
                return flattened(pc.split_pattern(column, shape.separator))

        def read(cell: object) -> list[Any]:
            return cells.picked(self._list(cell), shape.field) if shape.field else self._list(cell)

        results, places = self._each(name, column, read)
        rows = [results[place] or () for place in places.tolist()]
        values: Any = list(chain.from_iterable(rows))
        if set(map(type, values)) == {str}:
            with suppress(UnicodeError):
                values = pa.array(values)
        return FlatLists(offsets_of(list(map(len, rows))), values)

    def _flagged(self) -> FlatLists:
        rows = []
        for name in self._shape.flags:
            results, places = self._each(name, self._column(name), cells.flag)
            rows.append(np.flatnonzero(np.array(results, np.bool_)[places]))
        by_column = Ragged.of(rows)
        order = np.argsort(by_column.values, kind="stable")
        sizes = np.bincount(by_column.values, minlength=len(self._table.lines))
        names = pa.DictionaryArray.from_arrays(by_column.row_of_value[order], self._shape.flags)
        return FlatLists(offsets_of(sizes), names)

    def _token(self, value: object) -> str | None:
        if type(value) is str and value.isascii() and value.isalnum():  # clean as it is
            token = value
        else:
            value = cells.name_of(value)
            if type(value) is str and self._shape.tidy:
                value = cells.as_seen(value)
            if cells.is_blank(value):
                return None
            token = clean_token(value if type(value) is str else cells.as_written(value))
        return None if self._skip and self._key(token) in self._skip else token

    def _tokens(self) -> Any:
        name = self._shape.elements
        items = self._flagged() if name is None else self._lists(name)
        tokens, places = self._each(
            name or "elements",
            items.values,
            self._token,
            lambda at: np.searchsorted(items.offsets, at, "right") - 1,
        )
        self._count_size(tokens, places)
        cleaned = pa.array(tokens, pa.string()).dictionary_encode()
        numbers = Ragged(items.offsets, cleaned.indices.fill_null(-1).to_numpy()[places])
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

    def _documents(self) -> Any:
        """A list for each: its text, and then what a dump has of its passages."""

        def text_of(value: object) -> str:
            if value is ABSENT:
                raise ValueError('is missing; write "" for a document with no text')
            if value is None or value != value:
                return ""
            is_kept = isinstance(value, str | list | dict)
            return checked_text(value if is_kept else str(cells.as_written(value)))

        def titled(text: str, title: object) -> str:
            headed = with_title(text, title) if isinstance(title, str) else text
            return headed if len(headed) <= MAX_CHARACTERS else text

        name, dumped, rows = str(self._shape.elements), self._shape.passages, len(self._table.lines)
        texts = self._text_column(name, self._column(name), text_of).fill_null("").to_pylist()
        if dumped is None:
            others = (column for column in self._table.columns if column != name)
            if heading := next((one for one in others if cells.plain(one) == "title"), None):
                texts = list(map(titled, texts, values_of(self._column(heading))))
            return lists_of(np.arange(rows + 1), pa.array(texts, pa.large_string()))
        pairs = list(zip(texts, map(str, values_of(self._column(dumped))), strict=True))
        for line, (text, passages) in zip(self._table.lines.tolist(), pairs, strict=True):
            try:
                EmbeddedDocument.restored(text, passages, self._settings)
            except ValueError as error:
                self._faults.setdefault(line, f"{dumped}: {error}")
        return lists_of(2 * np.arange(rows + 1), pa.array(chain(*pairs), pa.large_string()))

    def _typed(self, name: str, value: object) -> object:
        """A cell of metadata as the number, date, boolean or list that it spells, if any."""
        form, untyped = self._shape.forms.get(name), self._shape.untyped
        if not isinstance(value, str | datetime.datetime) or (form is None and not untyped):
            return value
        text = cells.as_seen(str(cells.as_written(value))).strip()
        if form is not None and text:
            if (typed := form.read(text)) is not None:
                return typed
            if name not in self._strays:
                row = values_of(self._column(name)).index(value)
                self._strays[name] = (int(self._table.lines[row]), text)
        if untyped and (text in ("[]", "character(0)") or text.startswith(("['", '["', 'c("'))):
            with suppress(ValueError):
                return lists.bracketed_list(text)
        return (text or None) if untyped else value

    def _field(self, name: str, alone: bool) -> Any:
        """With `alone`, a column named metadata holds the whole of it."""
        start = f",{_to_json(name)}:"

        def read(cell: Any) -> str | None:
            value = self._typed(name, cell)
            if value is None or value != value:
                return None
            whole = alone and name == "metadata" and isinstance(value, dict)
            if not is_shallow(value, MAX_NESTING - (not whole)):
                raise ValueError(f"must be nested at most {MAX_NESTING} deep")
            try:
                written = _to_json(value)
            except ValueError:
                raise ValueError("must hold only finite numbers") from None
            return (f",{written[1:-1]}" if value else None) if whole else start + written

        column = cells.widened(self._column(name))
        if self._room is not None:  # Each distinct cell gets the name before any is counted.
            check_size(len(start) * len(column), self._room)
        return self._text_column(name, column, read)

    def _refuse_totals(self, sets: dict[str, Any]) -> None:
        """A spreadsheet's last row may add up the others. It has a label and no elements."""
        if self._shape.untyped and len(sets["line"]) and not len(sets["elements"][-1]):
            for column in self._table.columns.values():
                if _TOTAL.fullmatch(str(column[-1].as_py())):
                    self._faults[int(sets["line"][-1])] = "is a row of totals, not a set; remove it"

    def run(self) -> Parsed:
        shape, lines = self._shape, self._table.lines
        sets = {"line": lines} | ({"id": self._ids()} if shape.ids else {})
        read = self._vectors if self._settings.kind == "vector" else self._tokens
        sets["elements"] = self._documents() if shape.is_text else read()
        used = {*shape.ids, shape.elements, shape.passages, shape.ignored, *shape.flags}
        others = [name for name in self._table.columns if name not in used]
        sets |= {FIELD + name: self._field(name, len(others) == 1) for name in others}
        self._refuse_totals(sets)
        table = pa.table(sets)
        if self._faults:
            table = table.filter(~np.isin(lines, list(self._faults)))
        return Parsed(table, dict(sorted(self._faults.items())), self._strays, self._size)


def read_piece(settings: Settings, skip: frozenset[str], task: PieceTask | None) -> Parsed | None:
    """There is no task for a piece that an earlier load has read."""
    return _Conversion(task, settings, skip).run() if task else None
