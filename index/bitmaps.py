"""Sets of row numbers as uint64 words. Bits past the last row are always 0."""

import numpy as np

from enfold.index.jit import frozen, kernel, lowest_bit, popcount
from enfold.schema.arrays import Array

ZERO = np.uint64(0)
ONE = np.uint64(1)
ALL = ~ZERO
_STRETCH = 256  # words that are compared in one go

NO_WORDS = np.zeros(0, np.uint64)
NO_ROWS = np.zeros(0, np.int32)
NO_PLANES = np.zeros((0, 0), np.uint64)


def from_mask(mask: Array) -> Array:
    padded = np.zeros(-(-len(mask) // 64) * 64, np.bool_)
    padded[: len(mask)] = mask
    return np.packbits(padded, bitorder="little").view(np.uint64)


def planes_of(numbers: Array) -> Array:
    """One number a row, bit-sliced: uint64 [bits, words], the lowest bit first."""
    bits = max(1, int(numbers.max(initial=0)).bit_length())
    return frozen(np.stack([from_mask(numbers >> bit & 1) for bit in range(bits)]))


@kernel
def holds(bitmap: Array, row: int) -> bool:
    return bool(bitmap[np.uint64(row >> 6)] >> np.uint64(row & 63) & ONE)


@kernel
def add_rows(rows: Array, bitmap: Array) -> None:
    for row in rows:
        bitmap[np.uint64(row >> 6)] |= ONE << np.uint64(row & 63)


@kernel
def add_bitmaps(several: Array, bitmap: Array) -> None:
    for number in range(len(several)):
        other = several[number]
        for place in range(len(bitmap)):
            bitmap[place] |= other[place]


@kernel
def from_rows(rows: Array, words: int) -> Array:
    bitmap = np.zeros(words, np.uint64)
    add_rows(rows, bitmap)
    return bitmap


@kernel
def count_each(offsets: Array, rows: Array, bitmap: Array) -> Array:
    """For each run of `rows`, how many of them the bitmap holds."""
    counts = np.zeros(len(offsets) - 1, np.int64)
    for run in range(len(counts)):
        for row in rows[offsets[run] : offsets[run + 1]]:
            counts[run] += holds(bitmap, row)
    return counts


@kernel
def numbers_at(planes: Array, rows: Array) -> Array:
    """int32: the bit-sliced number of each row."""
    numbers = np.zeros(len(rows), np.int32)
    for bit in range(len(planes)):
        plane = planes[bit]
        for place, row in enumerate(rows):
            numbers[place] += holds(plane, row) << bit
    return numbers


@kernel
def count(bitmap: Array) -> int:
    total = 0
    for place in range(len(bitmap)):
        total += popcount(bitmap[place])
    return total


@kernel
def to_rows(bitmap: Array) -> Array:
    """int32, ascending."""
    rows = np.empty(count(bitmap), np.int32)
    found = 0
    for place in range(len(bitmap) if len(rows) else 0):
        word = bitmap[place]
        while word:
            rows[np.uint64(found)] = 64 * place + lowest_bit(word)
            found += 1
            word &= word - ONE
    return rows


@kernel
def take_out(part: Array, bitmap: Array, whole: Array) -> tuple[int, Array, int]:
    """Clears `part` in `bitmap`, which holds it.

    In the same pass it gives the count of `whole`, the rows of `part`, and the count left.
    """
    in_whole, left, taken = 0, 0, ZERO
    for place in range(len(bitmap)):
        bitmap[place] ^= part[place]
        left += popcount(bitmap[place])
        taken |= part[place]
        in_whole += popcount(whole[place])
    return in_whole, to_rows(part[: len(part) if taken else 0]), left


@kernel
def first_rows(bitmap: Array, start: int, limit: int) -> Array:
    """The first `limit` rows from `start` on."""
    rows = np.empty(limit, np.int32)
    found = 0
    for place in range(start >> 6, len(bitmap)):
        word = bitmap[np.uint64(place)]
        if not word:
            continue
        if place == start >> 6:
            word &= ALL << np.uint64(start & 63)
        while word and found < limit:
            rows[found] = 64 * place + lowest_bit(word)
            found += 1
            word &= word - ONE
        if found == limit:
            break
    return rows[:found]


@kernel
def _behind(bitmap: Array, planes: Array, number: int, start: int) -> Array:
    """The rows with a lower bit-sliced number, and those from `start` on with the same."""
    equal, lower = bitmap.copy(), np.zeros(len(bitmap), np.uint64)
    for bit in range(len(planes) - 1, -1, -1):
        plane, digit = planes[bit], ALL if number >> bit & 1 else ZERO
        for place in range(len(equal)):
            lower[place] |= equal[place] & digit & ~plane[place]
            equal[place] &= ~(plane[place] ^ digit)
    for place in range(start >> 6, len(equal)):
        lower[place] |= equal[place] & (ALL << np.uint64(max(0, start - 64 * place)))
    return lower


@kernel
def _keep_greatest(rows: Array, numbers: Array, limit: int) -> int:
    """Moves the `limit` best to the front, in their order, and gives the least of their numbers."""
    least = 0
    for bit in range(31, -1, -1):
        reaching = 0
        for number in numbers:
            reaching += number >= least | 1 << bit
        least |= (reaching >= limit) << bit
    ties, kept = limit, 0
    for number in numbers:
        ties -= number > least
    for place in range(len(rows)):
        ties -= numbers[place] == least
        if numbers[place] > least or (numbers[place] == least and ties >= 0):
            rows[kept], numbers[kept] = rows[place], numbers[place]
            kept += 1
    return least


def top_rows(
    bitmap: Array, planes: Array, number: int, start: int, limit: int, greatest: int = 1 << 62
) -> tuple[Array, Array]:
    """The `limit` rows, in no order, with the greatest bit-sliced numbers; and those numbers.

    The lower row wins a tie. Rows above `number`, or at it and before `start`, are left out.
    Knowing that no number passes `greatest` lets it stop early.
    """
    allowed = bitmap if number >> len(planes) else _behind(bitmap, planes, number, start)
    return _top_rows(allowed, planes, min(number, greatest), limit)


@kernel
def _top_rows(allowed: Array, planes: Array, greatest: int, limit: int) -> tuple[Array, Array]:
    rows, numbers = np.empty(2 * limit + 64, np.int32), np.empty(2 * limit + 64, np.int64)
    found, beaten = 0, -1  # Only a row above `beaten` can still enter.
    above = np.empty(_STRETCH, np.uint64)
    for first in range(0, len(allowed), _STRETCH):
        if beaten >= greatest:
            break
        size = min(_STRETCH, len(allowed) - first)
        stretch, any_left = allowed[first : first + size], ZERO
        if not count(stretch):
            continue
        above[:] = ALL if beaten < 0 else ZERO
        for bit in range(len(planes) if beaten >= 0 else 0):
            plane, unset = planes[bit, first:], ZERO if beaten >> bit & 1 else ALL
            for place in range(size):
                above[place] = (plane[place] & unset) | ((plane[place] | unset) & above[place])
        for place in range(size):
            above[place] &= stretch[place]
            any_left |= above[place]
        for place in range(size if any_left else 0):
            word = above[place]
            while word:
                at, value = lowest_bit(word), np.int64(0)
                for bit in range(len(planes)):
                    value |= np.int64(planes[bit, first + place] >> np.uint64(at) & ONE) << bit
                if value > beaten:
                    rows[found], numbers[found] = 64 * (first + place) + at, value
                    found += 1
                word &= word - ONE
            if found > 2 * limit - 1:
                beaten, found = _keep_greatest(rows[:found], numbers[:found], limit), limit
        if found > limit:
            beaten, found = _keep_greatest(rows[:found], numbers[:found], limit), limit
    return rows[:found], numbers[:found]
