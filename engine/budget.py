"""The time and memory that one request may use.

A request opens one `Budget`, and every stage under it draws on that through `current()`. It is
not passed along by hand, so no stage can be left without it. Work that is no request, such as
training, finds a budget that never runs out.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType
from typing import Self

import numpy as np
from numba.core import event

from enfold.index.allowance import DEADLINE, MOST_PAIRS, ROOM, OutOfTime, TooManyPairs, clock
from enfold.schema.errors import TooCostly

_CHEAPER = "use fewer elements, a tighter threshold or a lower max_missing"


class Budget:
    """In a `with` block it is the current one, and running out raises `TooCostly`."""

    def __init__(self, seconds: float = math.inf, nbytes: float = math.inf) -> None:
        self._seconds, self._nbytes = seconds, nbytes
        self.allowance = np.array((clock() + seconds, nbytes))  # Kernels read this as they run.
        self._is_cancelled = False
        self._pauses, self._paused_at = 0, 0.0

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, sort: object, error: BaseException | None, _: TracebackType | None) -> None:
        _current.reset(self._token)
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
        return float(self.allowance[DEADLINE]) - clock()

    def check_time(self) -> None:
        if clock() > self.allowance[DEADLINE]:
            raise self._late()

    def check_room(self, nbytes: float, remedy: str) -> None:
        """For memory that is freed again before the next stage."""
        if nbytes > self.allowance[ROOM]:
            raise TooCostly(
                f"the request needs over {self._nbytes:,.0f} bytes (ENFOLD_MAX_WORK_BYTES); "
                f"{remedy}"
            )

    def take(self, nbytes: float, remedy: str) -> None:
        """For memory that stays in use until the reply is sent. Call it before allocating."""
        self.check_room(nbytes, remedy)
        self.allowance[ROOM] -= nbytes

    def check_pairs(self, pairs: int, bytes_each: int) -> None:
        if pairs > MOST_PAIRS or pairs * bytes_each > self.allowance[ROOM]:
            raise self._too_many_pairs()

    def cancel(self) -> None:
        """From any thread. The work ends when it next looks at the clock."""
        self._is_cancelled = True
        self.allowance[DEADLINE] = -math.inf

    def stop_clock(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = clock()

    def start_clock(self) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self.allowance[DEADLINE] += clock() - self._paused_at

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For work that a process does once, such as loading a model: no request is at fault."""
        self.stop_clock()
        try:
            yield
        finally:
            self.start_clock()


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)


def current() -> Budget:
    return _current.get() or Budget()


def is_open() -> bool:
    return _current.get() is not None


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """numba holds its lock while it compiles a kernel or loads one. That time is not counted."""

    def on_start(self, _: object) -> None:
        if budget := _current.get():
            budget.stop_clock()

    def on_end(self, _: object) -> None:
        if budget := _current.get():
            budget.start_clock()


event.register("numba:compiler_lock", _WhileCompiling())
