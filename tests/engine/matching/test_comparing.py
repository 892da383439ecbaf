"""`compare`, and `enfold eval --pairs`."""

import json

import pytest

import enfold
from enfold.corpus.pairs import read_pairs
from live import command, service

PAIRS = """Asked,Stored,Match
couch,sofa,yes
physician,doctor,yes
brocoli,broccoli,yes
couch,banana,no
8 gb ram,16 gb ram,no
"""


def test_compare_names_the_rule_or_the_veto(db):
    dishes = db.create_collection("c", kind="text", preset="ingredients")
    for asked, stored, options, expected in (
        ("Aubergine", "eggplant", {}, (True, "synonym", None)),
        ("butter", "peanut butter", {}, (False, None, "other_concept")),
        ("fish", "fish sauce", {}, (False, None, "other_thing")),
        ("nuts", "marzipan", {}, (False, None, None)),
        ("nuts", "marzipan", {"field": "exclude"}, (True, "narrower", None)),
        ("cheddar", "cheese", {"relation": "within"}, (True, "narrower", None)),
        ("pepper", "bell pepper", {"field": "assume"}, (False, None, None)),
        ("{x}", "{x} 2", {"never_match": [["{x}", "{x} 2"]]}, (False, None, "never_match")),
    ):
        found = dishes.compare(asked, stored, **options)
        assert (found.match, found.by, found.veto) == expected
        assert found.reason.startswith("Match" if found.match else "No match")
    with pytest.raises(enfold.InvalidInput, match="holds vectors"):
        db.create_collection("v", kind="vector", max_distance=1).compare("a", "b")


def test_a_reading_key_may_compare(tmp_path):
    with service(tmp_path, api_key="full", read_key="read", max_text_length=9) as url:
        with enfold.connect(url, key="full") as db:
            db.create_collection("c", aliases=[["a", "b"]])
        with enfold.connect(url, key="read") as db:
            tags = db.collection("c")
            assert (tags.compare("a", "b").by, tags.compare("a", "b").similarity) == ("alias", None)
            assert not tags.compare("a", "b", aliases=[]).match
            with pytest.raises(enfold.InvalidInput, match="stored: has 10 characters"):
                tags.compare("a", "b" * 10)


def test_the_suggested_threshold_scores_as_promised(db, tmp_path):
    things = db.create_collection("c", kind="text", min_similarity=0.99)
    (tmp_path / "pairs.csv").write_text(PAIRS)
    arguments = ("eval", "c", "--pairs", tmp_path / "pairs.csv", "--data", tmp_path / "data")
    before = json.loads(command(*arguments, "--json").stdout)
    assert (before["current"]["precision"], before["current"]["recall"]) == (1, 1 / 3)
    assert [pair["asked"] for pair in before["disagreements"]] == ["couch", "physician"]
    things.update(min_similarity=before["suggested"]["min_similarity"])
    after = json.loads(command(*arguments, "--json").stdout)
    assert after["current"] == before["suggested"] and after["current"]["f1"] == 1
    assert after["suggested"] is None


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a,b\nx,y\n", "asked"),
        ("asked,stored\nx,y\n", "needs the columns"),
        ("asked,stored,match\nx,y,1\nx,z,perhaps\n", "line 3: .*perhaps"),
        ("asked,stored,match\nx,y,1\nx,z,\n", "line 3: match is blank"),
    ],
)
def test_a_bad_file_of_pairs_is_refused(tmp_path, text, named):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(enfold.InvalidInput, match=named):
        read_pairs(tmp_path / "pairs.csv")
