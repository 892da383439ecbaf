"""The search pass beside NumPy, on segments of many lines."""

import numpy as np
import pytest

from enfold.engine.search.bounds import pinned_bounds
from enfold.index import bitmaps
from enfold.index.allowance import unlimited
from enfold.index.dense.lists import Lists
from enfold.index.lines import padded_words, readable_past_end
from enfold.index.pointers import Pinned
from enfold.index.pooling import pool
from enfold.index.search import program, structs
from enfold.index.search.program import Program, pinned_collection, pinned_segment
from enfold.index.sparse.columns import Columns
from enfold.index.verify.pairing import Goal, Matches
from enfold.schema.arrays import Bounds, Ceiling, Codes, Floor, Ragged, offsets_of


def collection_of(layout, live, sets=None, table=None):
    sets = sets or Ragged(np.zeros(len(live) + 1, np.int64), np.zeros(0, np.int32))
    segment = pinned_segment(np.arange(len(live)), sets, **layout.pinned())
    return pinned_collection([(segment, bitmaps.from_mask(live), int(live.sum()))], table)


def for_ceiling(layout, goal, rows, counted):
    if not (goal.within and isinstance(layout, Columns)):
        return None, None, None
    if goal.max_missing:
        return None, *layout.sums_below(counted)
    return layout.anchors(rows), None, None


def screened(layout, live, bounds, goal):
    """The rows that dominance passes, those that it leaves to verify, and those that it read."""
    doubtful, asked = [np.zeros(0, int)], Program()

    def accept(_, rows):
        doubtful.append(rows.copy())
        return Matches(rows, *np.zeros((2, len(rows)), np.int32), np.zeros(len(rows)))

    asked.add_search(0, has_inputs=True)
    asked.add_test(goal, program.words_of_terms(1, []), pinned_bounds(bounds), verifier=accept)
    matches = asked.counters(padded_words(len(live)), dtype=np.uint64)
    ceiling = for_ceiling(layout, goal, len(live), getattr(layout, "width", 0))
    asked.add_inputs(matches=matches, ceiling=ceiling)
    counts = asked.run(collection_of(layout, live), unlimited())[0]
    return bitmaps.to_rows(matches), np.concatenate(doubtful), counts[program.PREFILTERED]


@pytest.fixture(scope="module")
def columns():
    """With columns from nearly full to nearly empty."""
    rng = np.random.default_rng(0)
    codes = rng.geometric(1 - np.geomspace(0.5, 0.0002, 24), (70_001, 24)).astype(np.uint8) - 1
    return codes, Columns.build(Codes.from_dense(codes), codes.sum(axis=1, dtype=np.int64))


@pytest.mark.parametrize("seed", range(40))
def test_columns_pass_the_rows_that_a_plain_comparison_does(columns, seed):
    (codes, layout), rng = columns, np.random.default_rng(seed)
    live, clauses = rng.random(len(codes)) < 0.9, int(rng.integers(1, 12))
    offsets = offsets_of(rng.choice([1, 1, 1, 3], clauses))
    coordinates = rng.integers(24, size=(offsets[-1], 2), dtype=np.int32)
    coordinates[rng.random(offsets[-1]) < 0.7, 1] = -1
    minima = rng.choice(np.uint8([1, 1, 1, 2]), coordinates.shape)
    reached = ((codes[:, coordinates] >= minima) | (coordinates < 0)).all(axis=2)
    met = np.logical_or.reduceat(reached, offsets[:-1], axis=1)
    for size, need in ((clauses, int(rng.integers(clauses))), (min(2, clauses),) * 2):
        floor = Floor(offsets[: size + 1], coordinates, minima)
        rows, doubtful, _ = screened(layout, live, Bounds(floor, need), Goal())
        assert np.array_equal(rows, np.flatnonzero(live & (met[:, :size].sum(axis=1) >= need)))
        assert np.array_equal(doubtful, rows)
    maxima, missing = rng.choice(np.uint8([0, 1, 2, 255]), 24), seed % 3
    excess = (codes.astype(int) - maxima).clip(min=0).sum(axis=1)
    bounds = Bounds(None, 0, ceiling=Ceiling(maxima, 1), allowed_excess=missing)
    rows, doubtful, _ = screened(layout, live, bounds, Goal(True, max_missing=missing))
    assert np.array_equal(rows, np.flatnonzero(live & (excess <= missing)))
    assert np.array_equal(doubtful, rows)


@pytest.fixture(scope="module")
def lists():
    """Codes that form clusters, so that whole lists are skipped."""
    rng = np.random.default_rng(0)
    codes = rng.integers(240, size=(30, 20))[rng.integers(30, size=1501)]
    codes = (codes + rng.integers(16, size=codes.shape)).astype(np.uint8)
    sizes = rng.integers(6, size=len(codes))
    return codes, sizes, Lists.build(Codes.from_dense(codes), sizes)


