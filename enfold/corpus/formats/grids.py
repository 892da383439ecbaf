"""Rows of text cells, as delimited files and workbooks have them, and their columns."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enfold.corpus.formats.pieces import ELEMENTS, Faults, Table, flattened, lists_of
from enfold.corpus.formats.text import MAX_LINE, FileBlock
from enfold.corpus.values.cells import as_seen
from enfold.corpus.values.lists import SHIELD, shielded
from enfold.schema.arrays import Array, offsets_of
from enfold.schema.errors import InvalidInput

EVEN_ROWS = 0.9  # the share of a table's rows that are not broken

_SPACES = " \t\xa0\u3000"
_UNCLOSED = "unexpected end of data"
_STRAY = "a quote is not closed until rows later"


class Grid(NamedTuple):
    """It has no blank rows."""

    lines: Array
    cells: Any  # Arrow lists of texts
    faults: Faults

    @classmethod
    def of(cls, rows: Iterable[tuple[int, list[str] | csv.Error]]) -> "Grid":
        lines, cells, faults = [], [], {}
        for line, row in rows:
            if isinstance(row, csv.Error):
                unclosed = str(row) == _UNCLOSED
                faults[line] = "a quote is never closed" if unclosed else f"{row}; check its quotes"
            elif any(map(str.strip, row)):
                lines.append(line)
                cells.append(row)
        return cls(np.array(lines, np.int64), pa.array(cells, pa.list_(pa.string())), faults)

    def after(self, line: int) -> "Grid":
        start = int(np.searchsorted(self.lines, line, "right"))
        faults = {at: fault for at, fault in self.faults.items() if at > line}
        return Grid(self.lines[start:], self.cells[start:], faults)

    def first(self, rows: int) -> "Grid":
        return Grid(self.lines[:rows], self.cells[:rows], self.faults)


def _quoted_rows(
    block: FileBlock, delimiter: str, cells: "Cells | None" = None
) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """A stray quote spoils only its own line: those that it took in are read again."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    text = block.text.replace("\t", " ") if delimiter == " " else block.text
    lines, start = io.StringIO(text).readlines(), 0
    while (first := start) < len(lines):
        rest = map(lines.__getitem__, range(first, len(lines)))
        rows = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in rows:
                end = first + rows.line_num
                if end > start + 1 and cells and cells.are_rows(lines[start:end], row, delimiter):
                    raise csv.Error(_STRAY)
                yield block.line + start, row
                start = end
        except csv.Error as error:
            yield block.line + start, error
            last = first + rows.line_num - 1
            for at in range(start + 1, last):  # One by one, so that no line is read a third time.
                yield from _quoted_rows(FileBlock(block.line + at, lines[at], 0), delimiter)
            start = max(start + 1, last)


def split(block: FileBlock, delimiter: str, cells: "Cells | None" = None) -> Grid:
    """A space as the delimiter stands for any run of white space.

    Rows that are sets are not split inside brackets, as a list in a cell is not.
    """
    if isinstance(cells, LooseCells) and (text := shielded(block.text, delimiter)) != block.text:
        grid = split(block._replace(text=text), delimiter, cells)
        offsets, texts = flattened(grid.cells)
        return grid._replace(
            cells=lists_of(offsets, pc.replace_substring(texts, SHIELD, delimiter))
        )
    if '"' in block.text:
        return Grid.of(_quoted_rows(block, delimiter, cells))
    lines = pc.split_pattern(pa.array([block.text]), "\n").flatten()
    bare = pc.utf8_trim(lines, _SPACES + delimiter)
    filled = np.flatnonzero(pc.binary_length(bare).to_numpy())
    if delimiter == " ":
        # The first is quicker by a third, and the two agree on such text.
        plain = block.text.isascii() and not any(mark in block.text for mark in "\x1c\x1d\x1e\x1f")
        rows = (pc.ascii_split_whitespace if plain else pc.utf8_split_whitespace)(bare.take(filled))
    else:
        rows = pc.split_pattern(lines.take(filled), delimiter)
    return Grid(block.line + filled, rows, {})


