"""`match` names the saved searches that would find a set, and tests few others."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import enfold
from enfold.engine import budget
from enfold.engine.saved import searches
from live import command, service
from oracle_changes import assert_matches, savable
from support import ids, numbered, oracle_for
from worlds import LEXICON_WORLDS, METADATA, WORLDS

ALL_WORLDS = WORLDS | {f"{name} with a lexicon": world for name, world in LEXICON_WORLDS.items()}


def matched(collection, *arguments):
    return [found.id for found in collection.match(*arguments).searches]


@pytest.mark.parametrize("world", ALL_WORLDS.values(), ids=ALL_WORLDS)
@settings(max_examples=settings().max_examples // 10)
@given(data=st.data())
def test_match_equals_brute_force(db, world, data):
    collection, oracle = db.create_collection("c", **world.settings), oracle_for(world.settings)
    try:
        sets = [[], *data.draw(st.lists(world.sets(), min_size=6, max_size=6))]
        collection.insert(numbered(sets[: data.draw(st.sampled_from([3, 0]))]))
        saved = {f"{n:02}": savable(*data.draw(world.searches(sets))) for n in range(12)}
        for id, fields in saved.items():
            collection.save_search(id, **fields)
        if world.concepts:
            collection.match([])  # The index that this builds must not outlive the lexicon.
            collection.set_lexicon(world.concepts)
            oracle.concepts = world.concepts
        for elements in sets:
            assert_matches(collection, oracle, saved, elements, data.draw(METADATA))
    finally:
        db.drop_collection("c")


@pytest.mark.parametrize(
    ("chosen", "element"),
    [
        ({"multiset": True}, str),
        ({"kind": "vector", "max_distance": 0.1}, lambda number: [number, 0]),
    ],
)
def test_only_the_few_that_are_left_are_tested(db, monkeypatch, chosen, element):
    jobs, tested, finds = db.create_collection("jobs", **chosen), [], searches.finds
    for number in range(1, 21):
        common, rare, next_rare = element(0), element(number), element(number + 1)
        jobs.save_search(f"all {number}", [common, rare])
        jobs.save_search(f"near {number}", [common, rare, next_rare], max_missing=1)
        jobs.save_search(f"within {number}", [common, rare], relation="within")
    monkeypatch.setattr(searches, "finds", lambda *given: tested.append(1) or finds(*given))
    assert matched(jobs, [element(0), element(7)]) == ["all 7", "near 6", "near 7", "within 7"]
    assert len(tested) == 4


@pytest.mark.usefixtures("each_database")
def test_every_process_sees_them_and_a_swap_keeps_them(db, tmp_path):
    jobs = db.create_collection("jobs")
    with enfold.open(tmp_path / "data") as other:
        replica = other.collection("jobs")
        for id in "abc":
            jobs.save_search(id, ["go"])
        assert matched(replica, ["go"]) == ["a", "b", "c"]
        jobs.delete_search("a")
        jobs.save_search("d", ["golang"])
        assert matched(replica, ["go"]) == ["b", "c"]
        jobs.update(aliases=[["go", "golang"]])
        assert matched(replica, ["go"]) == ["b", "c", "d"]
        db.create_collection("next").save_search("b", ["rust"])
        db.rename_collection("next", "jobs", replace=True)
        assert (matched(replica, ["go"]), matched(replica, ["rust"])) == (["c"], ["b"])
        assert replica.info().count == 0 and replica.elements() == []
    db.create_collection("clouds", kind="vector", max_distance=1)
    with pytest.raises(enfold.Conflict, match="3 saved searches"):
        db.rename_collection("clouds", "jobs", replace=True)
    db.drop_collection("jobs")
    assert db.create_collection("jobs").searches().searches == []


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with service(tmp_path_factory.mktemp("served"), api_key="full", read_key="reading") as address:
        yield address


@pytest.fixture(params=["open", "connect"])
def jobs(request, db, url):
    with enfold.connect(url, key="full") as connected:
        client = db if request.param == "open" else connected
        yield client.create_collection("jobs")
        client.drop_collection("jobs")


def test_the_life_of_a_saved_search(jobs):
    options = {"filter": {"city": "Leeds"}, "sort": "-pay", "exclude": ["java"]}
    saved = jobs.save_search("a/b.", np.array(["go"]), **options | {"exclude": iter(["java"])})
    assert saved == jobs.get_search("a/b.") and (saved.elements, saved.options) == (["go"], options)
    jobs.insert([{"id": 1, "elements": ["go"], "metadata": {"city": "Leeds"}}])
    assert ids(jobs.search(saved.elements, **saved.options)) == ["1"]
    assert matched(jobs, {"go", "sql"}, {"city": "Leeds"}) == ["a/b."]
    assert matched(jobs, ["go", "java"], {"city": "Leeds"}) == matched(jobs, ["go"]) == []
    for id in range(4):
        jobs.save_search(id, [])
    jobs.delete_search("a/b.")
    assert [search.id for search in jobs.iter_searches(page_size=2)] == list("0123")
    for act in (jobs.get_search, jobs.delete_search):
        with pytest.raises(enfold.NotFound, match="no saved search"):
            act("a/b.")
    with pytest.raises(enfold.InvalidInput, match=r"^cursor"):
        jobs.searches(cursor="é")
    with pytest.raises(enfold.InvalidInput, match=r"^elements\[1\]"):
        jobs.match(["go", " "])


def test_what_cannot_be_saved(jobs):
    for field, value in {
        "closest": True,
        "changed_since": 0,
        "verify": False,
        "collection": "other",
        "min_similarity": 0.5,
        "exclude": [" "],
        "prefer": [None],
        "filter": {"pay": {"lt": float("inf")}},
    }.items():
        with pytest.raises(enfold.InvalidInput, match=f"^{field}"):
            jobs.save_search("a", ["go"], **{field: value})
    assert jobs.searches().searches == []


def test_match_draws_on_the_budget(db):
    jobs = db.create_collection("jobs")
    jobs.save_search("a", ["go"])
    for limits in ({"seconds": 0}, {"nbytes": 300}):
        with pytest.raises(enfold.TooCostly), budget.Budget(**limits):
            jobs.match(["go"])


def test_the_commands_and_a_key_that_only_reads(url, monkeypatch):
    monkeypatch.setenv("ENFOLD_API_KEY", "full")
    with enfold.connect(url) as db:
        watched = db.create_collection("watched")
        command("search", "watched", "go", "--any-of", "aws|gcp", "--save", "ada", "--url", url)
        assert watched.get_search("ada").options == {}
    with enfold.connect(url, key="reading") as db:
        assert matched(db.collection("watched"), ["go", "gcp"]) == ["ada"]
        with pytest.raises(enfold.Forbidden):
            db.collection("watched").save_search("bob", [])
    assert "ada" in command("match", "watched", "go", "aws", "--url", url).stdout
    assert "any_of" in command("searches", "watched", "--url", url).stdout
    command("searches", "watched", "--delete", "ada", "--url", url)
    assert "No saved search" in command("match", "watched", "go", "aws", "--url", url).stdout
