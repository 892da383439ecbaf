"""CSV, TSV and plain lines."""

import re
from collections.abc import Iterator
from functools import partial

from enfold.corpus.advice import use
from enfold.corpus.formats.grids import LooseCells, NamedCells, split, whole_rows
from enfold.corpus.formats.headers import HEADER_WITHIN, find_layout, header_place
from enfold.corpus.formats.pieces import ELEMENTS, SAMPLE_BYTES, SAMPLE_ROWS, Piece, Table, Tables
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import Block, blocks
from enfold.corpus.reading import Reading, spelt
from enfold.corpus.values.lists import commonest_separator
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

DELIMITERS = "\t|;,"  # the least likely inside an element first
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\W*?\n')
_MINING_FORMATS = {
    "SPMF's utilities": re.compile(r"\d[\d ]*: ?-?[\d.]+ ?: ?[-\d. ]+(:\d+)?"),
    "SPMF's marks of a sequence": re.compile(r"\d.* -1 -2"),
    "SPMF's counts of a pattern": re.compile(r"\d.* #(SUP|UTIL): .*"),
    "a label and values, as for LIBSVM,": re.compile(r"[\d.,]+( \d+:[-+\d.e]+)+"),
}
_QUOTED = re.compile(r'"[^"]*"')


def _of_header(sample: Block, reading: Reading) -> str | None:
    """The delimiter under which some row has the named columns."""
    top = sample._replace(
        text="\n".join(sample.text.split("\n", 4 * HEADER_WITHIN)[:-1] or [sample.text])
    )
    candidates = DELIMITERS + (reading.separator or "").strip("\n") + " " * bool(reading.named)
    widths = {}  # of the header, by delimiter
    for delimiter in candidates:
        grid = split(top, delimiter)
        if (place := header_place(grid, reading.named or [ELEMENTS])) is not None:
            widths[delimiter] = len(grid.cells[place])
    # Names may hold spaces, so a space delimits only where nothing else splits the header.
    by_spaces = widths.pop(" ", 0)
    if by_spaces > max(widths.values(), default=0) and all(n == 1 for n in widths.values()):
        widths[" "] = by_spaces
    # A header of one column has no delimiter to show, and its cells are to stay whole.
    best = max(widths, key=widths.__getitem__, default=None)
    return best if best and (reading.named or widths[best] > 1) else None


def _of_lines(sample: Block, source: InputFile, reading: Reading, texts: bool) -> str:
    if reading.separator and not reading.named and reading.separator != "\n":
        return reading.separator
    lines = _QUOTED.sub("_", sample.text).split("\n")[:SAMPLE_ROWS]
    margin = " " if source.format in ("csv", "tsv") else " \t"
    lines = [line.strip(margin) for line in lines if line.strip()]
    if source.format == "tsv" and any("\t" in line for line in lines):
        return "\t"
    spaced = sum(" " in line for line in lines)
    found = commonest_separator(lines, DELIMITERS)
    if source.format in ("csv", "tsv"):
        return found or ("," if source.format == "csv" else "\t")
    if found is None and not (texts and spaced):
        return " "
    if found is None or sum(found in line for line in lines) < spaced / 2:
        raise InvalidInput(
            f"it is unclear whether spaces separate its elements; {use('separator', 'space')}, or "
            f"{use('separator', spelt(found or ','))} if elements may hold spaces"
        )
    return found


def _refuse_mining_formats(sample: Block) -> None:
    """Data mining tools put more than items on a line, and all of it would pass for elements."""
    lines = [line.strip() for line in sample.text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
    data = {number: line for number, line in enumerate(lines, sample.line) if line[:1].isdigit()}
    for what, form in _MINING_FORMATS.items():
        found = [number for number, line in data.items() if form.fullmatch(line)]
        if 2 * len(found) > len(data) and 2 * len(found) > sum(
            line[:1].isalpha() for line in lines
        ):
            raise InvalidInput(
                f"line {found[0]}: {shown(data[found[0]])} has {what} besides its items; take "
                f"them out, or {use('shape', 'rows')} to read every word as an element"
            )


def _parse(block: Block, delimiter: str, cells: NamedCells | LooseCells) -> Table:
    return cells.table(split(block, delimiter))


def open_delimited(source: InputFile, reading: Reading, texts: bool) -> Tables:
    after = reading.skip_lines or 0
    sample = next(blocks(source, reading.encoding, after, SAMPLE_BYTES), Block(1, "", 1))
    if not (reading.shape or reading.named):
        _refuse_mining_formats(sample)
    if hint := _EXCEL_HINT.match(sample.text):
        delimiter, after, sample = hint[1], after + 1, sample.after(after + 1)
    else:
        named = _of_header(sample, reading) if reading.header else None
        delimiter = named or _of_lines(sample, source, reading, texts)
    grid = split(sample, delimiter)
    layout = find_layout(grid, reading, after, may_be_table=delimiter != " ")

    def pieces() -> Iterator[Piece]:
        for block in whole_rows(blocks(source, reading.encoding, layout.after), delimiter):
            yield Piece(partial(_parse, block, delimiter, layout.cells), block.share)

    return Tables(
        f"text split by {spelt(delimiter)}, with {layout.description}",
        "line",
        layout.cells.table(grid.after(layout.after).first(SAMPLE_ROWS)),
        pieces,
        untyped=True,
        delimiter=delimiter,
    )
