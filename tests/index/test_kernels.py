"""Kernels and torch modules beside their plain twins."""

import faiss
import numpy as np
import pytest
import torch

from enfold.engine.progress import silent
from enfold.engine.training import tables
from enfold.engine.training.recipes import recipe_for
from enfold.engine.training.run import contest
from enfold.engine.training.study import Study
from enfold.index import bitmaps, geometry, neighbours
from enfold.index.allowance import unlimited
from enfold.index.dense.lists import Lists, passing_pairs
from enfold.index.jit import frozen
from enfold.index.sparse.columns import Columns
from enfold.index.verify.pairing import Goal, Groups, assign
from enfold.index.verify.vectors import Probes, pair
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.hats import HatEncoder
from enfold.model.gpu.device import TorchGeometry, choose_device
from enfold.model.nn.local import CellMASNet
from enfold.schema.arrays import Ceiling, Codes, Floor, Ragged, offsets_of
from enfold.schema.errors import ModelUnavailable
from oracle import best_pairing
from support import inside, numbered


def test_pairing_equals_scipy():
    rng = np.random.default_rng(0)
    for _ in range(1500):
        shape = rng.integers(1, 9, 2)
        costs = rng.integers(4, size=shape) if rng.random() < 0.5 else rng.random(shape)
        costs = np.where(rng.random(shape) < rng.random(), costs, np.inf)
        rows, columns = np.nonzero(np.isfinite(costs))
        starts = offsets_of(np.bincount(rows, minlength=shape[0]))
        chosen = assign(
            starts, columns.astype(np.int32), costs[rows, columns], shape[1], unlimited()
        )
        chosen = chosen[chosen >= 0]
        assert len(set(columns[chosen])) == len(chosen)
        found = (len(chosen), costs[rows, columns][chosen].sum())
        assert found == pytest.approx(best_pairing(costs, one_to_one=True))


@pytest.mark.parametrize("offset", [0, 1000, 1e9])
def test_faiss_and_torch_find_the_same_cells_as_float64(offset):
    rng = np.random.default_rng(0)
    centres = offset + rng.standard_normal((64, 24))
    ties = (centres[:32] + centres[32:]) / 2 + 1e-7 * rng.standard_normal((32, 24))
    points = np.concatenate([offset + rng.standard_normal((500, 24)), ties])
    expected = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    assert (neighbours.nearest(points, centres) == expected).all()
    assert (TorchGeometry(choose_device("auto")).nearest(points, centres) == expected).all()


def test_only_a_short_scan_is_kept_to_one_thread(monkeypatch):
    knn, before, threads = faiss.knn, faiss.omp_get_max_threads(), []
    monkeypatch.setattr(
        faiss, "knn", lambda *a: threads.append(faiss.omp_get_max_threads()) or knn(*a)
    )
    vectors = np.eye(512, dtype=np.float32)
    faiss.omp_set_num_threads(2)
    try:
        for count in (3, 512):
            places = neighbours.most_similar(vectors[:count], vectors, 1)[1]
            assert places[:, 0].tolist() == list(range(count))
    finally:
        faiss.omp_set_num_threads(before)
    assert threads == [1, 2]


def test_torch_measures_distances_to_the_same_bits():
    rng = np.random.default_rng(0)
    sets = Ragged(offsets_of([5, 0, 40, 1]), rng.standard_normal((46, 3)).astype(np.float32))
    centres = rng.standard_normal((32, 3))
    on_device = TorchGeometry(choose_device("auto")).least_squared(sets, centres)
    assert (on_device == geometry.least_squared(sets, centres)).all()


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1e-6), (0, 1e-170), (7, 0)])
def test_skipping_far_cells_of_a_large_set_changes_no_bit(dim, offset, scale):
    rng = np.random.default_rng(0)
    sets = Ragged(offsets_of([3000, 0, 500, 7]), offset + scale * rng.normal(size=(3507, dim)))
    hats = HatEncoder(offset + scale * rng.normal(size=(40, dim)), 1e-200 + scale * rng.random(40))
    squared = sum((sets.values[:, None, at] - hats.centres[:, at]) ** 2 for at in range(dim))
    each = np.split(squared, sets.offsets[1:-1])
    expected = np.stack([held.min(axis=0, initial=np.inf) for held in each])
    assert (geometry.least_squared(sets, hats.centres) == expected).all()
    capped = geometry.least_squared(sets, hats.centres, hats.beyond)
    assert (hats.codes(capped).dense() == hats.codes(expected).dense()).all()


