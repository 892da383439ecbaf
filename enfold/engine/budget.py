"""The time and memory that one request may use.

A request opens one `Budget`, and every stage under it draws on that through `current()`. It is
not passed along by hand, so no stage can be left without it. Work that is no request, such as
training, finds a budget that never runs out.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from types import TracebackType
from typing import NamedTuple, Self

from numba.core import event

from enfold.index.allowance import (
    DEADLINE,
    MOST_PAIRS,
    ROOM,
    OutOfTime,
    TooManyPairs,
    clock,
    unlimited,
)
from enfold.schema.arrays import Array
from enfold.schema.errors import TooCostly

_CHEAPER = "use fewer elements, a tighter threshold or a lower max_missing"


class Remainder(NamedTuple):
    """A budget on its way to another machine, which has another clock."""

    seconds: float
    nbytes: float
    seconds_left: float
    room: float


class Budget:
    """In a `with` block it is the current one, and running out raises `TooCostly`."""

    # Most searches change none of these, so making a budget does not have to set them.
    _allowance: Array | None = None
    _is_cancelled = False
    _pauses, _paused_at = 0, 0.0

    def __init__(self, seconds: float = math.inf, nbytes: float = math.inf) -> None:
        self._seconds, self._deadline = seconds, clock() + seconds
        self._nbytes = self._room = nbytes

    @property
    def remainder(self) -> Remainder:
        return Remainder(self._seconds, self._nbytes, self.seconds_left, self._room)

    @classmethod
    def resumed(cls, remainder: Remainder) -> Self:
        budget = cls(remainder.seconds, remainder.nbytes)
        budget._deadline, budget._room = clock() + remainder.seconds_left, remainder.room
        return budget

    @property
    def allowance(self) -> Array:
        """What is left, for kernels to read as they run."""
        if self._allowance is None:
            self._allowance = unlimited()
            self._tell_kernels()
        return self._allowance

    def _tell_kernels(self) -> None:
        if (allowance := self._allowance) is not None:
            allowance[DEADLINE], allowance[ROOM] = self._deadline, self._room
            if self._is_cancelled:
                allowance[DEADLINE] = -math.inf

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, sort: object, error: BaseException | None, _: TracebackType | None) -> None:
        _current.reset(self._token)
        if error is None:
            return
        if isinstance(error, OutOfTime):
            raise self._late() from None
        if isinstance(error, TooManyPairs):
            raise self._too_many_pairs() from None

    def _late(self) -> TooCostly:
        if self._is_cancelled:
            return TooCostly("the request was given up, because its client has left")
        return TooCostly(
            f"the request passed its limit of {self._seconds:g} s (ENFOLD_SEARCH_SECONDS); "
            f"{_CHEAPER}"
        )

    def _too_many_pairs(self) -> TooCostly:
        limit = "memory" if self._nbytes == math.inf else "ENFOLD_MAX_WORK_BYTES"
        return TooCostly(f"too many pairs of elements match for {limit}; {_CHEAPER}")

    @property
    def seconds_left(self) -> float:
        return -math.inf if self._is_cancelled else self._deadline - clock()

    def check_time(self) -> None:
        if self._is_cancelled or clock() > self._deadline:
            raise self._late()

    def check_room(self, nbytes: float, remedy: str) -> None:
        """For memory that is freed again before the next stage."""
        if nbytes > self._room:
            raise TooCostly(
                f"the request needs over {self._nbytes:,.0f} bytes (ENFOLD_MAX_WORK_BYTES); "
                f"{remedy}"
            )

    def take(self, nbytes: float, remedy: str) -> None:
        """For memory that stays in use until the reply is sent. Call it before allocating."""
        if self._room < math.inf:
            self.check_room(nbytes, remedy)
            self._room -= nbytes
            self._tell_kernels()

    def check_pairs(self, pairs: int, bytes_each: int) -> None:
        if pairs > MOST_PAIRS or pairs * bytes_each > self._room:
            raise self._too_many_pairs()

    def cancel(self) -> None:
        """From any thread. The work ends when it next looks at the clock."""
        self._is_cancelled = True
        self._tell_kernels()

    def stop_clock(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = clock()

    def start_clock(self) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self._deadline += clock() - self._paused_at
            self._tell_kernels()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For work that a process does once, such as loading a model: no request is at fault."""
        self.stop_clock()
        try:
            yield
        finally:
            self.start_clock()


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)
_ALREADY_OPEN = nullcontext()


def current() -> Budget:
    return _current.get() or Budget()


def limited(seconds: float) -> AbstractContextManager[object]:
    """A budget for one search, unless the request that it belongs to has one."""
    return _ALREADY_OPEN if _current.get() else Budget(seconds)


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """numba holds its lock while it compiles a kernel or loads one. That time is not counted."""

    def on_start(self, _: object) -> None:
        if budget := _current.get():
            budget.stop_clock()

    def on_end(self, _: object) -> None:
        if budget := _current.get():
            budget.start_clock()


event.register("numba:compiler_lock", _WhileCompiling())
