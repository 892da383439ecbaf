"""Long vectors, where a scan rules out the sets that dominance cannot."""

import mmap
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import enfold
from enfold.engine.budget import Budget
from enfold.engine.kinds.vectors import coders, scanner
from enfold.engine.kinds.vectors import query as vector_query
from enfold.engine.segments.segment import Segment
from enfold.index.dense import sketch as sketches
from enfold.index.dense.sketch import Sketch, Sought
from enfold.schema.arrays import Ragged
from promise import check_worlds
from support import ids, inside, numbered
from worlds import WORLDS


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
        sought = Sought(query, np.full(len(query), np.inf), np.arange(len(query) + 1))
        bounds = sketch.least_totals(rows, sought, within, Budget().allowance)
        true = np.array([total(query, stored, metric, within) for stored in sets])
        assert (bounds <= true).all()
        assert bounds.sum() > 0.9 * true.sum()


@pytest.fixture
def scans(monkeypatch):
    seen, scan = [], scanner.least_totals
    monkeypatch.setattr(scanner, "least_totals", lambda *all: seen.append(1) or scan(*all))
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


_BY_COSINE = WORLDS["cells by cosine"]
LONG_WORLDS = {
    "l2": WORLDS["cells"],
    "cosine": replace(
        _BY_COSINE,
        settings=_BY_COSINE.settings | {"dim": 18},
        element=_BY_COSINE.element.map(lambda vector: vector * 2),
    ),
}


@pytest.mark.parametrize("world", LONG_WORLDS)
def test_a_scan_loses_no_match_at_a_threshold_unless_it_ignores_rounding(db, world, monkeypatch):
    monkeypatch.setattr(vector_query, "LEAST_SCANNED", 0)
    check_worlds(db, LONG_WORLDS[world], "bad", examples=8, searches=8)
    rounded = sketches._rounded

    def without_errors(*arguments):
        return (honest := rounded(*arguments))._replace(errors=np.zeros_like(honest.errors))

    monkeypatch.setattr(sketches, "_rounded", without_errors)
    with pytest.raises(AssertionError):
        check_worlds(db, LONG_WORLDS[world], "bad", examples=8, searches=8)


@pytest.fixture
def spread():
    return np.random.default_rng(0).standard_normal((1500, 4, 64)).astype("f4")


def test_a_threshold_is_scanned_only_where_that_spares_verifying(db, spread, monkeypatch):
    collection = db.create_collection("c", kind="vector", metric="cosine", auto_train=False)
    collection.insert(numbered(spread))
    scanned, verified = [], []
    scan, verify = Sketch.least_totals, vector_query.verify_vectors
    monkeypatch.setattr(Sketch, "least_totals", lambda *a: scanned.append(len(a[1])) or scan(*a))
    monkeypatch.setattr(
        vector_query, "verify_vectors", lambda *a: verified.append(len(a[2])) or verify(*a)
    )
    reply = collection.search(spread[7, :2], min_similarity=0.5)
    assert ids(reply) == ["7"] and reply.stats.dominated == max(scanned) > 1000
    assert sum(verified) < 5
    scanned.clear()
    assert collection.search(spread[7, :2], min_similarity=-0.3).total == 1500
    assert sum(scanned) < 100  # The trial ruled nothing out.


@pytest.mark.parametrize("is_saved", [True, False])
def test_the_sketch_is_mapped_from_the_index_or_else_made(tmp_path, spread, is_saved, monkeypatch):
    with monkeypatch.context() as patch, enfold.open(tmp_path) as db:
        if not is_saved:  # as an earlier release wrote it
            patch.setattr(Sketch, "arrays", lambda self: {})
        collection = db.create_collection("c", kind="vector", metric="cosine", auto_train=False)
        collection.insert(numbered(spread))
    monkeypatch.setattr(Segment, "build", None)
    with enfold.open(tmp_path) as db:
        assert ids(db.collection("c").search(spread[7], min_similarity=0.5)) == ["7"]
        [part] = inside(db.collection("c")).snapshot().parts
        owner = part.segment.sketch._made[1].codes
        while getattr(owner, "base", None) is not None:
            owner = owner.base
        assert isinstance(owner, mmap.mmap) == is_saved
