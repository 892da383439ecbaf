"""Verification of sets of terms: the numbers that a vocabulary gives to tokens and texts.

Distances lie on a grid, so their sums are exact in any order.
"""

from enfold.index.allowance import BYTES_PER_PAIR, MOST_PAIRS, ROOM, TooManyPairs
from enfold.index.pointers import Bytes, Floats, Int32s, Int64s, Struct, prefetch
from enfold.index.search.matchers import Matcher, first_link, next_link
from enfold.index.search.structs import Segment, Verified, Work
from enfold.index.search.work import spend, take, zeroed
from enfold.index.steps import inlined, step
from enfold.index.verify.pairing import assign_edges, favour, is_met

_PREFETCHED = 8  # sets that are on their way from memory while one is read


class _Pairing(Struct):
    """Of one stored set."""

    stamp: int  # differs for each set
    paired_in: Int64s  # for each element of the query, the stamp of the last set that paired it
    closest: Floats  # and its distance there
    pairs: int
    staples: int  # stored elements that a staple took out
    distance: float


@inlined
def prefetch_set(segment: Segment, rows: Int32s, place: int, count: int) -> None:
    """For a loop over scattered rows that has come to `place`."""
    prefetch(segment.offsets + rows[min(place + 2 * _PREFETCHED, count - 1)])
    offsets = segment.offsets + rows[min(place + _PREFETCHED, count - 1)]
    prefetch(segment.terms + offsets[0])
    prefetch(segment.terms + offsets[1])  # A set often ends in the next line of the cache.


@inlined
def _unlinked(matcher: Matcher, terms: Int32s, count: int) -> int:
    """Terms whose bucket is empty. Without a branch for each, this is far quicker than pairing."""
    buckets, mask, unlinked = matcher.buckets, matcher.bucket_mask, 0
    for place in range(count):
        unlinked += buckets[terms[place] & mask] == 0
    return unlinked


@step
def _pair_greedily(matcher: Matcher, terms: Int32s, count: int, pairing: _Pairing) -> int:
    """Each element of the contained side takes its closest partner; under one-to-one pairing of
    interchangeable elements, the first free one. Gives the number of links that it read."""
    test, stamp, paired_in = matcher.test, pairing.stamp, pairing.paired_in
    by_stored = test.within and not test.one_to_one
    pairs, staples, distance, steps = 0, 0, 0.0, 0
    for place in range(count):
        link = first_link(matcher, terms[place])
        if link < 0:
            continue
        if matcher.element_of[link] == test.size:
            staples += 1
            continue
        closest = matcher.distances[link]
        while link >= 0:
            element, apart = matcher.element_of[link], matcher.distances[link]
            steps += 1
            if by_stored:
                closest = min(closest, apart)
            elif paired_in[element] != stamp:
                paired_in[element], pairing.closest[element] = stamp, apart
                pairs, distance = pairs + 1, distance + apart
                if test.one_to_one:
                    break
            elif apart < pairing.closest[element]:
                distance += apart - pairing.closest[element]
                pairing.closest[element] = apart
            link = next_link(matcher, terms[place], matcher.chained[link])
        if by_stored:
            pairs, distance = pairs + 1, distance + closest
    pairing.pairs, pairing.staples, pairing.distance = pairs, staples, distance
    return steps


@step
def _pair_optimally(
    work: Work, matcher: Matcher, terms: Int32s, count: int, pairing: _Pairing
) -> int:
    """One to one. A set with too few linked elements to match is given no pairs."""
    test, mark, size, staples = matcher.test, work.high, 0, 0
    for place in range(count):
        link = first_link(matcher, terms[place])
        size += matcher.copies[link] if link >= 0 else 0
    if size > MOST_PAIRS or size * BYTES_PER_PAIR > work.allowance[ROOM]:
        raise TooManyPairs
    starts, targets = zeroed(work, Int64s, count + 1), take(work, Int32s, size)
    costs, ranked = take(work, Floats, size), take(work, Floats, size)
    is_required, linked, edge = take(work, Bytes, size), 0, 0
    for place in range(count):
        link = first_link(matcher, terms[place])
        if link >= 0 and matcher.element_of[link] == test.size:
            staples += 1
        elif link >= 0:
            while link >= 0:
                targets[edge] = element = matcher.element_of[link]
                costs[edge] = ranked[edge] = matcher.distances[link]
                is_required[edge] = matcher.required[element] if matcher.required else 0
                edge += 1
                link = next_link(matcher, terms[place], matcher.chained[link])
            linked += 1
            starts[linked] = edge
    pairing.pairs, pairing.staples, pairing.distance = 0, staples, 0.0
    contained = count - staples if test.within else test.size
    if is_met(test, linked, max(0, contained - linked)):
        favour(ranked, is_required, edge)
        chosen = take(work, Int64s, 2 * linked + 7 * test.size)
        assign_edges(starts, targets, ranked, linked, test.size, chosen, work.allowance)
        for row in range(linked):
            if chosen[row] >= 0:
                pairing.pairs += 1
                pairing.distance += costs[chosen[row]]
    work.high = mark
    return size


@step
def verify_terms(work: Work, matcher: Matcher, verified: Verified, lacking: Int64s) -> None:
    """Keeps the rows that meet the goal. `lacking` counts the elements that those leave out."""
    test, segment, mark = matcher.test, work.segment, work.high
    rows, count, kept = verified.rows, verified.count, 0
    pairing = take(work, _Pairing, 1)
    pairing.paired_in = zeroed(work, Int64s, test.size)
    pairing.closest = take(work, Floats, test.size)
    for place in range(count):
        prefetch_set(segment, rows, place, count)
        row, pairing.stamp = rows[place], place + 1
        terms = segment.terms + segment.offsets[row]
        size = segment.offsets[row + 1] - segment.offsets[row]
        spend(work, 4 + size)
        if test.within and _unlinked(matcher, terms, size) > test.max_missing:
            continue
        if test.one_to_one and not matcher.is_interchangeable:
            spend(work, _pair_optimally(work, matcher, terms, size, pairing))
        else:
            spend(work, _pair_greedily(matcher, terms, size, pairing))
        missing = (size - pairing.staples if test.within else test.size) - pairing.pairs
        if is_met(test, pairing.pairs, missing):
            rows[kept], verified.matched[kept], verified.missing[kept] = row, pairing.pairs, missing
            verified.distance[kept] = pairing.distance
            kept += 1
            for element in range(test.size if lacking else 0):
                lacking[element] += pairing.paired_in[element] != pairing.stamp
    verified.count, work.high = kept, mark
