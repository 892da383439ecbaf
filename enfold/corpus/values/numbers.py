"""Numbers as people and spreadsheets write them."""

import math
import re
from typing import NamedTuple

_PLAIN = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(\.[0-9]+)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
# 1,234,567, or 12,34,567 as in India
_GROUPED = re.compile(
    r"[-+]?[1-9][0-9]{0,2}([,' \u2019])(?:(?:[0-9]{3}\1)*|(?<![0-9]{3}.)(?:[0-9]{2}\1)+)"
    r"[0-9]{3}(?:\.[0-9]+)?"
)
_SWAP_MARKS = str.maketrans(".,", ",.")
_LONGEST = 32  # characters


class NumberForm(NamedTuple):
    """How a column writes its numbers. The other mark, a space or ' may group their digits."""

    decimal_mark: str | None  # None reads what only one mark fits, such as 1,5 but not 1,500
    holds: str = "numbers"

    def read(self, text: str) -> int | float | None:
        """None for what is no number, or would not survive as one: 007, 1e999, thirty digits."""
        if len(text) > _LONGEST:
            return None
        if self.decimal_mark is None:
            values = {POINT.read(text), COMMA.read(text)} - {None}
            return values.pop() if len(values) == 1 else None
        text = text.replace("−", "-")
        if self.decimal_mark == ",":
            text = text.translate(_SWAP_MARKS)
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        found = _PLAIN.fullmatch(text)
        if not found or len(found[0]) > 24:
            return None
        if not any(found.groups()):
            return int(found[0])
        value = float(found[0])
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    def is_grouped(self, text: str) -> bool:
        """For a text that it reads."""
        return any(mark in text for mark in ".,' \u2019" if mark != self.decimal_mark)


POINT, COMMA = NumberForm("."), NumberForm(",")
