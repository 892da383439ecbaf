"""The matching rules, through searches of real collections."""

import json
import shutil
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import enfold
from promise import check_world
from support import CORPORA, ids, numbered
from worlds import LEXICON_WORLDS

CASES = CORPORA.parent / "cases"
RELEASED = Path(__file__).parents[2] / "formats" / "1.zip"


def holding(db, texts, **rules):
    """A collection with one set for each text, which is also its id."""
    collection = db.create_collection("c", **{"kind": "text"} | rules)
    collection.insert({"id": text, "elements": [text]} for text in texts)
    return collection


@pytest.mark.parametrize("world", LEXICON_WORLDS)
@settings(max_examples=settings().max_examples // 4)
@given(data=st.data())
def test_searches_with_a_lexicon_equal_brute_force(db, world, data):
    check_world(db, LEXICON_WORLDS[world], "untrained", data, searches=12)


@pytest.mark.skipif(not CASES.exists(), reason="needs cases/ beside the corpora")
@pytest.mark.parametrize("name", ["matching.json", "lines.json"])
def test_the_matching_cases_beside_the_corpora(db, name):
    for case in json.loads((CASES / name).read_text("utf-8"))["cases"]:
        collection = db.create_collection("c", **case["settings"])
        collection.insert(case["sets"])
        for step in case["steps"]:
            assert sorted(ids(collection.search(**step["search"]))) == step["ids"], case["name"]
        db.drop_collection("c")


def test_a_preset_only_fills_in_rules(db):
    info = db.create_collection("c", kind="text", preset="ingredients", typos=False).info()
    assert (info.lexicons, info.match_words, info.ignore_amounts) == (["food"], "head", True)
    assert not info.typos
    assert db.create_collection("c", kind="text", preset="ingredients", typos=False).info() == info
    with pytest.raises(enfold.Conflict):
        db.create_collection("c", kind="text", preset="skills", typos=False)
    with pytest.raises(enfold.InvalidInput, match="preset: does not apply"):
        db.create_collection("v", kind="vector", max_distance=1, preset="skills")


@pytest.mark.parametrize(
    ("asked", "stored", "by"),
    [
        ("milk, skimmed", "skimmed milk", "words"),
        ("milk, almond", "almond milk", "words"),
        ("milk, skimmed", "skimmde milk", "spelling"),
        ("milk, warm", "almond milk", None),
        ("milk, no almonds", "almond milk", None),
    ],
)
def test_a_remark_can_complete_a_longer_name(db, asked, stored, by):
    collection = holding(db, [stored], ignore_amounts=True, min_similarity=0.999)
    collection.set_lexicon(
        {"name": name} for name in ("milk", "almond", "almond milk", "skimmed milk")
    )
    hits = collection.search([asked], explain=True).hits
    assert [hit.matches[0].by for hit in hits] == ([by] if by else [])


def test_tokens_follow_a_built_in_lexicon_in_any_case_and_number(db):
    tags = holding(db, ["Almonds", "marzipan", "almond bark", "leek"], kind="token")
    assert ids(tags.search(["nuts"])) == []
    tags.update(lexicons=["food"])
    assert ids(tags.search(["nuts"])) == ["Almonds"]
    assert {"Almonds", "marzipan"} <= set(tags.search([], exclude=["nuts"]).excluded)


def test_a_dotted_capital_i_matches_either_way_round(db):
    cities = holding(db, ["İzmir", "Izmir", "Iznik"], kind="token", ignore_case=True)
    assert ids(cities.search(["izmir"])) == ids(cities.search(["İZMİR"])) == ["İzmir", "Izmir"]
    assert ids(cities.search(["İznik"])) == ["Iznik"]


def test_closest_ranks_typos_and_synonyms_first_and_hides_nothing(db):
    texts = ["prunes", "shrimp", "8 gb ram", "mortadella", "mozzarella", "no prawns"]
    things = holding(db, texts, lexicons=["food"])
    for asked, nearest in (
        ("prawns", "shrimp"),
        ("mozarella", "mozzarella"),
        ("9 gb ram", "8 gb ram"),
    ):
        found = ids(things.search([asked], closest=True))
        assert found[0] == nearest and len(found) == len(texts)
        assert ids(things.search([asked], closest=True, limit=1)) == [nearest]


def test_a_staple_covers_only_itself(db):
    dishes = db.create_collection("c", kind="text", preset="ingredients")
    dishes.insert(numbered([["rice", "ground black pepper"], ["rice", "bell peppers"]]))
    [hit] = dishes.search(["rice"], relation="within", assume=["pepper"], explain=True).hits
    assert [(pair.query, pair.stored) for pair in hit.matches] == [("rice", "rice")]
    assert [(pair.query, pair.stored) for pair in hit.assumed] == [
        ("pepper", "ground black pepper")
    ]


def test_a_released_collection_keeps_its_rules_and_loses_its_wrong_results(tmp_path):
    shutil.unpack_archive(RELEASED, tmp_path)
    with enfold.open(tmp_path) as db:
        old = db.collection("texts")
        released = old.info().model_dump(include={"kind", "auto_train"})
        db.create_collection("texts", **released, encoder={"width": old.info().encoder.width})
        texts = ["mozzarella", "olive oil", "1 cup peanuts (no salt added)"]
        old.insert({"id": text, "elements": [text]} for text in texts)
        assert (old.info().typos, old.info().lexicons) == (False, [])
        assert ids(old.search(["mozarella"])) == []
        assert "olive oil" in ids(old.search(["extra virgin olive oil"], relation="within"))
        assert old.search([], exclude=["peanuts"]).excluded == [texts[2]]
        old.update(typos=True)
        assert ids(old.search(["mozarella"])) == ["mozzarella"]


def test_a_large_alias_group_takes_little_memory(db):
    names = [f"name{number}" for number in range(5000)]
    tags = db.create_collection("c")
    tags.insert(numbered([[name] for name in names]))
    tags.search(names[:1], aliases=[names[:2]])
    tracemalloc.start()
    try:
        assert tags.search(names[:1], aliases=[names]).total == len(names)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_suggestion_is_found_among_many_tokens_old_and_new(db):
    tags = db.create_collection("c", auto_train=False)
    tags.insert(numbered([[f"{n * 7919:x}-part" for n in range(9000)], ["gasket", "washer"]]))
    for typo, nearest in (("gaskit", "gasket"), ("wosher", "washer"), ("qasket", "gasket")):
        assert tags.search([typo]).unknown[0].nearest == nearest
    tags.insert([{"id": "new", "elements": ["spindle"]}])
    assert tags.search(["spindel"]).unknown[0].nearest == "spindle"


def test_under_closest_a_required_text_keeps_every_veto(db):
    collection = db.create_collection("c", kind="text")
    collection.insert([{"id": id, "elements": [f"{id} gb ram"]} for id in ("16", "8")])
    loose = {"closest": True, "min_similarity": 0.3}
    assert [hit.id for hit in collection.search(["8 gb ram"], **loose).hits] == ["8", "16"]
    required = collection.search([{"value": "8 gb ram", "required": True}], **loose)
    assert [hit.id for hit in required.hits] == ["8"]


@pytest.mark.parametrize("pair", [("wine", "red wine vinegar"), ("red wine vinegar", "wine")])
def test_a_refusal_says_what_the_longer_text_names(db, pair):
    texts = db.create_collection("c", kind="text", match_words="head", min_similarity=0.5)
    assert texts.compare(*pair).reason.endswith(
        "but 'red wine vinegar' is a kind of vinegar, not of wine."
    )
