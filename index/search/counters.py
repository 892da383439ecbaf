"""Counting, for each row of a selection, how many lists and bitmaps hold it."""

import numpy as np

from enfold.index.lines import filled, load, store
from enfold.index.pointers import Bitmap, Int32s, Int64s, Struct, address, cast
from enfold.index.search.selections import ONE, Selection, blank
from enfold.index.search.structs import Numbers, Work
from enfold.index.search.work import plane_words, spend, take
from enfold.index.steps import inlined, step


class Counter(Struct):
    counts: Numbers
    selection: Selection
    waiting: Int64s  # the addresses of bitmaps, which are added four at a time
    waits: int


@step
def new_counter(work: Work, selection: Selection, greatest: int) -> Counter:
    counter, counts = take(work, Counter, 1), take(work, Numbers, 1)
    counter.counts, counter.selection = counts, selection
    counter.waiting, counter.waits = take(work, Int64s, 4), 0
    counts.bits, counts.stride = 0, plane_words(work)
    while counts.bits < 2 or greatest >> counts.bits:
        counts.planes = blank(work, selection)  # Each lies just before the last.
        counts.bits += 1
    return counter


@step
def count_rows(work: Work, counter: Counter, rows: Int32s, count: int) -> None:
    """Quickest before any bitmap is counted, while few counts pass 3."""
    planes, stride, bits = counter.counts.planes, counter.counts.stride, counter.counts.bits
    for place in range(count):
        word, mark = planes + (rows[place] >> 6), ONE << np.uint64(rows[place] & 63)
        ones, twos = word[0], word[stride]
        word[0], word[stride] = ones ^ mark, twos ^ (ones & mark)
        if ones & twos & mark:
            for bit in range(2, bits):
                word[bit * stride] ^= mark
                if word[bit * stride] & mark:
                    break
    spend(work, 2 * count)


@step
def flush(work: Work, counter: Counter) -> None:
    """Adds the bitmaps that wait, by carry-save addition."""
    waiting, lines, counts = counter.waiting, counter.selection.lines, counter.counts
    size, ones, twos = counter.selection.size, counts.planes, counts.planes + counts.stride
    for place in range(counter.waits, 4):
        waiting[place] = address(work.segment.zeros)
    first, second = cast(Bitmap, waiting[0]), cast(Bitmap, waiting[1])
    third, fourth = cast(Bitmap, waiting[2]), cast(Bitmap, waiting[3])
    for place in range(size if counter.waits else 0):
        line = lines[place]
        one, two = load(ones, line), load(twos, line)
        a, b, c, d = load(first, line), load(second, line), load(third, line), load(fourth, line)
        low = (one & a) | ((one ^ a) & b)
        one ^= a ^ b
        high = (one & c) | ((one ^ c) & d)
        store(ones, line, one ^ c ^ d)
        store(twos, line, two ^ low ^ high)
        carry, bit = (two & low) | ((two ^ low) & high), 2
        while bit < counts.bits and carry:
            plane = ones + bit * counts.stride
            held = load(plane, line)
            store(plane, line, held ^ carry)
            carry &= held
            bit += 1
    counter.waits = 0
    spend(work, 8 * size)


@inlined
def count_bitmap(work: Work, counter: Counter, bitmap: Bitmap) -> None:
    """The bitmap must last until `counter.waits` is 0."""
    counter.waiting[counter.waits] = address(bitmap)
    counter.waits += 1
    if counter.waits == 4:
        flush(work, counter)


@step
def add_counted(bitmap: Bitmap, numbers: Numbers, selection: Selection) -> None:
    """Marks the rows whose number is not 0."""
    for place in range(selection.size):
        line, held = selection.lines[place], filled(False)
        for bit in range(numbers.bits):
            held |= load(numbers.planes + bit * numbers.stride, line)
        store(bitmap, line, load(bitmap, line) | held)
