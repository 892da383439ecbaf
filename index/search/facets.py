"""The collectors that count over all the matches."""

from enfold.index.pointers import Bytes, Int32s, cast
from enfold.index.search.matchers import Matcher, first_link
from enfold.index.search.selections import Selection, holds, list_rows, number_at
from enfold.index.search.structs import FieldCount, Operation, Work
from enfold.index.search.terms import prefetch_set
from enfold.index.search.work import spend
from enfold.index.steps import step


@step
def count_terms(work: Work, selection: Selection, counts: Int32s, seen: int) -> None:
    """Beside a term's count stands the last set that held it, so that a repeat counts once.

    `seen` sets were counted before.
    """
    segment, rows = work.segment, list_rows(work, selection)
    offsets, terms = segment.offsets, segment.terms
    for place in range(selection.count):
        prefetch_set(segment, rows, place, selection.count)
        first, end, stamp = offsets[rows[place]], offsets[rows[place] + 1], seen + place + 1
        for at in range(first, end):
            count = counts + 2 * terms[at]
            count[0] += count[1] != stamp
            count[1] = stamp
        spend(work, end - first)


@step
def mark_stand_ins(work: Work, matcher: Matcher, selection: Selection, marks: Bytes) -> None:
    """Marks the matcher's terms that these rows hold."""
    segment, rows = work.segment, list_rows(work, selection)
    for place in range(selection.count):
        prefetch_set(segment, rows, place, selection.count)
        first, end = segment.offsets[rows[place]], segment.offsets[rows[place] + 1]
        for at in range(first, end):
            if first_link(matcher, segment.terms[at]) >= 0:
                marks[segment.terms[at]] = 1
        spend(work, end - first)


@step
def count_values(work: Work, selection: Selection) -> None:
    """Of each field that the search counts. The inputs' `matches` must be filled."""
    inputs, rows = work.inputs, list_rows(work, selection)
    for number in range(inputs.field_counts):
        asked = cast(FieldCount, cast(Operation, inputs + 1) + inputs.operations) + number
        field, counts = asked.field, asked.counts
        entries = field.offsets[field.values]
        if field.numbers and selection.count * field.numbers.bits < entries:
            for place in range(selection.count):
                value = number_at(field.numbers, rows[place]) - 1
                counts[max(value, 0)] += value >= 0
        else:
            for value in range(field.values):
                for at in range(field.offsets[value], field.offsets[value + 1]):
                    counts[value] += holds(inputs.matches, field.rows[at])
        spend(work, entries)
