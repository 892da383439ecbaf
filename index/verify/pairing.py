"""What makes a set a match, and optimal one-to-one pairing."""

from typing import NamedTuple

import numpy as np

from enfold.index.allowance import check_deadline
from enfold.index.bitmaps import NO_ROWS
from enfold.index.jit import kernel
from enfold.schema.arrays import Array

UNLIMITED = 1 << 40


class Goal(NamedTuple):
    """What makes a set a match. The defaults ask that it contains all of the query."""

    within: bool = False
    one_to_one: bool = False
    max_missing: int = 0
    min_overlap: int = 0
    max_total: float = np.inf  # of the distances; sets beyond it may be left out
    or_complete: bool = False  # A set that misses nothing matches whatever its overlap.


HOLDS_ANY = Goal(max_missing=UNLIMITED, min_overlap=1)


class Groups(NamedTuple):
    """How a query's values make up its elements. One with `any_of` has several."""

    offsets: Array  # int64 [elements + 1], into the values
    required: Array  # bool [elements]: one-to-one pairing leaves these out last

    @classmethod
    def singles(cls, size: int) -> "Groups":
        return cls(np.arange(size + 1), np.zeros(size, np.bool_))

    @property
    def size(self) -> int:
        return len(self.required)


class Matches(NamedTuple):
    rows: Array  # int32, ascending
    matched: Array  # int32
    missing: Array  # int32
    distance: Array  # float64

    def where(self, kept: Array) -> "Matches":
        return Matches(*(field[kept] for field in self))


NO_MATCHES = Matches(NO_ROWS, NO_ROWS, NO_ROWS, np.zeros(0))


@kernel
def is_met(goal: Goal, pairs: int, missing: int) -> bool:
    enough = pairs >= goal.min_overlap or (goal.or_complete and missing == 0)
    return enough and missing <= goal.max_missing


@kernel
def favouring(costs: Array, is_favoured: Array) -> Array:
    """Costs under which `assign` takes all the favoured edges that it can."""
    if is_favoured.all() or not is_favoured.any():
        return costs
    most_pairs = min(len(costs), 1 << 14)  # No query has more elements.
    return costs + ~is_favoured * ((most_pairs + 1) * costs.max() or 1.0)


@kernel
def assign(starts: Array, targets: Array, costs: Array, columns: int, allowance: Array) -> Array:
    """The edge that each row takes, or -1: as many pairs as possible, then the least total cost.

    Row r has the edges `starts[r]` to `starts[r + 1]`. Rows first take a free cheapest edge. The
    others go by shortest augmenting paths, in which leaving a row out costs more than any pairing.
    """
    rows = len(starts) - 1
    chosen = np.full(rows, -1, np.int64)
    holder = np.full(columns, -1, np.int64)
    row_price = np.zeros(rows)
    dearest = 0.0
    settled = True
    for row in range(rows):
        cheapest = np.inf
        for edge in range(starts[row], starts[row + 1]):
            cheapest = min(cheapest, costs[edge])
            dearest = max(dearest, costs[edge])
        row_price[row] = cheapest
        for edge in range(starts[row], starts[row + 1]):
            if costs[edge] == cheapest and holder[targets[edge]] < 0:
                holder[targets[edge]] = row
                chosen[row] = edge
                break
        settled &= chosen[row] >= 0 or starts[row] == starts[row + 1]
    if settled:
        return chosen

    left_out = (min(rows, columns) + 1) * dearest if dearest > 0 else 1.0
    column_price = np.zeros(columns)
    length = np.full(columns, np.inf)
    via_row = np.empty(columns, np.int64)
    via_edge = np.empty(columns, np.int64)
    scanned = np.zeros(columns, np.bool_)
    reached = np.empty(columns, np.int64)  # the scanned columns, then the others reached
    for root in range(rows):
        if chosen[root] >= 0 or starts[root] == starts[root + 1]:
            continue
        check_deadline(allowance)
        row, so_far, done, seen = root, 0.0, 0, 0
        quitter, quit_length, column = root, np.inf, -1
        while row >= 0:
            if so_far + left_out - row_price[row] < quit_length:
                quitter, quit_length = row, so_far + left_out - row_price[row]
            for edge in range(starts[row], starts[row + 1]):
                target = targets[edge]
                through = so_far + costs[edge] - row_price[row] - column_price[target]
                if not scanned[target] and through < length[target]:
                    if length[target] == np.inf:
                        reached[seen] = target
                        seen += 1
                    length[target], via_row[target], via_edge[target] = through, row, edge
            best, so_far = -1, quit_length
            for place in range(done, seen):
                other = reached[place]
                if length[other] < so_far or (length[other] == so_far and holder[other] < 0):
                    best, so_far = place, length[other]
            if best < 0:
                column = -1
                break
            column = reached[best]
            reached[best], reached[done] = reached[done], column
            scanned[column] = True
            done += 1
            row = holder[column]
        row_price[root] += so_far
        for place in range(seen):
            other = reached[place]
            if place < done and holder[other] >= 0:
                row_price[holder[other]] += so_far - length[other]
                column_price[other] -= so_far - length[other]
            length[other], scanned[other] = np.inf, False
        if column < 0 and quitter != root:
            column = targets[chosen[quitter]]
            chosen[quitter] = -1
        while column >= 0:
            row = via_row[column]
            released = targets[chosen[row]] if row != root else -1
            holder[column], chosen[row] = row, via_edge[column]
            column = released
    return chosen