@pytest.mark.parametrize("seed", range(40))
def test_lists_pass_the_rows_that_a_plain_comparison_does(lists, seed):
    (codes, sizes, layout), rng = lists, np.random.default_rng(seed)
    live, clauses = rng.random(len(codes)) < 0.9, int(rng.integers(1, 6))
    source = codes[rng.choice(np.flatnonzero(live))]  # Bounds lie on its very values.
    offsets = offsets_of(rng.choice([1, 1 + 2 * (seed % 2)], clauses))
    coordinates = rng.integers(20, size=(offsets[-1], 2), dtype=np.int32)
    coordinates[rng.random(offsets[-1]) < 0.5, 1] = -1
    minima = source[coordinates]
    reached = ((codes[:, coordinates] >= minima) | (coordinates < 0)).all(axis=2)
    met = np.logical_or.reduceat(reached, offsets[:-1], axis=1).sum(axis=1)
    floor = Floor(offsets, coordinates, minima)
    for need in (int(rng.integers(clauses)), clauses):
        doubtful = screened(layout, live, Bounds(floor, need), Goal())[1]
        assert np.array_equal(doubtful, np.flatnonzero(live & (met >= need)))
        covered = screened(layout, live, Bounds(floor, need, 1), Goal(within=True))[0]
        assert np.array_equal(covered, np.flatnonzero(live & (met >= np.maximum(need, sizes - 1))))
    maxima, missing = np.where(rng.random(20) < 0.5, source, np.uint8(255)), seed % 3
    excess = (codes.astype(int) - maxima).clip(min=0).sum(axis=1)
    bounds = Bounds(None, 0, ceiling=Ceiling(maxima, 7), allowed_excess=7 * missing)
    _, doubtful, read = screened(layout, live, bounds, Goal(True, max_missing=missing))
    assert np.array_equal(doubtful, np.flatnonzero(live & (excess <= 7 * missing)))
    assert 0 < len(doubtful) <= read < live.sum()


TERMS, OWNERS, BANK = 120, 60, 8


@pytest.fixture(scope="module")
def baskets():
    """The first terms own a coordinate, and each of the others lights one in each of two banks."""
    rng = np.random.default_rng(0)
    held = rng.random((30_001, TERMS)) < np.geomspace(0.5, 0.0005, TERMS)
    rows = np.full((TERMS, 2), -1, np.int32)
    rows[:OWNERS, 0] = np.arange(OWNERS)
    rows[OWNERS:] = OWNERS + BANK * np.arange(2) + rng.integers(BANK, size=(TERMS - OWNERS, 2))
    sets = Ragged(offsets_of(held.sum(axis=1)), np.nonzero(held)[1].astype(np.int32))
    shape = {"fan": 2, "owners": OWNERS, "width": OWNERS + 2 * BANK, "countable": 1}
    table = Pinned(structs.Table, shape | {"rows": rows, "counted": OWNERS + BANK, "slack": 1})
    return held, sets, table, Columns.build(pool(sets, rows, shape["width"], False), sets.sizes)


def ranked(held, live, apart, goal):
    """Rows of (missing, minus matched, distance, row). `apart` is [elements, terms]."""
    if goal.within:
        nearest = np.where(held, apart.min(axis=0), np.nan)
    else:
        nearest = np.stack([np.where(held, each, np.inf).min(axis=1) for each in apart], axis=1)
    matched, missing = np.isfinite(nearest).sum(axis=1), np.isinf(nearest).sum(axis=1)
    distance = np.where(np.isfinite(nearest), nearest, 0).sum(axis=1)
    has_pairs = (matched >= goal.min_overlap) | (goal.or_complete & (missing == 0))
    rows = np.flatnonzero(live & has_pairs & (missing <= goal.max_missing))
    ranks = np.stack([missing[rows], -matched[rows], distance[rows], rows], axis=1)
    return ranks[np.lexsort(ranks.T[::-1])]


@pytest.mark.parametrize("seed", range(48))
def test_pages_of_proven_and_verified_rows_equal_sorting(baskets, seed, monkeypatch):
    (held, sets, table, layout), rng = baskets, np.random.default_rng(seed)
    within, missing, has_distances = seed % 2 == 1, seed // 2 % 3, seed // 6 % 2
    if seed % 5 == 0:  # The pass has to start again in larger ones.
        monkeypatch.setattr(program, "_idle", type(program._idle)([program._Arena(1024)]))
    goal = Goal(within, False, missing, min(1, missing), within and missing > 0)
    size = int(rng.integers(12, 30) if within else rng.integers(2, 5))
    terms = [
        rng.choice(rng.choice([12, 60, TERMS]), rng.integers(1, 4), False) for _ in range(size)
    ]
    apart = np.full((size, TERMS), np.inf)
    for element, some in enumerate(terms):
        apart[element, some] = has_distances * rng.integers(3, size=len(some)) / 4
    arrays = [(np.array(some, np.int32), apart[at, some]) for at, some in enumerate(terms)]
    links = [program.link_words(*pair) for pair in arrays]
    live = rng.random(len(held)) < 0.9
    expected, collection = ranked(held, live, apart, goal), collection_of(layout, live, sets, table)
    ceiling = for_ceiling(layout, goal, len(held), OWNERS + BANK)
    for start, limit in ((0, 1), (0, 11), (0, 3000), (7, 11), (len(expected) // 2, 11)):
        after = None
        if 0 < start <= len(expected):
            after = np.insert(expected[start - 1], [0, 1], 0)
        asked = Program()
        asked.add_search(limit, has_inputs=True, arrays=(after, None, None, None))
        asked.add_test(goal, program.words_of_links(size, links))
        asked.add_inputs(ceiling=ceiling)
        counts, hits, *_ = asked.run(collection, unlimited())
        shown = hits[:, [structs.MISSING, structs.MINUS_OVERLAP, structs.DISTANCE, structs.ROW]]
        start *= after is not None
        assert np.array_equal(shown, expected[start : start + limit])
        assert counts[program.MATCHED_SETS] == len(expected)
        assert counts[program.HAS_MORE] == (len(expected) > start + limit)


def test_bitmaps_are_copied_only_if_reading_past_their_end_would_leave_their_memory():
    memory = np.frombuffer(bytes(range(256)), np.uint64)
    first, last = memory[:6].reshape(2, 3), memory[-13:-7].reshape(2, 3)
    assert readable_past_end(first) is first
    copied = readable_past_end(last)
    assert np.array_equal(copied, last) and copied.base.size >= last.size + 8
