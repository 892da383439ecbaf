"""Verification of sets of terms: the numbers that a vocabulary gives to tokens and texts.

There are three ways to pair, and a kernel for each. All fill a `_Tally` for every candidate.
"""

from typing import NamedTuple

import numpy as np

from enfold.index.allowance import check_deadline, grown
from enfold.index.jit import kernel
from enfold.index.pooling import prefetch_set
from enfold.index.verify.pairing import Goal, assign, favouring, is_met
from enfold.schema.arrays import Array

_STEPS_PER_LOOK = 100_000  # at the clock


class _LinkTable(NamedTuple):
    """A hash table from a term to its links. A chain lists staples before query elements."""

    head: Array  # the first link of each bucket, or -1
    following: Array  # the next link of each link's chain, or -1
    element_of: Array
    terms: Array
    distances: Array
    size: int  # elements from this number on are staples


class _Tally(NamedTuple):
    pairs: Array
    staples: Array  # stored elements that a staple took out
    total: Array  # of the pairs' distances


@kernel
def _link_table(offsets: Array, terms: Array, distances: Array, size: int) -> _LinkTable:
    buckets = 1024
    while buckets < 8 * len(terms):
        buckets *= 2
    head = np.full(buckets, -1, np.int32)
    following = np.empty(len(terms), np.int32)
    element_of = np.empty(len(terms), np.int32)
    for element in range(len(offsets) - 1):
        for link in range(offsets[element], offsets[element + 1]):
            bucket = terms[link] & (buckets - 1)
            following[link], head[bucket], element_of[link] = head[bucket], link, element
    return _LinkTable(head, following, element_of, terms, distances, size)


@kernel
def _mostly_linked(offsets: Array, elements: Array, rows: Array, head: Array, spare: int) -> Array:
    """The rows with at most `spare` elements whose bucket is empty, and which so cannot pair.

    Without a branch for each element, this takes a tenth of the time of pairing them.
    """
    kept, found, mask = np.empty_like(rows), 0, len(head) - 1
    for place, row in enumerate(rows):
        prefetch_set(offsets, elements, rows, place)
        unlinked = 0
        for at in range(offsets[row], offsets[row + 1]):
            unlinked += head[np.uint64(elements[np.uint64(at)] & mask)] < 0
        kept[found] = row
        found += unlinked <= spare
    return kept[:found]


@kernel
def _pair_each_asked(
    offsets: Array,
    elements: Array,
    rows: Array,
    table: _LinkTable,
    once: bool,
    tally: _Tally,
    allowance: Array,
) -> None:
    """Each query element takes its closest stored one. With `once`, the first free one."""
    head, following, element_of, terms, distances, size = table
    paired_in, least = np.full(size, -1, np.int64), np.empty(size)
    mask, steps = len(head) - 1, 0
    for place in range(len(rows)):
        prefetch_set(offsets, elements, rows, place)
        first, end = offsets[rows[place]], offsets[rows[place] + 1]
        pairs, staples, total = 0, 0, 0.0
        for at in range(first, end):
            term = elements[np.uint64(at)]
            link = head[np.uint64(term & mask)]
            while link >= 0:
                steps += 1
                if terms[link] == term:
                    element, apart = element_of[link], distances[link]
                    if element >= size:
                        staples += 1
                        break
                    if paired_in[element] != place:
                        paired_in[element], least[element] = place, apart
                        pairs += 1
                        total += apart
                        if once:
                            break
                    elif apart < least[element]:
                        total += apart - least[element]
                        least[element] = apart
                link = following[link]
        tally.pairs[place], tally.staples[place], tally.total[place] = pairs, staples, total
        steps += 1 + end - first
        if steps > _STEPS_PER_LOOK:
            check_deadline(allowance)
            steps = 0


@kernel
def _pair_each_stored(
    offsets: Array, elements: Array, rows: Array, table: _LinkTable, tally: _Tally, allowance: Array
) -> None:
    """Each stored element takes its closest query element."""
    head, following, element_of, terms, distances, size = table
    mask, steps = len(head) - 1, 0
    for place in range(len(rows)):
        prefetch_set(offsets, elements, rows, place)
        first, end = offsets[rows[place]], offsets[rows[place] + 1]
        pairs, staples, total = 0, 0, 0.0
        for at in range(first, end):
            term = elements[np.uint64(at)]
            link, closest = head[np.uint64(term & mask)], np.inf
            while link >= 0:
                steps += 1
                if terms[link] == term:
                    if element_of[link] >= size:
                        staples += 1
                        break
                    closest = min(closest, distances[link])
                link = following[link]
            if closest < np.inf:
                pairs += 1
                total += closest
        tally.pairs[place], tally.staples[place], tally.total[place] = pairs, staples, total
        steps += 1 + end - first
        if steps > _STEPS_PER_LOOK:
            check_deadline(allowance)
            steps = 0


