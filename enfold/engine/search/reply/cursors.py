"""Cursors. One holds a place in an order and no state, so any process can go on from it."""

import base64
import binascii
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import xxhash
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from enfold.engine.metadata.values import Scalar
from enfold.schema.errors import InvalidInput

_Count = Annotated[int, Field(ge=0, lt=2**62)]
_Term = Annotated[int, Field(ge=0, lt=2**31)]


class Cursor(NamedTuple):
    """The last hit of a page."""

    missing: _Count
    matched: _Count
    distance: Annotated[float, Field(ge=0)]
    seq: _Count
    # The keys that `Names.anchor` gave for it. Version 1 has their terms.
    anchor: Sequence[str | _Term]
    score: float = 0.0
    sorted_by: Scalar | None = None  # its value in the field that `sort` names


FORMAT = 2  # Version 1 has no `score` and no `sorted_by`.
_WRITTEN: TypeAdapter[tuple[Literal[1, 2], str, Cursor]] = TypeAdapter(
    tuple[Literal[1, 2], str, Cursor], config={"allow_inf_nan": False}
)


def _fingerprint(question: str) -> str:
    return xxhash.xxh3_64_hexdigest(question.encode())


def write_cursor(question: str, cursor: tuple[object, ...]) -> bytes:
    """`question` is all that decides the answer. `cursor` has the fields of a `Cursor`."""
    return base64.urlsafe_b64encode(to_json((FORMAT, _fingerprint(question), cursor)))


def read_cursor(text: str, *questions: str) -> Cursor:
    """It must have been written for one of the questions."""
    try:
        _, fingerprint, cursor = _WRITTEN.validate_json(base64.urlsafe_b64decode(text.encode()))
    except (binascii.Error, UnicodeError, ValidationError):
        raise InvalidInput("cursor: pass a reply's next_cursor unchanged") from None
    if fingerprint not in map(_fingerprint, questions):
        raise InvalidInput(
            "cursor: it belongs to another query, or the collection's rules have changed; "
            "repeat the same request, or start again without a cursor"
        )
    return cursor
