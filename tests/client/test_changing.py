"""Edits, deletion by filter and swaps, alone and while others read and write."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import enfold
from enfold.engine.collection import writes
from enfold.engine.segments.follower import Follower
from live import command, service
from support import ids, inside, numbered
from writes import WRITES, state_of

BASKETS = [
    {"id": "a", "elements": ["Milk", "eggs"], "metadata": {"year": 2024, "shop": {"town": "Ely"}}},
    {"id": "b", "elements": ["milk"], "metadata": {"year": 2025}},
    {"id": "c", "elements": ["flour"]},
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with (
        service(folder) as url,
        enfold.connect(url, retries=0) as connected,
        enfold.open(folder) as opened,
    ):
        yield {"open": opened, "connect": connected, "url": url, "folder": folder}


@pytest.fixture(params=["open", "connect"])
def client(request, served):
    yield served[request.param]
    for info in served["open"].collections():
        served["open"].drop_collection(info.name)


def filled(client, name="baskets", sets=BASKETS, **settings):
    collection = client.create_collection(name, ignore_case=True, **settings)
    collection.insert(sets)
    return collection


def test_an_edit_changes_elements_and_merges_metadata(client):
    baskets = filled(client)
    patch = {"year": None, "shop": {"street": "High", "gone": None}, "tags": [None]}
    edits = [
        {"id": "a", "add": {"Salt"}, "remove": ["EGGS", "absent"], "metadata": patch},
        {"id": "b", "add": ["MILK"], "metadata": {"year": 2025}},
    ]
    assert baskets.update_sets(iter(edits)) == enfold.UpdateReply(updated=1)
    assert baskets.get("a") == enfold.StoredSet(
        id="a",
        elements=["Milk", "Salt"],
        metadata={"shop": {"town": "Ely", "street": "High"}, "tags": [None]},
    )
    assert ids(baskets.search(["salt"])) == ["a"] and not baskets.search(["eggs"]).hits
    assert [stored.id for stored in baskets.iter_sets()] == ["a", "b", "c"]


def test_a_multiset_loses_one_copy_and_true_is_not_one(client):
    bags = filled(
        client, sets=[{"id": 1, "elements": list("aab"), "metadata": {"n": 1}}], multiset=True
    )
    bags.update_sets([{"id": 1, "remove": ["a"], "add": ["b"]}])
    assert bags.update_sets([{"id": 1, "metadata": {"n": True}}]).updated == 1
    assert bags.get(1).elements == list("abb") and bags.get(1).metadata["n"] is True


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        ({"id": "z"}, enfold.NotFound, r"sets\[1\].id: there is no set 'z'"),
        ({"id": "a"}, enfold.InvalidInput, r"sets\[1\].id: sets\[0\] has 'a' too"),
        ({"id": "b", "add": ["x", " "]}, enfold.InvalidInput, r"sets\[1\].add\[1\]: .* blank"),
        ({"id": "b", "remove": "milk"}, enfold.InvalidInput, r"sets\[1\].remove: must be a list"),
        ({"id": "b", "elements": []}, enfold.InvalidInput, r"sets\[1\].elements: there is no such"),
        ({"id": "b", "metadata": {"x": "\ud800"}}, enfold.InvalidInput, r"sets\[1\].metadata"),
    ],
)
def test_one_bad_edit_stops_them_all(client, edit, error, message):
    baskets = filled(client)
    with pytest.raises(error, match=message):
        baskets.update_sets([{"id": "a", "add": ["salt"]}, edit])
    assert baskets.get("a").elements == ["Milk", "eggs"]


def test_a_fault_that_only_storing_finds_is_placed_among_the_added(db):
    texts = db.create_collection("texts", kind="text")
    texts.insert(numbered([["milk", "eggs"]]))
    with pytest.raises(enfold.InvalidInput, match=r"^sets\[0\].add\[1\]: "):
        texts.update_sets([{"id": 0, "add": ["salt", "long " * 600]}])


ADDER = """
import sys, enfold
baskets = enfold.open(sys.argv[1]).collection("baskets")
print(flush=True)
for number in range(10):
    baskets.update_sets([{"id": "c", "add": [f"far {number}"], "metadata": {f"far {number}": 1}}])
