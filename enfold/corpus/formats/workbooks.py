"""Workbooks. A sheet has about a million rows at most, and is held in memory while it is read."""

import datetime
from collections.abc import Iterator
from functools import partial
from itertools import compress, count, islice
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from enfold.corpus.advice import option
from enfold.corpus.formats.grids import Cells, Grid
from enfold.corpus.formats.headers import HEADER_WITHIN, find_header, find_layout
from enfold.corpus.formats.pieces import ELEMENTS, SAMPLE_ROWS, Piece, Table, Tables, listed
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.zeros import Padded, padded_cells
from enfold.corpus.reading import Reading
from enfold.corpus.sizes.room import try_reading
from enfold.corpus.values.cells import plain
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

CELLS_PER_PIECE = 1 << 18
_FORMATS_UNSEEN = "A number that it shows with leading zeros is read without; xlsx keeps them."


class _Row(NamedTuple):
    number: int
    cells: list[Any]


def _text(value: object) -> str:
    """A cell as the same sheet saved as CSV would have it."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value)


def _rows(sheet: CalamineSheet, after: int, padded: Padded) -> Iterator[_Row]:
    if sheet.start:
        # The rows start at the top of the sheet, and at the first column that is used.
        for row in islice(map(_Row, count(1), sheet.iter_rows()), after, None):
            for column, text in padded.get(row.number, {}).items():
                row.cells[column - sheet.start[1]] = text
            yield row


def _grid(rows: list[_Row]) -> Grid:
    return Grid.of((number, list(map(_text, row))) for number, row in rows)


def _parse(rows: list[_Row], cells: Cells) -> Table:
    return cells.table(_grid(rows))


def _sheet(book: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    if reading.sheet is not None:
        for name in book.sheet_names:
            if plain(name) == plain(reading.sheet):
                return book.get_sheet_by_name(name)
        raise InvalidInput(
            f"{option('sheet')}: there is no {shown(reading.sheet)} among "
            f"{listed(book.sheet_names)}"
        )
    visible = [tab.name for tab in book.sheets_metadata if tab.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.start]
    if not filled:
        raise InvalidInput("holds no sets")
    tops = (_grid(list(islice(_rows(sheet, 0, {}), HEADER_WITHIN))) for sheet in filled)
    headers = (find_header(top, reading.wanted or [ELEMENTS]) for top in tops)
    named = [header.named if header else 0 for header in headers]
    sheets = list(compress(filled, (found == max(named) for found in named)))
    if len(sheets) > 1:
        names = listed(sheet.name for sheet in sheets)
        raise InvalidInput(f"it has the sheets {names}; choose one with {option('sheet')}")
    return sheets[0]


def open_workbook(source: InputFile, reading: Reading) -> Tables:
    try_reading(source.path, "a workbook", source.room)
    try:
        with source.path.open("rb") as file:
            sheet = _sheet(CalamineWorkbook.from_filelike(file), reading)
    except CalamineError as error:
        raise InvalidInput(f"cannot be read as a workbook ({error})") from None
    formats = padded_cells(source.path, sheet.name)
    padded, warnings = formats or {}, [_FORMATS_UNSEEN] if formats is None else []
    after = reading.skip_lines or 0
    grid = _grid(list(islice(_rows(sheet, after, padded), SAMPLE_ROWS)))
    layout = find_layout(grid, reading, after)

    def pieces() -> Iterator[Piece]:
        rows = _rows(sheet, layout.after, padded)
        while some := list(islice(rows, max(1, CELLS_PER_PIECE // sheet.width))):
            yield Piece(
                partial(_parse, some, layout.cells), some[-1].number / (sheet.total_height + 1)
            )

    description = f"the sheet {shown(sheet.name)}, with {layout.description}"
    sample = layout.cells.table(grid.after(layout.after))
    description = description.replace(" on line ", " in row ")
    return Tables(description, "row", sample, pieces, untyped=True, warnings=warnings)
