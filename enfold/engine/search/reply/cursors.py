"""Cursors. One holds a place in an order and no state, so any process can go on from it.

A scoped key's cursors are encrypted, since a set's number tells how many others came before it.
"""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import xxhash
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from enfold.engine import access
from enfold.engine.metadata.values import Scalar
from enfold.schema.errors import InvalidInput

Read = TypeVar("Read")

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
JUDGED_FORMAT = 3  # that of a judged search, which `verdicts/places.py` describes
_WRITTEN: TypeAdapter[tuple[Literal[1, 2, 3], str, Any]] = TypeAdapter(
    tuple[Literal[1, 2, 3], str, Any]
)
_CURSOR = TypeAdapter(Cursor, config={"allow_inf_nan": False})
_ENCRYPTED = b"siv"
_OF_ANOTHER_QUERY = (
    "cursor: it belongs to another query, or the collection's rules have changed; "
    "repeat the same request, or start again without a cursor"
)


def _fingerprint(question: str) -> str:
    return xxhash.xxh3_64_hexdigest(question.encode())


def _cipher(question: str) -> AESSIV:
    """Every question has the collection's random `uid`, which no scoped key can learn."""
    return AESSIV(hashlib.sha256((access.current().owner + question).encode()).digest())


def _decrypted(written: bytes, questions: Sequence[str]) -> bytes:
    if not written.startswith(_ENCRYPTED):
        raise ValueError
    for question in questions:
        with suppress(InvalidTag):
            return _cipher(question).decrypt(written.removeprefix(_ENCRYPTED), None)
    raise InvalidInput(_OF_ANOTHER_QUERY)


def write_cursor(question: str, cursor: tuple[object, ...], format: int = FORMAT) -> bytes:
    """`question` is all that decides the answer. `cursor` has the fields of a `Cursor`."""
    written = to_json((format, _fingerprint(question), cursor))
    if access.current().is_scoped:
        written = _ENCRYPTED + _cipher(question).encrypt(written, None)
    return base64.urlsafe_b64encode(written)


def read_as(sort: TypeAdapter[Read], text: str, *questions: str) -> Read:
    """It must have been written for one of the questions."""
    try:
        written = base64.urlsafe_b64decode(text.encode())
        if access.current().is_scoped:
            written = _decrypted(written, questions)
        _, fingerprint, cursor = _WRITTEN.validate_json(written)
        if fingerprint not in map(_fingerprint, questions):
            raise InvalidInput(_OF_ANOTHER_QUERY)
        return sort.validate_python(cursor)
    except InvalidInput:
        raise
    except ValueError:
        raise InvalidInput("cursor: pass a reply's next_cursor unchanged") from None


def read_cursor(text: str, *questions: str) -> Cursor:
    return read_as(_CURSOR, text, *questions)
