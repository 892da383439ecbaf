"""What every format is read into: tables of a few megabytes, which any process can parse."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from enfold.corpus.advice import option
from enfold.corpus.reading import UnclearFile
from enfold.schema.arrays import Array, offsets_of
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

PIECE_BYTES = 1 << 22
SAMPLE_BYTES = 1 << 20
SAMPLE_ROWS = 5_000

ELEMENTS = "elements"
"""The column that holds them unless the user names another."""

Column: TypeAlias = Any
"""An Arrow array, or a list of JSON values."""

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


def plain(name: str) -> str:
    """A column's name without regard to case or stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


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
        raise UnclearFile(
            f"{option(named_by)}: there is no column {shown(name)} among {listed(columns)}", columns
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
