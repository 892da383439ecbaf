"""`ask`, `diet`, `read_as`, `unchecked` and `never_exclude`, through real collections."""

import pytest

import enfold
from live import command, service
from support import ids

DISHES = {
    "satay": ["2 chicken thighs", "1 cup peanuts, roasted"],
    "pilaf": ["chicken", "basmati rice", "zorblax paste"],
    "risotto": ["rice", "30 g parmesan", "stock"],
    "stuffing": ["chestnuts (or pecans)", "honey"],
    "roast": ["200 g chestnuts", "sprouts"],
}


def dishes(db, **settings):
    collection = db.create_collection("c", **{"kind": "text", "preset": "ingredients"} | settings)
    collection.insert({"id": id, "elements": elements} for id, elements in DISHES.items())
    return collection


def test_a_sentence_and_a_diet_work_over_http_and_on_the_command_line(tmp_path):
    with service(tmp_path) as url, enfold.connect(url) as db:
        collection = dishes(db)
        reply = collection.search(ask="chicken and rice without dairy")
        assert reply.read_as.model_dump() == {
            "elements": ["chicken", "rice"],
            "exclude": ["dairy"],
            "diet": [],
        }
        assert [(hit.id, hit.unchecked) for hit in reply.hits] == [("pilaf", ["zorblax paste"])]
        hits = collection.iter_hits(diet=["vegetarian"], page_size=1)
        assert {hit.id: hit.unchecked for hit in hits} == {
            "risotto": ["stock"],
            "stuffing": [],
            "roast": [],
        }
        said = command("search", "c", "--ask", "no nutz", "--diet", "vegetarian", "--url", url)
        assert "risotto" in said.stdout
        assert "Read as: without 'nut'; vegetarian." in said.stdout + said.stderr


def test_each_query_of_a_batch_is_read_for_itself(db):
    replies = dishes(db).search_batch([["rice"], ["Chicken, rice"], ["honey"]], exclude=["cod"])
    assert [reply.read_as.elements for reply in replies] == [
        ["rice"],
        ["Chicken", "rice"],
        ["honey"],
    ]
    assert [sorted(ids(reply)) for reply in replies] == [
        ["pilaf", "risotto"],
        ["pilaf"],
        ["stuffing"],
    ]


def test_only_never_exclude_spares_a_set(db):
    collection = dishes(db, never_match=[["nuts", "peanuts"]])
    assert "satay" not in ids(collection.search(["nut"])) + ids(
        collection.search([], exclude=["nuts"])
    )
    collection.update(never_exclude=[["nuts", "chestnut"], ["vegan", "honey"]])
    assert ids(collection.search([], exclude=["no nuts"])) == ["pilaf", "risotto", "roast"]
    assert ids(collection.search(diet=["vegan"])) == ["stuffing", "roast"]
    assert "roast" not in ids(collection.search([], exclude=["chestnuts"]))
    assert collection.compare("nut-free", "chestnuts", field="exclude").veto == "never_exclude"


def test_a_saved_sentence_is_matched_as_it_is_searched(db):
    collection = dishes(db)
    collection.save_search("plain", ask="chicken, nut-free")
    collection.save_search("green", diet=["vegan"])
    for id, saved in (("satay", []), ("pilaf", ["plain"]), ("roast", ["green"])):
        assert [one.id for one in collection.match(DISHES[id]).searches] == saved


@pytest.mark.parametrize("kind", ["text", "token"])
def test_a_category_is_never_excluded_by_its_spelling_in_silence(db, kind):
    collection = db.create_collection("c", kind=kind)
    collection.insert([{"id": id, "elements": [id]} for id in ("Walnuts", "nuts", "honey")])
    reply = collection.search([], exclude=["nuts"])
    assert [warning.code for warning in reply.warnings] == ["spelling_only"]
    assert reply.hits[0].unchecked is None
    assert collection.search([], exclude=["nuts"], lexicons=["food"]).warnings == []
    assert ids(collection.search(diet=["vegan"])) == ["Walnuts", "nuts"]


def test_tokens_have_a_language_too(db):
    collection = db.create_collection("c", language="de", lexicons=["food"])
    collection.insert([{"id": id, "elements": [id]} for id in ("Sahne", "Kokosmilch", "Eier")])
    assert ids(collection.search([], exclude=["ohne Milch"])) == ["Kokosmilch", "Eier"]


def test_a_language_with_no_words_refuses_what_needs_them(db):
    collection = db.create_collection("c", language="it", lexicons=["food"])
    collection.insert([{"id": id, "elements": [id]} for id in ("stracciata", "riso")])
    for options in ({"exclude": ["latte"]}, {"diet": ["vegan"]}, {"ask": "riso"}):
        with pytest.raises(enfold.InvalidInput, match="no words for the language 'it'"):
            collection.search([], **options)
    collection.set_lexicon([{"name": "stracciata", "broader": ["cheese"]}])
    assert ids(collection.search(diet=["vegan"])) == ["riso"]


@pytest.mark.parametrize(
    ("settings", "options", "named"),
    [
        ({}, {"elements": ["a"], "ask": "b"}, "ask: stands in place"),
        ({}, {"ask": "something, please"}, "names nothing"),
        ({}, {"diet": ["keto"]}, "diet"),
        ({}, {}, "elements: is required"),
        ({"kind": "vector", "max_distance": 1}, {"diet": ["vegan"]}, "diet: does not apply"),
        ({"kind": "document"}, {"ask": "remote work"}, "ask: does not apply"),
    ],
)
def test_a_bad_request_names_its_field(db, settings, options, named):
    with pytest.raises(enfold.InvalidInput, match=named):
        db.create_collection("c", **settings).search(**options)
