"""Reading `Columns`, and the dominance kernel that finds the rows that meet every clause."""

from typing import NamedTuple

import numpy as np

from enfold.index.bitmaps import ALL, ONE, ZERO, count, from_rows, to_rows
from enfold.index.jit import kernel, popcount
from enfold.schema.arrays import Array


class Stored(NamedTuple):
    first_column: Array  # [width + 1]: where the columns of each coordinate start
    directory: Array  # [columns, 3]
    bitmaps: Array  # [dense columns, words]
    postings: Array  # the rows of the other columns, end to end


POPULATION, BITMAP, FIRST_POSTING = 0, 1, 2  # the fields of the directory
GALLOP_FROM = 16  # postings for each row looked up; with fewer, marking them all is faster
PROBE_COST = 6  # of looking one row up in a column, in words of a scan


@kernel
def resolve(
    stored: Stored, offsets: Array, coordinates: Array, minima: Array
) -> tuple[Array, Array, Array]:
    """The floor as columns, each alternative's rarest first, without those that no row meets.

    Also gives an upper bound on the rows that meet each clause.
    """
    first_column, directory, dense, _ = stored
    columns = np.full(coordinates.shape, -1, np.int64)
    starts = np.zeros(len(offsets), np.int64)
    bounds = np.zeros(len(offsets) - 1, np.int64)
    kept = 0
    for clause in range(len(bounds)):
        for alternative in range(offsets[clause], offsets[clause + 1]):
            bound = 64 * dense.shape[1]
            for slot in range(coordinates.shape[1]):
                coordinate = coordinates[alternative, slot]
                columns[kept, slot] = -1
                if coordinate < 0:
                    continue
                column = first_column[coordinate] + minima[alternative, slot] - 1
                if column >= first_column[coordinate + 1]:
                    bound = 0
                    break
                columns[kept, slot] = column
                if directory[column, POPULATION] < bound:
                    bound = directory[column, POPULATION]
                    columns[kept, slot] = columns[kept, 0]
                    columns[kept, 0] = column
            if bound:
                bounds[clause] += bound
                kept += 1
        starts[clause + 1] = kept
    return starts, columns[:kept], bounds


@kernel
def copy(source: Array, out: Array) -> None:
    for place in range(len(out)):
        out[place] = source[place]


@kernel
def rows_in(stored: Stored, column: int) -> Array:
    _, directory, dense, postings = stored
    if directory[column, BITMAP] >= 0:
        return to_rows(dense[directory[column, BITMAP]])
    rows: Array = postings[directory[column, FIRST_POSTING] :][: directory[column, POPULATION]]
    return rows.copy()


@kernel
def _seek(postings: Array, start: int, end: int, row: int) -> int:
    """The first place from `start` on whose posting is `row` or more."""
    step = 1
    while start + step < end and postings[np.uint64(start + step)] < row:
        start += step
        step *= 2
    end = min(start + step, end)
    while start < end:
        middle = (start + end) >> 1
        if postings[np.uint64(middle)] < row:
            start = middle + 1
        else:
            end = middle
    return start


@kernel
def _add_column(stored: Stored, column: int, first_word: int, out: Array) -> None:
    """out |= the column's words from `first_word` on."""
    _, directory, dense, postings = stored
    if directory[column, BITMAP] >= 0:
        words = dense[directory[column, BITMAP], first_word : first_word + len(out)]
        for place in range(len(out)):
            out[place] |= words[place]
        return
    end = directory[column, FIRST_POSTING] + directory[column, POPULATION]
    for at in range(_seek(postings, directory[column, FIRST_POSTING], end, 64 * first_word), end):
        row = postings[np.uint64(at)] - 64 * first_word
        if row >= 64 * len(out):
            break
        out[np.uint64(row >> 6)] |= ONE << np.uint64(row & 63)


@kernel
def _keep_columns(
    stored: Stored, columns: Array, first_word: int, out: Array, spare: Array
) -> None:
    """out &= each of the columns."""
    _, directory, dense, _ = stored
    for column in columns:
        if column < 0:
            break
        if directory[column, BITMAP] >= 0:
            words = dense[directory[column, BITMAP], first_word : first_word + len(out)]
            for place in range(len(out)):
                out[place] &= words[place]
        else:
            spare[:] = ZERO
            _add_column(stored, column, first_word, spare)
            for place in range(len(out)):
                out[place] &= spare[place]


@kernel
def clause_words(
    stored: Stored, alternatives: Array, first_word: int, out: Array, one: Array, spare: Array
) -> None:
    """out = the rows that meet one of the alternatives. `one` and `spare` are scratch."""
    out[:] = ZERO
    for alternative in range(len(alternatives)):
        columns = alternatives[alternative]
        if columns[0] < 0:
            out[:] = ALL
        elif is_one_column(columns):
            _add_column(stored, columns[0], first_word, out)
        elif alternative == 0:
            _add_column(stored, columns[0], first_word, out)
            _keep_columns(stored, columns[1:], first_word, out, spare)
        else:
            one[:] = ALL
            _keep_columns(stored, columns, first_word, one, spare)
            for place in range(len(out)):
                out[place] |= one[place]


