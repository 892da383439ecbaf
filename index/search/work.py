"""The memory and the time of a pass."""

from typing import Any

from enfold.index.allowance import DEADLINE, OutOfTime, nanoseconds
from enfold.index.lines import LINE_WORDS
from enfold.index.pointers import Bitmap, Item, cast, clear, item_bytes
from enfold.index.search.structs import HIT_COLUMNS, Work
from enfold.index.steps import inlined, step

_STEPS_PER_LOOK = 50_000  # at the clock


class ArenaFull(Exception):
    """The pass must run again, in a larger arena."""


@inlined
def check_room(work: Work) -> None:
    """There is always room for one more hit at `low`."""
    if work.high < work.low + 8 * HIT_COLUMNS:
        raise ArenaFull


@step
def take(work: Work, sort: type[Item], count: int) -> Item:
    """Scratch for so many items, at the start of a cache line."""
    work.high = (work.high - count * item_bytes(sort)) & -64
    check_room(work)
    return cast(sort, work.high)


@step
def zeroed(work: Work, sort: type[Item], count: int) -> Item:
    taken: Any = take(work, sort, count)
    clear(taken, count)
    return taken  # type: ignore[no-any-return]


@inlined
def plane_words(work: Work) -> int:
    """A line more than a segment has, so that neighbouring bitmaps do not compete for the cache."""
    return LINE_WORDS * (work.segment.line_count + 1)


@inlined
def new_bitmap(work: Work) -> Bitmap:
    return take(work, Bitmap, plane_words(work))


@step
def check_clock(work: Work) -> None:
    work.steps = 0
    if 1e-9 * nanoseconds() > min(work.deadline, work.allowance[DEADLINE]):
        raise OutOfTime


@inlined
def spend(work: Work, steps: int) -> None:
    """A step is about a nanosecond of work."""
    work.steps += steps
    if work.steps > _STEPS_PER_LOOK:
        check_clock(work)
