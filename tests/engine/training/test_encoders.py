"""Each of the paper's variants as a collection's encoder: the promise holds for any weights."""

import base64
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import enfold
from enfold import InvalidInput, model
from enfold.cli import app
from enfold.model import MASNet
from enfold.model.encoders import dense
from enfold.model.encoders.dense_table import DenseTableEncoder
from enfold.model.encoders.fixed_point import NetworkEncoder
from enfold.model.nn import checkpoints
from enfold.model.nn.activations import ACTIVATIONS
from enfold.model.nn.export import export
from enfold.schema.arrays import Ragged
from live import service
from promise import check_worlds, first_alternative_only, lowered, raised
from support import ids, inside, numbered, scrambled, wait_until
from worlds import WORLDS

BUDGET = {"examples": settings().max_examples // 8, "searches": 12}


def with_encoder(world, name, **choice):
    plain = WORLDS[world]
    return replace(
        plain, settings=plain.settings | {"encoder": {"name": name, "width": 16} | choice}
    )


VARIANTS = {
    "onehot tokens": with_encoder("token multisets", "onehot"),
    "onehot texts": with_encoder("texts", "onehot"),
    "projected tokens": with_encoder("tokens", "projection"),
    "projected multisets": with_encoder("token multisets", "projection"),
    "projected texts": with_encoder("text multisets", "projection"),
    "relu texts": with_encoder("texts", "relu", hidden=[8]),
    "int texts": with_encoder("text multisets", "int", hidden=[], pooling="sum"),
    "relu": with_encoder("hats", "relu", hidden=[8, 8], pooling="sum"),
    "hat far out": with_encoder("hats far out", "hat", pooling="sum"),
    "tri by cosine": with_encoder("cells by cosine", "tri", hidden=[]),
    "int": with_encoder("cells", "int", hidden=[8]),
}


@pytest.mark.parametrize("weights", ["untrained", "trained", "bad"])
@pytest.mark.parametrize("world", VARIANTS)
def test_search_equals_brute_force(db, brief_training, world, weights):
    check_worlds(db, VARIANTS[world], weights, **BUDGET)


@pytest.mark.parametrize(
    ("world", "owner", "method", "spoil"),
    [
        ("projected multisets", DenseTableEncoder, "floor", raised),
        ("projected multisets", DenseTableEncoder, "ceiling", lowered),
        ("relu texts", DenseTableEncoder, "floor", first_alternative_only),
        ("relu", NetworkEncoder, "ceiling", lambda ceiling: ceiling._replace(slack=0)),
        ("tri by cosine", NetworkEncoder, "_bins", lambda bins: (bins[0], bins[0])),
    ],
)
def test_a_broken_bound_is_caught(db, brief_training, monkeypatch, world, owner, method, spoil):
    sound = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: spoil(sound(*arguments)))

    with pytest.raises(AssertionError):
        check_worlds(db, VARIANTS[world], "trained", **BUDGET)


@given(
    st.sampled_from(list(ACTIVATIONS)),
    st.sampled_from([(), (9,), (7, 5, 6)]),
    st.sampled_from([0, 1e-7, 0.01, 0.3, 50]),
    st.integers(0, 999),
)
def test_interval_bounds_hold_every_stand_in_and_no_batch_changes_a_code(
    variant, hidden, tolerance, seed
):
    rng = np.random.default_rng(seed)
    net = scrambled(MASNet(3, 24, variant, hidden=hidden, pooling="max"), seed, 0.5)
    encoder = export(net, Ragged.of([rng.standard_normal((50, 3))]))
    for centre in rng.standard_normal((3, 1, 3)) * [[[1]], [[1]], [[50]]]:
        moves = rng.standard_normal((400, 3))
        moves /= np.linalg.norm(moves, axis=1, keepdims=True)
        moves[200:] *= rng.random((200, 1))
        lit = encoder.phi(points := centre + tolerance * moves)
        assert (lit[:5] == [encoder.phi(point[None])[0] for point in points[:5]]).all()
        floor = encoder.floor(centre, np.array([tolerance]), True, True)
        assert (lit[:, floor.coordinates[0]] >= floor.minima[0]).all()
        assert (lit <= encoder.ceiling(centre, np.array([tolerance]), 1).maxima).all()


