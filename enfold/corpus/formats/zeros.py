"""Numbers that a workbook shows with leading zeros, such as a postcode under the format 00000.

The quick reader gives values without their formats, so a slower one is asked where it matters.
"""

import re
import warnings
import zipfile
from collections import defaultdict
from contextlib import closing
from html import unescape
from pathlib import Path
from typing import TypeAlias, TypeGuard

from enfold.schema.errors import InvalidInput

Padded: TypeAlias = dict[int, dict[int, str]]
"""What cells show, by row number and then by column from 0."""

_STYLES = "xl/styles.xml"
_LONGEST_FORMAT = 255  # Excel's own limit
_FORMAT_CODE = re.compile(r"""formatCode=(["'])(.*?)\1""")
_PART = re.compile(r'(?P<digit>[0#])|"(?P<text>[^"]*)"|\\(?P<mark>.)|(?P<sign>[-/() ])|\[[^]]*]|_.')


def _template(code: str) -> list[str | None] | None:
    """None for each digit, among the format's own text. None at all unless it pads with zeros."""
    section = code.partition(";")[0]
    parts = list(_PART.finditer(section))
    digits = "".join(part["digit"] or "" for part in parts)
    whole = "".join(part[0] for part in parts) == section and len(code) <= _LONGEST_FORMAT
    if not whole or "0" not in digits[:-1]:
        return None
    return [
        None if part["digit"] else part["text"] or part["mark"] or part["sign"] or ""
        for part in parts
    ]


def _shown(number: int, template: list[str | None]) -> str:
    digits = list(str(number).zfill(template.count(None)))
    first, text = template.index(None), ""
    for place in reversed(range(len(template))):
        part = template[place]
        text = (
            "".join(digits) if place == first else digits.pop() if part is None else part
        ) + text
    return text


def _is_count(value: object) -> TypeGuard[float]:
    return (type(value) is int or (type(value) is float and value.is_integer())) and value >= 0


def padded_cells(path: Path, sheet: str) -> Padded | None:
    """None unless it is an xlsx, since only the formats of those can be seen."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        styles = archive.read(_STYLES) if _STYLES in archive.namelist() else b""
    codes = (unescape(found[2]) for found in _FORMAT_CODE.finditer(styles.decode(errors="replace")))
    templates = {code: template for code in codes if (template := _template(code))}
    if not templates:
        return {}
    import openpyxl  # It takes long to import, and few workbooks need it.

    padded: Padded = defaultdict(dict)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            book[sheet].reset_dimensions()  # Some programs state them wrongly.
            for number, row in enumerate(book[sheet].iter_rows(), 1):
                for column, cell in enumerate(row):
                    if _is_count(cell.value) and (template := templates.get(cell.number_format)):
                        padded[number][column] = _shown(int(cell.value), template)
    except Exception as error:  # It has no one type for a damaged file.
        raise InvalidInput(f"its number formats cannot be read ({error}); save it again") from None
    return padded
