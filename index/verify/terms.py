"""Verification of sets of terms: the numbers that a vocabulary gives to tokens and texts."""

import numpy as np

from enfold.index.jit import check_deadline, kernel, prefetch
from enfold.index.verify.pairing import Goal, assign, grown
from enfold.schema.arrays import Array

_AHEAD = 8  # candidates whose elements are fetched before they are needed


@kernel
def _chain(stand_in_offsets: Array, terms: Array) -> tuple[Array, Array, Array]:
    """A hash table from a term to its links. A chain lists later query elements first."""
    buckets = 1024
    while buckets < 8 * len(terms):
        buckets *= 2
    head = np.full(buckets, -1, np.int32)
    following = np.empty(len(terms), np.int32)
    element_of = np.empty(len(terms), np.int32)
    for element in range(len(stand_in_offsets) - 1):
        for link in range(stand_in_offsets[element], stand_in_offsets[element + 1]):
            bucket = terms[link] & (buckets - 1)
            following[link], head[bucket], element_of[link] = head[bucket], link, element
    return head, following, element_of


@kernel
def verify_terms(
    offsets: Array,
    elements: Array,
    rows: Array,
    stand_in_offsets: Array,
    terms: Array,
    distances: Array,
    size: int,
    interchangeable: bool,
    goal: Goal,
) -> tuple[Array, Array, Array, Array]:
    """The fields of `Matches` for those of `rows` that meet the goal.

    The first `size` lists of stand-ins are the query's, and any others are staples. Distances lie
    on a grid, so their sums are exact. `interchangeable` says that all are 0 and that two lists
    are equal or disjoint, which makes taking any free query element optimal.
    """
    head, following, element_of = _chain(stand_in_offsets, terms)
    mask = len(head) - 1
    kept = np.empty(len(rows), np.int32)
    matched = np.empty(len(rows), np.int32)
    missing = np.empty(len(rows), np.int32)
    distance = np.empty(len(rows))
    found = 0
    used_by = np.full(size, -1, np.int64)
    least = np.empty(size)
    optimal = goal.one_to_one and not interchangeable
    starts, targets, costs = np.zeros(64, np.int64), np.empty(64, np.int32), np.empty(64)
    work = 0
    for place in range(len(rows)):
        if place + 2 * _AHEAD < len(rows):
            prefetch(offsets, rows[place + 2 * _AHEAD])
            prefetch(elements, offsets[rows[place + _AHEAD]])
        first, end = offsets[rows[place]], offsets[rows[place] + 1]
        pairs, staples, total, linked, edges = 0, 0, 0.0, 0, 0
        for at in range(first, end):
            term = elements[np.uint64(at)]
            link = head[np.uint64(term & mask)]
            closest = np.inf
            while link >= 0:
                work += 1
                if terms[link] == term:
                    element, apart = element_of[link], distances[link]
                    if element >= size:
                        staples += 1
                        break
                    if optimal:
                        if edges == len(targets):
                            targets, costs = grown(targets), grown(costs)
                        targets[edges], costs[edges] = element, apart
                        edges += 1
                    elif goal.within and not goal.one_to_one:
                        closest = min(closest, apart)
                    elif used_by[element] != place:
                        used_by[element], least[element] = place, apart
                        pairs += 1
                        total += apart
                        if goal.one_to_one:
                            break
                    elif apart < least[element]:
                        total += apart - least[element]
                        least[element] = apart
                link = following[link]
            if closest < np.inf:
                pairs += 1
                total += closest
            if optimal and edges > starts[linked]:
                linked += 1
                if linked == len(starts):
                    starts = grown(starts)
                starts[linked] = edges
        contained = end - first - staples if goal.within else size
        need = max(goal.min_overlap, contained - goal.max_missing)
        if optimal and linked >= need:
            for edge in assign(starts[: linked + 1], targets, costs, size, goal.deadline):
                if edge >= 0:
                    pairs += 1
                    total += costs[edge]
        if pairs >= need:
            kept[found], matched[found] = rows[place], pairs
            missing[found], distance[found] = contained - pairs, total
            found += 1
        work += 1 + end - first
        if work > 100_000:
            check_deadline(goal.deadline)
            work = 0
    return kept[:found], matched[:found], missing[:found], distance[:found]
