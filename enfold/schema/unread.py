"""Search replies whose objects are made when they are first read.

Making ten hits takes as long as finding them. The service sends their fields as JSON, and never
makes them at all.
"""

from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict

from enfold.schema.search_reply import SearchReply

_MAKE = "_make_fields"
_get, _set = object.__getattribute__, object.__setattr__


class _Unread(SearchReply):
    """Turns into a `SearchReply` when any attribute is read, so no caller meets a difference."""

    model_config = ConfigDict(defer_build=True)

    def __getattribute__(self, name: str) -> Any:
        if make_fields := _get(self, "__dict__").get(_MAKE):
            SearchReply.__pydantic_validator__.validate_python(make_fields(), self_instance=self)
        _set(self, "__class__", SearchReply)
        return getattr(self, name)


def unread(make_fields: Callable[[], dict[str, Any]]) -> SearchReply:
    """`make_fields` gives exactly what the reply's JSON holds."""
    reply = object.__new__(_Unread)
    _set(reply, "__dict__", {_MAKE: make_fields})
    return reply


def to_send(reply: SearchReply) -> SearchReply | dict[str, Any]:
    """Something that has the reply's JSON, and is the least work to make."""
    make_fields = _get(reply, "__dict__").get(_MAKE)
    return make_fields() if make_fields else reply
