"""Finding the header in the first rows of a grid, or that there is none."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from enfold.corpus.advice import use
from enfold.corpus.formats.grids import Cells, Grid, LooseCells, NamedCells, column_names
from enfold.corpus.formats.pieces import ELEMENTS, SAMPLE_ROWS, find_column
from enfold.corpus.reading import Reading
from enfold.corpus.values.cells import flag_columns, plain
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

HEADER_WITHIN = 50  # rows
TITLE_WITHIN = 10
NUMBERED_FROM = 5
MOST_COLUMNS = 5_000  # where the size is limited: each takes time, however few its rows

_Rows = list[list[str]]
_COUNT = re.compile(r"[0-9]{1,18}")
_LETTER = re.compile(r"[^\W\d]")
_COUNTED = re.compile(r"(\D*)([01])")
_REMARK = re.compile(r"# |```")  # A hashtag has no space.


class GridLayout(NamedTuple):
    cells: Cells
    after: int  # the data follow this line
    description: str


def _rows(grid: Grid, most: int = SAMPLE_ROWS) -> _Rows:
    return [[cell.strip() for cell in row] for row in grid.cells[:most].to_pylist()]


def _usual_width(rows: _Rows) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


class Header(NamedTuple):
    place: int  # among the rows
    cells: list[str]
    named: int  # how many of the names it has


def find_header(grid: Grid, names: Sequence[str]) -> Header | None:
    """The first row with the most of the names. A wider one wins over a title that is a name."""
    wanted = set(map(plain, names))
    rows = enumerate(_rows(grid, HEADER_WITHIN))
    found = [Header(place, row, len(wanted.intersection(map(plain, row)))) for place, row in rows]
    return max(
        (header for header in found if header.named),
        key=lambda header: (header.named, sum(map(bool, header.cells)) > 1),
        default=None,
    )


def _named_cells(names: list[str], widths: list[int], reading: Reading) -> NamedCells:
    if reading.most_bytes is not None and len(names) > MOST_COLUMNS:
        raise InvalidInput(f"has over {MOST_COLUMNS:,} columns; load it with `enfold index`")
    return NamedCells(names, widths)


def _id_places(names: list[str], reading: Reading) -> dict[str, int]:
    return {name: names.index(find_column(name, names, "id")) for name in reading.id}


def _headed(grid: Grid, place: int, reading: Reading) -> GridLayout:
    header, *body = _rows(grid._replace(cells=grid.cells[place:]))
    names, line = column_names(header), int(grid.lines[place])
    ids = _id_places(names, reading)
    if reading.elements is not None:
        find_column(reading.elements, names, "elements")
    description = f"the header on line {line}" + (", under a title that is left out" * bool(place))
    if reading.shape == "rows":
        return GridLayout(LooseCells(ids), line, description)
    widths = {len(names), len(header), max(len(names), _usual_width(body or [header]))}
    return GridLayout(_named_cells(names, sorted(widths), reading), line, description)


def _numbered(rows: _Rows, reading: Reading, after: int) -> GridLayout:
    """With no header, columns go by their numbers."""
    width = _usual_width(rows) if reading.elements else max(map(len, rows))
    names = [str(number) for number in range(1, width + 1)]
    if reading.elements:
        return GridLayout(_named_cells(names, [width], reading), after, "no header")
    return GridLayout(LooseCells(_id_places(names, reading)), after, "no header")


def _likely_header(rows: _Rows) -> int:
    """The first row that is about as full as most are wide. A broken row may be wider."""
    top = rows[:HEADER_WITHIN]
    widths = Counter(len(row) for row in top if len(row) > 1) or Counter([1])
    usual = max(widths, key=lambda width: (widths[width], width))
    full = max(sum(map(bool, row)) for row in top if len(row) == usual)
    return next(place for place, row in enumerate(top) if sum(map(bool, row)) >= 0.75 * full)


def _recurring(rows: _Rows) -> Callable[[Sequence[str]], float]:
    """Tells what share of a row's cells other rows have too. Elements recur; headings do not."""
    holders = Counter(cell for row in set(map(tuple, rows)) for cell in set(row) if cell)
    return lambda row: sum(holders[cell] > 1 for cell in row) / max(1, sum(map(bool, row)))


