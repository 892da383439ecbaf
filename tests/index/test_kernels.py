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
from enfold.index import geometry, neighbours
from enfold.index.allowance import unlimited
from enfold.index.dense.lists import passing_pairs
from enfold.index.jit import frozen
from enfold.index.verify.pairing import Goal, Groups, assign
from enfold.index.verify.vectors import Probes, pair
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.hats import HatEncoder
from enfold.model.gpu.device import TorchGeometry, choose_device
from enfold.model.nn.local import CellMASNet
from enfold.schema.arrays import Ragged, offsets_of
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
    study = Study(inside(collection).snapshot(), seed=0)
    _, initialised, trained = contest(study, recipe_for(study, "auto"), np.inf, silent)
    assert trained.leakage < 0.95 * initialised.leakage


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