@pytest.mark.parametrize("width", [1, 63, 64, 65, 128, 200])
def test_a_code_that_falls_short_in_any_one_coordinate_is_ruled_out(width):
    floor = np.random.default_rng(0).integers(1, 255, (1, width), np.uint8)
    codes = np.concatenate([floor - np.eye(width, dtype=np.uint8), floor, floor + 1])
    assert passing_pairs(floor, codes, 9).tolist() == [[0, width], [0, width + 1]]
    assert passing_pairs(floor, codes, 1).tolist() == [[0, width]]


def test_asking_for_an_absent_gpu_is_a_clear_error():
    with pytest.raises(ModelUnavailable, match="ENFOLD_DEVICE is cuda:99"):
        choose_device("cuda:99")


def test_the_torch_module_of_cells_computes_the_codes_that_are_served():
    rng = np.random.default_rng(0)
    points, centres = rng.standard_normal((6, 10, 3)), rng.standard_normal((16, 3))
    sets = Ragged.of(list(points))
    with torch.no_grad():
        cells = CellMASNet(CellEncoder(centres), scale=2.0)
        lit = cells(cells.localise(points)).numpy()
    nearest = neighbours.nearest(sets.values, centres).reshape(6, 10)
    assert [set(np.flatnonzero(code)) for code in lit] == list(map(set, nearest))


def _curves(rng):
    ends = rng.random((300, 2, 1, 2))
    return ends[:, 0] + rng.random((300, 24, 1)) * (ends[:, 1] - ends[:, 0])


def _baskets_by_aisle(rng):
    return [(8 * (rng.zipf(1.5, 6) % 40) + rng.integers(8)).tolist() for _ in range(3000)]


@pytest.mark.parametrize(
    ("make", "settings"),
    [(_curves, {"kind": "vector", "max_distance": 0.02}), (_baskets_by_aisle, {})],
)
def test_training_lowers_the_leakage_of_its_start(db, monkeypatch, make, settings):
    monkeypatch.setattr(tables.TokenRecipe, "rounds", 6)
    monkeypatch.setattr(tables.TokenRecipe, "queries_per_round", 400)
    collection = db.create_collection("c", encoder={"width": 16}, auto_train=False, **settings)
    collection.insert(numbered(make(np.random.default_rng(0))))
    study = Study(inside(collection).snapshot(), inside(collection).kind, seed=0)
    _, initialised, trained = contest(study, recipe_for(study, "auto"), np.inf, silent)
    assert trained.leakage < 0.95 * initialised.leakage


@pytest.fixture(scope="module")
def columns():
    """Long enough for several blocks, with columns from nearly full to nearly empty."""
    rng = np.random.default_rng(0)
    codes = rng.geometric(1 - np.geomspace(0.5, 0.001, 24), (70_001, 24)).astype(np.uint8) - 1
    return codes, Columns.build(Codes.from_dense(codes), codes.sum(axis=1, dtype=np.int64))


