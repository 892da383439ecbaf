"""What a kernel may still spend: time and memory.

An allowance is an array of three float64, so that another thread can end it while a kernel runs.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from enfold.index.jit import kernel
from enfold.schema.arrays import Array

# Its places: a time on `clock`, a number of bytes, and the seconds for each search of a batch.
DEADLINE, ROOM, SECONDS_EACH = range(3)
MOST_PAIRS = 1 << 25
"""The most matching pairs of elements that one query and one set may have: 400 MB."""
BYTES_PER_PAIR = 12

_MONOTONIC = time.CLOCK_MONOTONIC


class OutOfTime(Exception):
    """The deadline has passed."""


class TooManyPairs(Exception):
    """So many elements match each other that their pairs would not fit in memory."""


class OutOfRoom(Exception):
    """The work needs more memory than is left."""


clock: Callable[[], float] = partial(time.clock_gettime, _MONOTONIC)


def unlimited() -> Array:
    return np.array((np.inf, np.inf, np.inf))


def _nanoseconds(_context: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        word, number = ir.IntType(64), cgutils.int32_t
        now = cgutils.alloca_once(builder, word, size=2)
        shape = ir.FunctionType(number, [number, word.as_pointer()])
        read = cgutils.get_or_insert_function(builder.module, shape, "clock_gettime")
        builder.call(read, [number(_MONOTONIC), now])
        seconds, rest = builder.load(now), builder.load(builder.gep(now, [word(1)]))
        return builder.add(builder.mul(seconds, word(10**9)), rest)

    return types.int64(), emit


nanoseconds: Callable[[], int] = intrinsic(_nanoseconds)
"""`clock`, in a kernel."""


@kernel
def check_deadline(allowance: Any) -> None:
    if 1e-9 * nanoseconds() > allowance[DEADLINE]:
        raise OutOfTime


@kernel
def grown(array: Array, allowance: Array) -> Array:
    """A copy with room for twice as many pairs. For a moment the old and the new both exist."""
    if len(array) >= MOST_PAIRS or 3 * BYTES_PER_PAIR * len(array) > allowance[ROOM]:
        raise TooManyPairs
    larger = np.empty(2 * len(array), array.dtype)
    for place in range(len(array)):
        larger[place] = array[place]
    return larger


def start_numba() -> None:
    """Spends the half second that the first kernel of a process takes to load."""
    check_deadline(unlimited())
