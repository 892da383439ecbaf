"""Cutting replies down to what a model's context has room for. Every cut is marked."""

from collections.abc import Callable
from itertools import islice
from typing import Any, TypeAlias

from pydantic_core import to_json

MAX_BYTES = 24_000  # of a reply: some 7,000 tokens
Fields: TypeAlias = dict[str, Any]

_ITEMS, _CHARACTERS = 40, 600  # of a list and of a text, while there is room
_NEVER_CUT = frozenset({"id", "name", "next_cursor", "verdict", "points"})


def _size(value: object) -> int:
    return len(to_json(value))


def _cut(value: Any, items: int, characters: int, is_ours: bool = True) -> Any:
    """In metadata, which is not ours, a field's name means nothing."""
    if isinstance(value, str) and len(value) > characters:
        return f"{value[:characters]}… ({len(value) - characters:,} more characters)"
    if isinstance(value, list):
        kept = [_cut(item, items, characters, is_ours) for item in value[:items]]
        return kept + [f"… ({len(value) - items:,} more)"] * (len(value) > items)
    if not isinstance(value, dict):
        return value
    if not is_ours:
        fields = {
            _cut(name, items, characters): _cut(inner, items, characters, False)
            for name, inner in islice(value.items(), items)
        }
        return fields | ({"…": f"{len(value) - items:,} more"} if len(value) > items else {})
    return {name: _cut_field(name, inner, items, characters) for name, inner in value.items()}


def _cut_field(name: str, value: Any, items: int, characters: int) -> Any:
    if name not in _NEVER_CUT:
        return _cut(value, items, characters, name != "metadata")
    return [_cut(one, items, characters) for one in value] if isinstance(value, list) else value


def shortened(fields: Fields, room: int = MAX_BYTES) -> Fields:
    """Its lists and texts are cut ever shorter, until it fits in so many bytes."""
    items, characters = _ITEMS, _CHARACTERS
    while _size(short := _cut(fields, items, characters)) > room and items:
        items, characters = items // 2, max(24, characters // 2)
    return dict(short)


def fitting_page(fetch: Callable[[int], Fields], rows: str, limit: int) -> Fields:
    """`fetch` gives a page with at most so many `rows`. One that is too long is fetched again
    with fewer, so that its cursor skips none."""
    while True:
        page = fetch(limit)
        listed = [shortened(row, MAX_BYTES * 3 // 4) for row in page.pop(rows)]
        short = {rows: listed} | shortened(page, MAX_BYTES // 5)
        if (size := _size(short)) <= MAX_BYTES or len(listed) <= 1:
            return short
        limit = max(1, len(listed) * MAX_BYTES * 9 // 10 // size)


def fitting_start(values: Any, room: int) -> Any:
    """The first characters of a text, or items of a list: at least one, and about `room` bytes."""
    count = min(len(values), room)
    while count > 1 and (size := _size(values[:count])) > room:
        count = max(1, count * room // (size + 1))
    return values[:count]
