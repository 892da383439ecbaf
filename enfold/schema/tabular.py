"""Replies that hold rows: as pandas and Arrow tables, and as a table in a notebook."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from html import escape
from typing import Any

from pydantic import BaseModel

SHOWN_ROWS = 50
SHOWN_CHARACTERS = 200  # of a cell


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _cell(value: object) -> str:
    text = "" if value is None else value if isinstance(value, str) else _as_json(value)
    return escape(text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…")


def _columns(rows: Sequence[BaseModel], sort: type[BaseModel]) -> dict[str, list[Any]]:
    """One for each field, and then one for each key of the metadata."""
    records = [row.model_dump() for row in rows]
    columns = {
        name: [record.get(name) for record in records]
        for name, field in sort.model_fields.items()
        if name != "metadata" and (field.is_required() or any(name in held for held in records))
    }
    metadata = [record.get("metadata", {}) for record in records]
    keys = dict.fromkeys(key for fields in metadata for key in fields)
    for key in keys:
        name = key
        while name in columns or name in sort.model_fields or (name != key and name in keys):
            name = f"metadata.{name}"
        columns[name] = [fields.get(key) for fields in metadata]
    return columns


class Tabular(BaseModel):
    @abstractmethod
    def _rows(self) -> tuple[Sequence[BaseModel], type[BaseModel]]:
        """With their type, which names the columns even when there are none."""

    def _caption(self) -> str:
        return ""

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. Each key of the metadata is a column."""
        import pandas

        def column(values: list[Any]) -> Any:
            # Beside a null or a fraction, pandas makes floats of integers, which rounds big ones.
            integers = [abs(value) for value in values if type(value) is int]
            would_round = len(integers) < len(values) and max(integers, default=0) > 2**53
            return pandas.Series(values, dtype=object) if would_round else values

        columns = _columns(*self._rows())
        return pandas.DataFrame({name: column(values) for name, values in columns.items()})

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`. A column whose values have no one type holds them as JSON text."""
        import pyarrow

        def array(values: list[Any]) -> Any:
            try:
                return pyarrow.array(values)
            except (pyarrow.ArrowException, OverflowError):
                return pyarrow.array([None if at is None else _as_json(at) for at in values])

        columns = _columns(*self._rows())
        return pyarrow.table({name: array(values) for name, values in columns.items()})

    def _repr_html_(self) -> str:
        rows, sort = self._rows()
        columns = _columns(rows[:SHOWN_ROWS], sort)
        header = "".join(f"<th>{_cell(name)}</th>" for name in columns)
        body = "".join(
            f"<tr>{''.join(f'<td>{_cell(value)}</td>' for value in row)}</tr>"
            for row in zip(*columns.values(), strict=True)
        )
        cut = f"The first {SHOWN_ROWS} of {len(rows):,} rows. " if len(rows) > SHOWN_ROWS else ""
        # The classes keep a notebook from reading text between dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
            f"<p>{escape(cut + self._caption())}</p></div>"
        )