@kernel
def _keep_held(bitmap: Array, rows: Array) -> int:
    """Moves the rows that the bitmap holds to the front, and counts them."""
    kept = np.uint64(0)
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        rows[kept] = row
        kept += bitmap[row >> np.uint64(6)] >> (row & np.uint64(63)) & ONE
    return int(np.int64(kept))


@kernel
def _probe(stored: Stored, columns: Array, rows: Array) -> Array:
    """Those of the ascending rows that all the columns hold. Overwrites `rows`."""
    _, directory, dense, postings = stored
    size = len(rows)
    for column in columns:
        if column < 0:
            break
        kept = 0
        if directory[column, BITMAP] >= 0:
            kept = _keep_held(dense[directory[column, BITMAP]], rows[:size])
        else:
            at = directory[column, FIRST_POSTING]
            end = at + directory[column, POPULATION]
            if GALLOP_FROM * size < end - at + dense.shape[1] // 8:
                for place in range(size):
                    at = _seek(postings, at, end, rows[place])
                    if at < end and postings[at] == rows[place]:
                        rows[kept] = rows[place]
                        kept += 1
            else:
                kept = _keep_held(from_rows(postings[at:end], dense.shape[1]), rows[:size])
        size = kept
    return rows[:size]


@kernel
def is_one_column(columns: Array) -> bool:
    return bool(columns[0] >= 0 and (len(columns) == 1 or columns[1] < 0))


@kernel
def is_short(stored: Stored, alternatives: Array) -> bool:
    """The clause has one alternative, whose rarest column is a list."""
    if len(alternatives) != 1 or alternatives[0, 0] < 0:
        return False
    return bool(stored.directory[alternatives[0, 0], BITMAP] < 0)


@kernel
def listed_rows(stored: Stored, columns: Array, out: Array) -> Array:
    """The rows that meet a short clause, at the front of `out`."""
    _, directory, _, postings = stored
    rarest = postings[directory[columns[0], FIRST_POSTING] :]
    rows = out[: directory[columns[0], POPULATION]]
    copy(rarest, rows)
    return _probe(stored, columns[1:], rows)


@kernel
def _both(left: Array, right: Array) -> tuple[Array, int]:
    both, held = np.empty(len(left), np.uint64), 0
    for place in range(len(both)):
        both[place] = word = left[place] & right[place]
        held += popcount(word)
    return both, held


@kernel
def _scan(stored: Stored, alternatives: Array, rows: Array) -> tuple[Array, int]:
    """Those of a bitmap's rows that meet one of the alternatives, and their number."""
    if len(alternatives) == 1 and is_one_column(alternatives[0]):
        bitmap = stored.directory[alternatives[0, 0], BITMAP]
        if bitmap >= 0:
            return _both(rows, stored.bitmaps[bitmap])
    scratch = np.empty((3, len(rows)), np.uint64)
    clause_words(stored, alternatives, 0, scratch[0], scratch[1], scratch[2])
    return _both(rows, scratch[0])


@kernel
def meet_all(
    stored: Stored, offsets: Array, coordinates: Array, minima: Array, exact: Array, allowed: Array
) -> tuple[int, Array, int, Array]:
    """How many rows meet the rarest clause. Then those that meet all: as a list, how many of them
    are proven, and as a bitmap. The list is empty if they are proven and many.

    Scans whole columns while many rows are left, then probes.
    """
    starts, columns, bounds = resolve(stored, offsets, coordinates, minima)
    words = len(allowed)
    passed = np.empty(0, np.uint64)
    rows = np.empty(0, np.int32)
    listed = False
    left = prefiltered = 0
    if not len(bounds):
        return count(allowed), rows, count(allowed), allowed.copy()
    for step in range(len(bounds)):
        clause = np.argmin(bounds)
        bound = bounds[clause]
        if bound == 0:
            return 0, rows[:0], 0, passed
        bounds[clause] = np.iinfo(np.int64).max
        alternatives = columns[starts[clause] : starts[clause + 1]]
        if step == 0 and is_short(stored, alternatives):
            rows = listed_rows(stored, alternatives[0], np.empty(bound, np.int32))
            listed, left = True, _keep_held(allowed, rows)
            rows = rows[:left]
        elif step == 0:
            passed, left = _scan(stored, alternatives, allowed)
        elif len(alternatives) == 1 and (listed or PROBE_COST * left < words):
            rows = _probe(stored, alternatives[0], rows if listed else to_rows(passed))
            listed, left = True, len(rows)
        else:
            passed, left = _scan(stored, alternatives, from_rows(rows, words) if listed else passed)
            listed = False
        if step == 0:
            prefiltered = left
        if left == 0:
            return prefiltered, rows[:0], 0, passed
    if exact.all():
        return prefiltered, rows if listed else rows[:0], left, passed
    return prefiltered, rows if listed else to_rows(passed), 0, passed
