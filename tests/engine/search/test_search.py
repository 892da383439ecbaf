"""The parts of a search that brute force does not speak to."""

import numpy as np
import pytest

import enfold
from enfold.engine.collection import maintenance
from enfold.index import neighbours
from enfold.model.embedder import Embedder
from enfold.schema.search import SearchRequest
from support import ids, inside, numbered, wait_until, walk


@pytest.fixture
def pantry(db):
    collection = db.create_collection("pantry", kind="text")
    stored = [["Tomatoes", "soy sauce"], ["plum tomatoes", "eggplant"], ["tomatoes", "tofu"]]
    collection.insert(numbered(stored))
    return collection


@pytest.fixture
def embeddings(monkeypatch):
    """The batches of texts that went through the model."""
    batches, embed = [], Embedder.embed

    def noting(self, texts, advance=None):
        batches.append(list(texts))
        return embed(self, texts, advance)

    monkeypatch.setattr(Embedder, "embed", noting)
    return batches


def test_matches_name_the_rule_and_keep_the_stored_spelling(pantry):
    pantry.update(aliases=[["aubergine", "eggplant"]])

    def pairs(*elements):
        hit = pantry.search(elements, explain=True, max_missing=1).hits[0]
        return [(match.query, match.stored, match.by) for match in hit.matches], hit.unmatched

    assert pairs("TOMATOES", "soya sauce", "gravel") == (
        [("TOMATOES", "Tomatoes", "equal"), ("soya sauce", "soy sauce", "similarity")],
        ["gravel"],
    )
    assert pairs("aubergine", "plums") == (
        [("aubergine", "eggplant", "alias"), ("plums", "plum tomatoes", "words")],
        [],
    )


def test_an_element_may_carry_its_own_threshold(pantry):
    assert ids(pantry.search(["soya sauce"])) == ["0"]
    assert ids(pantry.search([{"value": "soya sauce", "min_similarity": 0.99}])) == []
    with pytest.raises(enfold.InvalidInput, match=r"elements\[0\].*max_distance"):
        pantry.search([{"value": "soya sauce", "max_distance": 1}])


def test_elements_are_listed_by_prefix_and_by_meaning(pantry):
    listed = pantry.elements("tomatos", limit=2)
    assert [(entry.element, entry.count) for entry in listed] == [
        ("Tomatoes", 2),
        ("plum tomatoes", 1),
    ]
    assert listed[0].similarity == pytest.approx(0.88, abs=0.01)
    assert {entry.element for entry in pantry.elements("to", limit=4)} >= {"Tomatoes", "tofu"}
    pantry.delete("2")
    assert "tofu" not in [entry.element for entry in pantry.elements("tofu")]


def test_each_distinct_text_is_embedded_once_and_batches_share_the_work(db, embeddings):
    collection = db.create_collection("c", kind="text")
    collection.insert(numbered([["Rice", "beans"], ["rice", "corn"]]))
    collection.insert(numbered([["beans", "lime"]]))
    queries = [["limes", "beans"], ["maize"], ["limes"]]
    together = collection.search_batch(queries)
    assert list(map(sorted, embeddings)) == [
        ["beans", "corn", "rice"],
        ["lime"],
        ["limes", "maize"],
    ]
    assert [reply.hits for reply in together] == [collection.search(q).hits for q in queries]


def test_a_batch_names_its_faulty_search(pantry):
    with pytest.raises(enfold.InvalidInput, match=r"searches\[1\]: elements\[0\]"):
        pantry.search_batch([["rice"], [None]])


def test_a_text_longer_than_the_model_reads_is_refused(pantry):
    with pytest.raises(enfold.InvalidInput, match=r"sets\[0\].elements\[1\]: is longer than"):
        pantry.insert(numbered([["rice", "word " * 600]]))
    assert pantry.get("0").elements == ["Tomatoes", "soy sauce"]


def test_a_model_that_cannot_be_loaded_says_how_to_use_a_folder(db, tmp_path):
    with pytest.raises(enfold.ModelUnavailable, match="--text-model FOLDER"):
        db.create_collection("c", kind="text", text_model=str(tmp_path))
    assert db.collections() == []


