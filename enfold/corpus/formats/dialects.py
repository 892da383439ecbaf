"""Which character is between the cells of a text file. Nothing else guesses that.

Unless the user or the file says, it is the one of tab, bar, semicolon and comma that passes the
first of these tests:

1. It splits a row into the columns that are named.
2. It splits the rows into equal numbers of cells, and no other does so for those rows and more.
3. It is on more lines than any other, and those that come before it are on hardly any.

If two pass, the reading stops. If none is in the file, spaces are between the cells.
"""

import re
from collections import Counter
from collections.abc import Iterable

from enfold.corpus.advice import use
from enfold.corpus.formats.grids import EVEN_ROWS, Grid, split
from enfold.corpus.formats.headers import find_header
from enfold.corpus.formats.pieces import ELEMENTS, SAMPLE_ROWS
from enfold.corpus.formats.text import FileBlock
from enfold.corpus.reading import Reading, spelt
from enfold.corpus.values.lists import marks_in, unclear_mark
from enfold.schema.errors import InvalidInput

MARKS = "\t|;,"  # the least likely inside an element first
TRIED_LINES = 500  # that are split by each mark


def _by_header(top: FileBlock, grids: dict[str, Grid], reading: Reading) -> list[str]:
    """The marks under which a row has the most of the named columns."""
    names = reading.wanted or [ELEMENTS]
    headers = {mark: found for mark, grid in grids.items() if (found := find_header(grid, names))}
    if wide := {mark: header.named for mark, header in headers.items() if len(header.cells) > 1}:
        return [mark for mark in wide if wide[mark] == max(wide.values())]
    # Names may hold spaces, so a space delimits only a header that has no mark.
    spaced = reading.named and not headers and find_header(split(top, " "), names)
    if spaced and set(MARKS).isdisjoint("".join(spaced.cells)):
        return [" "]
    # A header of one column shows no mark, and the cells under it are to stay whole.
    return ["\t"] if any(reading.wanted or not header.place for header in headers.values()) else []


def _even_lines(grid: Grid) -> set[int]:
    """Those of the rows that have the usual number of cells; none, unless they make a table."""
    widths = dict(zip(grid.lines.tolist(), grid.cells.value_lengths().to_pylist(), strict=True))
    widths |= dict.fromkeys(grid.faults, 0)
    [(usual, _)] = Counter(widths.values()).most_common(1) or [(0, 0)]
    even = {line for line, width in widths.items() if width == usual > 1}
    top = min(even, default=0)  # A title may be above it.
    below = sum(line >= top for line in widths)
    return even if len(even) >= EVEN_ROWS * below and 2 * len(even) > len(widths) else set()


def _by_width(grids: dict[str, Grid], marks: Iterable[str]) -> list[str]:
    even = {mark: _even_lines(grids[mark]) for mark in marks}
    return [m for m in even if even[m] and not any(even[m] < other for other in even.values())]


def _by_lines(lines: list[str], format: str | None, reading: Reading) -> str:
    flag = "delimiter" if reading.wanted else "separator"
    counts = marks_in(lines, MARKS)
    mark, *others = counts or [{"csv": ",", "tsv": "\t"}.get(str(format), " ")]
    if rivals := [other for other in others if counts[other] >= counts[mark]]:
        raise unclear_mark(mark, rivals[0], flag)
    spaced = sum(" " in line for line in lines) if format == "lines" else 0
    if 2 * counts.get(mark, 0) < spaced and (counts or reading.phrases):
        raise InvalidInput(
            f"it is unclear whether spaces separate its elements; {use(flag, 'space')}, or "
            f"{use(flag, spelt(mark if counts else ','))} if elements may hold spaces"
        )
    return mark


def find_delimiter(sample: FileBlock, format: str | None, reading: Reading) -> str:
    top = sample.first(TRIED_LINES)
    grids = {mark: split(top, mark) for mark in MARKS}
    marks = _by_header(top, grids, reading) if reading.header else []
    if not marks and format == "tsv" and "\t" in sample.text and not reading.separator:
        marks = ["\t"]
    # Where each row is a set, what is between its elements is also between its cells.
    asked = None if reading.elements or reading.headings else reading.separator
    are_sets = reading.shape == "rows" or (asked and asked in sample.first(1).text)
    if len(marks) != 1 and not are_sets:
        marks = _by_width(grids, marks or MARKS) or marks
    if asked and asked != "\n" and (asked in marks or not marks):
        return asked
    if len(marks) > 1:
        raise unclear_mark(marks[0], marks[1], "delimiter")
    margin = " \t" if format == "lines" else " "
    unquoted = re.sub(r'"[^"]*"', "_", sample.first(SAMPLE_ROWS).text).split("\n")
    filled = [line.strip(margin) for line in unquoted if line.strip()]
    return marks[0] if marks else _by_lines(filled, format, reading)
