"""A review as a matrix: a row for each document, and for each point its verdict and evidence."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO

import regex

from enfold.corpus.outputs import FORMULA
from enfold.schema.verdicts import Evidence, ReviewRow

MOST_CHARACTERS = 32_767  # of a cell, in Excel
_COLOURS = {"met": "C6EFCE", "contradicted": "FFC7CE"}
_UNSHOWN = regex.compile(r"[\s\p{Cc}\ufffe\uffff]+")  # A workbook cannot hold most of these.


def _quoted(evidence: Evidence) -> str:
    text = evidence.plain or evidence.text
    return text if evidence.page is None else f"{text} (p. {evidence.page})"


def _cells(points: Sequence[str], rows: Iterable[ReviewRow]) -> Iterator[list[str]]:
    yield ["id", *(name for point in points for name in (point, f"{point} (evidence)"))]
    for row in rows:
        cells = [row.id]
        for one in row.points:
            cells += [one.verdict, _UNSHOWN.sub(" ", " … ".join(map(_quoted, one.evidence)))]
        yield cells


def _write_csv(file: IO[bytes], points: Sequence[str], rows: Iterable[ReviewRow]) -> None:
    for cells in _cells(points, rows):
        safe = (regex.sub(FORMULA, r"'\1", cell) for cell in cells)
        csv.writer(line := io.StringIO()).writerow(safe)
        file.write(line.getvalue().encode())


def _write_jsonl(file: IO[bytes], _: Sequence[str], rows: Iterable[ReviewRow]) -> None:
    file.writelines(f"{row.model_dump_json()}\n".encode() for row in rows)


def _write_xlsx(file: IO[bytes], points: Sequence[str], rows: Iterable[ReviewRow]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    book, wrapped = Workbook(write_only=True), Alignment(vertical="top", wrap_text=True)
    sheet = book.create_sheet("Review")
    sheet.freeze_panes = "B2"
    for column, width in enumerate([30, *[16, 60] * len(points)], 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    for number, texts in enumerate(_cells(points, rows)):
        cells = []
        for column, text in enumerate(texts):
            cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text)[:MOST_CHARACTERS])
            cell.data_type, cell.alignment = "s", wrapped  # One that starts with = is no formula.
            if not number:
                cell.font = Font(bold=True)
            elif column % 2 and text in _COLOURS:
                cell.fill = PatternFill("solid", start_color=_COLOURS[text])
            cells.append(cell)
        sheet.append(cells)
    book.save(file)


WRITERS: dict[str, Callable[[IO[bytes], Sequence[str], Iterable[ReviewRow]], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
    ".xlsx": _write_xlsx,
}
