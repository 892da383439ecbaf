"""The rows that a search has left in a segment, and the bitmap operations that narrow them.

A selection lists the lines in which it has rows, and an operation reads only those. So one code
serves a selection of ten rows and one of a million. Scratch bitmaps hold garbage in other lines.
"""

from typing import Any

import numpy as np

from enfold.index.jit import lowest_bit
from enfold.index.lines import (
    LINE_ROWS,
    LINE_WORDS,
    Line,
    filled,
    filled_words,
    load,
    store,
    tally,
    total,
)
from enfold.index.pointers import Bitmap, Int32s, Struct
from enfold.index.search.structs import Numbers, Work
from enfold.index.search.work import new_bitmap, spend, take
from enfold.index.steps import inlined, step

ONE = np.uint64(1)
SEEK_COST = 48  # of finding one line in a sorted list, in rows that could be marked instead


class Selection(Struct):
    rows: Bitmap
    count: int
    lines: Int32s  # ascending
    size: int  # the number of lines
    # It starts on another's rows and lines, and moves to these when it is first narrowed.
    own_rows: Bitmap
    own_lines: Int32s


@step
def select(work: Work, rows: Bitmap, count: int, lines: Int32s, size: int) -> Selection:
    selection = take(work, Selection, 1)
    selection.rows, selection.count, selection.lines, selection.size = rows, count, lines, size
    selection.own_rows, selection.own_lines = new_bitmap(work), take(work, Int32s, size + 1)
    return selection


@inlined
def subset(work: Work, whole: Selection) -> Selection:
    """To narrow without changing `whole`. Its rows stay valid in all the lines of `whole`."""
    return select(work, whole.rows, whole.count, whole.lines, whole.size)


@step
def keep(selection: Selection, bitmap: Bitmap, wanted: bool) -> None:
    """Keeps the rows whose bit in the bitmap is `wanted`."""
    rows, lines = selection.rows, selection.lines
    kept_rows, kept_lines = selection.own_rows, selection.own_lines
    flip, counts, size = filled(not wanted), filled(False), 0
    for place in range(selection.size):
        line = lines[place]
        kept = load(rows, line) & (load(bitmap, line) ^ flip)
        store(kept_rows, line, kept)
        counts = tally(counts, kept)
        kept_lines[size] = line
        size += bool(kept)
    selection.rows, selection.count = kept_rows, total(counts)
    selection.lines, selection.size = kept_lines, size


@step
def narrow_to_lines_of(selection: Selection, rows: Int32s, count: int) -> None:
    """For a selection that has every line, before it keeps these ascending rows."""
    lines, size, last = selection.own_lines, 0, -1
    for place in range(count):
        lines[size] = line = rows[place] >> 9
        size += line != last
        last = line
    selection.lines, selection.size = lines, size


@step
def blank(work: Work, selection: Selection) -> Bitmap:
    """A bitmap with no rows in the selection's lines."""
    bitmap, lines = new_bitmap(work), selection.lines
    for place in range(selection.size):
        store(bitmap, lines[place], filled(False))
    return bitmap


@step
def add_bitmap(bitmap: Bitmap, selection: Selection, added: Bitmap) -> None:
    lines = selection.lines
    for place in range(selection.size):
        store(bitmap, lines[place], load(bitmap, lines[place]) | load(added, lines[place]))


@inlined
def add_row(bitmap: Bitmap, row: int) -> None:
    bitmap[row >> 6] |= ONE << np.uint64(row & 63)


@inlined
def holds(bitmap: Bitmap, row: int) -> Any:
    """1 or 0."""
    return np.int64(bitmap[row >> 6] >> np.uint64(row & 63) & ONE)


@inlined
def seek(rows: Int32s, start: int, count: int, row: int) -> int:
    """The first place from `start` on that has this row or a later one."""
    reach = 1
    while start + reach <= count and rows[start + reach - 1] < row:
        start += reach
        reach *= 2
    while reach > 1:
        reach >>= 1
        start += reach * (start + reach <= count and rows[start + reach - 1] < row)
    return start


@step
def add_sorted_rows(bitmap: Bitmap, selection: Selection, rows: Int32s, count: int) -> None:
    if SEEK_COST * selection.size >= count:
        for place in range(count):
            add_row(bitmap, rows[place])
        return
    start = 0
    for place in range(selection.size):
        first = LINE_ROWS * selection.lines[place]
        start = seek(rows, start, count, first)
        while start < count and rows[start] < first + LINE_ROWS:
            add_row(bitmap, rows[start])
            start += 1


@step
def keep_rows(work: Work, selection: Selection, rows: Int32s, count: int) -> None:
    """Keeps those in an ascending list."""
    mark, held = work.high, blank(work, selection)
    add_sorted_rows(held, selection, rows, count)
    keep(selection, held, True)
    work.high = mark


@inlined
def list_line(bits: Line, line: int, words: Bitmap, rows: Int32s) -> int:
    """Writes the rows of one line, and counts them. `words` is scratch for a line."""
    store(words, 0, bits)
    count, left = 0, filled_words(bits)
    while left:
        place = lowest_bit(left)
        word = words[place]
        while word:
            rows[count] = LINE_ROWS * line + 64 * place + lowest_bit(word)
            count += 1
            word &= word - ONE
        left &= left - ONE
    return count


@step
def list_rows(work: Work, selection: Selection) -> Int32s:
    """Ascending."""
    rows, words, count = take(work, Int32s, selection.count), take(work, Bitmap, LINE_WORDS), 0
    for place in range(selection.size):
        line = selection.lines[place]
        count += list_line(load(selection.rows, line), line, words, rows + count)
    spend(work, count)
    return rows


@inlined
def number_at(numbers: Numbers, row: int) -> int:
    number = 0
    for bit in range(numbers.bits):
        number |= holds(numbers.planes + bit * numbers.stride, row) << bit
    return number


@inlined
def compare(numbers: Numbers, line: int, number: int, rows: Line) -> tuple[Line, Line]:
    """Those of a line's rows whose own number is above this one, and those where it is equal."""
    above, equal = rows & filled(number < 0), rows & filled(number >> numbers.bits == 0)
    bit = numbers.bits
    while bit and equal:
        bit -= 1
        held, digit = load(numbers.planes + bit * numbers.stride, line), filled(number >> bit & 1)
        above |= equal & held & ~digit
        equal &= ~(held ^ digit)
    return above, equal
