"""What one cell means: an id, a list, a yes or no, or a value of metadata."""

import ast
import csv
import datetime
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from enfold.corpus.advice import use
from enfold.corpus.formats.pieces import Column
from enfold.corpus.reading import spelt
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

_YES = dict.fromkeys(["1", "true", "t", "yes", "y", "x"], True)
_FLAGS = _YES | dict.fromkeys(["0", "false", "f", "no", "n"], False)
_NEEDLESS_DIGITS = re.compile(r"(?<=^[01])([.,]0+)?(e[-+]?0+)?$")
_NO_ITEM = ("", "null", "NULL", "None", "nan")
_BRACKETS = ("[]", "{}", "()")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]""")
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(\.[0-9]+)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")


def values_of(column: Column) -> list[Any]:
    values: list[Any] = column if isinstance(column, list) else column.to_pylist()
    return values


class Distinct(NamedTuple):
    """A column without its repeats, so that work is done once a value."""

    values: list[Any]
    places: Array  # of each row's value among them


def distinct(column: Column) -> Distinct:
    if isinstance(column, list) or pa.types.is_nested(column.type):
        return Distinct(values_of(column), np.arange(len(column)))
    if pa.types.is_null(column.type):
        return Distinct([None], np.zeros(len(column), np.int32))
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    encoded = column.dictionary_encode(null_encoding="encode")
    return Distinct(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_written(value: object) -> object:
    """Whole numbers and dates as the texts that they stand for in an id or a token."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)
    if isinstance(value, bytes):
        return value.decode()
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value


def _yes_or_no(value: object) -> bool | None:
    return _FLAGS.get(_NEEDLESS_DIGITS.sub("", str(value).strip().lower()))


def flag(value: object) -> bool:
    found = False if is_blank(value) else _yes_or_no(value)
    if found is None:
        raise ValueError(f"must be 0 or 1, not {shown(value)}")
    return found


def flag_columns(columns: dict[str, Column]) -> list[str]:
    """Those that say yes or no. One with a stray value counts, so that its row is reported."""
    found, empty, blanks = set(), set(), False
    for name, column in columns.items():
        values, places = distinct(column)
        counts = np.bincount(places, minlength=len(values)).tolist()
        read = {True: 0, False: 0, None: 0}
        for value, count in zip(values, counts, strict=True):
            if not is_blank(value):
                read[_yes_or_no(value)] += count
        if not any(read.values()):
            empty.add(name)
        elif not read[None] or (read[False] and read[True] + read[False] > read[None]):
            found.add(name)
            blanks |= not read[False] and read[True] < len(places)
    return [name for name in columns if name in found or (blanks and name in empty)]


def commonest_separator(texts: Sequence[str], candidates: str) -> str | None:
    """Earlier candidates are rarer inside elements, and so win unless they are seldom used."""
    counts = {mark: count for mark in candidates if (count := sum(mark in text for text in texts))}
    most = max(counts.values(), default=0)
    present = [mark for mark, count in counts.items() if count > most / 20]
    if present and counts[present[0]] < most / 2:
        first, second = spelt(present[0]), spelt(max(present, key=counts.__getitem__))
        raise InvalidInput(
            f"either {first} or {second} could separate its elements; "
            f"{use('separator', first)}, or {use('separator', second)}"
        )
    return present[0] if present else None


def is_bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in _BRACKETS


def bracketed_list(text: str, of_numbers: bool = False) -> list[Any]:
    """A list as JSON, Python, NumPy or PostgreSQL writes it."""
    text = text.strip()
    if not is_bracketed(text):
        raise ValueError(f"{shown(text)} is not a list in brackets, as the others are")
    inner = text[1:-1]
    if not (of_numbers or re.search(r"""(^|,)\s*["'\[]""", inner)):
        items = inner.split(None if re.fullmatch(r"[\d\s]+", inner) else ",")
        return [item.strip() for item in items if item.strip() not in _NO_ITEM]
    with suppress(ValueError):
        if isinstance(parsed := from_json(text), list):
            return parsed
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy leaves out the commas, and Python would join such neighbours into one text.
        if not _QUOTED.sub("", inner).strip():
            inner = ",".join(_QUOTED.findall(inner))
        with warnings.catch_warnings(action="ignore"):
            return list(ast.literal_eval(f"[{inner}]"))
    if text[0] == "{" and "'" not in inner and ":" not in inner:
        return next(csv.reader([inner], escapechar="\\"))
    raise ValueError(f"{shown(text)} is not a JSON or Python list")


def separated_list(text: str, separator: str) -> list[str]:
    """An item in quotes may hold the separator."""
    if '"' in text and separator != "\n":
        with suppress(csv.Error):
            return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    return text.split(separator)


def number(text: str, point: str = ".") -> int | float | None:
    """None for what would not survive as a number: 007, 1e999, or twenty digits."""
    if point != "." and "." in text:
        return None
    found = _NUMBER.fullmatch(text.replace(point, ".").replace("−", "-"))
    if not found or len(text) > 24:
        return None
    if not any(found.groups()):
        return int(found[0])
    value = float(found[0])
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def typed_text(point: str | None) -> Callable[[Any], Any]:
    """Reads a text cell as metadata. `point` is the decimal mark in a column of numbers."""

    def read(text: str) -> Any:
        if point and (value := number(text, point)) is not None:
            return value
        text = unicodedata.normalize("NFC", text)
        if text == "[]" or text.startswith(("['", '["')):
            with suppress(ValueError):
                return bracketed_list(text)
        return text

    return read


def json_value(value: object) -> object:
    """What JSON lacks and Parquet has."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)
