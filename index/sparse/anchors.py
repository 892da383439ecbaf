"""The rows of `Columns`, grouped by their rarest column: their anchor.

A code lies under a ceiling only if its anchor does. A common column anchors few rows, so the
groups under a ceiling hold little besides the rows that pass.
"""

from typing import NamedTuple

import numpy as np

from enfold.index.bitmaps import to_rows
from enfold.index.jit import kernel
from enfold.index.pointers import Pinned
from enfold.index.search.structs import Anchors
from enfold.schema.arrays import Array

POPULATION, BITMAP, FIRST_POSTING = 0, 1, 2  # the fields of the directory


class Stored(NamedTuple):
    directory: Array  # [columns, 3]
    bitmaps: Array  # [dense columns, words]
    postings: Array  # the rows of the other columns, end to end


@kernel
def rows_in(stored: Stored, column: int) -> Array:
    directory, dense, postings = stored
    if directory[column, BITMAP] >= 0:
        return to_rows(dense[directory[column, BITMAP]])
    rows: Array = postings[directory[column, FIRST_POSTING] :][: directory[column, POPULATION]]
    return rows.copy()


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
def _group(stored: Stored, rarest_first: Array, rows: int) -> tuple[Array, ...]:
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
    offsets, free = np.zeros(rows + 1, np.int32), np.empty(rows, np.int32)
    for place, row in enumerate(grouped):
        free[row] = offsets[place]
        offsets[place + 1] = offsets[place] + max(0, sizes[row] - 2)
    columns = np.empty(offsets[-1], rarest_first.dtype)
    for column in rarest_first:
        for row in rows_in(stored, column):
            if column != anchor[row] and column != second[row]:
                columns[free[row]] = column
                free[row] += 1
    return starts, grouped, second[grouped], offsets, columns


def anchors_of(stored: Stored, rows: int) -> Pinned:
    """Where each column's group starts, and then that of the rows with no column; the rows of the
    groups; the second rarest column of each; and their other columns, the rarest first."""
    rarest_first = np.argsort(stored.directory[:, POPULATION], kind="stable").astype(np.int32)
    return Pinned(
        Anchors, dict(zip(Anchors.fields, _group(stored, rarest_first, rows), strict=True))
    )
