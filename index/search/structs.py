"""What the pass reads: the segments, and the program that `program.py` writes.

Flags are integers. A pointer that does not apply is null.
"""

from enfold.index.pointers import Bitmap, Bytes, Floats, Int32s, Int64s, Struct

# A hit is one row of floats. Hits come in the order of the columns up to SEQ, the least first.
LEAD, MISSING, MINUS_SCORE, MINUS_OVERLAP, DISTANCE, SEQ, MATCHED, SEARCH, PART, ROW = range(10)
RANK_COLUMNS, HIT_COLUMNS = SEQ + 1, ROW + 1
UNVERIFIED = -1  # in place of MATCHED

# A filter is a postfix program on a stack of bitmaps. PUSH starts an empty one, and the next two
# add rows to it.
PUSH, ADD_BITMAP, ADD_VALUES, NOT, AND, OR = range(6)


class Numbers(Struct):
    """One number for each row, bit-sliced: a bitmap for each bit, the lowest first."""

    bits: int
    stride: int  # words from one bitmap to the next
    planes: Bitmap


class Columns(Struct):
    """The arrays of `sparse/columns.py`."""

    width: int
    words: int
    first_column: Int64s
    directory: Int64s
    bitmaps: Bitmap
    postings: Int32s
    sizes: Numbers


class Anchors(Struct):
    """The arrays of `sparse/anchors.py`."""

    starts: Int64s
    rows: Int32s
    seconds: Int32s
    offsets: Int32s
    columns: Int32s


class Lists(Struct):
    """The arrays of `dense/lists.py`."""

    count: int
    width: int
    starts: Int64s
    members: Int32s
    codes: Bytes
    maxima: Bytes
    minima: Bytes
    sizes: Int32s


class Segment(Struct):
    """It has `columns` or `lists`; or neither, and then every row passes dominance."""

    line_count: int
    lines: Int32s  # 0, 1, 2, ...
    zeros: Bitmap
    seq: Int64s
    offsets: Int64s  # of each set's elements
    terms: Int32s  # null for vectors
    record_offsets: Int64s
    records: Bytes
    columns: Columns
    lists: Lists


class Part(Struct):
    segment: Segment
    live: Bitmap
    sets: int


class Table(Struct):
    """φ of a term is 1 in each coordinate of its row. The first `owners` have one term each."""

    rows: Int32s  # [terms, fan], padded with -1
    fan: int
    owners: int
    width: int
    countable: int  # the greatest value of a code
    counted: int  # The ceiling of a near miss covers just the coordinates below this.
    slack: int  # how many of those one term lights


class Collection(Struct):
    count: int
    parts: Int64s  # of each `Part`
    table: Table  # null if the program brings its own bounds


class Field(Struct):
    """A field of the metadata. Its distinct values are numbered in order."""

    values: int
    offsets: Int64s
    rows: Int32s  # that hold each value, ascending
    numbers: Numbers  # each row's value plus 1, or 0; null if a row has several


class Floor(Struct):
    """As `schema.arrays.Floor`."""

    clauses: int
    slots: int  # of an alternative
    offsets: Int64s
    coordinates: Int32s
    minima: Bytes
    exact: Bytes  # for each alternative: meeting it proves a pair. Null if none does.


class Bounds(Struct):
    """The dominance test of a query. With neither floor nor ceiling, every row passes."""

    floor: Floor
    need: int  # clauses to meet
    allowed_shortfall: int  # by how many the clauses that a set meets may fall short of its size
    ceiling: Bytes  # [width]
    allowed_excess: int  # over the ceiling, summed over the coordinates
    exact: Bytes  # [width]: a count in that coordinate proves as many pairs. Null if none does.


class Links(Struct):
    """The stand-ins of one value of a query."""

    count: int
    terms: Int32s
    distances: Floats


class Test(Struct):
    """A query and its goal.

    Each value follows: as its `Links`, or without `has_links` as its term, -1 if it is not stored.
    With `is_grouped`, the end of each element's values comes next, and then whether it is required.
    """

    within: int
    one_to_one: int
    max_missing: int
    min_overlap: int
    or_complete: int
    bounds: Bounds  # null to take them from the table
    weight: float  # of a preference
    verifier: int  # the number of a function in Python that verifies it, from 1; or 0
    size: int  # elements, without staples
    values: int  # of the elements, and then of the staples
    is_grouped: int
    has_links: int


class Search(Struct):
    """It is followed by its tests: its own, the required, the exclusion and the preferences.

    Then come an `Inputs` for each segment, if it has any.
    """

    limit: int
    by_overlap: int
    verifies: int
    has_required: int
    has_exclusion: int
    preferences: int
    has_inputs: int
    after: Floats  # the rank of the last hit of the page before
    term_counts: Int32s  # [terms, 2] out: the matches that hold each term, and scratch
    lacking: Int64s  # [elements] out: the matches that leave each unpaired
    excluded: Bytes  # [terms] out: the exclusion's stand-ins that dropped a match


class Inputs(Struct):
    """What a search has for one segment. Its `Operation`s and then its `FieldCount`s follow."""

    operations: int
    field_counts: int
    scope: Bitmap  # the rows to search
    matches: Bitmap  # out
    leads: Numbers  # under `sort`, the greatest comes first
    lead_after: float  # LEAD of the search's `after`, which may lie between two of this segment's
    anchors: Anchors  # for a ceiling that no element may pass
    sums: Numbers  # for any other: of each code, over the ceiling's coordinates
    inexact_sums: Bitmap  # the rows whose sum is not their size


class Operation(Struct):
    code: int
    source: int  # the address of a bitmap or a `Field`
    first: int  # of the field's values
    end: int


class FieldCount(Struct):
    field: Field
    counts: Int64s  # out: the matches that hold each value


class Counts(Struct):
    """What the pass gives for each search, beside its hits."""

    prefiltered: int
    dominated: int
    matched: int
    hits: int
    has_more: int


class Verified(Struct):
    """Rows and what verification found for them, as in `Matches`."""

    count: int
    rows: Int32s
    matched: Int32s
    missing: Int32s
    distance: Floats


class Work(Struct):
    """The start of the arena, in which a pass does all its work.

    The counts and the hits follow it, up to `low`. Scratch is taken from the end, down to `high`,
    and is given back by putting `high` back.
    """

    search: int  # the number of the one under way
    filter_nanoseconds: int
    verification_nanoseconds: int
    low: int
    high: int
    allowance: Floats
    deadline: float  # of this search alone
    steps: int  # since the last look at the clock
    callback: int  # the address of the C function that calls a verifier
    table: Table
    part: int
    segment: Segment
    inputs: Inputs
