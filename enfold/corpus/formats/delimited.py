"""CSV, TSV and plain lines."""

import re
from collections.abc import Iterator
from functools import partial

from enfold.corpus.advice import use
from enfold.corpus.formats.dialects import find_delimiter
from enfold.corpus.formats.grids import Cells, split, whole_rows
from enfold.corpus.formats.headers import find_layout
from enfold.corpus.formats.pieces import SAMPLE_BYTES, SAMPLE_ROWS, Piece, Table, Tables
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import FileBlock, blocks
from enfold.corpus.reading import Reading, spelt
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\W*?\n')  # a line that only names the delimiter
_MINING_FORMATS = {
    "SPMF's utilities": re.compile(r"\d[\d ]*: ?-?[\d.]+ ?: ?[-\d. ]+(:\d+)?"),
    "SPMF's marks of a sequence": re.compile(r"\d.* -1 -2"),
    "SPMF's counts of a pattern": re.compile(r"\d.* #(SUP|UTIL): .*"),
    "a label and values, as for LIBSVM,": re.compile(r"[\d.,]+( \d+:[-+\d.e]+)+"),
}


def _refuse_mining_formats(sample: FileBlock) -> None:
    """Data mining tools put more than items on a line, and all of it would pass for elements."""
    lines = enumerate(sample.first(SAMPLE_ROWS).text.split("\n"), sample.line)
    data = {number: line.strip() for number, line in lines if line.strip()[:1].isalnum()}
    for what, form in _MINING_FORMATS.items():
        found = [number for number, line in data.items() if form.fullmatch(line)]
        if 2 * len(found) > len(data):
            raise InvalidInput(
                f"line {found[0]}: {shown(data[found[0]])} has {what} besides its items; take "
                f"them out, or {use('shape', 'rows')} to read every word as an element"
            )


def _parse(block: FileBlock, delimiter: str, cells: Cells) -> Table:
    return cells.table(split(block, delimiter, cells))


def open_delimited(source: InputFile, reading: Reading) -> Tables:
    after = reading.skip_lines or 0
    sample = next(blocks(source, reading.encoding, after, SAMPLE_BYTES), FileBlock(1, "", 1))
    if not (reading.shape or reading.wanted):
        _refuse_mining_formats(sample)
    hint = _EXCEL_HINT.match(sample.text)
    stated = reading.delimiter or (hint and hint[1])
    delimiter = stated or find_delimiter(sample, source.format, reading)
    after += bool(hint)
    grid = split(sample.after(after), delimiter)
    layout = find_layout(grid, reading, after, may_be_table=delimiter != " ")
    body = split(sample.after(layout.after), delimiter, layout.cells)

    def pieces() -> Iterator[Piece]:
        for block in whole_rows(blocks(source, reading.encoding, layout.after), delimiter):
            yield Piece(partial(_parse, block, delimiter, layout.cells), block.share)

    return Tables(
        f"text split by {spelt(delimiter)}, with {layout.description}",
        "line",
        layout.cells.table(body.first(SAMPLE_ROWS)),
        pieces,
        untyped=True,
        delimiter=delimiter,
    )