@pytest.mark.parametrize("seed", range(40))
def test_columns_pass_the_rows_that_a_plain_comparison_does(columns, seed):
    (codes, layout), rng = columns, np.random.default_rng(seed)
    live = rng.random(len(codes)) < 0.9
    allowed, clauses = frozen(bitmaps.from_mask(live)), rng.integers(1, 12)
    offsets = offsets_of(rng.choice([1, 1, 1, 3], clauses))
    coordinates = rng.integers(24, size=(offsets[-1], 2), dtype=np.int32)
    coordinates[rng.random(offsets[-1]) < 0.7, 1] = -1
    minima = rng.choice(np.uint8([1, 1, 1, 2]), coordinates.shape)
    reached = ((codes[:, coordinates] >= minima) | (coordinates < 0)).all(axis=2)
    met = np.logical_or.reduceat(reached, offsets[:-1], axis=1)
    for size, need in ((clauses, rng.integers(clauses)), (min(2, clauses),) * 2):
        exact = rng.random(size) < 0.8
        found = layout.above(Floor(offsets[: size + 1], coordinates, minima, exact), need, allowed)
        passing = live & (met[:, :size].sum(axis=1) >= need)
        assert np.array_equal(found.rows(), np.flatnonzero(passing))
        doubtful = passing & (met[:, :size] & ~exact).any(axis=1)
        assert np.array_equal(found.doubtful, np.flatnonzero(doubtful))
    maxima, missing = rng.choice(np.uint8([0, 1, 2, 255]), 24), seed % 3
    excess = (codes.astype(int) - maxima).clip(min=0).sum(axis=1)
    found = layout.below(Ceiling(maxima, 1, 20), missing, allowed)
    assert np.array_equal(found.rows(), np.flatnonzero(live & (excess <= missing)))
    doubtful = live & (excess <= missing) & (codes[:, 20:].any(axis=1) | (missing > 0))
    assert np.array_equal(found.doubtful, np.flatnonzero(doubtful))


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
    live = rng.random(len(codes)) < 0.9
    allowed, clauses = frozen(bitmaps.from_mask(live)), rng.integers(1, 6)
    source = codes[rng.choice(np.flatnonzero(live))]  # Bounds lie on its very values.
    offsets = offsets_of(rng.choice([1, 1 + 2 * (seed % 2)], clauses))
    coordinates = rng.integers(20, size=(offsets[-1], 2), dtype=np.int32)
    coordinates[rng.random(offsets[-1]) < 0.5, 1] = -1
    minima = source[coordinates]
    reached = ((codes[:, coordinates] >= minima) | (coordinates < 0)).all(axis=2)
    met = np.logical_or.reduceat(reached, offsets[:-1], axis=1).sum(axis=1)
    floor = Floor(offsets, coordinates, minima, np.zeros(clauses, bool))
    for need in (rng.integers(clauses), clauses):
        found = layout.above(floor, need, allowed)
        assert np.array_equal(found.doubtful, np.flatnonzero(live & (met >= need)))
        covered = bitmaps.to_rows(layout.covered(floor, need, 1, allowed))
        assert np.array_equal(covered, np.flatnonzero(live & (met >= np.maximum(need, sizes - 1))))
    maxima, missing = np.where(rng.random(20) < 0.5, source, np.uint8(255)), seed % 3
    excess = (codes.astype(int) - maxima).clip(min=0).sum(axis=1)
    found = layout.below(Ceiling(maxima, 7), missing, allowed)
    assert np.array_equal(found.doubtful, np.flatnonzero(live & (excess <= 7 * missing)))
    assert 0 < len(found.doubtful) <= found.prefiltered < live.sum()


@pytest.mark.parametrize("limit", [1, 11, 3000])
@pytest.mark.parametrize(("number", "start"), [(1 << 40, 0), (5, 40_000)])
def test_top_rows_equals_sorting(columns, limit, number, start):
    sums, rows = columns[0].sum(axis=1, dtype=np.int64), np.arange(len(columns[0]))
    chosen = np.random.default_rng(limit).random(len(sums)) < 0.3
    planes = bitmaps.planes_of(sums)
    top, numbers = bitmaps.top_rows(bitmaps.from_mask(chosen), planes, number, start, limit)
    behind = rows[chosen & ((sums < number) | ((sums == number) & (rows >= start)))]
    assert sorted(top) == sorted(behind[np.argsort(-sums[behind], kind="stable")][:limit])
    assert np.array_equal(numbers, sums[top])


def test_top_rows_may_stop_at_the_greatest_number(columns):
    sums = np.minimum(columns[0].sum(axis=1, dtype=np.int64), 5)
    every, planes = bitmaps.from_mask(np.ones(len(sums), bool)), bitmaps.planes_of(sums)
    top, _ = bitmaps.top_rows(every, planes, 1 << 40, 0, 11, greatest=5)
    assert sorted(top) == np.flatnonzero(sums == 5)[:11].tolist()


@pytest.mark.parametrize("within", [False, True])
@pytest.mark.parametrize(("dim", "offset"), [(1, 0), (2, 1e9), (3, 0), (5, -7)])
@pytest.mark.parametrize("tolerance", [0, 1, 3, 1e100])
def test_long_sets_of_points_pair_as_a_table_of_distances_says(dim, offset, tolerance, within):
    """On a grid, many points tie, and lie exactly at the tolerance or on the edge of a slab."""
    rng = np.random.default_rng(dim)
    many = offset + rng.integers(65, size=(300, dim)).astype(float)
    few = many[rng.integers(300, size=60)] + rng.integers(-1, 2, (60, dim))
    stored, asked = (few, many) if within else (many, few)
    probes = Probes(frozen(asked), np.full(len(asked), float(tolerance)), len(asked), False)
    goal = Goal(within=within, max_missing=60)
    partners, _ = pair(frozen(stored), probes, Groups.singles(len(asked)), goal, unlimited())
    table = np.linalg.norm(few[:, None] - many, axis=2)
    assert np.array_equal(partners, np.where(table.min(1) <= tolerance, table.argmin(1), -1))