def test_a_walk_survives_writes_compaction_and_retraining(db, brief_training):
    collection = db.create_collection("c", auto_train=False)
    collection.insert(numbered([["x", "y"] if n % 3 else ["x", n] for n in range(60)]))
    upsets = [
        lambda: collection.insert([{"id": "new", "elements": ["x", "y"]}]),
        lambda: collection.delete_many(["1", "59"]),
        inside(collection).follower.compact,
        collection.train,
        lambda: collection.insert([{"id": "2", "elements": ["x"]}]),
    ]
    seen, cursor = [], None
    while not seen or cursor:
        reply = collection.search(["x", "y"], max_missing=1, limit=7, cursor=cursor)
        seen, cursor = seen + ids(reply), reply.next_cursor
        if upsets:
            upsets.pop(0)()
    unchanged = [id for id in seen if id not in ("new", "1", "2", "59")]
    assert sorted(map(int, unchanged)) == [0, *range(3, 59)]


def test_a_cursor_fits_only_its_own_query(db):
    collection, other = db.create_collection("c"), db.create_collection("d")
    for filled in (collection, other):
        filled.insert(numbered([["x", "y"]] * 3))
    cursor = collection.search(["x"], limit=1).next_cursor
    assert ids(collection.search(["x"], cursor=cursor)) == ["1", "2"]
    for ask in (
        lambda: collection.search(["y"], cursor=cursor),
        lambda: collection.search(["x"], max_missing=1, cursor=cursor),
        lambda: collection.search(["x"], filter={"a": 1}, cursor=cursor),
        lambda: other.search(["x"], cursor=cursor),
        lambda: collection.sets(cursor=cursor),
        lambda: collection.search(["x"], cursor=cursor[:-6]),
    ):
        with pytest.raises(enfold.InvalidInput, match="cursor"):
            ask()


def test_filters_narrow_the_candidates_before_verification(db):
    collection = db.create_collection("c", kind="vector", max_distance=1)
    collection.insert({"id": n, "elements": [[0]], "metadata": {"n": [n, -n]}} for n in range(50))
    reply = collection.search([[0]], filter={"n": {"lt": -46}})
    assert (ids(reply), reply.stats.dominated) == (["47", "48", "49"], 3)


def test_a_costly_search_stops_with_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("ENFOLD_SEARCH_SECONDS", "1e-9")
    with enfold.open(tmp_path) as db:
        collection = db.create_collection("c", kind="vector", max_distance=1e6)
        clouds = np.random.default_rng(0).random((3, 50, 2))
        collection.insert(numbered(clouds))
        with pytest.raises(enfold.TooCostly, match="ENFOLD_SEARCH_SECONDS"):
            collection.search(clouds[0])


@pytest.fixture
def descriptors(db, brief_training):
    rng = np.random.default_rng(0)
    topics = rng.standard_normal((40, 16))
    sets = topics[rng.integers(40, size=(300, 12))] + 0.4 * rng.standard_normal((300, 12, 16))
    collection = db.create_collection(
        "c", kind="vector", max_distance=1, encoder={"width": 256}, auto_train=False
    )
    collection.insert(numbered(sets))
    collection.train()
    return collection, sets[:100, :3] + 0.15 * rng.standard_normal((100, 3, 16))


@pytest.mark.parametrize("options", [{}, {"closest": True, "limit": 3}])
def test_min_recall_reads_fewer_sets_and_keeps_its_recall(descriptors, options):
    collection, queries = descriptors
    exact = collection.search_batch(queries, **options)
    quick = collection.search_batch(queries, min_recall=0.7, **options)
    assert {reply.guarantee for reply in quick} == {"measured"}
    kept = sum(len(set(ids(a)) & set(ids(b))) for a, b in zip(exact, quick, strict=True))
    assert kept >= 0.7 * sum(len(reply.hits) for reply in exact) > 0
    assert sum(r.stats.dominated for r in quick) < sum(r.stats.dominated for r in exact)


