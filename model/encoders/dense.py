"""Codes, floors and ceilings from dense rows of φ, uint8 [elements, width]."""

from collections.abc import Callable

import numpy as np

from enfold.schema.arrays import NO_COORDINATE, SATURATED, Array, Codes, Floor, Ragged

DENSE_WIDTH = 256  # unless a collection sets another
NUMBERS_AT_ONCE = 1 << 17  # so that a chunk stays in the processor's cache
MOST_FLOOR_PAIRS = 1 << 22


def pooled(sets: Ragged, phi: Callable[[Array], Array], width: int, summed: bool) -> Codes:
    """Reads the elements in pieces, which may cut a set anywhere."""
    codes, rows = np.zeros((sets.rows, width), np.uint8), sets.row_of_value
    join = np.add if summed else np.maximum
    step = max(64, NUMBERS_AT_ONCE // width)
    for at in range(0, len(rows), step):
        held, starts = np.unique(rows[at : at + step], return_index=True)
        lit = phi(sets.values[at : at + step])
        piece = join.reduceat(lit, starts, dtype=np.int32 if summed else np.uint8)
        codes[held] = np.minimum(join(piece, codes[held]), SATURATED)
    return Codes.from_dense(codes)


def merged(rows: Array, added: bool) -> Array:
    """[width]. Rows add up only if codes are sums and each row is another element's."""
    total = rows.sum(axis=0) if added else rows.max(axis=0, initial=0)
    capped: Array = np.minimum(total, SATURATED).astype(np.uint8)
    return capped


def floor_of(offsets: Array, rows: Array) -> Floor:
    """Each row is an alternative, its highest coordinates first.

    A very large floor keeps only those, which makes it lower and so loses no match.
    """
    kept = min(np.count_nonzero(rows, axis=1).max(initial=0), MOST_FLOOR_PAIRS // (len(rows) + 1))
    order = np.argsort(SATURATED - rows, axis=1, kind="stable")[:, : max(1, kept)]
    minima = np.take_along_axis(rows, order, axis=1)
    coordinates = np.where(minima > 0, order, NO_COORDINATE).astype(np.int32)
    return Floor(offsets, coordinates, minima)


def maxima_of(once: Array, reusable: Array, summed: bool) -> Array:
    """A ceiling, from the greatest φ of what can be paired once, and any number of times."""
    again = merged(reusable, False)
    if summed:
        again[again > 0] = SATURATED
    maxima: Array = np.maximum(merged(once, summed), again)
    return maxima
