"""The cursor of a judged search: how far its walk through the documents has come."""

from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from enfold.engine.search.reply.cursors import JUDGED_FORMAT, read_as, write_cursor
from enfold.schema.errors import InvalidInput
from enfold.schema.verdicts import MAX_JUDGED


class Found(NamedTuple):
    """A hit. Its fields are in the order in which they rank it."""

    minus_score: float
    missing: float
    distance: float  # with its verdicts weighed in, once it is judged
    seq: Annotated[int, Field(ge=0, lt=2**62)]


class Place(NamedTuple):
    room: Annotated[int, Field(ge=0, le=MAX_JUDGED)]  # for more hits among those that are judged
    nearest: Annotated[
        list[Found], Field(max_length=MAX_JUDGED)
    ]  # of those, the ones not shown yet
    after: str | None = None  # the cursor of likeness at the last document that was looked at
    # Under `prefer`, one round through the documents gives those of one score.
    score: float | None = None
    next_score: float | None = None  # the highest below that which the round has met


_PLACE = TypeAdapter(Place, config={"allow_inf_nan": False})


def write_place(question: str, place: Place) -> str:
    return write_cursor(question, tuple(place), JUDGED_FORMAT).decode()


def read_place(cursor: str, question: str) -> Place:
    """Any other cursor is taken for one of likeness alone, which is checked when it is used."""
    try:
        return read_as(_PLACE, cursor, question)
    except InvalidInput:
        return Place(0, [], cursor)
