"""Dominance over sparse codes, which are stored by column."""

from enfold.index.lines import filled, load, store
from enfold.index.pointers import Bitmap, Bytes, Int32s, Int64s, Struct, address, cast
from enfold.index.search.counters import add_counted, count_bitmap, count_rows, flush, new_counter
from enfold.index.search.matchers import Matcher
from enfold.index.search.selections import (
    SEEK_COST,
    Selection,
    add_bitmap,
    add_row,
    add_sorted_rows,
    blank,
    compare,
    holds,
    keep,
    keep_rows,
    narrow_to_lines_of,
    seek,
    select,
)
from enfold.index.search.structs import Floor, Work
from enfold.index.search.work import new_bitmap, spend, take, zeroed
from enfold.index.steps import inlined, step

_NEVER = 1 << 62
_SIFTED = 256  # rows at a time
_FAILS, _DOUBTS, _PROVES = 0, 1, 2  # what holding a column does for a row under a ceiling


class _Column(Struct):
    """An entry of the directory."""

    population: int
    bitmap: int  # its number, or -1 for a column that is a list
    first_posting: int


class _Clauses(Struct):
    """A floor in one segment's columns, without the alternatives that no row meets."""

    starts: Int64s  # of each clause's alternatives
    bounds: Int64s  # on the rows that meet each clause
    columns: Int32s  # [alternatives, slots + 1]: the rarest first, and ended by -1
    stride: int
    exact: Bytes
    has_inexact: int
    doubts_all: int  # A clause that every row must meet has only an inexact alternative.


@inlined
def _column(work: Work, number: int) -> _Column:
    return cast(_Column, work.segment.columns.directory) + number


@inlined
def _bitmap(work: Work, column: _Column) -> Bitmap:
    return work.segment.columns.bitmaps + column.bitmap * work.segment.columns.words


@inlined
def _postings(work: Work, column: _Column) -> Int32s:
    return work.segment.columns.postings + column.first_posting


@step
def _resolve(work: Work, floor: Floor) -> _Clauses:
    first_column, slots, found = work.segment.columns.first_column, floor.slots, 0
    clauses, alternatives = zeroed(work, _Clauses, 1), floor.offsets[floor.clauses]
    clauses.starts = zeroed(work, Int64s, floor.clauses + 1)
    clauses.bounds = zeroed(work, Int64s, floor.clauses)
    clauses.columns, clauses.stride = take(work, Int32s, alternatives * (slots + 1)), slots + 1
    clauses.exact = take(work, Bytes, alternatives)
    for clause in range(floor.clauses):
        for alternative in range(floor.offsets[clause], floor.offsets[clause + 1]):
            columns, size, bound = clauses.columns + found * (slots + 1), 0, 1 << 40
            for place in range(alternative * slots, (alternative + 1) * slots):
                coordinate = floor.coordinates[place]
                if coordinate < 0:
                    break
                columns[size] = number = first_column[coordinate] + floor.minima[place] - 1
                if number >= first_column[coordinate + 1]:
                    bound = 0
                    break
                if _column(work, number).population < bound:
                    bound = _column(work, number).population
                    columns[size], columns[0] = columns[0], number
                size += 1
            columns[size] = -1
            # With no exact alternative at all, the caller doubts every row.
            clauses.exact[found] = floor.exact[alternative] if floor.exact else 1
            clauses.has_inexact |= not clauses.exact[found]
            clauses.bounds[clause] += bound
            found += bound > 0
        clauses.starts[clause + 1] = found
    spend(work, 8 * alternatives * slots)
    return clauses


