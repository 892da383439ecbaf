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

import numpy as np
from numba.core import event

from enfold.index.allowance import (
    DEADLINE,
    MOST_PAIRS,
    ROOM,
    OutOfRoom,
    OutOfTime,
    TooManyPairs,
    clock,
)
from enfold.schema.arrays import Array
from enfold.schema.errors import TooCostly

STOPS = (OutOfTime, OutOfRoom, TooManyPairs)
REPLY_SECONDS = 5.0
_CHEAPER = "use fewer elements, a tighter threshold or a lower max_missing"


class WouldWait(Exception):
    """Work that was tried on the event loop has come to a slow step, and must go to a thread."""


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
    _is_cancelled = _is_for_each = _was_extended = False
    may_wait = True
    _pauses, _paused_at = 0, 0.0
    _time_setting, _bytes_setting = "ENFOLD_SEARCH_SECONDS", "ENFOLD_MAX_WORK_BYTES"
    _time_remedy = _CHEAPER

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
            self._allowance = np.array((self._deadline, self._room, self._seconds), float)
            if self._is_cancelled:  # by another thread, which may not have seen the array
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
        if isinstance(error, STOPS):
            raise self.too_costly(error) from None

    def too_costly(self, stop: Exception) -> TooCostly:
        """What the caller is told when a kernel stops."""
        if isinstance(stop, OutOfRoom):
            costly = self._too_large("ask for fewer or smaller sets at a time")
        else:
            costly = self._late() if isinstance(stop, OutOfTime) else self._too_many_pairs()
        vars(costly).update(vars(stop))
        return costly

    def _late(self) -> TooCostly:
        if self._is_cancelled:
            return TooCostly("the request was given up, because its client has left")
        return TooCostly(
            f"the request passed its limit of {self._seconds:g} s ({self._time_setting}); "
            f"{self._time_remedy}"
        )

    def _too_many_pairs(self) -> TooCostly:
        limit = "memory" if self._nbytes == math.inf else self._bytes_setting
        return TooCostly(f"too many pairs of elements match for {limit}; {_CHEAPER}")

    def _too_large(self, remedy: str) -> TooCostly:
        return TooCostly(
            f"the request needs over {self._nbytes:,.0f} bytes ({self._bytes_setting}); {remedy}"
        )

    @property
    def seconds_left(self) -> float:
        return -math.inf if self._is_cancelled else self._deadline - clock()

    def check_time(self) -> None:
        if self._is_cancelled or clock() > self._deadline:
            raise self._late()

    def leave_time_to_reply(self) -> None:
        """After work that goes on for as long as there is time. A request gets this once."""
        if not self._was_extended and self.seconds_left < REPLY_SECONDS:
            self._was_extended, self._deadline = True, clock() + REPLY_SECONDS
            self._tell_kernels()

    def check_may_wait(self) -> None:
        """Before a step that can be slow, and that does not look at the clock."""
        if not self.may_wait:
            raise WouldWait

    def start_search(self) -> None:
        """The next of a batch. In the library each has its own time."""
        if self._is_for_each:
            self._deadline = clock() + self._seconds
            self._tell_kernels()
        self.check_time()

    def check_room(self, nbytes: float, remedy: str) -> None:
        """For memory that is freed again before the next stage."""
        if nbytes > self._room:
            raise self._too_large(remedy)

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
        self.check_may_wait()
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


class WriteBudget(Budget):
    """It is drawn on only before the commit, so a write that runs out has changed nothing."""

    _time_setting, _bytes_setting = "ENFOLD_WRITE_SECONDS", "ENFOLD_MAX_WRITE_BYTES"
    _time_remedy = "send fewer or shorter sets at a time"


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)
_ALREADY_OPEN = nullcontext()


def current() -> Budget:
    return _current.get() or Budget()


def limited(seconds: float, searches: int = 1) -> AbstractContextManager[object]:
    """A budget with so many seconds for each search, unless their request has one."""
    if _current.get():
        return _ALREADY_OPEN
    budget = Budget(seconds)
    budget._deadline += (searches - 1) * seconds if searches > 1 else 0
    budget._is_for_each = True
    return budget


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """numba holds its lock while it compiles a kernel or loads one. That time is not counted."""

    def on_start(self, _: object) -> None:
        if budget := _current.get():
            budget.stop_clock()

    def on_end(self, _: object) -> None:
        if budget := _current.get():
            budget.start_clock()


event.register("numba:compiler_lock", _WhileCompiling())
