"""What a reply takes from its request's budget: its objects, and the JSON made of them."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from enfold.engine import budget
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.protocols import Kind
from enfold.schema.arrays import Array
from enfold.schema.search_reply import Match

_BYTES_PER_RECORD = 900  # such as a hit or a pair
_BYTES_PER_VALUE = 80
_BYTES_PER_CHARACTER = 4  # once in a string, and in the JSON while that grows and is copied
_SMALLER = "ask for fewer or smaller sets at a time"


def make_room(records: int, values: int = 0, characters: int = 0) -> None:
    nbytes = _BYTES_PER_RECORD * records + _BYTES_PER_VALUE * values
    budget.current().take(nbytes + _BYTES_PER_CHARACTER * characters, _SMALLER)


def make_room_for_json(texts: Sequence[bytes]) -> None:
    budget.current().take(_BYTES_PER_CHARACTER * sum(map(len, texts)), _SMALLER)


def _characters(values: Sequence[Any]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def metadata_of(json: str) -> Any:
    make_room(0, json.count(",") + 2 * (json.count("{") + json.count("[")), len(json))
    return from_json(json)


def elements_of(kind: Kind, elements: Array, spellings: str) -> list[Any]:
    # A document shows its passages, and not their vectors.
    make_room(0, len(elements) if isinstance(kind, DocumentKind) else elements.size)
    shown = kind.show(elements, spellings)
    make_room(0, characters=_characters(shown))
    return shown


def count_explanation(matches: Sequence[Match], unmatched: Sequence[str | int]) -> None:
    named = [name for match in matches for name in (match.query, match.stored, match.sentence)]
    make_room(len(matches), len(unmatched), _characters(named) + _characters(unmatched))
