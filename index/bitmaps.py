"""Sets of row numbers as uint64 words. Bits past the last row are always 0."""

import numpy as np

from enfold.index.jit import frozen, kernel, lowest_bit, popcount
from enfold.schema.arrays import Array

ONE = np.uint64(1)


def from_mask(mask: Array) -> Array:
    padded = np.zeros(-(-len(mask) // 64) * 64, np.bool_)
    padded[: len(mask)] = mask
    return np.packbits(padded, bitorder="little").view(np.uint64)


def planes_of(numbers: Array) -> Array:
    """One number a row, bit-sliced: uint64 [bits, words], the lowest bit first."""
    bits = max(1, int(numbers.max(initial=0)).bit_length())
    return frozen(np.stack([from_mask(numbers >> bit & 1) for bit in range(bits)]))


@kernel
def from_rows(rows: Array, words: int) -> Array:
    bitmap = np.zeros(words, np.uint64)
    for row in rows:
        bitmap[np.uint64(row >> 6)] |= ONE << np.uint64(row & 63)
    return bitmap


def numbers_of(planes: Array) -> Array:
    """The inverse of `planes_of`, with a 0 for each bit past the last row."""
    bits = np.unpackbits(planes.view(np.uint8), axis=1, bitorder="little")
    return np.asarray(sum(plane.astype(np.int32) << bit for bit, plane in enumerate(bits)))


def holds(bitmap: Array, rows: Array) -> Array:
    """For each of the rows."""
    return np.asarray(bitmap[rows >> 6] >> (rows & 63).astype(np.uint64) & ONE > 0)


def count(bitmap: Array) -> int:
    return int(np.bitwise_count(bitmap).sum())


@kernel
def to_rows(bitmap: Array) -> Array:
    """int32, ascending."""
    found = 0
    for word in bitmap:
        found += popcount(word)
    rows, found = np.empty(found, np.int32), 0
    for place in range(len(bitmap) if len(rows) else 0):
        word = bitmap[place]
        while word:
            rows[np.uint64(found)] = 64 * place + lowest_bit(word)
            found += 1
            word &= word - ONE
    return rows


def first_rows(bitmap: Array, start: int, limit: int) -> Array:
    """The first `limit` rows from `start` on."""
    first = start >> 6
    filled = np.flatnonzero(bitmap[first:])[: limit + 1]
    rows = 64 * first + to_rows(bitmap[first : first + filled.max(initial=0) + 1])
    return np.asarray(rows[rows >= start][:limit])
