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
    """The first hits of a search are all judged, and put in order, before any is shown."""

    still_to_judge: Annotated[int, Field(ge=0, le=MAX_JUDGED)]  # of those first hits
    unshown: Annotated[list[Found], Field(max_length=MAX_JUDGED)]  # those that are judged already
    after: str | None = None  # the cursor of likeness at the last document that was looked at
    # Under `prefer`, the walk goes through the documents once for each score, the highest first.
    score: float | None = None
    next_score: float | None = None  # the highest below `score` that this round has seen


_PLACE = TypeAdapter(Place, config={"allow_inf_nan": False})


def write_place(question: str, place: Place) -> str:
    return write_cursor(question, tuple(place), JUDGED_FORMAT).decode()


def read_place(cursor: str, question: str) -> Place:
    """Any other cursor is taken for one of likeness alone, which is checked when it is used."""
    try:
        return read_as(_PLACE, cursor, question)
    except InvalidInput:
        return Place(0, [], cursor)
