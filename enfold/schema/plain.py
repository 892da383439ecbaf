"""Python's and NumPy's values, as JSON has them. It imports neither NumPy nor pandas."""

import datetime
from collections.abc import Mapping, Set
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_EXACT_DIGITS = 4000  # Python prints no longer integer.


def is_missing(value: Any) -> bool:
    """None, NaN, or the NA and NaT of pandas and NumPy."""
    if isinstance(value, Decimal):
        return value.is_nan()
    if isinstance(value, Real) or type(value).__name__ in ("datetime64", "timedelta64"):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _scalar(value: Any) -> Any:
    # The item of these, in nanoseconds, would be a bare integer.
    if (name := type(value).__name__) in ("datetime64", "timedelta64"):
        item = value.item()
        value = value.astype(f"{name}[us]").item() if isinstance(item, int) else item
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta | UUID):
        return to_jsonable_python(value)
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if is_whole and value.adjusted() < _EXACT_DIGITS else float(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        # By its digits, so that a float32's 0.1 stays 0.1.
        return float(str(value) if hasattr(value, "dtype") else value)
    return value.item() if hasattr(value, "dtype") and hasattr(value, "item") else value


def _plain(value: Any, missing: object) -> Any:
    if type(value) in _AS_THEY_ARE:
        return value
    if type(value) is float:
        return value if value == value else missing
    if isinstance(value, Mapping):
        return {key: _plain(item, missing) for key, item in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return [_plain(item, missing) for item in value]
    if isinstance(value, Set):
        return sorted((_plain(item, missing) for item in value), key=repr)
    if isinstance(value, Enum):
        return _plain(value.value, missing)
    return missing if is_missing(value) else _scalar(value)


def plain(value: Any, missing: object = None) -> Any:
    """What has no form in JSON, or is nested without end, is left for its reader to refuse."""
    try:
        return _plain(value, missing)
    except RecursionError:
        return value
