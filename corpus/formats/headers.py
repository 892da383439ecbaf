"""Finding the header in the first rows of a grid, or that there is none."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from enfold.corpus.advice import option, use
from enfold.corpus.cells import flag_columns
from enfold.corpus.formats.grids import Grid, LooseCells, NamedCells, column_names
from enfold.corpus.formats.pieces import ELEMENTS, SAMPLE_ROWS, find_column, listed, plain
from enfold.corpus.reading import Reading, UnclearFile
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

HEADER_WITHIN = 50  # rows
TITLE_WITHIN = 10
NUMBERED_FROM = 5

_Rows = list[list[str]]
_COUNT = re.compile(r"[0-9]{1,18}")
_LETTER = re.compile(r"[^\W\d]")
_REMARK = re.compile(r"# |```")  # A hashtag has no space.


class GridLayout(NamedTuple):
    cells: NamedCells | LooseCells
    after: int  # the data follow this line
    description: str


def _rows(grid: Grid, most: int = SAMPLE_ROWS) -> _Rows:
    return [[cell.strip() for cell in row] for row in grid.cells[:most].to_pylist()]


def _usual_width(rows: _Rows) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def header_place(grid: Grid, names: Sequence[str]) -> int | None:
    """The first row that has all the names. A wider one wins over a title that is one of them."""
    wanted = set(map(plain, names))
    rows = _rows(grid, HEADER_WITHIN)
    found = [place for place, row in enumerate(rows) if wanted <= set(map(plain, row))]
    return min(found, key=lambda place: sum(map(bool, rows[place])) == 1, default=None)


def _headed(grid: Grid, place: int, reading: Reading) -> GridLayout:
    header, *body = _rows(grid._replace(cells=grid.cells[place:]))
    names, line = column_names(header), int(grid.lines[place])
    ids = {name: names.index(find_column(name, names, "id")) for name in reading.id}
    if reading.elements is not None:
        find_column(reading.elements, names, "elements")
    description = f"the header on line {line}" + (", under a title" if place else "")
    if reading.shape == "rows":
        return GridLayout(LooseCells(ids), line, description)
    widths = {len(names), len(header), max(len(names), _usual_width(body or [header]))}
    return GridLayout(NamedCells(names, sorted(widths)), line, description)


def _numbered(rows: _Rows, reading: Reading, after: int) -> GridLayout:
    """With no header, columns go by their numbers."""
    width = _usual_width(rows) if reading.elements else max(map(len, rows))
    names = [str(number) for number in range(1, width + 1)]
    if reading.elements:
        return GridLayout(NamedCells(names, [width]), after, "no header")
    ids = {name: names.index(find_column(name, names, "id")) for name in reading.id}
    return GridLayout(LooseCells(ids), after, "no header")


def _likely_header(rows: _Rows) -> int:
    """The first row that is about as full as the table is wide."""
    filled = [sum(map(bool, row)) for row in rows[:HEADER_WITHIN]]
    return next(place for place, count in enumerate(filled) if count >= 0.75 * max(filled))


def _recurring(rows: _Rows) -> Callable[[Sequence[str]], float]:
    """Tells what share of a row's cells other rows have too. Elements recur; headings do not."""
    holders = Counter(cell for row in set(map(tuple, rows)) for cell in set(row) if cell)
    return lambda row: sum(holders[cell] > 1 for cell in row) / max(1, sum(map(bool, row)))


def _is_table(rows: _Rows, place: int) -> bool:
    """Rows of one width are a table, unless they are sets that a spreadsheet has padded."""
    header, *body = rows[place:]
    if len(header) < 2 or sum(len(row) == len(header) for row in body) <= 0.75 * len(body):
        return False
    sizes = [sum(map(bool, row)) for row in body]
    gaps = any("" in row[:size] for row, size in zip(body, sizes, strict=True))
    places = {(cell, at) for row in rows for at, cell in enumerate(row) if _LETTER.search(cell)}
    words_move = len(places) > len({cell for cell, _ in places})
    first = header if _recurring(rows)(rows[0]) == 0 else rows[0]
    padded = not gaps and (len(set(sizes)) > 1 or words_move)
    return not (padded and _recurring(rows)(first) >= 0.5)