@pytest.mark.parametrize("variant", ACTIVATIONS)
@pytest.mark.parametrize("hidden", [(), (16, 16)])
def test_the_served_network_is_the_torch_one_scaled_to_bytes(variant, hidden):
    points = 1000 + 20 * np.random.default_rng(0).standard_normal((500, 5))
    net = MASNet(5, 16, variant, hidden=hidden, pooling="max")
    net.calibrate(torch.tensor(points[:200]) + 3, 0.5, torch.Generator().manual_seed(0))
    served, exact = export(net, Ragged.of([points])).phi(points), net.phi(torch.tensor(points))
    assert served.max(axis=0).min() > 150  # A ReLU keeps a third of its range for outliers.
    assert (
        np.abs(served - (exact / exact.amax(dim=0)).detach().numpy() * served.max(axis=0)).max() < 4
    )


@pytest.mark.parametrize("summed", [False, True])
def test_a_set_may_span_pieces(monkeypatch, summed):
    monkeypatch.setattr(dense, "NUMBERS_AT_ONCE", 1)
    rng = np.random.default_rng(0)
    sets = [rng.integers(4, size=(size, 5), dtype=np.uint8) for size in (0, 3, 100, 0, 400, 61, 0)]
    expected = [rows.sum(axis=0) if summed else rows.max(axis=0, initial=0) for rows in sets]
    codes = dense.pooled(Ragged.of(sets), lambda rows: rows, 5, summed).dense()
    assert (codes == np.minimum(expected, 255)).all()


def test_one_hot_gives_every_token_a_coordinate_as_the_vocabulary_grows(db, monkeypatch):
    monkeypatch.setattr("enfold.engine.collection.maintenance.QUIET_SECONDS", 0)
    collection = db.create_collection("c", encoder={"name": "onehot"})
    for tokens in (40, 3000):
        collection.insert(numbered([range(first, first + 20) for first in range(0, tokens, 20)]))
        wait_until(lambda: not inside(collection).snapshot().unowned_terms)
        codes = np.array(collection.embed([[token] for token in range(tokens)]).embeddings)
        assert (codes.sum(axis=1) == 1).all() and codes.sum(axis=0).max() == 1
    assert collection.search([0, 2999], verify=False).total == 0


@pytest.mark.parametrize("world", ["projected tokens", "relu texts", "hat far out"])
@settings(max_examples=3)
@given(data=st.data())
def test_embeddings_keep_order_for_repeats_and_for_what_is_stored_later(
    db, brief_training, world, data
):
    world = VARIANTS[world]
    collection = db.create_collection("c", **world.settings)
    collection.insert(numbered([[data.draw(world.element)]]))
    collection.train()
    outer = data.draw(st.lists(world.element, min_size=2, max_size=6))
    before = collection.embed([outer, outer[:2] * 3])
    collection.insert(numbered([outer]))
    assert collection.embed([outer, outer[:2] * 3]) == before
    assert np.greater_equal(*before.embeddings).all()
    snapshot = inside(collection).snapshot()
    stored = snapshot.parts[-1].segment.rows.elements
    assert (
        pickle.loads(pickle.dumps(snapshot.coder)).encode(stored).dense() == before.embeddings[0]
    ).all()
    db.drop_collection("c")


def test_training_a_network_lowers_its_leakage(db, brief_training, monkeypatch):
    from enfold.engine.training.networks import NetworkRecipe

    clouds = np.random.default_rng(0).standard_normal((200, 6, 4))
    leakages = []
    for steps in (0, 100):
        monkeypatch.setattr(NetworkRecipe, "steps_per_round", steps)
        monkeypatch.setattr(NetworkRecipe, "exam_size", 100)
        choice = {"name": "relu", "width": 16, "hidden": [16]}
        collection = db.create_collection(
            f"c{steps}", kind="vector", max_distance=0.1, encoder=choice, auto_train=False
        )
        collection.insert(numbered(clouds))
        leakages.append(collection.train().leakage_after)
    assert leakages[1] < 0.7 * leakages[0]


