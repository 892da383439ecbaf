"""Deciding from a file's first rows how it holds its sets. Where two ways fit, the user decides."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from enfold.corpus.advice import option, use
from enfold.corpus.formats.pieces import ELEMENTS, Tables, find_column, listed
from enfold.corpus.reading import Reading, spelt
from enfold.corpus.values import cells, lists
from enfold.corpus.values.cells import Column, plain, values_of
from enfold.corpus.values.forms import Decision, Fit, Form, doubts_of_numbers
from enfold.corpus.values.numbers import COMMA, NumberForm
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

TEXT = "text"  # the column that holds documents, unless the user names another
FEW_REPEATS = 0.1  # of the rows: so few repeated ids are mistakes, not a long table
DOUBTED_ROWS = 500
FURTHER_PIECES = 16  # that are read where the first rows leave a column's form open

_HEADING = re.compile(r"[^\W\d][^|;\[]*")


class Shape(NamedTuple):
    ids: Sequence[str]
    elements: str | None  # None where `flags` has them
    flags: Sequence[str] = ()
    grouped: bool = False  # rows with one id make one set
    separator: str | None = None
    bracketed: bool = False  # a text cell is a JSON or Python list
    lists: bool = False  # cells are lists, so that anything else is a mistake
    dim: int | None = None  # if the elements are vectors
    from_r: bool = False  # a text cell is a vector as R writes it
    field: str | None = None  # that stands for an element that is an object, if one was asked for
    tidy: bool = False  # characters that cannot be seen are taken out of the elements
    untyped: bool = False  # every cell is a text
    forms: Mapping[str, Form] = {}  # of the columns of metadata that hold numbers or dates
    is_text: bool = False  # `elements` holds a document
    passages: str | None = None  # the column in which a dump has a document's passages
    ignored: str | None = None  # a column that is not kept at all

    def describe(self, columns: Sequence[str]) -> str:
        if self.elements is None:
            rows = f"Each row is a set of those of {len(self.flags):,} columns that say 1"
        elif self.is_text:
            rows = f"Each row is a document, with its text in {shown(self.elements)}"
        else:
            how = f", split by {spelt(self.separator)}" if self.separator else ""
            how += f" (vectors of {self.dim})" if self.dim else ""
            where = "" if list(columns) == [ELEMENTS] else f" in {shown(self.elements)}"
            rows = f"Each row {'adds to a set' if self.grouped else 'is a set'}"
            rows += f", with its element{'s' * (not self.grouped)}{where}{how}" * bool(where or how)
        ids = f"ids are from {listed(self.ids)}" if self.ids else "sets are numbered from 1"
        return f"{rows}; {ids}."


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _filled(column: Column) -> list[Any]:
    nested = not isinstance(column, list) and pa.types.is_nested(column.type)
    values = values_of(column[:100] if nested else column)
    return [value for value in values if not cells.is_blank(value)]


def _only_column_of_lists(columns: dict[str, Column]) -> str | None:
    """Of a table of texts. Commas and line ends are too common in other text to show a list."""
    texts = {name: _texts_of(column) or [] for name, column in columns.items()}
    found = [
        name
        for name, cells in texts.items()
        if _are_bracketed(cells) or any(_most_hold(cells, mark) for mark in lists.SEPARATORS)
        if any(COMMA.read(cell) is None for cell in cells)
    ]
    if len(found) != 1:
        return None
    listing = texts[found[0]]
    is_plain = _are_bracketed(listing) or _most_hold(listing, "|") or _most_hold(listing, ";")
    # If the file has no header, its first set would be lost.
    has_header = all(_HEADING.fullmatch(name) and name not in texts[name] for name in texts)
    items = {item.strip() for text in listing for item in re.split("[|;]", text)}
    return found[0] if is_plain and has_header and found[0] not in items else None


def _elements_column(
    tables: Tables, columns: dict[str, Column], ids: Sequence[str], reading: Reading
) -> str | None:
    """`columns` lacks the ids. None means that each element has a column of yes and no."""
    if not columns or (reading.elements and plain(reading.elements) in map(plain, ids)):
        raise InvalidInput(f"{option('id')} and {option('elements')} must name different columns")
    if reading.shape == "one-hot" and reading.elements is None:
        return None
    if reading.elements is not None or ELEMENTS in map(plain, columns):
        return find_column(reading.elements or ELEMENTS, list(columns), "elements")
    nested = [name for name, column in columns.items() if any(map(_is_list, _filled(column[:20])))]
    if len(nested) == 1 or len(columns) == 1:
        return (nested or list(columns))[0]
    flags = cells.flag_columns(columns)
    if not (reading.shape or nested) and 2 * len(flags) >= max(4, len(columns) + (not ids)):
        return None
    if tables.untyped and (found := _only_column_of_lists(columns)):
        return found
    if ids or reading.shape or not tables.untyped:
        raise InvalidInput(
            f"name the column that holds the elements with {option('elements')}: "
            + listed(nested or columns)
            + (f"; or {use('shape', 'one-hot')} for columns of 0 and 1" if flags else "")
        )
    faults = sorted(tables.sample.faults.items())[:1]
    raise InvalidInput(
        f"it looks like a table with the columns {listed(columns)}; name them with {option('id')} "
        f"and {option('elements')}, or {use('shape', 'rows')} if each cell is an element"
        + "".join(f". Also, {tables.unit} {line}: {fault}" for line, fault in faults)
    )


def _first_vectors(values: list[Any], vectors: bool | None) -> Sequence[Any]:
    """The first cell that holds a vector, or a list of them."""
    for value in values if vectors is not False else ():
        if isinstance(value, str) and (vectors or value.startswith("[[")):
            with suppress(ValueError):
                value = lists.bracketed_list(value, of_numbers=True)
        if _is_list(value) and value and (vectors or _is_list(value[0])):
            return list(value)
    return ()


def _parts_recur(texts: Sequence[str], separator: str) -> bool:
    """Items of lists turn up in different cells. Halves of a name seldom do."""
    parts = Counter(part.strip() for text in set(texts) for part in set(text.split(separator)))
    return any(count > 1 for part, count in parts.items() if part)


def _most_hold(texts: Sequence[str], mark: str) -> bool:
    return 2 * sum(lists.splits(text, mark) for text in texts) > len(texts)


def _are_bracketed(texts: Sequence[str]) -> bool:
    bracketed = [text for text in texts if lists.is_bracketed(text)]
    return 2 * len(bracketed) > len(texts) or any(map(lists.is_surely_list, bracketed))


def _of_texts(
    shape: Shape, texts: list[str], repeats: float, reading: Reading, delimiter: str | None
) -> Shape:
    """A text cell is one element, or a list of them. `repeats` is the share of repeated ids."""
    long, separator = reading.shape == "long", reading.separator
    if lists.are_from_r(texts):
        return shape._replace(from_r=True, grouped=long)
    if _are_bracketed(texts):
        return shape._replace(bracketed=True, grouped=long)
    if separator == delimiter and not any(str(separator) in text for text in texts):
        separator = None  # It was meant for the columns.
    if reading.shape:
        separator = separator or (None if long else lists.find_separator(texts))
        return shape._replace(grouped=long, separator=separator)
    if separator:
        return shape._replace(grouped=repeats > FEW_REPEATS, separator=separator)
    if repeats > FEW_REPEATS:
        for mark in "|;,":
            if _most_hold(texts, mark) and (delimiter in (mark, None) or _parts_recur(texts, mark)):
                raise _list_or_element(texts, mark, "ids repeat, and ")
        return shape._replace(grouped=True)
    separator = lists.find_separator(texts)
    # A comma or a line end in a few cells is as likely to be part of a name: "salt, coarse".
    if separator in (",", "\n") and 2 * lists.marks_in(texts, separator)[separator] < len(texts):
        if repeats:
            separator = None
        elif not _parts_recur(texts, separator):
            raise _list_or_element(texts, separator)
    return shape._replace(separator=separator, grouped=not separator)


def _list_or_element(texts: Sequence[str], mark: str, context: str = "") -> InvalidInput:
    example = next(text for text in texts if lists.splits(text, mark))
    return InvalidInput(
        f"{context}{shown(example)} could be one element or a list; {use('shape', 'long')} to keep "
        f"it whole, or {use('separator', spelt(mark))} to split it"
    )


def _share_of_repeats(columns: dict[str, Column], ids: Sequence[str]) -> float:
    keys = list(zip(*(map(str, values_of(columns[name])) for name in ids), strict=True))
    return 1 - len(set(keys)) / len(keys) if keys else 0


def _of_column(shape: Shape, tables: Tables, reading: Reading, vectors: bool | None) -> Shape:
    """How the cells of the column of elements hold them."""
    columns, name, long = tables.sample.columns, str(shape.elements), reading.shape == "long"
    values = _filled(columns[name])
    if first := _first_vectors(values, False if shape.field else vectors):
        is_alone = not _is_list(first[0])
        if (dim := len(first if is_alone else first[0])) or vectors:
            grouped = long or (is_alone and bool(shape.ids))
            return shape._replace(dim=dim, grouped=grouped, bracketed=True)
    if vectors:
        if any(values):
            raise InvalidInput(f"{shown(values[0])} is not a vector, or a list of vectors")
        return shape._replace(grouped=long, bracketed=True)
    if not values and tables.untyped and reading.shape is None:
        raise InvalidInput(
            f"{shown(name)} is empty in the first rows; name another column with "
            f"{option('elements')}, or say how it holds them with {option('shape')}"
        )
    if any(map(_is_list, values)) or not (values or tables.untyped):
        return shape._replace(grouped=long, lists=True)
    texts = [str(value).strip() for value in values]
    repeats = _share_of_repeats(columns, shape.ids)
    if any(isinstance(value, dict) for value in values):
        return shape._replace(grouped=long or (not reading.shape and repeats > FEW_REPEATS))
    return _of_texts(shape, texts, repeats, reading, tables.delimiter)


def _check_objects(shape: Shape, column: Column) -> None:
    """Where elements are objects, one of their fields has to stand for them."""
    for value in _filled(column[:100]):
        with suppress(ValueError):
            value = lists.bracketed_list(value) if shape.bracketed and type(value) is str else value
        if isinstance(first := next(iter(cells.picked(value, None)), None), dict):
            try:
                list(map(cells.name_of, cells.picked(first, shape.field)))
            except ValueError:
                raise InvalidInput(
                    f"the elements in {shown(shape.elements)} are objects; name the field to read "
                    f"with {option('element_field')}: {listed(_paths(first))}"
                ) from None
            return


def _paths(item: dict[Any, Any]) -> Iterator[str]:
    for name, value in item.items():
        inner = next(iter(cells.picked(value, None)), None)
        paths = list(_paths(inner)) if isinstance(inner, dict) else []
        yield from [f"{name}.{path}" for path in paths] or [str(name)]


def _texts_of(column: Column) -> list[str] | None:
    """None if it holds something else. Times count, since they may be dates at midnight."""
    if not isinstance(column, list) and pa.types.is_nested(column.type):
        return None
    values = _filled(column)
    if not all(isinstance(value, str | datetime.datetime) for value in values):
        return None
    return [cells.as_seen(str(cells.as_written(value))).strip() for value in values]


def _forms(
    names: Sequence[str], tables: Tables, reading: Reading, warnings: list[str]
) -> dict[str, Form]:
    columns = tables.sample.columns
    as_text = {find_column(name, list(columns), "as_text") for name in reading.as_text}
    sampled = {name: _texts_of(columns[name]) for name in names if name not in as_text}
    fits = {
        name: Fit(Counter(texts), reading)
        for name, texts in sampled.items()
        if texts or (tables.untyped and texts is not None)
    }
    further = islice(tables.pieces(), FURTHER_PIECES)
    while undecided := [name for name in fits if fits[name].is_undecided]:
        if not (piece := next(further, None)):
            break
        more = piece.parse().columns
        for name in undecided:
            texts = _texts_of(more.get(name, [])) or ()
            fits[name] = Fit(fits[name].counts + Counter(texts), reading)
    decision = Decision(fits, reading, tables.delimiter, typed=not tables.untyped)
    warnings += decision.warnings
    for name in sampled:
        values = _filled(columns[name][:DOUBTED_ROWS])
        if isinstance(form := decision.forms.get(name), NumberForm):
            values = list(map(form.read, values))
        warnings += doubts_of_numbers(name, values)
    return decision.forms


def _id_columns(tables: Tables, reading: Reading) -> list[str]:
    columns = tables.sample.columns
    if not len(tables.sample.lines):
        for line, fault in tables.sample.faults.items():
            raise InvalidInput(f"{tables.unit} {line}: {fault}")
        raise InvalidInput("holds no sets")
    ids = [find_column(name, list(columns), "id") for name in reading.id]
    if not ids and plain(reading.elements or "") != "id":
        ids = [name for name in columns if plain(name) == "id"][:1]
    return ids


def find_texts(tables: Tables, reading: Reading, warnings: list[str]) -> Shape:
    """For a table in which each row is a document."""
    if reading.elements or reading.shape or reading.skip or reading.element_field:
        raise InvalidInput(
            f"a document has a text, not elements; name its column with {option('text')} alone"
        )
    ids = _id_columns(tables, reading)
    others = [name for name in tables.sample.columns if name not in ids]
    if reading.text is None and len(others) != 1 and TEXT not in map(plain, others):
        raise InvalidInput(
            f"name the column that holds the texts with {option('text')}: {listed(others)}"
        )
    text = find_column(reading.text or (others[0] if len(others) == 1 else TEXT), others, "text")
    forms = _forms([name for name in others if name != text], tables, reading, warnings)
    return Shape(ids, text, untyped=tables.untyped, forms=forms, is_text=True)


def find_shape(
    tables: Tables, reading: Reading, vectors: bool | None, warnings: list[str]
) -> Shape:
    """`vectors` says whether the elements are, if that is known."""
    columns, ids = tables.sample.columns, _id_columns(tables, reading)
    others = {name: column for name, column in columns.items() if name not in ids}
    elements = _elements_column(tables, others, ids, reading)
    shape = Shape(ids, elements, field=reading.element_field, tidy=True, untyped=tables.untyped)

    if shape.elements is None:
        shape = shape._replace(flags=cells.flag_columns(others), grouped=reading.shape == "long")
        if not shape.flags or vectors:
            raise InvalidInput(f"none of {listed(others)} is a column of 0 and 1")
    else:
        shape = _of_column(shape, tables, reading, vectors)
        _check_objects(shape, columns[str(elements)])
        if shape.grouped and not ids:
            raise InvalidInput(
                f"each row has one element in {shown(shape.elements)}; name the column that says "
                f"whose it is with {option('id')}, or {use('shape', 'list')} if each row is a set"
            )
    used = {shape.elements, *shape.flags}
    metadata = [name for name in others if name not in used]
    return shape._replace(forms=_forms(metadata, tables, reading, warnings))