def whole_rows(blocks: Iterable[FileBlock], delimiter: str) -> Iterator[FileBlock]:
    """The same text, cut where no quoted cell is open."""
    unfinished = None
    for block in blocks:
        if unfinished:
            block = FileBlock(unfinished.line, unfinished.text + block.text, block.share)
            unfinished = None
        if '"' in block.text:
            rows = _quoted_rows(block, delimiter)
            errors = ((line, row) for line, row in rows if isinstance(row, csv.Error))
            if line := next((line for line, error in errors if str(error) == _UNCLOSED), None):
                unfinished = block.after(line - 1)
                if len(unfinished.text) > MAX_LINE // 2:
                    raise InvalidInput(f"line {line}: a quote is never closed")
                block = block._replace(text=block.text[: -len(unfinished.text)])
        if block.text:
            yield block
    if unfinished:
        yield unfinished


def column_names(header: Sequence[str]) -> list[str]:
    """Up to the last that is given. Those without a name get their number."""
    names = [as_seen(cell).strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    return [name or f"column {number}" for number, name in enumerate(names, 1)]


class NamedCells(NamedTuple):
    """Each row has a cell for each name."""

    names: Sequence[str]
    widths: Sequence[int]  # that a row may have; cells past the names must be empty

    def are_rows(self, lines: list[str], row: list[str], delimiter: str) -> bool:
        """Whether the lines that quotes join into `row` are each a row: the quotes are then stray.

        Prose has a space after its commas, and so differs from the line that starts the row.
        """
        marks = [(text.count(delimiter), text.count(delimiter + " ")) for text in lines]
        [((usual, _), alike)] = Counter(filter(any, marks)).most_common(1) or [((0, 0), 0)]
        is_wide = usual + 1 in self.widths and usual * (alike - 1) > 1
        return is_wide and alike >= EVEN_ROWS * sum(map(bool, map(str.strip, lines)))

    def table(self, grid: Grid) -> Table:
        rows, width = flattened(grid.cells), len(self.names)
        cells = pc.utf8_trim_whitespace(rows.values)
        sizes, starts = rows.sizes, rows.offsets[:-1]
        filled = offsets_of(pc.binary_length(cells).to_numpy() > 0)
        spilling = filled[rows.offsets[1:]] > filled[starts + np.minimum(sizes, width)]
        bad = spilling | ~np.isin(sizes, self.widths)
        faults = grid.faults | {
            line: f"has {size} cells where the table has {width} columns"
            + ("; put quotes around a cell that holds the delimiter" if size > width else "")
            for line, size in zip(grid.lines[bad].tolist(), sizes[bad].tolist(), strict=True)
        }
        # Files that were joined end to end repeat their header.
        rows_kept = np.flatnonzero(~bad)
        repeats = rows_kept if width > 1 else rows_kept[:0]
        for place, name in enumerate(self.names):
            same = pc.equal(cells.take(starts[repeats] + place), name)
            repeats = repeats[same.to_numpy(zero_copy_only=False)]
        rows_kept = np.setdiff1d(rows_kept, repeats, assume_unique=True)
        columns: dict[str, Any] = {}
        for place, name in enumerate(self.names):
            unique = f"{name} (column {place + 1})" if name in columns else name
            columns[unique] = cells.take(starts[rows_kept] + place)
        return Table(grid.lines[rows_kept], columns, faults)


class LooseCells(NamedTuple):
    """Each cell of a row is an element, except for those of the id."""

    id_places: dict[str, int]

    def are_rows(self, lines: list[str], row: list[str], delimiter: str) -> bool:
        return any("\n" in cell and delimiter in cell for cell in row)

    def table(self, grid: Grid) -> Table:
        if not self.id_places:
            return Table(grid.lines, {ELEMENTS: grid.cells}, grid.faults)
        rows = flattened(grid.cells)
        columns, rest = {}, np.ones(len(rows.values), np.bool_)
        for name, place in self.id_places.items():
            at, short = rows.offsets[:-1] + place, rows.sizes <= place
            columns[name] = pc.utf8_trim_whitespace(rows.values.take(pa.array(at, mask=short)))
            rest[at[~short]] = False
        columns[ELEMENTS] = lists_of(offsets_of(rest)[rows.offsets], rows.values.filter(rest))
        return Table(grid.lines, columns, grid.faults)


Cells: TypeAlias = NamedCells | LooseCells
