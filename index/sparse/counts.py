"""The dominance kernel that counts, for each row of `Columns`, the clauses that it meets."""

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


@kernel
def _increment(counter: Array, listed: Array, starts: Array, ends: Array, first_word: int) -> None:
    """Adds 1 for each of the block's rows in each list, and moves the starts past them."""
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
    not exact and, without a target, the bit-sliced counts. The adders are carry-save: an input
    waits at its level for a second, so that a clause costs one addition and not one a level.
    """
    starts, columns, bounds = resolve(stored, offsets, coordinates, minima)
    # A short clause becomes its list of rows, and adds 1 to each by itself.
    scanned, plain = bounds > 0, np.full(len(exact), -1)
    listed = np.empty(min(bounds.sum(), MOST_LISTED), np.int32)
    next_row, last_row = np.zeros(len(exact), np.int64), np.zeros(len(exact), np.int64)
    next_posting, last_posting = next_row.copy(), next_row.copy()  # of those that need no copy
    used = 0
    for clause in range(len(exact)):
        alternatives = columns[starts[clause] : starts[clause + 1]]
        if exact[clause] and len(alternatives) == 1 and is_one_column(alternatives[0]):
            entry = stored[1][alternatives[0, 0]]
            scanned[clause], plain[clause] = False, entry[BITMAP]
            if entry[BITMAP] < 0:
                next_posting[clause] = entry[FIRST_POSTING]
                last_posting[clause] = entry[FIRST_POSTING] + entry[POPULATION]
        elif is_short(stored, alternatives) and used + bounds[clause] <= len(listed):
            scanned[clause], next_row[clause] = False, used
            used += len(listed_rows(stored, alternatives[0], listed[used:]))
            last_row[clause] = used
    plain = plain[plain >= 0]
    words = len(allowed)
    spare = min(spare, (1 << len(target)) - 1)
    levels = max(2, len(target))
    while (max(len(exact), need) + spare) >> levels:
        levels += 1
    passed = allowed.copy()
    doubtful = np.zeros(words, np.uint64)
    for inexact in np.flatnonzero(~exact):
        for row in listed[next_row[inexact] : last_row[inexact]]:
            doubtful[row >> 6] |= ONE << np.uint64(row & 63)
    met = np.empty((levels, 0 if len(target) else words), np.uint64)
    counter = np.empty((levels, BLOCK_WORDS), np.uint64)
    waiting = np.empty((levels, BLOCK_WORDS), np.uint64)
    least = np.empty((levels, BLOCK_WORDS), np.uint64)
    for bit in range(levels):
        least[bit] = ALL if (need + spare) >> bit & 1 else ZERO
    scratch, nothing = np.empty((3, BLOCK_WORDS), np.uint64), np.zeros(BLOCK_WORDS, np.uint64)
    for first in range(0, words, BLOCK_WORDS):
        size = min(BLOCK_WORDS, words - first)
        carry, one, other = scratch[0, :size], scratch[1, :size], scratch[2, :size]
        block, doubts = passed[first : first + size], doubtful[first : first + size]
        for bit in range(levels):
            counter[bit] = ALL if spare >> bit & 1 else ZERO
        # Lists come first, while the counters are nearly empty and seldom carry.
        _increment(counter, stored[3], next_posting, last_posting, first)
        _increment(counter, listed, next_row, last_row, first)
        for at in range(0, len(plain), 4):
            _add_four(counter, stored[2], plain[at : at + 4], first, carry)
        added = 0
        for clause in range(len(exact)):
            if not scanned[clause]:
                continue
            alternatives = columns[starts[clause] : starts[clause + 1]]
            out = carry if added & 1 else waiting[0, :size]
            clause_words(stored, alternatives, first, out, one, other)
            if not exact[clause]:
                for place in range(size):
                    doubts[place] |= out[place]
            level = 0
            while added >> level & 1:
                _full_add(counter[level], waiting[level], carry)
                level += 1
            if level:
                copy(carry, waiting[level, :size])
            added += 1
        carry[:] = ZERO
        for level in range(levels if added else 0):
            _full_add(counter[level], waiting[level] if added >> level & 1 else nothing, carry)
        if need:
            _keep_at_least(counter, least, 0, block, one)
        if len(target):
            _keep_at_least(counter, target, first, block, one)
        else:
            for bit in range(levels):
                copy(counter[bit], met[bit, first : first + size])
        for place in range(size):
            doubts[place] &= block[place]
    return passed, doubtful, met