@kernel
def _pair_optimally(
    offsets: Array,
    elements: Array,
    rows: Array,
    table: _LinkTable,
    required: Array,
    goal: Goal,
    tally: _Tally,
    allowance: Array,
) -> None:
    """One to one. A candidate with too few linked elements to match is given no pairs."""
    head, following, element_of, terms, distances, size = table
    starts, targets, costs = np.zeros(64, np.int64), np.empty(64, np.int32), np.empty(64)
    mask, steps = len(head) - 1, 0
    for place in range(len(rows)):
        prefetch_set(offsets, elements, rows, place)
        first, end = offsets[rows[place]], offsets[rows[place] + 1]
        pairs, staples, total, linked, edges = 0, 0, 0.0, 0, 0
        for at in range(first, end):
            term = elements[np.uint64(at)]
            link = head[np.uint64(term & mask)]
            while link >= 0:
                steps += 1
                if terms[link] == term:
                    if element_of[link] >= size:
                        staples += 1
                        break
                    if edges == len(targets):
                        targets, costs = grown(targets, allowance), grown(costs, allowance)
                    targets[edges], costs[edges] = element_of[link], distances[link]
                    edges += 1
                link = following[link]
            if edges > starts[linked]:
                linked += 1
                if linked == len(starts):
                    starts = grown(starts, allowance)
                starts[linked] = edges
        contained = end - first - staples if goal.within else size
        if is_met(goal, linked, max(0, contained - linked)):
            ranked = costs[:edges]
            if len(required):
                ranked = favouring(ranked, required[targets[:edges]])
            for edge in assign(starts[: linked + 1], targets, ranked, size, allowance):
                if edge >= 0:
                    pairs += 1
                    total += costs[edge]
        tally.pairs[place], tally.staples[place], tally.total[place] = pairs, staples, total
        steps += 1 + end - first
        if steps > _STEPS_PER_LOOK:
            check_deadline(allowance)
            steps = 0


@kernel
def _meeting(
    offsets: Array, rows: Array, size: int, goal: Goal, tally: _Tally
) -> tuple[Array, Array, Array, Array]:
    """Keeps the candidates that have enough pairs. It writes over the tally."""
    pairs, staples, total = tally
    kept, missing, found = np.empty(len(rows), np.int32), staples, 0
    for place, row in enumerate(rows):
        contained = offsets[row + 1] - offsets[row] - staples[place] if goal.within else size
        if is_met(goal, pairs[place], contained - pairs[place]):
            kept[found], missing[found] = row, contained - pairs[place]
            pairs[found], total[found] = pairs[place], total[place]
            found += 1
    return kept[:found], pairs[:found], missing[:found], total[:found]


@kernel
def verify_terms(
    offsets: Array,
    elements: Array,
    rows: Array,
    stand_in_offsets: Array,
    terms: Array,
    distances: Array,
    size: int,
    required: Array,
    interchangeable: bool,
    goal: Goal,
    allowance: Array,
) -> tuple[Array, Array, Array, Array]:
    """The fields of `Matches` for those of `rows` that meet the goal.

    The first `size` lists of stand-ins are the query's, and any others are staples. `required` is
    that of `Groups`, or empty. Distances lie on a grid, so their sums are exact.
    `interchangeable` says that all are 0 and that two lists are equal or disjoint, which makes
    taking any free query element optimal.
    """
    table = _link_table(stand_in_offsets, terms, distances, size)
    if goal.within:
        rows = _mostly_linked(offsets, elements, rows, table.head, goal.max_missing)
    count = len(rows)
    tally = _Tally(np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count))
    if goal.one_to_one and not interchangeable:
        _pair_optimally(offsets, elements, rows, table, required, goal, tally, allowance)
    elif goal.within and not goal.one_to_one:
        _pair_each_stored(offsets, elements, rows, table, tally, allowance)
    else:
        _pair_each_asked(offsets, elements, rows, table, goal.one_to_one, tally, allowance)
    return _meeting(offsets, rows, size, goal, tally)
