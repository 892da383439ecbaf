"""A look at a file's columns, for the user to pick those that hold the ids and the elements."""

import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from enfold.corpus.formats.opening import open_tables
from enfold.corpus.formats.sources import unpacked
from enfold.corpus.reading import Reading
from enfold.corpus.values.cells import is_blank, values_of
from enfold.schema.errors import InvalidInput

MOST_COLUMNS = 500
MOST_CELLS = 4  # of each
LONGEST_CELL = 60  # characters
PROSE_WORDS = 8


class ShownColumn(BaseModel):
    name: str
    cells: list[str]  # the first few
    is_prose: bool = Field(exclude=True)


def _is_prose(cell: object) -> bool:
    """Lists of elements can be as long, but they do not end as sentences do."""
    return (
        isinstance(cell, str)
        and len(cell.split()) >= PROSE_WORDS
        and cell.rstrip().rstrip("\"'\u201d\u2019)").endswith((".", "!", "?"))
    )


def _sample(path: Path, reading: Reading) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="enfold-") as scratch:
        source = unpacked([path], Path(scratch), reading.most_bytes)[0]
        if reading.header:
            with suppress(InvalidInput):  # The columns that were picked may be another file's.
                return open_tables(source, reading).sample.columns
        # With no header, a file has columns only once one of them is named.
        unpicked = {"id": (), "elements": None if reading.header else "1"}
        return open_tables(source, reading.model_copy(update=unpicked)).sample.columns


def columns_of(path: Path, reading: Reading) -> list[ShownColumn]:
    """None if the file cannot be opened as a table, for which the preview gives the reason."""
    try:
        columns = _sample(path, reading)
    except InvalidInput:
        return []
    shown = []
    for name, column in islice(columns.items(), MOST_COLUMNS):
        filled = [value for value in values_of(column[:MOST_CELLS]) if not is_blank(value)]
        cells = [str(value)[:LONGEST_CELL] for value in filled]
        is_prose = 2 * sum(map(_is_prose, filled)) > len(filled)
        shown.append(ShownColumn(name=name, cells=cells, is_prose=is_prose))
    return shown
