"""The dominance kernel that counts, for each row of `Columns`, the clauses that it meets."""

from typing import NamedTuple

import numpy as np

from enfold.index.bitmaps import ALL, ONE, ZERO
from enfold.index.jit import kernel
from enfold.index.sparse.scans import (
    BITMAP,
    FIRST_POSTING,
    POPULATION,
    Stored,
    clause_words,
    copy,
    is_one_column,
    is_short,
    listed_rows,
    resolve,
)
from enfold.schema.arrays import Array

BLOCK_WORDS = 512  # keeps the counters of a block in the first-level cache
MOST_LISTED = 1 << 22  # rows of short clauses that one count holds in memory


class _RowLists(NamedTuple):
    """The rows that meet each clause: `rows[starts[clause]:ends[clause]]`, ascending."""

    rows: Array
    starts: Array
    ends: Array


class _SortedClauses(NamedTuple):
    """Each clause is in one of these, by the cheapest way to count it."""

    postings: _RowLists  # one exact column that is stored as a list
    bitmaps: Array  # one exact column that is stored as a bitmap: the number of that bitmap
    short: _RowLists  # one alternative that few rows meet, listed for this search
    scanned: Array  # all others: their numbers


@kernel
def _increment(counter: Array, lists: _RowLists, first_word: int) -> None:
    """Adds 1 for each of the block's rows in each list, and moves the starts past them."""
    listed, starts, ends = lists
    first_row, end_row = 64 * first_word, 64 * (first_word + BLOCK_WORDS)
    for clause in range(len(starts)):
        at, end = np.uint64(starts[clause]), np.uint64(ends[clause])
        while at < end and listed[at] < end_row:
            row = np.uint64(listed[at] - first_row)
            word, mark = row >> np.uint64(6), ONE << (row & np.uint64(63))
            one, two = counter[0, word], counter[1, word]
            counter[0, word], counter[1, word] = one ^ mark, two ^ (one & mark)
            if one & two & mark:  # seldom, so the branch is foreseen
                for level in range(2, len(counter)):
                    counter[level, word] ^= mark
                    if counter[level, word] & mark:
                        break
            at += ONE
        starts[clause] = at


@kernel
def _add_four(counter: Array, dense: Array, chosen: Array, first_word: int, carry: Array) -> None:
    """Adds up to four bitmaps, straight from where they are stored."""
    last, size = len(chosen) - 1, len(carry)
    a, b = dense[chosen[0], first_word:], dense[chosen[min(1, last)], first_word:]
    c, d = dense[chosen[min(2, last)], first_word:], dense[chosen[last], first_word:]
    has_b, has_c = ALL if last > 0 else ZERO, ALL if last > 1 else ZERO
    has_d = ALL if last > 2 else ZERO
    for place in range(size):
        one, two = counter[0, place], counter[1, place]
        first, second = a[place], b[place] & has_b
        third, fourth = c[place] & has_c, d[place] & has_d
        low = (one & first) | ((one ^ first) & second)
        one ^= first ^ second
        high = (one & third) | ((one ^ third) & fourth)
        counter[0, place], counter[1, place] = one ^ third ^ fourth, two ^ low ^ high
        carry[place] = (two & low) | ((two ^ low) & high)
    for level in range(2, len(counter)):
        for place in range(size):
            held = counter[level, place]
            counter[level, place] = held ^ carry[place]
            carry[place] &= held


@kernel
def _full_add(total: Array, waiting: Array, carry: Array) -> None:
    for place in range(len(carry)):
        either = total[place] ^ waiting[place]
        both = total[place] & waiting[place]
        total[place] = either ^ carry[place]
        carry[place] = both | (either & carry[place])


@kernel
def _keep_at_least(
    counter: Array, target: Array, first_word: int, passed: Array, scratch: Array
) -> None:
    """passed &= counter >= target, both bit-sliced. The counter has as many planes or more."""
    scratch[:] = ALL
    for bit in range(len(counter)):
        have = counter[bit]
        if bit < len(target):
            want = target[bit, first_word:]
            for place in range(len(passed)):
                wanted = ~want[place]
                scratch[place] = (have[place] & wanted) | ((have[place] | wanted) & scratch[place])
        else:
            for place in range(len(passed)):
                scratch[place] |= have[place]
    for place in range(len(passed)):
        passed[place] &= scratch[place]


