"""POST /overlap/embed and `embed_overlap`."""

from itertools import combinations

import httpx2
import numpy as np
import pytest

import enfold
from live import service
from support import metric, numbered, serving

LETTERS = "abcdefghijkl"
EVERY = list(map(list, combinations(LETTERS, 4)))
THREE = [list("abcd"), list("abef"), list("aghi")]
FIGURES = ("forbidden_similarity", "allowed_magnitude", "effective_rank")


def letters_in(database, **settings):
    collection = database.create_collection("c", **settings)
    collection.insert(numbered([list(LETTERS)]))
    return collection


def test_inner_products_vanish_just_below_the_threshold(db):
    reply = letters_in(db).embed_overlap(EVERY, 2)
    assert (reply.n, reply.k, reply.s, reply.width, reply.exact) == (12, 4, 2, 28, True)
    embeddings = np.array(reply.embeddings)
    magnitudes = np.abs(embeddings @ embeddings.T)
    allowed = np.array([[len({*left} & {*right}) >= 2 for left in EVERY] for right in EVERY])
    assert ((magnitudes > 1e-12) == allowed).all()
    assert reply.forbidden_similarity < 1e-12
    assert reply.allowed_magnitude == pytest.approx(magnitudes[allowed].min())
    assert reply.effective_rank == 28


def test_a_set_has_one_embedding_under_one_layer(db):
    collection = letters_in(db, ignore_case=True)
    first = collection.embed_overlap(THREE, 2)
    collection.insert([{"id": "more", "elements": ["m", "n"]}])
    again = collection.embed_overlap([["D", " c", "b", "a", "A"]], 2, n=12)
    assert again.layer == first.layer != collection.embed_overlap(THREE, 2).layer
    assert again.embeddings[0] == pytest.approx(first.embeddings[0], abs=1e-12)
    assert (again.forbidden_similarity, again.allowed_magnitude) == (None, None)
    # Users store these. If this changes, LAYER_FORMAT must too.
    assert first.layer.startswith("1-")
    assert first.embeddings[0][:3] == pytest.approx([-0.042587, 0.173364, 0.187711], abs=1e-6)


def test_a_large_ground_set_needs_a_width(db):
    collection = letters_in(db)
    with pytest.raises(enfold.InvalidInput, match=r"495,510 numbers, and the limit is 65,536"):
        collection.embed_overlap(THREE, 2, n=1000)
    sampled = collection.embed_overlap(THREE, 2, n=1000, width=4096)
    assert (sampled.exact, len(sampled.embeddings[0])) == (False, 4096)
    assert 1e-9 < sampled.forbidden_similarity < 0.1
    assert collection.embed_overlap(THREE, 2, width=4096).width == 28


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"s": 0}, "s: "),
        ({"s": 5}, "s: must be from 1 to k = 4"),
        ({"s": True}, "s: "),
        ({"k": 3}, "sets[0]: has 4 distinct elements; every set must have k = 3"),
        ({"sets": []}, "sets: "),
        ({"sets": [[]]}, "sets[0]: has 0 distinct elements"),
        ({"sets": ["abcd"]}, "sets[0]: must be a list"),
        ({"sets": [list("abcd"), list("abc")]}, "sets[1]: has 3 distinct elements"),
        ({"sets": [list("abca")]}, "sets[0]: repeats an element"),
        ({"sets": [list("abcz")]}, "sets[0][3]: 'z' was never stored"),
        ({"sets": [["a", None]]}, "sets[0][1]: must be a string"),
        ({"sets": [list("abcdefgh")]}, "n: must be at least 2k − s = 14, not 12"),
        ({"n": 8}, "sets[2][3]: 'i' is not among the first 8 tokens"),
        ({"n": 10**9}, "n: "),
        ({"width": 65_537}, "width: "),
        ({"n": 300, "sets": EVERY}, "sets: with this n, k and width, embed at most 48 "),
        ({"n": 100_000, "width": 1, "sets": EVERY}, "embed at most 41 "),
        ({"seed": 1}, "seed: there is no such field"),
    ],
)
def test_bad_requests_name_the_cause(db, fields, message):
    with pytest.raises(enfold.InvalidInput) as refusal:
        letters_in(db, multiset=True).embed_overlap(**{"sets": THREE, "s": 2} | fields)
    assert message in str(refusal.value)


def test_only_token_collections_are_embedded(db):
    with pytest.raises(enfold.InvalidInput, match="of kind vector; use a token collection"):
        db.create_collection("c", kind="vector", max_distance=1).embed_overlap([[[0.0]]], 1)


def test_the_reading_key_gets_the_local_reply_within_the_limits(db, tmp_path):
    expected = letters_in(db).embed_overlap(THREE, 2)
    policy = {"api_key": "full", "read_key": "reading", "max_sets": 3, "max_elements": 4}
    with service(tmp_path / "data", **policy) as url, enfold.connect(url, key="reading") as remote:
        collection = remote.collection("c")
        assert collection.embed_overlap(map(set, THREE), 2) == expected
        with pytest.raises(enfold.TooLarge, match="ENFOLD_MAX_SETS"):
            collection.embed_overlap(EVERY[:4], 2)
        with pytest.raises(enfold.InvalidInput, match="ENFOLD_MAX_ELEMENTS"):
            collection.embed_overlap([list("abcde")], 2)
        assert httpx2.post(f"{url}/overlap/embed", json={}, trust_env=False).status_code == 401


def test_every_worker_reports_the_last_figures(db, tmp_path):
    letters_in(db)
    with serving(tmp_path / "data", "--workers", "2") as http:
        http.headers["Connection"] = "close"  # so that any worker may take the next request

        def figures():
            return [metric(http, f"enfold_gram_{name}", collection="c") for name in FIGURES]

        def embed(sets):
            return http.post("/overlap/embed", json={"collection": "c", "sets": sets, "s": 2})

        assert figures() == [None] * 3
        for step in (7, 50, 101, 31):
            reply = embed(EVERY[::step]).json()
            assert [figures() for _ in range(3)] == [[reply[name] for name in FIGURES]] * 3
        embed(EVERY[:1])
        assert figures() == [reply["forbidden_similarity"], reply["allowed_magnitude"], 1]
        http.delete("/collections/c")
        assert figures() == [None] * 3
