"""What every format is read into: tables of a few megabytes, which any process can parse."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from enfold.corpus.advice import option
from enfold.corpus.values.cells import Column, plain, values_of
from enfold.schema.arrays import Array, offsets_of
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

PIECE_BYTES = 1 << 22
SAMPLE_BYTES = 1 << 20
SAMPLE_ROWS = 5_000

ELEMENTS = "elements"
"""The column that holds them unless the user names another."""

ABSENT = float("nan")
"""In a list of JSON values, a field that an object lacks. It is blank, and known by identity."""

Faults: TypeAlias = dict[int, str]
"""What is wrong, by line."""


class Table(NamedTuple):
    lines: Array  # where each row starts in its file
    columns: dict[str, Column]
    faults: Faults  # of rows that could not be parsed, and are not in the columns


class Piece(NamedTuple):
    parse: Callable[[], Table]  # can be pickled
    share: float  # of the file, up to the end of this piece


class Tables(NamedTuple):
    """A file, opened."""

    description: str
    unit: str  # what `Table.lines` counts
    sample: Table
    pieces: Callable[[], Iterator[Piece]]
    untyped: bool = False  # every cell is a text
    delimiter: str | None = None
    warnings: Sequence[str] = ()


def records_of(tables: Tables) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's place and its cells by column, for a table that may have no bad row."""
    for piece in tables.pieces():
        table = piece.parse()
        for line, fault in sorted(table.faults.items()):
            raise InvalidInput(f"{tables.unit} {line}: {fault}")
        rows = zip(table.lines.tolist(), *map(values_of, table.columns.values()), strict=True)
        for line, *cells in rows:
            yield f"{tables.unit} {line}", dict(zip(table.columns, cells, strict=True))


def listed(names: Iterable[str], most: int = 16) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def find_column(name: str, columns: Sequence[str], named_by: str) -> str:
    """`named_by` is the option whose value `name` is."""
    alike = [column for column in columns if plain(column) == plain(name)]
    if alike.count(name) == 1:
        return name
    if not alike:
        raise InvalidInput(
            f"{option(named_by)}: there is no column {shown(name)} among {listed(columns)}"
        )
    if len(alike) > 1:
        raise InvalidInput(
            f"{option(named_by)}: {len(alike)} columns are named {shown(name)}; rename one"
        )
    return alike[0]


class FlatLists(NamedTuple):
    offsets: Array
    values: Column

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)


def flattened(lists: Any) -> FlatLists:
    """Of an Arrow array of lists. A null is an empty list."""
    return FlatLists(offsets_of(lists.value_lengths().fill_null(0).to_numpy()), lists.flatten())


def lists_of(offsets: Array, values: Any) -> Any:
    return pa.LargeListArray.from_arrays(pa.array(offsets, pa.int64()), values)
