"""`closest` over long vectors, where a scan takes the place of dominance."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from enfold.engine.budget import Budget
from enfold.engine.kinds.vectors import coders
from enfold.engine.kinds.vectors.scanner import VectorScanner
from enfold.index.dense.sketch import Sketch
from enfold.schema.arrays import Ragged
from support import ids, inside, numbered


def total(query, stored, metric, within, one_to_one=False):
    apart = cdist(stored, query, metric) if within else cdist(query, stored, metric)
    if not one_to_one:
        return apart.min(axis=1).sum()
    return apart[linear_sum_assignment(apart)].sum() if len(apart) <= apart.shape[1] else np.inf


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("dim", "scale", "offset"), [(17, 1, 0), (384, 1e-20, 0), (40, 1e10, 1e13), (8192, 1, 3)]
)
def test_a_bound_is_never_above_the_distance_and_is_close_to_it(metric, dim, scale, offset):
    rng = np.random.default_rng(dim)
    draw = rng.standard_normal if dim < 8192 else lambda shape: rng.choice([-1, 1], shape)
    sets = [(offset + scale * draw((size, dim))).astype("f4") for size in rng.integers(1, 6, 40)]
    query = np.concatenate([sets[0], (offset + scale * draw((5, dim))).astype("f4")])
    sketch, rows = Sketch(Ragged.of(sets), metric == "cosine"), np.arange(40, dtype=np.int32)
    for within in (False, True):
        groups = np.arange(len(query) + 1)
        bounds = sketch.least_totals(rows, query, groups, within, Budget().allowance)
        true = np.array([total(query, stored, metric, within) for stored in sets])
        assert (bounds <= true).all()
        assert bounds.sum() > 0.9 * true.sum()


@pytest.fixture
def scans(monkeypatch):
    seen, scan = [], VectorScanner.least_totals
    monkeypatch.setattr(VectorScanner, "least_totals", lambda *all: seen.append(1) or scan(*all))
    return seen


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_scan_finds_what_brute_force_finds(db, scans, metric):
    rng = np.random.default_rng(0)
    sets = [rng.standard_normal((size, 24)).astype("f4") for size in rng.integers(1, 7, 150)]
    # Twins that are closer than one byte can tell, and exact ties.
    sets += [(stored + 1e-4 * rng.standard_normal(stored.shape)).astype("f4") for stored in sets]
    sets += sets[:50]
    rule = {"metric": "cosine"} if metric == "cosine" else {"max_distance": 1}
    collection = db.create_collection("c", kind="vector", auto_train=False, **rule)
    collection.insert(numbered(sets))
    for trial in range(24):
        query, within, one_to_one = rng.standard_normal((5, 24)).astype("f4"), trial % 2, trial % 3
        totals = [total(query, stored, metric, within, one_to_one) for stored in sets]
        reply = collection.search(
            query,
            closest=True,
            limit=7,
            relation="within" if within else "contains",
            one_to_one=bool(one_to_one),
        )
        assert ids(reply) == list(map(str, np.argsort(totals, kind="stable")[:7]))
    assert len(scans) >= 24


def test_training_is_brief_and_a_scan_is_chosen_only_where_cells_cannot_prune(
    db, scans, brief_training, monkeypatch
):
    monkeypatch.setattr(coders, "NUMBERS_AT_ONCE", 10_000)
    monkeypatch.setattr("enfold.engine.training.vectors.FEW_CELLS", 64)
    monkeypatch.setattr("enfold.engine.training.vectors.DEFAULT_CELLS", 128)
    sets = np.random.default_rng(0).standard_normal((600, 4, 32)).astype("f4")
    for name, tolerance, width in [("tight", 0.01, 128), ("wide", 6, 64)]:
        collection = db.create_collection(
            name, kind="vector", max_distance=tolerance, auto_train=False
        )
        collection.insert(numbered(sets))
        assert not scans
        collection.train()
        assert ids(collection.search(sets[599], closest=True, limit=1)) == ["599"]
        snapshot = inside(collection).snapshot()
        assert snapshot.coder.encoder.width == width or not snapshot.trained
    assert scans and snapshot.coder.encoder.width in (64, 256)
