"""The first matches of many queries of terms, found in one call that needs no interpreter."""

import numpy as np

from enfold.index.allowance import check_deadline
from enfold.index.bitmaps import first_rows
from enfold.index.jit import kernel, prefetch
from enfold.index.sparse.scans import Stored, meet_all
from enfold.schema.arrays import Array

PREFILTERED, DOMINATED, MATCHED, END = range(4)  # the columns of `counts`; END is into `hits`
SEQ, PART, ROW = range(3)  # the columns of `hits`
NO_COUNTS, NO_HITS = np.zeros((0, 4), np.int64), np.zeros((0, 3), np.int64)
_AHEAD = 8  # sets that are on their way from memory while one is read


@kernel
def _holding(offsets: Array, elements: Array, rows: Array, terms: Array) -> Array:
    """Those of the rows whose sets hold all the terms. Overwrites `rows`."""
    kept = 0
    for place, row in enumerate(rows):
        if place + _AHEAD < len(rows):
            prefetch(elements, offsets[rows[place + _AHEAD]])
        held, holds_all = elements[offsets[row] : offsets[row + 1]], True
        for term in terms:
            holds = False
            for element in held:
                holds |= element == term
            if not holds:
                holds_all = False
                break
        rows[kept] = row
        kept += holds_all
    return rows[:kept]


@kernel
def _merge(earlier: Array, rows: Array, seq: Array, part: int, out: Array) -> None:
    """Fills `out` with the first of the earlier hits and the new rows, by `seq`."""
    taken = 0
    for place in range(len(out)):
        new = place - taken
        if new < len(rows) and (taken == len(earlier) or seq[rows[new]] < earlier[taken, SEQ]):
            out[place, SEQ], out[place, PART], out[place, ROW] = seq[rows[new]], part, rows[new]
        else:
            for column in range(3):
                out[place, column] = earlier[taken, column]
            taken += 1


@kernel
def sweep_part(
    stored: Stored,
    set_offsets: Array,
    elements: Array,
    seq: Array,
    live: Array,
    part: int,
    offsets: Array,
    terms: Array,
    coordinates: Array,
    minima: Array,
    exact: Array,
    limit: int,
    counts_before: Array,
    hits_before: Array,
    allowance: Array,
) -> tuple[Array, Array]:
    """Adds one segment to the counts and hits of those before it, which may be empty.

    Query i has the distinct `terms[offsets[i]:offsets[i + 1]]`, and each term has one row of the
    floor. A query keeps the `limit` matches that were inserted first.
    """
    counts = counts_before.copy() if part else np.zeros((len(offsets) - 1, 4), np.int64)
    hits = np.empty((len(hits_before) + len(counts) * min(limit, 16), 3), np.int64)
    one_each = np.arange(len(terms) + 1)
    used = used_before = 0
    for query in range(len(counts)):
        check_deadline(allowance)
        first, end = offsets[query], offsets[query + 1]
        floor = (coordinates[first:end], minima[first:end], exact[first:end])
        prefiltered, rows, matched, bitmap = meet_all(
            stored, one_each[: end - first + 1], *floor, live
        )
        dominated = matched or len(rows)
        if not matched:
            rows = _holding(set_offsets, elements, rows, terms[first:end])
            matched = len(rows)
        elif not len(rows):
            rows = first_rows(bitmap, 0, min(limit, matched))
        earlier = hits_before[used_before : counts[query, END]]
        used_before, size = counts[query, END], min(limit, len(earlier) + len(rows))
        if used + size > len(hits):
            hits = np.concatenate((hits, np.empty((used + size, 3), np.int64)))
        _merge(earlier, rows, seq, part, hits[used : used + size])
        used += size
        counts[query, PREFILTERED] += prefiltered
        counts[query, DOMINATED] += dominated
        counts[query, MATCHED] += matched
        counts[query, END] = used
    return counts, hits[:used]
