"""Rules and concepts are edited one at a time, on what is stored."""

import pytest


def entry(rule, *names):
    return {"rule": rule, "names": list(names)}


def lists(http):
    info = http.get("/collections/c").json()
    return info["aliases"], info["never_match"], info["lexicons"]


@pytest.fixture
def edit(http):
    rules = {"aliases": [["a", "b", "c"]], "never_match": [["x", "y"]]}
    http.put("/collections/c", json={"ignore_case": True} | rules)
    return lambda path, **fields: http.post(f"/page/{path}", json={"collection": "c"} | fields)


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        (entry("never_match", "A", "b"), ([["a", "c"], ["b", "c"]], [["x", "y"], ["A", "b"]], [])),
        (entry("aliases", "Y", "z", "x"), ([["a", "b", "c"], ["Y", "z", "x"]], [], [])),
        (entry("never_match", "Y", "x"), ([["a", "b", "c"]], [["x", "y"]], [])),
        (entry("lexicons", "tech"), ([["a", "b", "c"]], [["x", "y"]], ["tech"])),
    ],
)
def test_the_newer_rule_wins_and_the_reverse_edit_undoes_it(http, edit, added, expected):
    before = lists(http)
    changes = edit("rules", add=[added]).json()
    assert lists(http) == expected
    edit("rules", add=changes["removed"], remove=changes["added"])
    assert lists(http) == before


def test_a_bad_edit_changes_nothing(http, edit):
    before, good = lists(http), entry("aliases", "p", "q")
    for bad in (entry("aliases", "p", "P"), entry("never_match", "p"), entry("lexicons", "none")):
        assert edit("rules", add=[good, bad]).status_code == 422
    assert lists(http) == before


def test_an_undo_does_not_overwrite_a_newer_rule(http, edit):
    removed = edit("rules", remove=[entry("never_match", "x", "y")]).json()["removed"]
    edit("rules", add=[entry("aliases", "x", "y")])
    before = lists(http)
    assert edit("rules", add=removed, undoing=True).status_code == 409
    assert lists(http) == before


def test_a_concept_that_someone_has_changed_is_not_overwritten(http, edit):
    old, theirs = {"name": "almond"}, {"name": "almond", "broader": ["nut"]}
    for change in ({"new": old}, {"old": old, "new": theirs}):
        assert len(edit("concepts", changes=[change]).json()["changes"]) == 1
        assert edit("concepts", changes=[change]).json()["changes"] == []
    for stale in ({"old": old}, {"new": old}, {"old": old, "new": {"name": "other"}}):
        assert edit("concepts", changes=[stale]).status_code == 409
    assert http.get("/collections/c/lexicon").json()["concepts"] == [theirs]


@pytest.mark.parametrize(
    ("new", "links"),
    [
        ({"name": "seed"}, ["seed", "snack"]),
        ({"name": "seed", "synonyms": ["nut"]}, ["Nut", "seed", "snack"]),
        ({"name": "nut"}, ["Nut", "nut", "snack"]),
        (None, ["snack"]),
    ],
)
def test_links_by_any_name_follow_a_concept(http, edit, new, links):
    nut = {"name": "nut", "synonyms": ["kernel"]}
    almond = {"name": "almond", "made_from": ["Nut", "kernel", "snack"]}
    http.put("/collections/c/lexicon", json={"concepts": [almond, nut]})
    edit("concepts", changes=[{"old": nut, "new": new}], relink=True)
    assert http.get("/collections/c/lexicon").json()["concepts"][0]["made_from"] == links
