"""The rows of `Columns`, grouped by their rarest column: their anchor.

A code lies under a ceiling only if its anchor does. A common column anchors few rows, so the
groups under a ceiling hold little besides the rows that pass.
"""

from typing import NamedTuple

import numpy as np

from enfold.index.bitmaps import ONE, holds, to_rows
from enfold.index.jit import kernel
from enfold.index.sparse.scans import POPULATION, Stored, rows_in
from enfold.schema.arrays import Array

_PROVES, _DOUBTS, _FAILS = 0, 1, 2  # what holding a column does for a row


class Anchors(NamedTuple):
    starts: Array  # of each column's group. One more group holds the rows that have no column.
    rows: Array  # int32
    offsets: Array  # of each of those rows' columns
    columns: Array  # the rarest first


@kernel
def _sorted_by(column_of: Array, rows: Array, width: int) -> tuple[Array, Array]:
    """Where each column's rows start, and those rows, which keep their order."""
    starts = np.zeros(width + 2, np.int64)
    for column in column_of:
        starts[column + 1] += 1
    starts = np.cumsum(starts)
    grouped, free = np.empty_like(rows), starts.copy()
    for row in rows:
        grouped[free[column_of[row]]] = row
        free[column_of[row]] += 1
    return starts, grouped


@kernel
def _group(stored: Stored, rarest_first: Array, rows: int) -> tuple[Array, Array, Array, Array]:
    width = len(rarest_first)
    anchor, sizes = np.full(rows, width, np.int32), np.zeros(rows, np.int32)
    second = anchor.copy()
    for column in rarest_first[::-1]:
        for row in rows_in(stored, column):
            anchor[row], second[row] = column, anchor[row]
            sizes[row] += 1
    # Rows with the same second column mostly fail together, which the processor can predict.
    alike = _sorted_by(second, np.arange(rows).astype(np.int32), width)[1]
    starts, grouped = _sorted_by(anchor, alike, width)
    offsets, free = np.zeros(rows + 1, np.int64), np.empty(rows, np.int64)
    for place, row in enumerate(grouped):
        free[row] = offsets[place]
        offsets[place + 1] = offsets[place] + sizes[row]
    columns = np.empty(offsets[-1], rarest_first.dtype)
    for column in rarest_first:
        for row in rows_in(stored, column):
            columns[free[row]] = column
            free[row] += 1
    return starts, grouped, offsets, columns


def anchors_of(stored: Stored, rows: int) -> Anchors:
    rarest_first = np.argsort(stored.directory[:, POPULATION], kind="stable")
    narrowest = np.uint16 if len(rarest_first) < 1 << 16 else np.int32
    return Anchors(*_group(stored, rarest_first.astype(narrowest), rows))


@kernel
def rows_under(
    anchors: Anchors, first_column: Array, maxima: Array, exact_below: int, allowed: Array
) -> tuple[int, Array, int, Array]:
    """The first four fields of `Candidates`, for the rows whose code lies under `maxima`."""
    starts, rows, offsets, columns = anchors
    effect = np.full(len(starts) - 1, _FAILS, np.uint8)
    effect[-1] = _PROVES if exact_below else _DOUBTS
    for coordinate in np.flatnonzero(maxima):
        first, end = first_column[coordinate], first_column[coordinate + 1]
        of_coordinate = _PROVES if coordinate < exact_below else _DOUBTS
        effect[first : min(end, first + maxima[coordinate])] = of_coordinate
    passed = np.zeros((2, len(allowed)), np.uint64)
    read = proven = doubted = 0
    for anchor in np.flatnonzero(effect != _FAILS):
        for place in range(starts[anchor], starts[anchor + 1]):
            row = rows[np.uint64(place)]
            if not holds(allowed, row):
                continue
            read += 1
            worst = effect[anchor]
            at, end = np.uint64(offsets[place] + 1), np.uint64(offsets[place + 1])
            while at < end and worst != _FAILS:
                worst = max(worst, effect[np.uint64(columns[at])])
                at += ONE
            if worst != _FAILS:
                passed[worst, np.uint64(row >> 6)] |= ONE << np.uint64(row & 63)
                proven += worst == _PROVES
                doubted += worst == _DOUBTS
    return read, to_rows(passed[_DOUBTS, : len(allowed) if doubted else 0]), proven, passed[_PROVES]
