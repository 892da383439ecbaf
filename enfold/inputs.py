"""What callers hand to `insert`, as the dicts that a backend takes."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput
from enfold.schema.plain import is_missing, plain
from enfold.schema.sets import StoredSet


def several(values: Iterable[Any], field: str) -> Iterable[Any]:
    if isinstance(values, str | bytes | Mapping | StoredSet) or not isinstance(values, Iterable):
        raise InvalidInput(f"{field}: must be a list, even of one")
    return values


def _with_plain_metadata(fields: Any) -> Any:
    if type(fields) is not dict:
        if not isinstance(fields, StoredSet | Mapping):
            return fields
        is_stored, fields = isinstance(fields, StoredSet), dict(fields)
        if is_stored:  # A document's elements are cut from its text again.
            del fields["text" if fields["text"] is None else "elements"]
    if (metadata := fields.get("metadata")) is None:
        return fields
    return fields | {"metadata": plain(metadata)}


def plain_sets(sets: Iterable[Any]) -> Iterable[Any]:
    """Sets or edits. A list stays a list, which can be read twice, and an iterator stays lazy."""
    converted = map(_with_plain_metadata, several(sets, "sets"))
    return list(converted) if isinstance(sets, list | tuple) else converted


def with_plain_filter(options: dict[str, Any]) -> dict[str, Any]:
    if options.get("filter") is None:
        return options
    return options | {"filter": plain(options["filter"], missing=math.nan)}  # NaN is refused.


def is_table(value: object) -> bool:
    sort = type(value)  # Asking a lazy frame for its columns would run it.
    is_stream = hasattr(sort, "__arrow_c_stream__") and not hasattr(sort, "__len__")
    return hasattr(sort, "columns") or is_stream


def _frame(table: Any) -> Any:
    import narwhals

    frame = narwhals.from_native(table, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        return frame.collect()
    if isinstance(frame, narwhals.DataFrame):
        return frame
    return narwhals.from_arrow(table, backend="pyarrow")


def _with_index(frame: Any, id: str) -> Any:
    """A pandas index holds the ids if no column does, unless it only numbers the rows."""
    import narwhals

    index = narwhals.maybe_get_index(frame)
    if index is None or id in frame.columns:
        return frame
    if id in index.names:
        index = index.get_level_values(id)
    elif index.nlevels > 1 or not (
        id == "index" or (id == "id" and (index.name or index.dtype.kind not in "iu"))
    ):
        return frame
    return narwhals.from_native(frame.to_native().assign(**{id: index}))


def _rows(frame: Any, content: str) -> Iterator[dict[Any, Any]]:
    """A float32 in metadata keeps its digits, which under Python's own conversion it would not."""
    types = {name: repr(dtype) for name, dtype in frame.schema.items() if name != content}
    short = {}
    for name in [name for name in types if "Float32" in types[name]]:
        from enfold.corpus.values.cells import widened

        short[name] = widened(frame.get_column(name).to_arrow()).to_pylist()
    for place, row in enumerate(frame.iter_rows(named=True)):
        yield row | {name: values[place] for name, values in short.items()}


def _set_of(row: dict[Any, Any], id: str, field: str, column: str) -> dict[str, Any]:
    fields = {"id": row.pop(id), field: row.pop(column)}
    if is_missing(fields[field]):
        fields[field] = "" if field == "text" else []
    if column == field == "text" and not isinstance(row.get("elements"), str | int | float):
        row.pop("elements", None)  # A table of stored documents lists their passages too.
    metadata = plain({str(column): value for column, value in row.items()})
    if isinstance(metadata.get("metadata"), dict | None):
        metadata |= metadata.pop("metadata", None) or {}
    return fields | {"metadata": metadata}


def table_sets(table: Any, id: str, field: str, content: str) -> Iterator[dict[str, Any]]:
    """A set for each row, whose `field`, its elements or its text, is in the column `content`.

    The other columns, and the objects in one named so, are its metadata.
    """
    from narwhals.exceptions import NarwhalsError

    try:
        frame = _with_index(_frame(table), id)
    except (NarwhalsError, TypeError) as error:
        raise InvalidInput(f"sets: cannot be read as a table: {error}") from None
    if id == content:
        raise InvalidInput(f"{field}: names the same column as id")
    for argument, column in (("id", id), (field, content)):
        if column not in frame.columns:
            raise InvalidInput(
                f"{argument}: the table has no column {shown(column)}; name one of "
                f"{shown(frame.columns)} with {argument}=..."
            )
    return (_set_of(row, id, field, content) for row in _rows(frame, content))
