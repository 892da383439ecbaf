"""The collector of the best hits, and the one merge: of rows, of segments and of shards."""

import numpy as np

from enfold.index.lines import LINE_ROWS, LINE_WORDS, Line, filled, load
from enfold.index.pointers import Bitmap, Floats, Int32s, Int64s, Struct, address, cast
from enfold.index.search.matchers import Matcher
from enfold.index.search.matching import verify
from enfold.index.search.selections import Selection, compare, holds, list_line, number_at
from enfold.index.search.structs import (
    DISTANCE,
    HIT_COLUMNS,
    LEAD,
    MATCHED,
    MINUS_OVERLAP,
    MINUS_SCORE,
    MISSING,
    PART,
    RANK_COLUMNS,
    ROW,
    SEARCH,
    SEQ,
    UNVERIFIED,
    Numbers,
    Search,
    Verified,
    Work,
)
from enfold.index.search.work import check_room, spend, take
from enfold.index.steps import inlined, step

_VERIFIED_TOGETHER = 64  # rows, so that their elements can be prefetched


class Page(Struct):
    """The best hits so far of one search. They end at `work.low`."""

    search: Search
    matcher: Matcher
    hits: Floats
    count: int
    wanted: int  # One more than the limit shows whether there is a next page.
    worst: Floats  # a hit that no row may come after, once there are enough
    # Of the segment under way:
    leads: Numbers
    preferences: Matcher
    holders: Int64s  # the address of a bitmap for each preference


@inlined
def _precedes(one: Floats, other: Floats, columns: int) -> bool:
    for column in range(columns):
        if one[column] != other[column]:
            return one[column] < other[column]
    return False


@step
def keep_best(hits: Floats, count: int, limit: int, scratch: Floats) -> int:
    """Puts the first `limit` hits in order at the front, and counts them.

    `scratch` has room for `count` hits and as many floats more.
    """
    place, kept = 1, min(count, limit)
    while place < count and _precedes(
        hits + (place - 1) * HIT_COLUMNS, hits + place * HIT_COLUMNS, RANK_COLUMNS
    ):
        place += 1
    if place >= count:
        return kept
    order, merged, run = cast(Int32s, scratch), cast(Int32s, scratch) + count, 1
    for place in range(count):
        order[place] = place
    while run < count:
        for start in range(0, count, 2 * run):
            middle, end = min(start + run, count), min(start + 2 * run, count)
            left, right = start, middle
            for place in range(start, end):
                takes_right = left == middle
                if left < middle and right < end:
                    one, other = hits + order[right] * HIT_COLUMNS, hits + order[left] * HIT_COLUMNS
                    takes_right = _precedes(one, other, RANK_COLUMNS)
                merged[place] = order[right if takes_right else left]
                left, right = left + (not takes_right), right + takes_right
        order, merged, run = merged, order, 2 * run
    copies = scratch + count
    for place in range(kept):
        for column in range(HIT_COLUMNS):
            copies[place * HIT_COLUMNS + column] = hits[order[place] * HIT_COLUMNS + column]
    for place in range(kept * HIT_COLUMNS):
        hits[place] = copies[place]
    return kept


@step
def trim(work: Work, page: Page, limit: int) -> None:
    mark, scratch = work.high, take(work, Floats, page.count * (HIT_COLUMNS + 1))
    spend(work, 64 * page.count)
    page.count = keep_best(page.hits, page.count, limit, scratch)
    work.high, work.low = mark, address(page.hits + page.count * HIT_COLUMNS)


@step
def _offer(work: Work, page: Page, row: int, matched: int, missing: int, distance: float) -> None:
    hit, search, score = cast(Floats, work.low), page.search, 0.0
    for number in range(search.preferences):
        weight = (page.preferences + number).test.weight
        score += weight * holds(cast(Bitmap, page.holders[number]), row)
    hit[LEAD], hit[MISSING], hit[MINUS_SCORE] = -number_at(page.leads, row), missing, -score
    hit[MINUS_OVERLAP], hit[DISTANCE] = -matched * search.by_overlap, distance
    if page.worst and _precedes(page.worst, hit, SEQ):
        return
    hit[SEQ] = work.segment.seq[row]
    if page.worst and _precedes(page.worst, hit, RANK_COLUMNS):
        return
    if search.after and not _precedes(search.after, hit, RANK_COLUMNS):
        return
    hit[MATCHED] = matched if search.verifies else UNVERIFIED
    hit[SEARCH], hit[PART], hit[ROW] = work.search, work.part, row
    page.count += 1
    work.low += 8 * HIT_COLUMNS
    check_room(work)
    if page.count == (2 * page.wanted if page.worst else page.wanted):
        trim(work, page, page.wanted)
        page.worst = page.hits + (page.wanted - 1) * HIT_COLUMNS


