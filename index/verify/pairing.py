"""What makes a set a match, and optimal one-to-one pairing."""

from typing import Any, NamedTuple

import numpy as np

from enfold.index.allowance import check_deadline
from enfold.index.jit import kernel
from enfold.index.pointers import Floats, Int32s, Int64s, cast
from enfold.index.steps import step
from enfold.schema.arrays import Array

UNLIMITED = 1 << 40


class Goal(NamedTuple):
    """What makes a set a match. The defaults ask that it contains all of the query."""

    within: bool = False
    one_to_one: bool = False
    max_missing: int = 0
    min_overlap: int = 0
    or_complete: bool = False  # A set that misses nothing matches whatever its overlap.
    max_total: float = np.inf  # of the distances; sets beyond it may be left out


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


@step
def is_met(goal: Any, pairs: int, missing: int) -> bool:
    """Of a `Goal`, or of a program's test."""
    enough = pairs >= goal.min_overlap or (goal.or_complete != 0 and missing == 0)
    return bool(enough and missing <= goal.max_missing)


@step
def favour(costs: Any, is_favoured: Any, count: int) -> None:
    """Changes the costs so that `assign` takes all the favoured edges that it can."""
    dearest, favoured = 0.0, 0
    for edge in range(count):
        dearest, favoured = max(dearest, costs[edge]), favoured + is_favoured[edge]
    most_pairs = min(count, 1 << 14)  # No query has more elements.
    for edge in range(count if favoured else 0):
        costs[edge] += 0.0 if is_favoured[edge] else (most_pairs + 1) * dearest or 1.0


@kernel
def favouring(costs: Array, is_favoured: Array) -> Array:
    changed = costs.copy()
    favour(changed, is_favoured, len(costs))
    return changed


@kernel
def assign(starts: Array, targets: Array, costs: Array, columns: int, allowance: Array) -> Array:
    """The edge that each row takes, or -1. Row r has the edges `starts[r]` to `starts[r + 1]`."""
    rows = len(starts) - 1
    scratch = np.empty(2 * rows + 7 * columns, np.int64)
    assign_edges(
        cast(Int64s, starts.ctypes.data),
        cast(Int32s, targets.ctypes.data),
        cast(Floats, costs.ctypes.data),
        rows,
        columns,
        cast(Int64s, scratch.ctypes.data),
        cast(Floats, allowance.ctypes.data),
    )
    return scratch[:rows]


@step
def assign_edges(
    starts: Int64s,
    targets: Int32s,
    costs: Floats,
    rows: int,
    columns: int,
    chosen: Int64s,
    allowance: Floats,
) -> None:
    """As many pairs as possible, then the least total cost. `chosen` is followed by scratch, and
    has 2 * rows + 7 * columns words in all.

    Rows first take a free cheapest edge. The others go by shortest augmenting paths, in which
    leaving a row out costs more than any pairing.
    """
    row_price, holder = cast(Floats, chosen + rows), chosen + 2 * rows
    via_row, via_edge, scanned = holder + columns, holder + 2 * columns, holder + 3 * columns
    reached = holder + 4 * columns  # the scanned columns, then the others reached
    column_price, length = cast(Floats, reached + columns), cast(Floats, reached + 2 * columns)
    for column in range(columns):
        holder[column], scanned[column], column_price[column], length[column] = -1, 0, 0, np.inf
    dearest = 0.0
    settled = True
    for row in range(rows):
        cheapest, chosen[row] = np.inf, -1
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
        return

    left_out = (min(rows, columns) + 1) * dearest if dearest > 0 else 1.0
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
