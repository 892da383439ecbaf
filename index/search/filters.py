"""Filters on metadata, tested only in the lines where a search still has rows."""

from enfold.index.lines import load, store
from enfold.index.pointers import Bitmap, cast
from enfold.index.search.selections import (
    Selection,
    add_bitmap,
    add_row,
    add_sorted_rows,
    blank,
    compare,
    keep,
)
from enfold.index.search.structs import (
    ADD_BITMAP,
    ADD_VALUES,
    AND,
    NOT,
    PUSH,
    Field,
    Operation,
    Work,
)
from enfold.index.search.work import plane_words, spend
from enfold.index.steps import step

_COMPARE_COST = 16  # of one line's numbers, in rows that could be marked instead


@step
def _add_values(work: Work, bitmap: Bitmap, selection: Selection, values: Operation) -> None:
    field = cast(Field, values.source)
    rows = field.rows + field.offsets[values.first]
    count = field.offsets[values.end] - field.offsets[values.first]
    if field.numbers and count > _COMPARE_COST * selection.size:
        for place in range(selection.size):
            line = selection.lines[place]
            reaching = compare(field.numbers, line, values.first, load(selection.rows, line))[0]
            past = compare(field.numbers, line, values.end, reaching)[0]
            store(bitmap, line, load(bitmap, line) | (reaching & ~past))
    elif values.end == values.first + 1:
        add_sorted_rows(bitmap, selection, rows, count)
    else:
        for place in range(count):
            add_row(bitmap, rows[place])
    spend(work, count)


@step
def keep_filtered(work: Work, selection: Selection) -> None:
    """The stack lies in the arena, each bitmap just before the one under it."""
    mark, top = work.high, selection.rows
    for number in range(work.inputs.operations):
        operation = cast(Operation, work.inputs + 1) + number
        if operation.code == PUSH:
            top = blank(work, selection)
        elif operation.code == ADD_BITMAP:
            add_bitmap(top, selection, cast(Bitmap, operation.source))
        elif operation.code == ADD_VALUES:
            _add_values(work, top, selection, operation)
        elif operation.code == NOT:
            for place in range(selection.size):
                store(top, selection.lines[place], ~load(top, selection.lines[place]))
        else:
            popped, top = top, top + plane_words(work)
            for place in range(selection.size):
                line = selection.lines[place]
                left, right = load(top, line), load(popped, line)
                store(top, line, left & right if operation.code == AND else left | right)
            work.high += 8 * plane_words(work)
        spend(work, selection.size)
    keep(selection, top, True)
    work.high = mark