@step
def collect_verified(work: Work, page: Page, verified: Verified, kept: Bitmap) -> None:
    for place in range(verified.count):
        row, matched = verified.rows[place], verified.matched[place]
        if holds(kept, row):
            _offer(work, page, row, matched, verified.missing[place], verified.distance[place])
    spend(work, 16 * verified.count)


@step
def _collect_listed(work: Work, page: Page, rows: Int32s, count: int, kept: Bitmap) -> None:
    """Of proven rows. Their codes say all but their distances."""
    matcher, offsets, mark = page.matcher, work.segment.offsets, work.high
    if matcher.has_distances and page.search.verifies:
        collect_verified(work, page, verify(work, matcher, rows, count, cast(Int64s, 0)), kept)
        work.high = mark
        return
    for place in range(count):
        row = rows[place]
        missing = matcher.most - number_at(matcher.met, row)
        size = offsets[row + 1] - offsets[row] if matcher.test.within else matcher.test.size
        _offer(work, page, row, (size - missing) * page.search.verifies, missing, 0.0)
    spend(work, 16 * count)


@step
def _against(work: Work, page: Page, line: int, rows: Line, rank: Floats) -> tuple[Line, Line]:
    """Those of a line's proven rows that come before the rank, and those that their bit-sliced
    numbers leave tied with it."""
    matcher, lead, missing = page.matcher, np.floor(-rank[LEAD]), int(rank[MISSING])
    before, tied = compare(page.leads, line, int(lead), rows)
    tied &= filled(lead == -rank[LEAD])
    above, tied = compare(matcher.met, line, matcher.most - missing, tied)
    before |= above
    if _ranks_by_size(page) and not page.search.preferences:
        above, tied = compare(
            work.segment.columns.sizes, line, missing - int(rank[MINUS_OVERLAP]), tied
        )
        before |= above
    return before, tied


@inlined
def _ranks_by_size(page: Page) -> bool:
    """Otherwise the number of missing elements settles the overlap."""
    return (page.matcher.test.within & page.search.by_overlap & page.search.verifies) != 0


@step
def _may_win_tie(work: Work, page: Page, line: int, tied: Line) -> bool:
    """Whether a row that is tied with the worst hit so far may yet come before it."""
    worst, best_score = page.worst, 0.0
    for number in range(page.search.preferences):
        weight = (page.preferences + number).test.weight
        if weight > 0 and load(cast(Bitmap, page.holders[number]), line) & tied:
            best_score += weight
    if best_score != -worst[MINUS_SCORE]:
        return best_score > -worst[MINUS_SCORE]
    if worst[DISTANCE] > 0 or (page.search.preferences and _ranks_by_size(page)):
        return True
    return work.segment.seq[LINE_ROWS * line] < worst[SEQ]


@step
def collect_proven(work: Work, page: Page, selection: Selection) -> None:
    """A line is compared with the worst hit as a whole, so few rows are ever looked at alone."""
    matcher, after, count = page.matcher, page.search.after, 0
    rows = take(work, Int32s, _VERIFIED_TOGETHER + LINE_ROWS)
    words = take(work, Bitmap, LINE_WORDS)
    has_distances = matcher.has_distances and page.search.verifies
    by_missing_alone = not (page.leads.bits or page.search.preferences or _ranks_by_size(page))
    for place in range(selection.size):
        line = selection.lines[place]
        bits = load(selection.rows, line) & ~load(matcher.doubts, line)
        if page.worst and bits:
            bits, tied = _against(work, page, line, bits, page.worst)
            if tied and _may_win_tie(work, page, line, tied):
                bits |= tied
            elif tied and by_missing_alone and not page.worst[MISSING]:
                break
        if after and bits:
            shown, tied = _against(work, page, line, bits, after)
            if not (has_distances or page.search.preferences) and place + 1 < selection.size:
                later = work.segment.seq[LINE_ROWS * (line + 1)]
                shown |= tied & filled(later <= after[SEQ] or after[DISTANCE] > 0)
            bits &= ~shown
        if bits:
            count += list_line(bits, line, words, rows + count)
            if count >= (_VERIFIED_TOGETHER if page.worst and has_distances else 1):
                _collect_listed(work, page, rows, count, selection.rows)
                count = 0
    _collect_listed(work, page, rows, count, selection.rows)
