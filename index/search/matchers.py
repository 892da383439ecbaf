"""A test made ready: a hash table of its stand-ins, and the floor or ceiling of a table encoder."""

from enfold.index.pointers import Bitmap, Bytes, Floats, Int32s, Int64s, Struct, address, cast
from enfold.index.search.structs import Bounds, Floor, Links, Numbers, Test, Work
from enfold.index.search.work import spend, take, zeroed
from enfold.index.steps import inlined, step
from enfold.schema.arrays import SATURATED


class Matcher(Struct):
    """A link joins an element of the query to a stored term that can stand in for it."""

    test: Test
    following: int  # the address of what comes after the test in the program
    bounds: Bounds
    starts: Int64s  # of each element's links, then of the staples' links, and their end
    terms: Int32s
    distances: Floats
    element_of: Int32s  # `test.size` for a staple
    copies: Int32s  # for each link, how many up to it have its term
    buckets: Int32s  # the last link of each, plus 1
    bucket_mask: int
    chained: Int32s  # the link before each in its bucket, or -1. So staples are met first.
    required: Int64s  # for each element, or null
    is_interchangeable: int  # Each element has just itself, so any free one is as good a partner.
    has_distances: int
    # What dominance found in the segment under way:
    prefiltered: int
    doubts: Bitmap  # the rows to verify. The others are proven to match.
    met: Numbers  # A proven row misses `most` less this many elements.
    most: int


@inlined
def first_link(matcher: Matcher, term: int) -> int:
    """The last link to the term, or -1."""
    return next_link(matcher, term, matcher.buckets[term & matcher.bucket_mask] - 1)


@inlined
def next_link(matcher: Matcher, term: int, link: int) -> int:
    """The first to the term, from this link of its bucket on."""
    while link >= 0 and matcher.terms[link] != term:
        link = matcher.chained[link]
    return link


@step
def _read_links(work: Work, matcher: Matcher) -> None:
    test, size = matcher.test, matcher.test.size
    words = cast(Int64s, test + 1)
    offsets = zeroed(work, Int64s, test.values + 1)
    if test.has_links:
        links = cast(Links, words)
        for value in range(test.values):
            offsets[value + 1] = offsets[value] + (links + value).count
        matcher.terms = take(work, Int32s, offsets[test.values])
        matcher.distances = take(work, Floats, offsets[test.values])
        for value in range(test.values):
            for place in range(links.count):
                matcher.terms[offsets[value] + place] = links.terms[place]
                matcher.distances[offsets[value] + place] = links.distances[place]
            links += 1
        words = cast(Int64s, links)
    else:
        matcher.terms = take(work, Int32s, test.values)
        matcher.distances = zeroed(work, Floats, test.values)
        for value in range(test.values):
            matcher.terms[offsets[value]] = words[value]
            offsets[value + 1] = offsets[value] + (words[value] >= 0)
        words += test.values
    starts = matcher.starts = zeroed(work, Int64s, size + 2)
    for element in range(size):
        starts[element + 1] = offsets[words[element] if test.is_grouped else element + 1]
    starts[size + 1] = offsets[test.values]
    matcher.is_interchangeable = not test.has_links
    if test.is_grouped:
        matcher.required = words + size
        matcher.is_interchangeable &= words[size - 1] == size
        words += 2 * size
    matcher.following = address(words)


@step
def _hash_links(work: Work, matcher: Matcher) -> None:
    size, starts = matcher.test.size, matcher.starts
    links, buckets = starts[size + 1], 256
    while buckets < 16 * min(links, 4096) or buckets < 2 * links:
        buckets *= 2
    matcher.buckets, matcher.bucket_mask = zeroed(work, Int32s, buckets), buckets - 1
    matcher.chained, matcher.element_of = take(work, Int32s, links), take(work, Int32s, links)
    matcher.copies = take(work, Int32s, links)
    for element in range(size + 1):
        for link in range(starts[element], starts[element + 1]):
            term = matcher.terms[link]
            twin, bucket = first_link(matcher, term), matcher.buckets + (term & (buckets - 1))
            matcher.copies[link] = matcher.copies[twin] + 1 if twin >= 0 else 1
            matcher.chained[link], matcher.element_of[link] = bucket[0] - 1, element
            bucket[0] = link + 1
            matcher.has_distances |= matcher.distances[link] > 0
    spend(work, 8 * links)