@step
def _keep_in_column(work: Work, rows: Int32s, count: int, column: _Column) -> int:
    """Moves those of some ascending rows that the column holds to the front, and counts them."""
    postings, kept, start, mark = _postings(work, column), 0, 0, work.high
    if column.bitmap < 0 and SEEK_COST * count < column.population:
        for place in range(count):
            rows[kept] = row = rows[place]
            start = seek(postings, start, column.population, row)
            kept += start < column.population and postings[start] == row
        return kept
    bitmap = _bitmap(work, column)
    if column.bitmap < 0:
        bitmap, work.high = new_bitmap(work), mark
        for place in range(count):
            bitmap[rows[place] >> 6] = 0
        for place in range(column.population):
            add_row(bitmap, postings[place])
    for place in range(count):
        rows[kept] = row = rows[place]
        kept += holds(bitmap, row)
    return kept


@step
def _keep_columns(work: Work, selection: Selection, columns: Int32s, may_jump: bool) -> None:
    """The rarest come first. With `may_jump`, the selection's rows need not stay valid in the
    lines that it drops, so it can start from a column's list."""
    mark, column = work.high, _column(work, max(0, columns[0]))
    if (
        may_jump
        and columns[0] >= 0
        and selection.size == work.segment.line_count
        and column.bitmap < 0
    ):
        rows, count = take(work, Int32s, column.population), column.population
        for place in range(count):
            rows[place] = _postings(work, column)[place]
        while columns[1] >= 0 and count:
            columns += 1
            spend(work, 4 * count)
            count = _keep_in_column(work, rows, count, _column(work, columns[0]))
        narrow_to_lines_of(selection, rows, count)
        keep_rows(work, selection, rows, count)
    else:
        while columns[0] >= 0 and selection.size:
            column = _column(work, columns[0])
            if column.bitmap >= 0:
                keep(selection, _bitmap(work, column), True)
            else:
                keep_rows(work, selection, _postings(work, column), column.population)
            spend(work, 4 * selection.size)
            columns += 1
    work.high = mark


@step
def _add_alternative(work: Work, bitmap: Bitmap, selection: Selection, columns: Int32s) -> None:
    if columns[0] < 0:
        return add_bitmap(bitmap, selection, selection.rows)
    column, mark = _column(work, columns[0]), work.high
    spend(work, min(column.population, SEEK_COST * selection.size))
    if columns[1] >= 0:
        meeting = select(work, selection.rows, selection.count, selection.lines, selection.size)
        _keep_columns(work, meeting, columns, True)
        add_bitmap(bitmap, meeting, meeting.rows)
        work.high = mark
    elif column.bitmap >= 0:
        add_bitmap(bitmap, selection, _bitmap(work, column))
    else:
        add_sorted_rows(bitmap, selection, _postings(work, column), column.population)


@step
def _meeting(work: Work, clauses: _Clauses, clause: int, rows: Selection, doubts: Bitmap) -> Bitmap:
    """The rows that meet a clause. Those that meet no exact alternative are added to `doubts`."""
    first, end = clauses.starts[clause], clauses.starts[clause + 1]
    columns = clauses.columns + first * clauses.stride
    is_one_column = end == first + 1 and columns[0] >= 0 and columns[1] < 0
    if is_one_column and clauses.exact[first] and _column(work, columns[0]).bitmap >= 0:
        return _bitmap(work, _column(work, columns[0]))
    sure = unsure = blank(work, rows)
    mark = work.high
    for alternative in range(first, end):
        if not clauses.exact[alternative] and work.high == mark:
            unsure = blank(work, rows)
        _add_alternative(work, sure if clauses.exact[alternative] else unsure, rows, columns)
        columns += clauses.stride
    for place in range(rows.size if work.high != mark else 0):
        line = rows.lines[place]
        store(doubts, line, load(doubts, line) | (load(unsure, line) & ~load(sure, line)))
        store(sure, line, load(sure, line) | load(unsure, line))
    work.high = mark
    return sure


@step
def _doubts_of(work: Work, matcher: Matcher, selection: Selection, clauses: _Clauses) -> Bitmap:
    """Where to note doubts. That costs nothing if every alternative is exact."""
    if clauses.has_inexact and address(matcher.doubts) == address(work.segment.zeros):
        matcher.doubts = blank(work, selection)
    return matcher.doubts


