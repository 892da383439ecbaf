"""Verification of sets of vectors, in float64."""

from typing import NamedTuple

import numpy as np

from enfold.index.allowance import check_deadline, grown
from enfold.index.geometry import dot
from enfold.index.jit import kernel, summing_kernel
from enfold.index.verify.pairing import Goal, Groups, assign, favouring, is_met
from enfold.index.verify.sifting import MOST_NEAR, first_axes, in_slabs, sift, sift_slabs
from enfold.schema.arrays import Array

_STRIDE = 32  # axes between two looks at whether a distance is already too great
_FEW_AXES = 8  # below which three axes rule out most pairs
_SORT_FROM = 8  # points tried; a set that has lasted so long will probably be read to the end


class Probes(NamedTuple):
    """Query vectors, in the collection's dtype. Those past `size` are staples."""

    points: Array  # [n, dim]
    thresholds: Array  # float64 [n]: the least cosine, or the greatest distance
    size: int
    cosine: bool


@summing_kernel
def _squared(left: Array, right: Array) -> float:
    total = 0.0
    for axis in range(len(left)):
        gap = np.float64(left[axis]) - np.float64(right[axis])
        total += gap * gap
    return total


@kernel
def _measure(
    point: Array, others: Array, near: Array, squares: Array, beyond: float, out: Array
) -> None:
    """out = the cosines to `others[near]` if squared lengths are given, else the distances.

    A distance whose square is past `beyond` may come out as infinity.
    """
    dim = len(point)
    if len(squares):
        square = dot(point, point)
        for at, place in enumerate(near):
            cosine = dot(point, others[place]) / np.sqrt(square * squares[place])
            equal = cosine > 1 - 1e-9 and _squared(point, others[place]) == 0
            out[at] = 1.0 if equal else min(1.0, max(-1.0, cosine))
    elif dim < _FEW_AXES:
        for at, place in enumerate(near):
            total = 0.0
            for axis in range(dim):
                gap = np.float64(point[axis]) - np.float64(others[place, axis])
                total += gap * gap
            out[at] = np.sqrt(total) if total <= beyond else np.inf
    else:
        for at, place in enumerate(near):
            total = _squared(point[:_STRIDE], others[place, :_STRIDE])
            if total <= beyond:
                total += _squared(point[_STRIDE:], others[place, _STRIDE:])
            out[at] = np.sqrt(total) if total <= beyond else np.inf


@kernel
def _squares(points: Array, wanted: bool) -> Array:
    squares = np.empty(len(points) if wanted else 0)
    for place in range(len(squares)):
        squares[place] = dot(points[place], points[place])
    return squares


@kernel
def _ranked(starts: Array, targets: Array, costs: Array, required: Array, within: bool) -> Array:
    """The costs of the edges, such that required elements are paired first."""
    if not required.any():
        return costs
    if within:
        return favouring(costs, required[targets])
    return favouring(costs, np.repeat(required, np.diff(starts)))


@kernel
def pair(
    stored: Array, probes: Probes, groups: Groups, goal: Goal, allowance: Array
) -> tuple[Array, Array]:
    """For each element of the contained side, its partner and their distance.

    The partner is -1 for a missing element and -2 for a staple. Both arrays are empty as soon
    as too many are missing or the distances are too great.
    """
    if goal.within:
        return _pair(stored, probes.points, probes, groups, goal, allowance)
    return _pair(probes.points[: probes.size], stored, probes, groups, goal, allowance)


