"""The pass: for each search and each segment, dominance, filter, verification and collectors."""

from enfold.index.allowance import SECONDS_EACH, nanoseconds
from enfold.index.jit import kernel
from enfold.index.pointers import Floats, Int64s, address, cast, clear
from enfold.index.search.facets import count_terms, count_values, mark_stand_ins
from enfold.index.search.filters import keep_filtered
from enfold.index.search.matchers import Matcher, new_matcher
from enfold.index.search.matching import passing, screen, settle, verify
from enfold.index.search.ranking import Page, collect_proven, collect_verified, keep_best, trim
from enfold.index.search.selections import Selection, add_bitmap, keep, list_rows, select
from enfold.index.search.structs import (
    HIT_COLUMNS,
    LEAD,
    Collection,
    Counts,
    FieldCount,
    Inputs,
    Numbers,
    Operation,
    Part,
    Search,
    Test,
    Verified,
    Work,
)
from enfold.index.search.work import check_clock, check_room, take, zeroed
from enfold.index.steps import step
from enfold.schema.arrays import Array


@step
def _filter(work: Work, selection: Selection) -> None:
    if work.inputs.operations and selection.count:
        started = nanoseconds()
        keep_filtered(work, selection)
        work.filter_nanoseconds += nanoseconds() - started


@step
def _match(work: Work, page: Page, selection: Selection, counts: Counts) -> Verified:
    """Narrows the selection to the matches. Verification comes last, since it costs the most."""
    search, main, required = page.search, page.matcher, page.matcher + 1
    if work.inputs.scope:
        keep(selection, work.inputs.scope, True)
    if work.segment.lists:  # A dense code costs more to read than a filter.
        _filter(work, selection)
    if search.has_required:
        screen(work, required, selection, True)
    screen(work, main, selection, True)
    if not work.segment.lists:
        _filter(work, selection)
    if search.has_required:
        settle(work, required, selection)
    counts.prefiltered += main.prefiltered
    counts.dominated += selection.count
    if not search.verifies:
        main.doubts, main.met, main.most = work.segment.zeros, cast(Numbers, work.segment.zeros), 0
    verified = settle(work, main, selection)
    if search.has_exclusion and selection.count:
        # Only a proof or verification drops a set. If dominance did, a leak would hide a match.
        exclusion = required + search.has_required
        dropped = passing(work, exclusion, selection)
        if search.excluded:
            mark_stand_ins(work, exclusion, dropped, search.excluded)
        keep(selection, dropped.rows, False)
    return verified


@step
def _collect(work: Work, page: Page, matches: Selection, verified: Verified, seen: int) -> None:
    search, inputs = page.search, work.inputs
    if search.limit:
        page.leads = inputs.leads if inputs.leads else cast(Numbers, work.segment.zeros)
        if search.after:
            search.after[LEAD] = inputs.lead_after
        for number in range(search.preferences):
            page.holders[number] = address(passing(work, page.preferences + number, matches).rows)
        collect_verified(work, page, verified, matches.rows)
        if verified.count < matches.count or search.has_exclusion:
            collect_proven(work, page, matches)
    if inputs.matches:
        add_bitmap(inputs.matches, matches, matches.rows)
    if inputs.field_counts:
        count_values(work, matches)
    if search.term_counts:
        count_terms(work, matches, search.term_counts, seen)
    if search.lacking:
        verify(work, page.matcher, list_rows(work, matches), matches.count, search.lacking)


@step
def _end_page(work: Work, page: Page, counts: Counts) -> None:
    counts.has_more |= page.count > page.search.limit
    trim(work, page, page.search.limit)
    counts.hits += page.count
    page.hits, page.count, page.worst = cast(Floats, work.low), 0, cast(Floats, 0)


@step
def _search(work: Work, search: Search, collection: Collection, counts: Counts) -> int:
    """Gives the address of the next search."""
    preferences = 1 + search.has_required + search.has_exclusion
    matchers, following = (
        zeroed(work, Matcher, preferences + search.preferences),
        address(search + 1),
    )
    for number in range(preferences + search.preferences):
        new_matcher(work, matchers + number, cast(Test, following))
        following = (matchers + number).following
    page = zeroed(work, Page, 1)
    page.search, page.matcher, page.preferences = search, matchers, matchers + preferences
    page.hits, page.wanted = cast(Floats, work.low), search.limit + 1
    page.holders = take(work, Int64s, search.preferences)
    no_inputs = zeroed(work, Inputs, 1)
    for number in range(collection.count):
        part, mark = cast(Part, collection.parts[number]), work.high
        segment = work.segment = part.segment
        inputs = work.inputs = cast(Inputs, following) if search.has_inputs else no_inputs
        if search.has_inputs:
            operations = cast(Operation, inputs + 1) + inputs.operations
            following = address(cast(FieldCount, operations) + inputs.field_counts)
        work.part = number
        selection = select(work, part.live, part.sets, segment.lines, segment.line_count)
        verified = _match(work, page, selection, counts)
        if selection.count:
            _collect(work, page, selection, verified, counts.matched)
        counts.matched += selection.count
        if inputs.leads:  # They compare only within a segment, so the caller merges these pages.
            _end_page(work, page, counts)
        work.high = mark
    _end_page(work, page, counts)
    return following


@kernel
def run(
    program: int,
    searches: int,
    callback: int,
    collection: int,
    arena: int,
    end: int,
    allowance: Array,
) -> int:
    """Leaves a `Counts` for each search, and then all their hits, after the arena's `Work`.

    Gives the number of hits. All but `searches` and `allowance` are addresses.
    """
    work, stored = cast(Work, arena), cast(Collection, collection)
    counts = cast(Counts, work + 1)
    clear(work, 1)
    work.low, work.high = address(counts + searches), end
    check_room(work)
    clear(counts, searches)
    work.allowance = cast(Floats, allowance.ctypes.data)
    work.callback, work.table = callback, stored.table
    for number in range(searches):
        work.search, work.high = number, end
        work.deadline = 1e-9 * nanoseconds() + allowance[SECONDS_EACH]
        check_clock(work)
        program = _search(work, cast(Search, program), stored, counts + number)
    return (work.low - address(counts + searches)) // (8 * HIT_COLUMNS)


@kernel
def merge(hits: Array, limit: int, scratch: Array) -> int:
    """`keep_best`, for pages that were found apart."""
    return keep_best(
        cast(Floats, hits.ctypes.data), len(hits), limit, cast(Floats, scratch.ctypes.data)
    )