@kernel
def _sort_clauses(
    stored: Stored, starts: Array, columns: Array, bounds: Array, exact: Array
) -> _SortedClauses:
    scanned, bitmap_of = bounds > 0, np.full(len(exact), -1)
    spans = np.zeros((4, len(exact)), np.int64)
    postings = _RowLists(stored.postings, spans[0], spans[1])
    short = _RowLists(np.empty(min(bounds.sum(), MOST_LISTED), np.int32), spans[2], spans[3])
    used = 0
    for clause in range(len(exact)):
        alternatives = columns[starts[clause] : starts[clause + 1]]
        if exact[clause] and len(alternatives) == 1 and is_one_column(alternatives[0]):
            entry = stored.directory[alternatives[0, 0]]
            scanned[clause], bitmap_of[clause] = False, entry[BITMAP]
            if entry[BITMAP] < 0:
                postings.starts[clause] = entry[FIRST_POSTING]
                postings.ends[clause] = entry[FIRST_POSTING] + entry[POPULATION]
        elif is_short(stored, alternatives) and used + bounds[clause] <= len(short.rows):
            scanned[clause], short.starts[clause] = False, used
            used += len(listed_rows(stored, alternatives[0], short.rows[used:]))
            short.ends[clause] = used
    return _SortedClauses(postings, bitmap_of[bitmap_of >= 0], short, np.flatnonzero(scanned))


@kernel
def _rows_of_inexact(lists: _RowLists, exact: Array, words: int) -> Array:
    bitmap = np.zeros(words, np.uint64)
    for clause in np.flatnonzero(~exact):
        for row in lists.rows[lists.starts[clause] : lists.ends[clause]]:
            bitmap[row >> 6] |= ONE << np.uint64(row & 63)
    return bitmap


@kernel
def _fill(planes: Array, number: int) -> None:
    """Gives every row this number."""
    for bit in range(len(planes)):
        planes[bit] = ALL if number >> bit & 1 else ZERO


@kernel
def _add_scanned(
    stored: Stored,
    starts: Array,
    columns: Array,
    exact: Array,
    clauses: Array,
    first_word: int,
    counter: Array,
    doubts: Array,
) -> None:
    """Counts the clauses in one block, and marks in `doubts` the rows that meet an inexact one.

    The adders are carry-save: an input waits at its level for a second one. A clause then costs
    one addition, and not one for each level.
    """
    size, waiting = len(doubts), np.empty_like(counter)
    scratch = np.empty((3, size), np.uint64)
    carry, one, other = scratch[0], scratch[1], scratch[2]
    for added, clause in enumerate(clauses):
        out = carry if added & 1 else waiting[0, :size]
        alternatives = columns[starts[clause] : starts[clause + 1]]
        clause_words(stored, alternatives, first_word, out, one, other)
        if not exact[clause]:
            for place in range(size):
                doubts[place] |= out[place]
        level = 0
        while added >> level & 1:
            _full_add(counter[level], waiting[level], carry)
            level += 1
        if level:
            copy(carry, waiting[level, :size])
    carry[:] = ZERO
    for level in range(len(counter)):
        if not len(clauses) >> level & 1:  # Nothing waits at this level.
            waiting[level] = ZERO
        _full_add(counter[level], waiting[level], carry)


@kernel
def count_clauses(
    stored: Stored,
    offsets: Array,
    coordinates: Array,
    minima: Array,
    exact: Array,
    need: int,
    spare: int,
    target: Array,
    allowed: Array,
) -> tuple[Array, Array, Array]:
    """The allowed rows that meet `need` clauses, and `target - spare` if there is a target.

    `target` is one bit-sliced number a row. Also gives the passing rows that met a clause that is
    not exact and, without a target, the bit-sliced counts, which hold only for the passing rows.
    """
    starts, columns, bounds = resolve(stored, offsets, coordinates, minima)
    postings, bitmaps, short, scanned = _sort_clauses(stored, starts, columns, bounds, exact)
    # Counters start at `spare`, so that they can be compared with the target as it is stored.
    spare = min(spare, (1 << len(target)) - 1)
    words, levels = len(allowed), max(2, len(target))
    while (max(len(exact), need) + spare) >> levels:
        levels += 1
    passed, doubtful = allowed.copy(), _rows_of_inexact(short, exact, words)
    met = np.empty((levels, 0 if len(target) else words), np.uint64)
    counter = np.empty((levels, BLOCK_WORDS), np.uint64)
    least, scratch = np.empty_like(counter), np.empty(BLOCK_WORDS, np.uint64)
    _fill(least, need + spare)
    for first in range(0, words, BLOCK_WORDS):
        size = min(BLOCK_WORDS, words - first)
        block, doubts = passed[first : first + size], doubtful[first : first + size]
        _fill(counter, spare)
        # Lists come first, while the counters are nearly empty and seldom carry.
        _increment(counter, postings, first)
        _increment(counter, short, first)
        for at in range(0, len(bitmaps), 4):
            _add_four(counter, stored.bitmaps, bitmaps[at : at + 4], first, scratch[:size])
        if len(scanned):
            _add_scanned(stored, starts, columns, exact, scanned, first, counter, doubts)
        if need:
            _keep_at_least(counter, least, 0, block, scratch[:size])
        if len(target):
            _keep_at_least(counter, target, first, block, scratch[:size])
        any_passed = ZERO
        for place in range(size):
            doubts[place] &= block[place]
            any_passed |= block[place]
        for bit in range(levels if any_passed and not len(target) else 0):
            copy(counter[bit], met[bit, first : first + size])
    return passed, doubtful, met
