"""A default search returns what brute force returns, whatever the weights are."""

import numpy as np
import pytest
from hypothesis import settings

from enfold.engine.kinds.terms.coders import TermCoder
from enfold.index.pointers import Pinned
from enfold.index.search.structs import Table
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.hats import HatEncoder
from oracle import best_pairing
from promise import check_worlds, first_alternative_only, lowered, raised
from support import ids, numbered
from worlds import WORLDS

BUDGET = {"examples": settings().max_examples // 2, "searches": 8}


@pytest.mark.parametrize("weights", ["untrained", "trained", "bad"])
@pytest.mark.parametrize("world", WORLDS)
def test_search_equals_brute_force(db, brief_training, world, weights):
    check_worlds(db, WORLDS[world], weights, **BUDGET)


def changed(**fields):
    """Spoils the table in which the pass looks up floors and ceilings."""
    return lambda table: Pinned(
        Table, table.fields | {at: fields[at](table.fields) for at in fields}
    )


BREAKAGES = [
    ("token multisets", TermCoder, "table", changed(rows=lambda of: np.roll(of["rows"], 1, 0))),
    ("tokens", TermCoder, "table", changed(owners=lambda of: of["width"])),
    ("token multisets", TermCoder, "table", changed(counted=lambda _: 1)),
    (
        "texts",
        TermCoder,
        "table",
        changed(rows=lambda of: of["rows"][:1].repeat(len(of["rows"]), 0)),
    ),
    ("texts", TermCoder, "table", changed(slack=lambda _: 0)),
    ("hats", HatEncoder, "floor", raised),
    ("hats", HatEncoder, "ceiling", lowered),
    ("cells", CellEncoder, "floor", first_alternative_only),
    ("cells", CellEncoder, "reach", lambda reach: 4 * reach),
]


@pytest.mark.parametrize(("world", "encoder", "method", "spoil"), BREAKAGES)
def test_a_broken_bound_is_caught(db, brief_training, monkeypatch, world, encoder, method, spoil):
    sound = getattr(encoder, method)
    monkeypatch.setattr(encoder, method, lambda *arguments: spoil(sound(*arguments)))

    with pytest.raises(AssertionError):
        check_worlds(db, WORLDS[world], "trained", **BUDGET)


@pytest.mark.parametrize("trained", [False, True])
def test_counts_past_saturation(db, brief_training, trained):
    collection = db.create_collection("c", multiset=True)
    counts = [0, 1, 254, 255, 256, 300, 700]
    sets = numbered([["bolt"] * count + ["nut"] for count in counts])
    collection.insert(sets)
    if trained:
        collection.train()
    for wanted in (1, 254, 255, 256, 257, 300, 301, 701):
        for spare in (0, 1):
            found = collection.search(["bolt"] * wanted + ["nut"], max_missing=spare)
            assert sorted(ids(found)) == [
                str(n) for n, c in enumerate(counts) if c >= wanted - spare
            ]
            found = collection.search(
                ["bolt"] * wanted + ["nut"], max_missing=spare, relation="within"
            )
            assert sorted(ids(found)) == [
                str(n) for n, c in enumerate(counts) if c <= wanted + spare
            ]


@pytest.mark.parametrize("dim", [3, 64])
@pytest.mark.parametrize("offset", [0, 1000])
def test_clouds_with_noise_at_the_tolerance(db, brief_training, dim, offset):
    """Each query's tolerance is the very distance of its farthest point from its source."""
    rng = np.random.default_rng(dim)
    clouds = (offset + rng.standard_normal((120, 12, dim))).astype(np.float32)
    collection = db.create_collection("c", kind="vector", max_distance=0.3, encoder={"width": 64})
    collection.insert(numbered(clouds))
    collection.train()
    for number, cloud in enumerate(clouds):
        moved = (cloud + 0.3 / np.sqrt(dim) * rng.standard_normal(cloud.shape)).astype(np.float32)
        apart = np.linalg.norm(moved.astype(float)[:, None] - cloud, axis=2)
        for share in (1 + 1e-14, 1 - 1e-14):
            tolerance = apart.diagonal().max() * share
            pairs, _ = best_pairing(np.where(apart <= tolerance, apart, np.inf), one_to_one=True)
            for relation in ("contains", "within"):
                reply = collection.search(moved, max_distance=tolerance, relation=relation)
                assert ids(reply) == ([str(number)] if pairs == len(cloud) else [])


def test_many_sets_over_sparse_and_dense_columns(db, brief_training):
    rng = np.random.default_rng(0)
    stored = [set((rng.zipf(1.3, rng.integers(9)) % 3000).tolist()) for _ in range(40_000)]
    collection = db.create_collection("c", auto_train=False)
    collection.insert(numbered(stored))
    for _ in ("untrained", "trained"):
        for source in rng.choice(len(stored), 12):
            query = stored[source] | stored[source - 1]
            small = set(list(query)[:3])
            for spare in (0, 1):
                pairs = {"contains": [(small, held) for held in stored]}
                pairs["within"] = [(held, query) for held in stored]
                for relation, elements in (("contains", small), ("within", query)):
                    expected = sum(
                        inner <= outer or (len(inner - outer) <= spare and bool(inner & outer))
                        for inner, outer in pairs[relation]
                    )
                    reply = collection.search(elements, max_missing=spare, relation=relation)
                    assert reply.total == expected
        collection.train()
