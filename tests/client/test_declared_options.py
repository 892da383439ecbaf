"""Options are declared once, and everything that reads the declarations agrees with them."""

import numpy as np

import enfold
from enfold.schema.collections import CollectionInfo, RuleKeywords, Rules, Settings
from enfold.schema.options import options_of
from enfold.schema.search import OPTIONS, SearchKeywords, SearchRequest
from live import command


def test_every_field_is_declared():
    assert set(SearchRequest.model_fields) - set(OPTIONS) == {"collection", "elements"}
    assert set(options_of(Settings)) == set(Settings.model_fields)


def test_type_checkers_know_exactly_the_options():
    assert SearchKeywords.__optional_keys__ == set(OPTIONS)
    assert RuleKeywords.__optional_keys__ == set(Rules.model_fields)


def test_a_collection_shows_every_setting():
    assert set(Settings.model_fields) - set(CollectionInfo.model_fields) == {"preset"}


def test_descriptions_reach_the_api_document_and_the_clients(http):
    fields = http.get("/openapi.json").json()["components"]["schemas"]["SearchRequest"]
    for name, option in OPTIONS.items():
        assert fields["properties"][name]["description"] == option.description
        assert f"{name}: {option.description}" in enfold.Collection.search.__doc__
        assert f"{name}: {option.description}" in enfold.AsyncCollection.search.__doc__


def test_an_option_at_its_default_is_not_used():
    defaults = {"limit": 10, "exclude": np.zeros((0, 2)), "typos": None, "verify": True}
    others = {"changed_since": 0, "prefer": np.ones((2, 2)), "aliases": [], "one_to_one": False}
    request = SearchRequest(collection="c", elements=["a"], **defaults, **others)
    assert [option.name for option in request.options_used()] == sorted(others)


def test_flags_reach_their_fields(tmp_path):
    (sets := tmp_path / "sets.csv").write_text("id,element\n1,a\n1,b\n2,c\n")
    at = ("--data", tmp_path / "data")
    rules = (
        "--id",
        "id",
        "--elements",
        "element",
        "--alias",
        "a=z",
        "--no-auto-train",
        "--width",
        16,
    )
    assert command("index", sets, "--collection", "c", *rules, *at).returncode == 0
    flags = ("--within", "--prefer", "a|b^2", "--facet", "x", "--facet-values", 3, "--lexicon", "")
    assert command("search", "c", "z", "b", "--no-one-to-one", *flags, "--save", "s", *at).stdout
    with enfold.open(tmp_path / "data") as db:
        info, saved = db.collection("c").info(), db.collection("c").get_search("s")
    assert (info.aliases, info.auto_train, info.encoder.width) == ([["a", "z"]], False, 16)
    assert saved.options == {
        "relation": "within",
        "one_to_one": False,
        "lexicons": [],
        "prefer": [{"any_of": ["a", "b"], "weight": 2}],
        "facets": {"metadata": ["x"], "values": 3},
    }
