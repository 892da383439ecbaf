"""How each file is to be read, decided from its first rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from enfold.corpus.advice import blaming, option, use
from enfold.corpus.formats.opening import open_tables
from enfold.corpus.formats.pieces import ELEMENTS, Tables
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.reading import Reading, ShapeName, Understood
from enfold.corpus.shapes import TEXT, Shape, find_shape, find_texts
from enfold.schema.collections import MAX_DIM, Settings
from enfold.schema.errors import InvalidInput


class FilePlan(NamedTuple):
    source: InputFile
    tables: Tables
    shape: Shape
    warnings: Sequence[str] = ()
    folders: tuple[str, ...] = ()  # under which documents have their paths as ids
    unread: frozenset[str] = frozenset()  # the other paths there, without their last ending
    faults: Mapping[str, str] = {}  # of the documents that cannot be read, by their ids

    @property
    def understood(self) -> Understood:
        shape, columns = self.shape, list(self.tables.sample.columns)
        name: ShapeName = "long" if shape.grouped else "one-hot" if shape.flags else "list"
        if name == "list" and self.tables.untyped and shape.lists:
            name = "rows"
        rows = "" if self.tables.unit == "file" else f". {shape.describe(columns)}"
        return Understood(
            file=self.source.name,
            description=self.tables.description + rows,
            columns=[column for column in columns if name != "rows" or column != ELEMENTS],
            id=list(shape.ids),
            elements=None if name == "rows" else shape.elements,
            shape=name,
            separator=self.tables.delimiter if name == "rows" else shape.separator,
        )


def _plan(source: InputFile, reading: Reading, kind: str | None) -> FilePlan:
    # Documents come only in tables with a header, which is found by a column's name.
    expected = {"headings": (TEXT,)} if kind == "document" else {"phrases": kind == "text"}
    with blaming(source.name):
        tables = open_tables(source, reading.model_copy(update=expected))
        warnings = list(tables.warnings)
        if kind == "document":
            shape = find_texts(tables, reading, warnings)
        elif reading.text is not None:
            raise InvalidInput(
                f"{option('text')} is for documents; {use('kind', 'document')}, or name the "
                f"column with {option('elements')}"
            )
        else:
            shape = find_shape(tables, reading, kind == "vector" if kind else None, warnings)
        if (shape.dim or 0) > MAX_DIM:
            raise InvalidInput(f"its vectors have {shape.dim:,} numbers; the most is {MAX_DIM:,}")
    # A workbook would otherwise stay in memory, and so would each of many files' samples.
    sample = tables.sample._replace(columns=dict.fromkeys(tables.sample.columns))
    return FilePlan(source, tables._replace(sample=sample), shape, warnings)


def make_plans(
    sources: Sequence[InputFile], reading: Reading, known: dict[str, Any]
) -> tuple[list[FilePlan], Settings]:
    """Also the settings by which elements are checked: those `known`, and what the files show."""
    plans = [_plan(source, reading, known.get("kind")) for source in sources]
    for plan in plans[1:]:
        first = plans[0].shape
        if (plan.shape.grouped, bool(plan.shape.ids)) != (first.grouped, bool(first.ids)):
            raise InvalidInput(
                f"{plan.source.name} does not hold its sets as {plans[0].source.name} does; "
                f"{use('shape')} and {option('id')}, or index the files one by one"
            )
    dim = next((plan.shape.dim for plan in plans if plan.shape.dim), None)
    found: dict[str, Any] = {"kind": "vector", "dim": dim} if dim else {}
    given = {name: value for name, value in known.items() if value is not None}
    return plans, Settings.model_construct(**found | given).completed()
