"""Narrowing a selection to the rows that pass a test: by dominance, and then by verification."""

from enfold.index.allowance import nanoseconds
from enfold.index.pointers import Floats, Int32s, Int64s, address, call, cast
from enfold.index.search.columns import (
    keep_meeting_all,
    keep_meeting_enough,
    keep_nearly_under,
    keep_under,
)
from enfold.index.search.lists import keep_passing
from enfold.index.search.matchers import Matcher
from enfold.index.search.selections import Selection, add_row, keep, list_rows, subset
from enfold.index.search.structs import Numbers, Verified, Work
from enfold.index.search.terms import verify_terms
from enfold.index.search.work import take, zeroed
from enfold.index.steps import step


class VerifierFailed(Exception):
    """A verifier in Python raised an exception, which the program has kept."""


@step
def screen(work: Work, matcher: Matcher, selection: Selection, is_main: bool) -> None:
    """Keeps the rows that pass dominance, and sets which of them the matcher doubts.

    A row is proven if only coordinates that each belong to one stand-in let it pass.
    """
    test, bounds, segment, floor = matcher.test, matcher.bounds, work.segment, matcher.bounds.floor
    matcher.prefiltered, matcher.doubts = selection.count, segment.zeros
    matcher.met, matcher.most = cast(Numbers, segment.zeros), 0
    # A few rows are verified sooner than many alternatives are looked up.
    is_few = not is_main and bool(floor) and selection.count < floor.offsets[floor.clauses]
    proves = not (test.within or test.size or test.min_overlap)  # Every set contains the empty one.
    if proves or is_few or not (bool(floor) or bool(bounds.ceiling)):
        pass
    elif segment.lists:
        keep_passing(work, matcher, selection)
    elif not test.within:
        if bounds.need == floor.clauses:
            keep_meeting_all(work, matcher, selection, is_main)
        else:
            keep_meeting_enough(work, matcher, selection)
        proves = bool(floor.exact)
    else:
        if bounds.need > 1:
            keep_meeting_enough(work, matcher, selection)
        if test.max_missing:
            keep_nearly_under(work, matcher, selection)
        else:
            keep_under(work, matcher, selection)
        # A ceiling counts the unpaired elements, but shows no more than that there is a pair.
        shows_overlap = test.min_overlap <= min(1, test.max_missing)
        proves = bool(bounds.exact) and shows_overlap and bounds.allowed_excess == test.max_missing
    if not proves:
        matcher.doubts = selection.rows


@step
def verify(work: Work, matcher: Matcher, rows: Int32s, count: int, lacking: Int64s) -> Verified:
    """Overwrites `rows`."""
    verified, started = take(work, Verified, 1), nanoseconds()
    verified.count, verified.rows = count, rows
    verified.matched, verified.missing = take(work, Int32s, count), take(work, Int32s, count)
    verified.distance = take(work, Floats, count)
    if not matcher.test.verifier:
        verify_terms(work, matcher, verified, lacking)
    elif call(work.callback, matcher.test.verifier, work.part, address(verified)):
        raise VerifierFailed
    work.verification_nanoseconds += nanoseconds() - started
    return verified


@step
def settle(work: Work, matcher: Matcher, selection: Selection) -> Verified:
    """Verifies the doubtful rows, and drops those that do not match."""
    if address(matcher.doubts) == address(work.segment.zeros) or not selection.count:
        return zeroed(work, Verified, 1)
    doubtful = subset(work, selection)
    keep(doubtful, matcher.doubts, True)
    matcher.doubts = doubtful.rows
    if not doubtful.count:
        return zeroed(work, Verified, 1)
    verified = verify(work, matcher, list_rows(work, doubtful), doubtful.count, cast(Int64s, 0))
    if verified.count < doubtful.count:
        mark, matches = work.high, subset(work, selection)
        keep(matches, doubtful.rows, False)
        for place in range(verified.count):
            add_row(matches.rows, verified.rows[place])
        keep(selection, matches.rows, True)
        work.high = mark
    return verified


@step
def passing(work: Work, matcher: Matcher, whole: Selection) -> Selection:
    """Those of the rows that pass. `whole` stays as it is."""
    selection = subset(work, whole)
    mark = work.high
    screen(work, matcher, selection, False)
    settle(work, matcher, selection)
    work.high = mark
    return selection