@step
def _sole_columns(work: Work, matcher: Matcher, clauses: _Clauses) -> Int32s:
    """Of the clauses that have one alternative. The few rarest come first, in order."""
    count, size = matcher.bounds.floor.clauses, 0
    columns = take(work, Int32s, count * clauses.stride + 1)
    for clause in range(count):
        first = clauses.starts[clause]
        if clauses.starts[clause + 1] == first + 1:
            given, clauses.bounds[clause] = clauses.columns + first * clauses.stride, _NEVER
            while given[0] >= 0:
                place, columns[size], population = (
                    min(size, 8),
                    given[0],
                    _column(work, given[0]).population,
                )
                columns[size], columns[place] = columns[place], columns[size]
                while place and population < _column(work, columns[place - 1]).population:
                    columns[place], columns[place - 1] = columns[place - 1], columns[place]
                    place -= 1
                given, size = given + 1, size + 1
            clauses.doubts_all |= not clauses.exact[first]
    columns[size] = -1
    return columns


@step
def keep_meeting_all(work: Work, matcher: Matcher, selection: Selection, may_jump: bool) -> None:
    """The rarest clauses come first, so that the others are read in few lines."""
    count, clauses = matcher.bounds.floor.clauses, _resolve(work, matcher.bounds.floor)
    for clause in range(count):
        matcher.prefiltered = min(matcher.prefiltered, clauses.bounds[clause])
    if not matcher.prefiltered:
        return keep(selection, work.segment.zeros, True)
    _keep_columns(work, selection, _sole_columns(work, matcher, clauses), may_jump)
    while selection.count:
        rarest = 0
        for clause in range(count):
            rarest = clause if clauses.bounds[clause] < clauses.bounds[rarest] else rarest
        if clauses.bounds[rarest] == _NEVER:
            break
        clauses.bounds[rarest], doubts = _NEVER, _doubts_of(work, matcher, selection, clauses)
        mark = work.high
        keep(selection, _meeting(work, clauses, rarest, selection, doubts), True)
        work.high = mark
        spend(work, count + 4 * selection.size)
    if clauses.doubts_all:
        matcher.doubts = selection.rows


@step
def keep_meeting_enough(work: Work, matcher: Matcher, selection: Selection) -> None:
    count, clauses = matcher.bounds.floor.clauses, _resolve(work, matcher.bounds.floor)
    doubts = _doubts_of(work, matcher, selection, clauses)
    counter = new_counter(work, selection, count)
    mark = work.high
    for clause in range(count):
        first = clauses.starts[clause]
        columns = clauses.columns + first * clauses.stride
        is_one = clauses.starts[clause + 1] == first + 1 and columns[0] >= 0 and columns[1] < 0
        if is_one and clauses.exact[first]:
            column = _column(work, columns[0])
            if column.bitmap < 0 and column.population <= SEEK_COST * selection.size:
                count_rows(work, counter, _postings(work, column), column.population)
                clauses.bounds[clause] = 0
    for clause in range(count):
        if clauses.bounds[clause]:
            count_bitmap(work, counter, _meeting(work, clauses, clause, selection, doubts))
            work.high = work.high if counter.waits else mark
    flush(work, counter)
    enough = new_bitmap(work)
    for place in range(selection.size):
        line = selection.lines[place]
        store(enough, line, compare(counter.counts, line, matcher.bounds.need - 1, filled(True))[0])
    keep(selection, enough, True)
    work.high, matcher.met, matcher.most = mark, counter.counts, count


