"""What one cell means: an id, a list, a yes or no, or a value of metadata."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from enfold.schema.arrays import Array
from enfold.schema.base import shown

Column: TypeAlias = Any
"""An Arrow array, or a list of JSON values."""

NAME = "name"
PLACEHOLDERS = frozenset(["none", "null", "nan", "n/a", "na", "#n/a", "-"])

_YES = dict.fromkeys(["1", "true", "t", "yes", "y", "x"], True)
_FLAGS = _YES | dict.fromkeys(["0", "false", "f", "no", "n"], False)
_NEEDLESS_DIGITS = re.compile(r"(?<=^[01])([.,]0+)?(e[-+]?0+)?$")
_GAPS = PLACEHOLDERS | {
    "",
    "?",
    ".",
    "--",
    "–",
    "—",
    "nat",
    "nil",
    "\\n",
    "<na>",
    "n.a.",
    "unknown",
}
_SPREADSHEET_ERROR = re.compile(r"#[^\W\d]+(/[0A-Z])?[!?]|#+")
# No-break spaces, and the marks that have no width and change no letter.
_UNSEEN = str.maketrans("\xa0\u2007\u2009\u202f", "    ", "\xad\u200b\u2060\ufeff")


def values_of(column: Column) -> list[Any]:
    values: list[Any] = column if isinstance(column, list) else column.to_pylist()
    return values


def plain(name: str) -> str:
    """A column's name without regard to case or stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _with_floats_as(type: Any, other: Any) -> Any:
    if pa.types.is_float32(type):
        return other
    if pa.types.is_struct(type):
        return pa.struct(field.with_type(_with_floats_as(field.type, other)) for field in type)
    if pa.types.is_map(type):
        return pa.map_(type.key_field, _with_floats_as(type.item_type, other))
    if pa.types.is_dictionary(type) or hasattr(type, "value_field"):
        inner = _with_floats_as(type.value_type, other)
        if inner != type.value_type:
            return inner if pa.types.is_dictionary(type) else pa.large_list(inner)
    return type


def widened(column: Column) -> Column:
    """Each float32 as the double with the same digits, so that 4.7 is not 4.6999998."""
    if (
        isinstance(column, list)
        or (texts := _with_floats_as(column.type, pa.string())) == column.type
    ):
        return column
    return column.cast(texts).cast(_with_floats_as(column.type, pa.float64()))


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
        used = column.indices.dictionary_encode(null_encoding="encode")
        values = column.dictionary.take(used.dictionary).to_pylist()
        return Distinct(values, used.indices.to_numpy())
    encoded = column.dictionary_encode(null_encoding="encode")
    return Distinct(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_gap(text: str) -> bool:
    """It stands where a value is missing."""
    return text.lower() in _GAPS or (text[0] == "#" and bool(_SPREADSHEET_ERROR.fullmatch(text)))


def as_seen(text: str) -> str:
    """As a person who reads it would type it."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_UNSEEN))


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


def name_of(item: object) -> object:
    """What stands for an element that is an object: its only field, or else its name."""
    if not isinstance(item, dict):
        return item
    return name_of(next(iter(item.values())) if len(item) == 1 else _field(item, NAME))


def _field(item: dict[Any, Any], wanted: str) -> Any:
    for name in item:
        if plain(str(name)) == plain(wanted):
            return item[name]
    raise ValueError(f"{shown(item)} has no field {shown(wanted)}")


def picked(value: object, path: str | None) -> list[Any]:
    """The values at a path such as food.name. Each list on the way gives all its items."""
    if isinstance(value, list | tuple):
        return [found for item in value for found in picked(item, path)]
    if not (path and isinstance(value, dict)):
        return [value]
    first, _, rest = (path, "", "") if path in value else path.partition(".")
    return picked(_field(value, first), rest)


def json_value(value: object) -> object:
    """What JSON lacks and Parquet has."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)