@kernel
def _pair(
    contained: Array, others: Array, probes: Probes, groups: Groups, goal: Goal, allowance: Array
) -> tuple[Array, Array]:
    """The two sides differ in dtype where the stored one is int8."""
    _, thresholds, size, cosine = probes
    count = len(contained) if goal.within else len(groups.required)
    squares = _squares(others, cosine)
    partner, distance = np.full(count, -1, np.int64), np.zeros(count)
    measured, near, nearby = np.empty(len(others)), np.arange(len(others)), len(others)
    sifted = not cosine and others.shape[1] < _FEW_AXES
    axes, marks = first_axes(others, sifted), np.zeros(-(-len(others) // 8) * 8, np.uint8)
    starts, targets, costs = np.zeros(count + 1, np.int64), np.empty(256, np.int32), np.empty(256)
    is_sorted, slabs = False, (axes, near, near, 0.0, 0.0)
    widest = thresholds.max() if len(thresholds) else 0.0
    failed, bound, edges, element, closest = 0, 0.0, 0, 0, np.inf
    for place in range(len(contained)):
        if place % 64 == 0:
            check_deadline(allowance)
        limit = widest if goal.within else thresholds[place]
        point, beyond = contained[place], limit * limit * (1 + 1e-9)
        if sifted and place == _SORT_FROM and len(contained) > 4 * _SORT_FROM:
            is_sorted = nearby <= MOST_NEAR  # Within a wide tolerance it saves nothing.
            slabs = in_slabs(axes) if is_sorted else slabs
        if is_sorted:
            nearby = sift_slabs(point, slabs, beyond, near)
            is_sorted = nearby >= 0
        if sifted and not is_sorted:
            nearby = sift(point, axes, beyond, marks, near)
        _measure(point, others, near[:nearby], squares, beyond, measured)
        for at in range(nearby):
            other, value = near[at], measured[at]
            threshold = thresholds[other] if goal.within else limit
            if value < threshold if cosine else value > threshold:
                continue
            if goal.within and other >= size:
                partner[element], distance[element], edges = -2, 0.0, starts[element]
                break
            if goal.within and size > len(groups.required):  # from a value to its element
                other = np.searchsorted(groups.offsets, other, side="right") - 1
            apart = 1 - value if cosine else value
            if apart < closest:
                closest = apart
                partner[element], distance[element] = other, apart
            if goal.one_to_one:
                if edges == len(targets):
                    targets, costs = grown(targets, allowance), grown(costs, allowance)
                targets[edges], costs[edges] = other, apart
                edges += 1
        if not goal.within and place + 1 < groups.offsets[element + 1]:
            continue  # The element has more alternatives.
        failed += partner[element] == -1
        bound += distance[element]
        if failed > goal.max_missing or bound > goal.max_total:
            return partner[:0], distance[:0]
        element, closest = element + 1, np.inf
        starts[element] = edges
    if goal.one_to_one:
        ranked = _ranked(starts, targets[:edges], costs[:edges], groups.required, goal.within)
        for element, edge in enumerate(assign(starts, targets, ranked, len(others), allowance)):
            if edge >= 0:
                partner[element], distance[element] = targets[edge], costs[edge]
            elif partner[element] >= 0:
                partner[element], distance[element] = -1, 0.0
    return partner, distance


@kernel
def verify_vectors(
    offsets: Array,
    elements: Array,
    rows: Array,
    probes: Probes,
    groups: Groups,
    goal: Goal,
    allowance: Array,
) -> tuple[Array, Array, Array, Array]:
    """The fields of `Matches` for those of `rows` that meet the goal."""
    kept = np.empty(len(rows), np.int32)
    matched = np.empty(len(rows), np.int32)
    missing = np.empty(len(rows), np.int32)
    distance = np.empty(len(rows))
    found = 0
    for row in rows:
        stored = elements[offsets[row] : offsets[row + 1]]
        partner, apart = pair(stored, probes, groups, goal, allowance)
        if len(partner) < (len(stored) if goal.within else len(groups.required)):
            continue
        pairs = failed = 0
        for other in partner:
            pairs += other >= 0
            failed += other == -1
        if is_met(goal, pairs, failed):
            kept[found], matched[found], missing[found] = row, pairs, failed
            # Sorted, so that sets with the same pairs in another order tie exactly.
            distance[found] = np.sort(apart).sum()
            found += 1
    return kept[:found], matched[:found], missing[:found], distance[:found]