def test_faiss_range_search_discards_texts_and_so_sets(db, monkeypatch):
    collection = db.create_collection("c", kind="text")
    names = ["tomatoes", "gravel", "violin", "harbour", "algebra", "pillow"]
    collection.insert(numbered([[name] for name in names]))
    reply = collection.search(["tomatos"], match_words="off")
    assert (ids(reply), reply.stats.prefiltered) == (["0"], 1)
    search = neighbours.range_search
    monkeypatch.setattr(neighbours, "range_search", lambda a, b, least: search(a, b, 2))
    assert (
        ids(collection.search(["tomatto"], match_words="off", typos=False, min_similarity=0)) == []
    )


def test_faiss_lists_are_skipped_whole(db, brief_training):
    rng = np.random.default_rng(0)
    clouds = rng.random((400, 1, 3)) + 0.05 * rng.standard_normal((400, 8, 3))
    collection = db.create_collection("c", kind="vector", max_distance=0.01, auto_train=False)
    collection.insert(numbered(clouds))
    collection.train()
    for relation in ("contains", "within"):
        first, hits = walk(collection, clouds[7], relation=relation)
        assert [hit.id for hit in hits] == ["7"]
        assert first.stats.dominated <= first.stats.prefiltered < first.stats.sets / 2


@pytest.mark.parametrize(
    ("settings", "stored", "unseen"),
    [
        ({"multiset": True}, ["a", "b", "a"], ["z", "z"]),
        ({"kind": "text"}, ["rice", "beans"], ["gravel", "sand"]),
        ({"kind": "vector", "max_distance": 0.1}, [[0, 1], [1, 0]], [[0.5, 0.5], [1, 1]]),
        ({"kind": "vector", "metric": "cosine"}, np.eye(12)[:4].tolist(), np.eye(12)[4:].tolist()),
    ],
)
def test_a_subset_embeds_below_its_superset(db, brief_training, settings, stored, unseen):
    collection = db.create_collection("c", **settings)
    collection.insert(numbered([stored, stored[:1]]))
    for version in ("untrained", "trained"):
        whole = stored + unseen
        reply = collection.embed([whole[:size] for size in range(len(whole) + 1)])
        codes = np.array(reply.embeddings)
        assert (np.diff(codes, axis=0) >= 0).all() and not codes[0].any() and codes[-1].any()
        assert reply.encoder.trained == (version == "trained")
        assert collection.embed([whole[::-1]]).embeddings == reply.embeddings[-1:]
        collection.train()


def test_a_growing_collection_trains_by_itself(db, brief_training, monkeypatch):
    monkeypatch.setattr(maintenance, "QUIET_SECONDS", 0)
    sets = numbered([[n, n % 7] for n in range(maintenance.TRAIN_FROM)])
    manual, automatic = db.create_collection("m", auto_train=False), db.create_collection("a")
    manual.insert(sets)
    automatic.insert(sets)
    wait_until(lambda: automatic.info().encoder.trained)
    assert not manual.info().encoder.trained


def test_the_event_loop_is_spared_the_first_within_search_of_many_sets(db):
    collection = db.create_collection("many", auto_train=False)
    collection.insert(numbered([["a"], ["a", "b"]] * 5000))
    request = SearchRequest(collection="many", elements=["a"], relation="within")
    assert db._engine.search_if_quick(request, 1e9) is None
    # Saving the index in the background opens it anew, once.
    wait_until(lambda: db._engine.search(request) and db._engine.search_if_quick(request, 1e9))


def test_each_of_several_unknown_texts_gets_its_own_suggestion(pantry):
    pantry.search(["egplant"], typos=False)  # so that one is cached
    asked = ["silken tofu stir fry", "egplant", "🙂🙂", "shoyu sauce mix"]
    unknown = pantry.search(asked, typos=False, match_words="off", min_similarity=0.99).unknown
    assert [one.nearest for one in unknown] == ["tofu", "eggplant", None, "soy sauce"]