@step
def _table_floor(work: Work, matcher: Matcher) -> Floor:
    """A set that matches an element holds one of its stand-ins, and so dominates φ of that one.

    Under one-to-one pairing, the k-th copy of a token needs k·φ.
    """
    test, table, starts = matcher.test, work.table, matcher.starts
    floor, links, fan = take(work, Floor, 1), starts[test.size], table.fan
    floor.clauses, floor.slots, floor.offsets = test.size, fan, zeroed(work, Int64s, test.size + 1)
    floor.coordinates, floor.minima = (
        take(work, Int32s, links * fan),
        take(work, Bytes, links * fan),
    )
    floor.exact, kept = take(work, Bytes, links), 0
    # Similar texts may share their one coordinate, which a clause then needs only once.
    last_clause = zeroed(work, Int32s, table.width if fan == 1 and test.has_links else 0)
    for element in range(test.size):
        for link in range(starts[element], starts[element + 1]):
            term, copies = matcher.terms[link], 1
            row = table.rows + term * fan
            if fan == 1 and test.has_links:
                if last_clause[row[0]] > element:
                    continue
                last_clause[row[0]] = element + 1
            is_exact = row[0] < table.owners
            if test.one_to_one and matcher.is_interchangeable:
                copies = matcher.copies[link]
            elif test.one_to_one:  # A term that two elements want can be paired with only one.
                is_exact &= matcher.copies[first_link(matcher, term)] == 1
            floor.exact[kept] = is_exact and copies <= table.countable
            for slot in range(fan):
                floor.coordinates[kept * fan + slot] = row[slot]
                floor.minima[kept * fan + slot] = min(copies, table.countable)
            kept += 1
        floor.offsets[element + 1] = kept
    return floor


@step
def _table_ceiling(work: Work, matcher: Matcher, bounds: Bounds) -> None:
    """Each element of a set within the query is a stand-in, and so adds nothing elsewhere.

    A stand-in that can be paired again and again leaves its coordinates without a limit.
    """
    test, table = matcher.test, work.table
    ceiling = bounds.ceiling = zeroed(work, Bytes, table.width)
    bounds.exact = take(work, Bytes, table.width)
    covered = table.counted if test.max_missing else table.width
    bounds.allowed_excess = test.max_missing * table.slack
    for link in range(matcher.starts[test.size + 1]):
        term = matcher.terms[link]
        last = first_link(matcher, term)
        is_staple = matcher.element_of[last] == test.size
        once = test.one_to_one and not is_staple
        is_countable = matcher.is_interchangeable and matcher.copies[last] < SATURATED
        is_exact = not is_staple and (is_countable or not once)
        for slot in range(table.fan):
            coordinate = table.rows[term * table.fan + slot]
            if 0 <= coordinate < covered:
                ceiling[coordinate] = min(SATURATED, ceiling[coordinate] + (1 if once else 255))
                bounds.exact[coordinate] = is_exact and coordinate < table.owners


@step
def new_matcher(work: Work, matcher: Matcher, test: Test) -> None:
    """Fills a matcher that is all zeros."""
    matcher.test, matcher.bounds, matcher.following = test, test.bounds, address(test + 1)
    if not test.verifier:
        _read_links(work, matcher)
        _hash_links(work, matcher)
    if test.bounds:
        return
    bounds = matcher.bounds = zeroed(work, Bounds, 1)
    if not work.table:
        return
    bounds.need = max(test.size - test.max_missing, test.min_overlap)
    if test.within:
        _table_ceiling(work, matcher, bounds)
        # Each pair meets a clause of its own, if no element can pair twice.
        is_distinct = matcher.is_interchangeable and work.table.countable == 1
        bounds.need = test.min_overlap if test.one_to_one or is_distinct else 0
    if bounds.need > 1 or not test.within:
        bounds.floor = _table_floor(work, matcher)
