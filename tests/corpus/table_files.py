"""Making files of sets, and reading them."""

import csv
import io
import zipfile

import openpyxl

from enfold.corpus.load import staged_files
from enfold.corpus.reading import Reading


def read(*paths, settings=None, **flags):
    """[(id, elements, metadata)]"""
    with staged_files(paths, Reading(**flags), settings or {}) as (_, staged):
        return [tuple(fields.values()) for fields in staged.sets()]


def elements_of(*paths, **flags):
    return [(id, elements) for id, elements, _ in read(*paths, **flags)]


def as_csv(rows, **dialect):
    written = io.StringIO()
    csv.writer(written, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return written.getvalue()


def as_workbook(**sheets):
    book, written = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(written)
    return written.getvalue()


def zipped(members):
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return written.getvalue()
