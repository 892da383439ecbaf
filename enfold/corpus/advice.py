"""How a message about a file names the place at fault, and the option that would settle it.

Whoever shows the messages chooses the wording. It is that of the command line unless they say.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from enfold.schema.errors import InvalidInput


class Wording:
    """`name` is a field of `Reading`, a collection's setting, or "no_header"."""

    def option(self, name: str) -> str:
        """As a noun: "--sheet"."""
        return "--" + name.replace("_", "-")

    def use(self, name: str, value: object) -> str:
        """As a command: "pass --shape long". `value` is None if the user is to choose it."""
        return f"pass {self.option(name)}" + ("" if value is None else f" {value}")


_FLAGS = Wording()
_wording: ContextVar[Wording] = ContextVar("wording", default=_FLAGS)


@contextmanager
def worded(wording: Wording) -> Iterator[None]:
    """Holds for this thread alone, so the work on a piece of a file gives no advice."""
    token = _wording.set(wording)
    try:
        yield
    finally:
        _wording.reset(token)


def option(name: str) -> str:
    return _wording.get().option(name)


def use(name: str, value: object = None) -> str:
    return _wording.get().use(name, value)


@contextmanager
def blaming(place: object, sort: type[ValueError] = InvalidInput) -> Iterator[None]:
    try:
        yield
    except sort as error:
        raise InvalidInput(f"{place}: {error}") from None
