"""What a kernel may still spend: time and memory.

An allowance is an array of two float64, so that another thread can end it while a kernel runs.
"""

import time

import numpy as np
from numba.core import types

from enfold.index.jit import kernel
from enfold.schema.arrays import Array

DEADLINE, ROOM = 0, 1  # its places: a time on `clock`, and a number of bytes
MOST_PAIRS = 1 << 25
"""The most matching pairs of elements that one query and one set may have: 400 MB."""
_BYTES_PER_PAIR = 12

_MONOTONIC = time.CLOCK_MONOTONIC
_clock_gettime = types.ExternalFunction("clock_gettime", types.int32(types.int32, types.voidptr))


class OutOfTime(Exception):
    """The deadline has passed."""


class TooManyPairs(Exception):
    """So many elements match each other that their pairs would not fit in memory."""


def clock() -> float:
    return time.clock_gettime(_MONOTONIC)


def unlimited() -> Array:
    return np.array([np.inf, np.inf])


@kernel
def check_deadline(allowance: Array) -> None:
    now = np.empty(2, np.int64)
    _clock_gettime(_MONOTONIC, now.ctypes)
    if now[0] + 1e-9 * now[1] > allowance[DEADLINE]:
        raise OutOfTime


@kernel
def grown(array: Array, allowance: Array) -> Array:
    """A copy with room for twice as many pairs. For a moment the old and the new both exist."""
    if len(array) >= MOST_PAIRS or 3 * _BYTES_PER_PAIR * len(array) > allowance[ROOM]:
        raise TooManyPairs
    larger = np.empty(2 * len(array), array.dtype)
    for place in range(len(array)):
        larger[place] = array[place]
    return larger


def start_numba() -> None:
    """Spends the half second that the first kernel of a process takes to load."""
    check_deadline(unlimited())