def _have_gaps(rows: _Rows) -> bool:
    """Padding leaves empty cells only at the end of a row."""
    return any("" in row[: sum(map(bool, row))] for row in rows)


def _words_move(rows: _Rows) -> bool:
    """Elements turn up in any place of a row, and a table's values keep to their columns."""
    places = {(cell, at) for row in rows for at, cell in enumerate(row) if _LETTER.search(cell)}
    return len(places) > len({cell for cell, _ in places})


def _counts(header: list[str]) -> bool:
    if len(header) < 2 or not (first := _COUNTED.fullmatch(header[0])):
        return False
    return all(name == f"{first[1]}{number}" for number, name in enumerate(header, int(first[2])))


def _is_table(grid: Grid, rows: _Rows, place: int) -> bool:
    """Rows of one width are a table, unless they are sets that a spreadsheet has padded."""
    header, *body = rows[place:]
    fitting = [row for row in body if len(row) == len(header)]
    if len(header) < 2 or not fitting:
        return False
    recurring = _recurring(rows)
    if len(fitting) <= 0.75 * len(body):  # Broken rows, or sets of which many have one size.
        worded = all(_LETTER.search(cell) for cell in header if cell)
        below = grid.lines[place : place + TITLE_WITHIN]
        adjoins = below[-1] - below[0] < len(below) + len(grid.faults)  # A title has a gap below.
        headed = worded and adjoins and not recurring(header) and not _words_move(fitting)
        return headed and 2 * len(fitting) >= len(body)
    sizes = {sum(map(bool, row)) for row in body}
    first = header if recurring(rows[0]) == 0 else rows[0]
    padded = not _have_gaps(body) and (len(sizes) > 1 or _words_move(rows))
    return not (padded and recurring(first) >= 0.5)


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


def _under_counting_header(grid: Grid, rows: _Rows, reading: Reading) -> GridLayout | None:
    """Sets that pandas or R has padded, under the header 0,1,2 or V1,V2,V3 and beside its index."""
    indexed = not rows[0][0]
    header, *body = [row[indexed:] for row in rows]
    if reading.shape not in (None, "rows") or reading.skip_lines is not None or not _counts(header):
        return None
    if not body or _usual_width(body) != len(header) or _have_gaps(body):
        return None
    line, padded = int(grid.lines[0]), any("" in row for row in body)
    filled = {cell for row in body for cell in row if cell}
    if not any(map(_LETTER.search, header + list(filled))):
        if padded and header[0] == "0":
            raise InvalidInput(
                f"line {line}: counts from 0, as pandas' header does; {use('skip_lines', line)} to "
                f"leave it out, or {use('skip_lines', 0)} if it is a set"
            )
        return None
    in_words = any(map(_LETTER.search, filled))
    are_sets = (
        padded and (_words_move(body) or not in_words) and not flag_columns({"": list(filled)})
    )
    if not (reading.shape or are_sets):
        return None
    ids = {"id": 0} if indexed else {}
    return GridLayout(LooseCells(ids), line, f"a header on line {line} that counts the columns")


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
    rows, header = _rows(grid), find_header(grid, reading.wanted or ["id", ELEMENTS])
    # A line that cannot be split may be the header. Only a title is above one that has the names.
    for line, fault in grid.faults.items():
        if not rows or (reading.header and line < grid.lines[0] and not header):
            raise InvalidInput(f"line {line}: {fault}")
    if not rows:
        raise InvalidInput("holds no sets")
    if not reading.header:
        return _numbered(rows, reading, after)
    likely = _likely_header(rows)
    if reading.wanted:
        return _headed(grid, header.place if header else likely, reading)
    if counted := _under_counting_header(grid, rows, reading):
        return counted
    if reading.shape == "rows" or not (may_be_table or reading.shape):
        return _loose(grid, rows, reading, after)

    if header and header.named == 2:
        return _headed(grid, header.place, reading)
    names = column_names(rows[likely])
    is_named = ELEMENTS in map(plain, names) and len(names) <= 2
    if reading.shape or is_named or _is_table(grid, rows, likely):
        return _headed(grid, likely, reading)
    if _are_numbered(rows[1:]):
        raise InvalidInput(
            f"its first column counts the rows; {use('no_header')} and {use('id', 1)} if it holds "
            f"ids, or {use('shape', 'rows')} if it holds elements"
        )
    return _loose(grid, rows, reading, after)