@step
def keep_under(work: Work, matcher: Matcher, selection: Selection) -> None:
    """A code is under the ceiling only if its rarest column is, so just those rows are read."""
    stored, anchors, bounds = work.segment.columns, work.inputs.anchors, matcher.bounds
    passed, doubts = blank(work, selection), blank(work, selection)
    count, mark, read = stored.first_column[stored.width], work.high, 0
    effects, under, found = zeroed(work, Bytes, count + 1), take(work, Int32s, count + 1), 1
    under[0], effects[count] = count, _PROVES  # The rows that have no column come last.
    for coordinate in range(stored.width):
        if bounds.ceiling[coordinate]:
            first, end = stored.first_column[coordinate], stored.first_column[coordinate + 1]
            for column in range(first, min(end, first + bounds.ceiling[coordinate])):
                effects[column] = _PROVES if bounds.exact and bounds.exact[coordinate] else _DOUBTS
                under[found] = column
                found += 1
    offsets, columns, seconds, rows = (
        anchors.offsets,
        anchors.columns,
        anchors.seconds,
        anchors.rows,
    )
    places = take(work, Int32s, _SIFTED + 1)
    for number in range(found):
        first, end = anchors.starts[under[number]], anchors.starts[under[number] + 1]
        for start in range(first, end, _SIFTED):
            left = 0
            for place in range(
                start, min(end, start + _SIFTED)
            ):  # Most fail in their second column.
                places[left] = place
                left += effects[seconds[place]] != _FAILS
            for sifted in range(left):
                place = places[sifted]
                effect = min(effects[under[number]], effects[seconds[place]])
                at = offsets[place]
                while at < offsets[place + 1] and effect != _FAILS:
                    effect = min(effect, effects[columns[at]])
                    at += 1
                if effect != _FAILS:
                    add_row(passed, rows[place])
                    if effect == _DOUBTS:
                        add_row(doubts, rows[place])
        read += end - first
        spend(work, 2 * (end - first))
    work.high, matcher.doubts, matcher.prefiltered = mark, doubts, min(read, selection.count)
    keep(selection, passed, True)


@step
def keep_nearly_under(work: Work, matcher: Matcher, selection: Selection) -> None:
    """A code's sum is the number of columns that hold it. So its excess over the ceiling is that
    sum less the columns under the ceiling that hold it, and only those are read."""
    stored, bounds, sums, test = (
        work.segment.columns,
        matcher.bounds,
        work.inputs.sums,
        matcher.test,
    )
    counter = new_counter(work, selection, (1 << sums.bits) - 1)
    counts, doubts, passed = counter.counts, blank(work, selection), blank(work, selection)
    for turn in range(4):  # inexact columns before exact ones, and lists before bitmaps
        for coordinate in range(stored.width):
            if bounds.ceiling[coordinate] and turn >> 1 == (
                bounds.exact[coordinate] if bounds.exact else 0
            ):
                first, end = stored.first_column[coordinate], stored.first_column[coordinate + 1]
                for number in range(first, min(end, first + bounds.ceiling[coordinate])):
                    column = _column(work, number)
                    if column.bitmap < 0 and not turn & 1:
                        count_rows(work, counter, _postings(work, column), column.population)
                    elif column.bitmap >= 0 and turn & 1:
                        count_bitmap(work, counter, _bitmap(work, column))
        flush(work, counter)
        if turn == 1:
            add_counted(doubts, counts, selection)
    add_bitmap(doubts, selection, work.inputs.inexact_sums)
    add_counted(passed, counts, selection)
    most, needs_no_pair = (1 << counts.bits) - 1, filled(not test.min_overlap)
    for place in range(selection.size):
        line, carry, has_elements = selection.lines[place], filled(False), filled(False)
        for bit in range(counts.bits):  # Adding the sum's complement gives `most` less the excess.
            plane = counts.planes + bit * counts.stride
            of_sum = (
                load(sums.planes + bit * sums.stride, line) if bit < sums.bits else filled(False)
            )
            held = load(plane, line)
            store(plane, line, held ^ ~of_sum ^ carry)
            carry, has_elements = (
                (held & ~of_sum) | (carry & (held ^ ~of_sum)),
                has_elements | of_sum,
            )
        rows = load(passed, line) | needs_no_pair | (~has_elements & filled(test.or_complete))
        store(passed, line, compare(counts, line, most - bounds.allowed_excess - 1, rows)[0])
    keep(selection, passed, True)
    matcher.doubts, matcher.met, matcher.most = doubts, counts, most
