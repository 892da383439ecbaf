"""A layout's codes, bit-sliced in the order of its rows: the form in which a GPU reads them."""

import numpy as np

from enfold.index import bitmaps
from enfold.index.layout import Layout
from enfold.index.sparse.columns import Columns
from enfold.schema.arrays import Array, Ragged, offsets_of

_ROWS_AT_ONCE = 4096


def _blank(sums: Array, highest: Array) -> tuple[Array, Array]:
    """With the planes of the sums, and room for codes that reach `highest`."""
    starts = len(sums) + offsets_of(np.frexp(highest)[1])
    planes = np.zeros((starts[-1], sums.shape[1]), np.uint64)
    planes[: len(sums)] = sums
    return planes, starts


def _of_columns(arrays: dict[str, Array]) -> tuple[Array, Array]:
    """Bit b of a value is the parity of the multiples of 2^b that it reaches."""
    columns = Ragged(arrays["first_column"], arrays["directory"])
    planes, starts = _blank(arrays["sums"], columns.sizes)
    for coordinate in range(columns.rows):
        for level, (population, bitmap, start) in enumerate(columns.row(coordinate).tolist(), 1):
            # A read-only array would have the kernel compiled again.
            listed = arrays["postings"][start : start + population].copy()
            held = (
                arrays["bitmaps"][bitmap]
                if bitmap >= 0
                else bitmaps.from_rows(listed, planes.shape[1])
            )
            first = starts[coordinate]
            planes[first : first + (level & -level).bit_length()] ^= held
    return planes, starts


def _of_lists(arrays: dict[str, Array]) -> tuple[Array, Array]:
    codes, place_of = arrays["codes"], np.argsort(arrays["members"])
    sums = bitmaps.planes_of(codes.sum(axis=1, dtype=np.int64)[place_of])
    planes, starts = _blank(sums, arrays["maxima"].max(axis=0))
    depths = np.diff(starts)
    for at in range(0, len(codes), _ROWS_AT_ONCE):
        by_coordinate = codes[place_of[at : at + _ROWS_AT_ONCE]].T.copy()
        for bit in range(depths.max()):
            deep = np.flatnonzero(depths > bit)
            packed = np.packbits(by_coordinate[deep] & 1 << bit, axis=1, bitorder="little")
            planes.view(np.uint8)[starts[deep] + bit, at // 8 : at // 8 + packed.shape[1]] = packed
    return planes, starts


def sliced(layout: Layout) -> tuple[Array, Array]:
    """uint64 [planes, words] of the codes' sums and of each coordinate, and where those of each
    coordinate start."""
    return (_of_columns if isinstance(layout, Columns) else _of_lists)(layout.arrays)
