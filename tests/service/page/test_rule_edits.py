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


def test_a_concept_that_someone_has_changed_is_not_overwritten(http, edit):
    old, theirs = {"name": "almond"}, {"name": "almond", "broader": ["nut"]}
    assert edit("concepts", concept=old).status_code == 200
    assert edit("concepts", old=old, concept=theirs).status_code == 200
    for stale in ({"old": old}, {"concept": old}, {"old": old, "concept": {"name": "other"}}):
        assert edit("concepts", **stale).status_code == 409
    assert http.get("/collections/c/lexicon").json()["concepts"] == [theirs]
