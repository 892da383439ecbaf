"""Keeping stored text from acting on a terminal."""

import re

# Control characters but tab and line feed, and the marks that reorder or break a line.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """In JSON's notation, so compact JSON still means the same."""
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
