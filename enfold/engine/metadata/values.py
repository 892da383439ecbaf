"""How values of metadata compare."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

Scalar: TypeAlias = str | int | float | bool

_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(?:\.\d{1,6}(\d*))?(?:[Zz]|[+-]\d\d:\d\d)", re.ASCII
)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class Domain(IntEnum):
    """The sorts of value, in the order in which `sort` puts them. True is not 1, but 1 is 1.0."""

    NUMBER = 0
    TIME = 1
    TEXT = 2
    BOOLEAN = 3


class Key(NamedTuple):
    """Keys are equal as their values are, and compare as they do in a filter."""

    domain: Domain
    value: Any


def _instant(text: str) -> tuple[int, str] | None:
    """Microseconds since 1970, and the digits that are finer still."""
    if not (parts := _RFC_3339.fullmatch(text)):
        return None
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:  # such as a 13th month
        return None
    return (moment - _EPOCH) // _MICROSECOND, (parts[1] or "").rstrip("0")


def key_of(value: Scalar) -> Key:
    if isinstance(value, str):
        if instant := _instant(value):
            return Key(Domain.TIME, instant)
        return Key(Domain.TEXT, unicodedata.normalize("NFC", value))
    return Key(Domain.BOOLEAN if isinstance(value, bool) else Domain.NUMBER, value)


class _Letters(dict[int, str]):
    """For `str.translate`: each character's primary weights in Unicode's default collation."""

    @cached_property
    def _collator(self) -> Any:
        from pyuca import Collator

        return Collator()

    def __missing__(self, code: int) -> str:
        weights = self._collator.sort_key(chr(code))
        return self.setdefault(code, "".join(map(chr, weights[: weights.index(0)])))


_LETTERS = _Letters()


def sort_key(key: Key) -> tuple[Any, ...]:
    """Texts sort as in a dictionary: by their letters, then by accents, and lower case first."""
    if key.domain != Domain.TEXT:
        return key
    apart = unicodedata.normalize("NFD", key.value)
    return key.domain, (apart.translate(_LETTERS), apart.casefold(), apart.swapcase(), apart)