"""


@pytest.mark.usefixtures("each_database")
def test_edits_made_at_once_are_all_kept(db, tmp_path):
    baskets = filled(db)

    def add(number):
        name = f"near {number}"
        baskets.update_sets([{"id": "c", "add": [name], "metadata": {name: 1}}])

    arguments = [sys.executable, "-c", ADDER, tmp_path / "data"]
    with (
        subprocess.Popen(arguments, stdout=subprocess.PIPE) as other,
        ThreadPoolExecutor(10) as pool,
    ):
        other.stdout.readline()
        list(pool.map(add, range(10)))
    added = {f"{where} {number}" for where in ("near", "far") for number in range(10)}
    assert set(baskets.get("c").elements) == added | {"flour"}
    assert set(baskets.get("c").metadata) == added


def test_deleting_by_filter(client):
    baskets = filled(client)
    for vague in ({}, None, {"$and": []}, {"$or": [{"year": 1}, {}]}):
        with pytest.raises(enfold.InvalidInput, match=r"^filter"):
            baskets.delete_where(vague)
    assert baskets.delete_where({"year": {"gt": 2025}}) == 0
    assert baskets.delete_where({"year": {"lt": 2025}}) == 1
    assert [stored.id for stored in baskets.iter_sets()] == ["b", "c"]


@pytest.mark.parametrize("chosen", [{}, {"filter": {}}, {"ids": ["a"], "filter": {"year": 1}}])
def test_a_request_to_delete_names_its_sets_one_way(http, chosen):
    http.put("/collections/c")
    assert http.post("/containment/delete", json={"collection": "c"} | chosen).status_code == 422


@pytest.mark.usefixtures("each_database")
def test_a_filter_deletes_what_matches_when_it_commits(db, monkeypatch):
    baskets, doomed = filled(db), writes.Doomed

    def overtaken(*arguments):
        found = doomed(*arguments)
        years = {"a": 2030, "c": 2020}
        baskets.update_sets({"id": id, "metadata": {"year": year}} for id, year in years.items())
        return found

    monkeypatch.setattr(writes, "Doomed", overtaken)
    assert baskets.delete_where({"year": {"lt": 2026}}) == 2
    assert [stored.id for stored in baskets.iter_sets()] == ["a"]


def test_renaming(client):
    filled(client, "old")
    filled(client, "new", BASKETS[:1])
    with pytest.raises(enfold.Conflict, match="set replace"):
        client.rename_collection("new", "old")
    with pytest.raises(enfold.InvalidInput, match=r"^to: "):
        client.rename_collection("old", "old", replace=True)
    with pytest.raises(enfold.NotFound):
        client.rename_collection("absent", "old", replace=True)
    assert client.rename_collection("old", "live").info().count == 3
    assert ids(client.rename_collection("new", "live", replace=True).search(["milk"])) == ["a"]
    assert [info.name for info in client.collections()] == ["live"]


@pytest.mark.usefixtures("each_database")
@pytest.mark.parametrize(
    "call",
    [
        lambda live: live.search(["new"]).total,
        lambda live: live.search_batch([["new"]])[0].total,
        lambda live: live.info().count,
        lambda live: live.get(0).elements == ["new"],
        lambda live: live.insert(numbered([["newer"]])).updated,
        lambda live: live.update_sets([{"id": 0, "remove": ["new"]}]).updated,
    ],
)
def test_a_call_that_a_swap_overtakes_goes_on_with_the_successor(db, tmp_path, monkeypatch, call):
    live, head = db.create_collection("live"), Follower.head
    with enfold.open(tmp_path / "data") as other:
        other.collection("live").insert(BASKETS)
        filled(other, "next", numbered([["new"]]))

        def overtaken(*arguments):
            monkeypatch.undo()
            other.rename_collection("next", "live", replace=True)
            with inside(live)._store.read() as transaction:
                return head(arguments[0], transaction)

        monkeypatch.setattr(Follower, "head", overtaken)
        assert call(live) == 1


@pytest.mark.usefixtures("each_database")
@pytest.mark.parametrize("write", WRITES)
def test_a_swap_loses_no_write_that_came_while_its_collection_was_built(db, write):
    sets = [{"id": id, "elements": ["a"], "metadata": {"name": id}} for id in "pq"]
    live = filled(db, "live", sets)
    live.set_lexicon([{"name": "first"}])
    filled(db, "next", live.iter_sets())
    WRITES[write](live)
    written = state_of(live)
    with pytest.raises(enfold.Conflict, match=r"live was written to .* force"):
        db.rename_collection("next", "live", replace=True)
    assert state_of(live) == written


def test_a_swap_may_say_which_writes_it_has_or_be_forced(client):
    live, _ = filled(client, "live"), filled(client, "next")
    stale = live.search([]).version
    live.delete("a")
    for seen in (stale, 0, 10**30):
        with pytest.raises(enfold.Conflict, match="written to"):
            client.rename_collection("next", "live", replace=True, unchanged_since=seen)
    client.rename_collection("next", "live", replace=True, unchanged_since=live.search([]).version)
    client.create_collection("next")
    live.delete("a")
    assert client.rename_collection("next", "live", replace=True, force=True).info().count == 0


def test_a_swap_keeps_what_saved_exclusions_rest_on(client):
    live, concepts = filled(client, "live"), [{"name": "pesto", "made_from": ["nuts"]}]
    live.set_lexicon(concepts)
    live.save_search("safe", [], exclude=["nuts"])
    rebuilt = filled(client, "next", multiset=True)
    with pytest.raises(enfold.Conflict, match="exclude by its lexicon"):
        client.rename_collection("next", "live", replace=True)
    rebuilt.set_lexicon(concepts)
    assert not client.rename_collection("next", "live", replace=True).match(["pesto"]).searches


def test_a_write_may_spare_what_is_stored_or_was_written_since(client):
    baskets, new = filled(client), [{"id": id, "elements": ["new"]} for id in "za"]
    with pytest.raises(enfold.Conflict, match="some of these ids"):
        baskets.insert(new, overwrite=False)
    assert not baskets.search(["new"]).hits
    seen = baskets.search([]).version
    assert baskets.insert(new[:1], overwrite=False).inserted == 1
    baskets.update_sets([{"id": "a", "add": ["salt"]}])
    assert baskets.delete_where({"year": {"gt": 0}}, unchanged_since=seen) == 1
    assert baskets.delete_many(["a", "c", "z"], unchanged_since=seen) == 1
    assert baskets.delete_many(["a"], unchanged_since=0) == 0
    assert [stored.id for stored in baskets.iter_sets()] == ["a", "z"]


def test_no_search_fails_while_collections_are_swapped_in(served, client):
    live, swapping = filled(client, "live", numbered([["x", 0]])), threading.Event()

    def watch():
        seen = []
        while swapping.is_set():
            seen.append(live.search(["x"]).total)
        return seen

    swapping.set()
    with ThreadPoolExecutor(3) as pool, enfold.open(served["folder"]) as builder:
        watchers = [pool.submit(watch) for _ in range(3)]
        try:
            for size in range(2, 8):
                filled(builder, "next", numbered([["x", number] for number in range(size)]))
                builder.rename_collection("next", "live", replace=True)
        finally:
            swapping.clear()
    for watcher in watchers:
        assert watcher.result() == sorted(watcher.result()) and watcher.result()[0] >= 1
    assert live.search(["x"]).total == 7


def test_the_commands(served, client):
    baskets = filled(client)
    place = ("--data", served["folder"]) if client is served["open"] else ("--url", served["url"])
    edit = ("--add", "salt", "--remove", "milk", "--metadata", '{"year": 1}')
    assert "2 of 2 sets changed" in command("update", "baskets", "a", "c", *edit, *place).stdout
    assert baskets.get("a").elements == ["eggs", "salt"]
    assert "ids or a filter" in command("delete", "baskets", *place).stderr
    assert (
        "2 sets deleted" in command("delete", "baskets", "--filter", '{"year": 1}', *place).stdout
    )
    assert "now left, with 1 sets" in command("rename", "baskets", "left", *place).stdout
    filled(client).insert([{"id": "d", "elements": []}])
    seen = baskets.search([]).version
    baskets.update_sets([{"id": "a", "add": ["salt"]}])
    spared = command("delete", "baskets", "a", "b", "--unchanged-since", seen, *place)
    assert "1 of 2 sets deleted" in spared.stdout
    swap = ("rename", "left", "baskets", "--replace", *place)
    assert "was written to" in command(*swap).stderr
    assert "was written to" in command(*swap, "--unchanged-since", seen).stderr
    assert "now baskets, with 1 sets" in command(*swap, "--force").stdout