def test_saved_weights_are_served_from_python_the_command_line_and_a_service(tmp_path):
    clouds = np.random.default_rng(0).standard_normal((60, 6, 3))
    settings = {"kind": "vector", "max_distance": 0.01, "encoder": {"name": "hat"}}
    data, paths = tmp_path / "data", [tmp_path / f"{width}.safetensors" for width in (40, 41, 42)]
    for path in paths:
        net = MASNet(3, int(path.stem), "hat", hidden=[8], pooling="max", outer=[2])
        net.calibrate(torch.tensor(clouds).reshape(-1, 3), 0.2, torch.Generator().manual_seed(0))
        model.save(net, path)
    with enfold.open(data) as db:
        collection = db.create_collection("c", **settings)
        collection.insert(numbered(clouds))
        report = collection.train(weights=paths[0])
        assert (report.replaced, report.encoder.width, report.encoder.name) == (True, 40, "hat")
        assert report.leakage_after < 0.2
    arguments = ["train", "c", "--data", str(data), "--weights", str(paths[1])]
    assert "41 wide" in CliRunner().invoke(app, arguments).output
    with service(data) as url, enfold.connect(url) as db:
        assert db.collection("c").train(weights=paths[2]).encoder.width == 42
    check = f"""
import sys, enfold
hits = enfold.open({str(data)!r}).collection("c").search({(clouds[7, :3] + 0.005).tolist()}).hits
assert [hit.id for hit in hits] == ["7"] and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("name", "weights", "cause"),
    [
        ("masnet", MASNet(2, 8, "hat"), "the encoder masnet takes none"),
        ("relu", MASNet(2, 8, "hat"), "their activation is hat"),
        ("hat", MASNet(3, 8, "hat"), "take 3 numbers, and the elements have 2"),
        ("hat", MASNet(2, 9000, "hat"), "at most 8,192 units"),
        ("hat", "a,b", "in base64"),
        ("hat", "abcd", "not a whole saved MASNet"),
    ],
)
def test_weights_that_do_not_fit_change_nothing(http, name, weights, cause):
    http.put(
        "/collections/c", json={"kind": "vector", "max_distance": 1, "encoder": {"name": name}}
    )
    http.post("/containment/insert", json={"collection": "c", "sets": numbered([[[0, 1]]])})
    before = http.get("/collections/c").json()
    if isinstance(weights, MASNet):
        weights = base64.encodebytes(checkpoints.to_bytes(weights)).decode()
    reply = http.post("/collections/c/train", json={"weights": weights})
    assert reply.status_code == 422 and cause in reply.json()["message"]
    assert http.get("/collections/c").json() == before


@pytest.mark.parametrize(
    ("kind", "choice", "cause"),
    [
        ("token", {"name": "hat"}, "hat needs elements that have vectors.*masnet, onehot, proj"),
        ("vector", {"name": "onehot"}, "onehot needs a vocabulary.*masnet, relu, hat, tri, int"),
        ("vector", {"name": "projection"}, "projection needs a vocabulary"),
        ("token", {"name": "projection", "hidden": [4]}, "hidden: does not apply to projection"),
        ("token", {"pooling": "sum"}, "pooling: does not apply to masnet"),
        ("token", {"name": "projection", "width": 9000}, "at most 8192 for projection"),
    ],
)
def test_an_encoder_that_does_not_fit_is_refused(db, kind, choice, cause):
    metric = {"metric": "cosine"} if kind == "vector" else {}
    with pytest.raises(InvalidInput, match=cause):
        db.create_collection("c", kind=kind, encoder=choice, **metric)


def test_the_command_line_chooses_an_encoder_and_a_dump_keeps_it(tmp_path, brief_training):
    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--data", str(tmp_path / "data")])
        assert result.exit_code == 0, result.output

    (tmp_path / "sets.jsonl").write_text('["a", "b"]\n["b", "c"]\n')
    choice = ["--encoder", "projection"]
    run("index", tmp_path / "sets.jsonl", "--collection", "c", *choice, "--width", 32)
    run("index", tmp_path / "sets.jsonl", "--collection", "c", *choice)
    run("export", "c", "--output", tmp_path / "dump.jsonl")
    run("index", tmp_path / "dump.jsonl", "--collection", "d")
    with enfold.open(tmp_path / "data") as db:
        first, second = (db.collection(name).embed([["a", "z"]]) for name in "cd")
        assert first.embeddings == second.embeddings
        assert (second.encoder.name, second.encoder.width) == ("projection", 32)
        assert ids(db.collection("d").search(["c"])) == ["2"]


def test_vectors_that_repeat_get_a_cell_each(db, brief_training):
    rng = np.random.default_rng(0)
    vocabulary = rng.standard_normal((50, 20))
    collection = db.create_collection(
        "c", kind="vector", max_distance=0.1, multiset=False, auto_train=False
    )
    collection.insert(numbered(vocabulary[rng.zipf(1.2, (200, 8)) % 50]))
    report = collection.train()
    assert report.encoder.width == 50
    assert np.sum(collection.embed(vocabulary[:, None]).embeddings, axis=0).max() == 1