def _title_rows(grid: Grid, rows: _Rows) -> int:
    """How many of the first rows are unlike the sets below them."""
    remarks = [bool(_REMARK.match(" ".join(row))) for row in rows]
    if remarks[0] and not all(remarks):
        return remarks.index(False)
    worded = [any(map(_LETTER.search, row)) for row in rows]
    if worded[0] and not all(worded):
        numbers_from = max(at for at, has_words in enumerate(worded) if has_words) + 1
        if numbers_from <= min(TITLE_WITHIN, len(rows) - 2):
            return numbers_from
    if not worded[0]:
        return 0
    recurring = _recurring(rows)
    shared = [recurring(row) > 0 for row in rows]
    unlike = shared.index(True) if True in shared else 0
    if not 0 < unlike <= TITLE_WITHIN:
        return 0
    gaps = [at for at in range(1, unlike + 1) if grid.lines[at] > grid.lines[at - 1] + 1]
    usual = sum(shared[unlike:]) / len(shared[unlike:])
    if gaps and usual >= 0.5:
        return gaps[-1]
    return unlike if usual >= 0.95 and len(rows) >= 20 else 0


def _are_numbered(rows: _Rows) -> bool:
    """Each row has the next number, and then only words."""
    if len(rows) < NUMBERED_FROM or not all(_COUNT.fullmatch(row[0]) for row in rows):
        return False
    counting = all(int(later[0]) == int(row[0]) + 1 for row, later in pairwise(rows))
    others = [cell for row in rows for cell in row[1:] if cell]
    return counting and bool(others) and all(map(_LETTER.search, others))


def _loose(grid: Grid, rows: _Rows, reading: Reading, after: int) -> GridLayout:
    if reading.skip_lines is None and reading.header and (titles := _title_rows(grid, rows)):
        raise InvalidInput(
            f"line {grid.lines[0]}: {shown(' '.join(rows[0]).strip())} looks like a title or a "
            f"header, not a set; {use('skip_lines', grid.lines[titles - 1])} to leave it out, "
            f"or {use('skip_lines', 0)} to load it"
        )
    return GridLayout(LooseCells({}), after, "no header")


def find_layout(grid: Grid, reading: Reading, after: int, may_be_table: bool = True) -> GridLayout:
    """`grid` holds the first rows that follow line `after`."""
    rows = _rows(grid)
    if not rows:
        for line, fault in grid.faults.items():
            raise InvalidInput(f"line {line}: {fault}")
        raise InvalidInput("holds no sets")
    if not reading.header:
        return _numbered(rows, reading, after)
    likely = _likely_header(rows)
    if reading.named:
        place = header_place(grid, reading.named)
        return _headed(grid, likely if place is None else place, reading)
    if reading.shape == "rows" or not (may_be_table or reading.shape):
        return _loose(grid, rows, reading, after)

    layout = _headed(grid, likely, reading)
    columns = layout.cells.table(grid.after(layout.after).first(SAMPLE_ROWS)).columns
    table = _is_table(rows, likely)
    named = ELEMENTS in map(plain, columns) and (table or len(columns) <= 2)
    if reading.shape or named or (table and len(flag_columns(columns)) > len(columns) / 2):
        return layout
    if table:
        raise UnclearFile(
            f"it looks like a table with the columns {listed(columns)}; name them with "
            f"{option('id')} and {option('elements')}, or {use('shape', 'rows')} if each cell is "
            "an element",
            columns,
        )
    if _are_numbered(rows[1:]):
        raise InvalidInput(
            f"its first column counts the rows; {use('no_header')} and {use('id', 1)} if it holds "
            f"ids, or {use('shape', 'rows')} if it holds elements"
        )
    return _loose(grid, rows, reading, after)
