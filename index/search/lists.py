"""Dominance over dense codes, which are stored in lists of similar ones."""

import numpy as np

from enfold.index.pointers import Bytes, cast, prefetch
from enfold.index.search.matchers import Matcher
from enfold.index.search.selections import Selection, add_row, blank, holds, keep
from enfold.index.search.structs import Floor, Work
from enfold.index.search.work import spend, zeroed
from enfold.index.steps import inlined, step

_CACHE_LINE = 64
_PREFETCHED = 12  # codes whose first line is on its way from memory


@step
def reaches(code: Bytes, least: Bytes, width: int) -> bool:
    """Vector instructions read a line of the cache whole. Most codes fall short in the first."""
    short, whole = np.uint8(0), width // _CACHE_LINE * _CACHE_LINE
    for start in range(0, whole, _CACHE_LINE):
        for offset in range(_CACHE_LINE):
            held, wanted = code[start + offset], least[start + offset]
            short = np.uint8(short | np.uint8(max(held, wanted) - held))
        if short:
            return False
    for coordinate in range(whole, width):
        short = np.uint8(short | (code[coordinate] < least[coordinate]))
    return not short


@step
def _meets(code: Bytes, floor: Floor, need: int) -> bool:
    met = 0
    for clause in range(floor.clauses):
        if met >= need or met + floor.clauses - clause < need:
            break
        for alternative in range(floor.offsets[clause], floor.offsets[clause + 1]):
            place, end = alternative * floor.slots, (alternative + 1) * floor.slots
            while place < end and floor.coordinates[place] >= 0:
                if code[floor.coordinates[place]] < floor.minima[place]:
                    break
                place += 1
            if place == end or floor.coordinates[place] < 0:
                met += 1
                break
    return met >= need


@step
def _as_one_code(work: Work, floor: Floor, need: int) -> Bytes:
    """Null if the floor leaves any choice."""
    least = zeroed(work, Bytes, work.segment.lists.width)
    for clause in range(floor.clauses):
        if need != floor.clauses or floor.offsets[clause + 1] != clause + 1:
            return cast(Bytes, 0)
        for place in range(clause * floor.slots, (clause + 1) * floor.slots):
            coordinate = floor.coordinates[place]
            if coordinate >= 0:
                least[coordinate] = max(least[coordinate], floor.minima[place])
    return least if need == floor.clauses else cast(Bytes, 0)


@inlined
def _excess(code: Bytes, ceiling: Bytes, width: int) -> int:
    excess = np.uint64(0)
    for coordinate in range(width if ceiling else 0):
        excess += max(code[coordinate], ceiling[coordinate]) - ceiling[coordinate]
    return int(np.int64(excess))


@step
def keep_passing(work: Work, matcher: Matcher, selection: Selection) -> None:
    """Dominance is monotone, so a list is skipped whole if its maxima or minima fail."""
    lists, bounds, passed = work.segment.lists, matcher.bounds, blank(work, selection)
    floor, need, width, read = bounds.floor, bounds.need, lists.width, 0
    least = _as_one_code(work, floor, need) if floor else cast(Bytes, 0)
    effort = width + (floor.offsets[floor.clauses] if floor else 0)

    def passes(greatest: Bytes, smallest: Bytes, need: int) -> bool:
        excess = _excess(smallest, bounds.ceiling, width)
        if excess > bounds.allowed_excess:
            return False
        # A set of staples alone has no pair to meet the floor with, and lies under the ceiling.
        if not floor or (matcher.test.or_complete and not excess):
            return True
        if least:
            return need <= floor.clauses and reaches(greatest, least, width)
        return _meets(greatest, floor, need)

    for number in range(lists.count):
        if not passes(lists.maxima + number * width, lists.minima + number * width, need):
            continue
        for place in range(lists.starts[number], lists.starts[number + 1]):
            code, row = lists.codes + place * width, lists.members[place]
            prefetch(code + _PREFETCHED * width)
            if holds(selection.rows, row):
                read += 1
                if passes(code, code, max(need, lists.sizes[place] - bounds.allowed_shortfall)):
                    add_row(passed, row)
        spend(work, effort * (lists.starts[number + 1] - lists.starts[number]) // 8)
    keep(selection, passed, True)
    matcher.prefiltered = read
