"""Carrying on when another collection is swapped in under a name.

An open collection is bound to one row of SQL, and a swap deletes that row and its index. A call
that was under way then starts again on the successor, as if it had come a moment later.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Concatenate, ParamSpec, Protocol, Self, TypeVar

from enfold.schema.errors import NotFound, StorageError, Unavailable

LOST = (NotFound, StorageError, OSError)
"""What a call can meet when its collection vanishes under it."""

ATTEMPTS = 4


class Overtaken(Unavailable):
    """A shard has moved past the version that a front asked for."""


class Swappable(Protocol):
    def successor(self) -> Self | None:
        """The other collection that now has this one's name."""


Subject = TypeVar("Subject", bound=Swappable)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def retried(call: Callable[[], Result], after: type[Exception] = Overtaken) -> Result:
    """Makes the call again, a few times, if a change to the collection got in its way."""
    for _ in range(ATTEMPTS - 1):
        with suppress(after):
            return call()
    return call()


def across_swaps(
    call: Callable[Concatenate[Subject, Arguments], Result],
) -> Callable[Concatenate[Subject, Arguments], Result]:
    """Repeats the call on the successor, so no argument may be an iterator."""

    @wraps(call)
    def lasting(subject: Subject, /, *args: Arguments.args, **named: Arguments.kwargs) -> Result:
        while True:
            try:
                return retried(partial(call, subject, *args, **named))
            except LOST:
                if (successor := subject.successor()) is None:
                    raise
                subject = successor

    return lasting
