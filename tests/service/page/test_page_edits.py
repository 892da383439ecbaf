"""Edits in the page lose nothing: not what they leave alone, and not what others did meanwhile."""

import json

from playwright.sync_api import expect

from support import numbered

from .browsing import add, agree, enter, press, says, shows, undo

ODD = {"big": 2**63 + 1, "code": "7", "whole": 1.0, "deep": {"a": [None, 2.0]}, "none": None}
ODD |= {"lines": "a\r\nb", "__proto__": True}


def stored(collection, id="s"):
    """As JSON, in which 1, 1.0 and True differ."""
    return json.dumps(collection.get(id).model_dump(), sort_keys=True)


def as_json(elements, metadata):
    return json.dumps({"id": "s", "elements": elements, "metadata": metadata}, sort_keys=True)


def saved(page, told="Saved"):
    says(page, "notice", told)
    expect(page.locator("#view[aria-busy=false]")).to_be_visible()


def lose_a_reply(page, path, method="POST"):
    """The next such request is carried out, but its reply does not arrive."""

    def lose(route):
        if route.request.method != method:
            return route.fallback()
        route.fetch()
        route.abort()
        page.unroute(path, lose)

    page.route(path, lose)


def test_an_opened_hit_is_edited_and_keeps_all_else_as_it_was(page, url, db):
    mine = db.create_collection("mine")
    mine.insert([{"id": "s", "elements": ["a", "b"], "metadata": ODD | {"year": 1, "old": "x"}}])
    page.goto(f"{url}/?collection=mine&element=a")
    page.locator(".hit h3 a").click()
    press(page, "Edit")
    press(page, "Remove b")
    page.get_by_role("combobox", name="Elements", exact=True).fill("c")
    press(page, "Remove the field old")
    press(page, "Add a field")
    page.keyboard.type("price")
    page.get_by_label("Value of the new field").fill("2.50")
    page.get_by_label("Value of year").fill("soon")
    press(page, "Save the set")
    says(page, "view", "“year” is not a number")
    page.get_by_label("Value of year").fill("")
    page.get_by_label("Value of year").press_sequentially("1/2")
    page.get_by_label("Type of year").select_option("text")
    mine.update_sets([{"id": "s", "metadata": {"theirs": 1}}])
    press(page, "Save the set")
    saved(page, "Saved the set “s”")
    assert stored(mine) == as_json(["a", "c"], ODD | {"year": "1/2", "price": 2.5, "theirs": 1})
    mine.update_sets([{"id": "s", "metadata": {"theirs": 2}}])
    undo(page)
    expect(page.locator("#view .pill")).to_have_text(["a", "b"])
    assert stored(mine) == as_json(["a", "b"], ODD | {"year": 1, "old": "x", "theirs": 2})


def test_no_edit_deletion_or_undo_of_a_set_overwrites_a_newer_change(page, url, db):
    mine = db.create_collection("mine")
    mine.insert([{"id": "s", "elements": ["a"], "metadata": {"n": 1}}])
    page.goto(f"{url}/?collection=mine&view=sets&set=s")
    press(page, "Edit")
    add(page, "b")
    mine.update_sets([{"id": "s", "add": ["theirs"]}])
    press(page, "Save the set")
    says(page, "view", "Someone has changed its elements meanwhile")
    expect(page.locator("#view .pill bdi")).to_have_text(["a", "b"])
    press(page, "Cancel")
    expect(page.locator("#view .pill")).to_have_text(["a", "theirs"])

    press(page, "Edit")
    page.get_by_label("Value of n").fill("2")
    press(page, "Save the set")
    saved(page)
    mine.update_sets([{"id": "s", "metadata": {"n": 3}}])
    undo(page)
    says(page, "notice", "Not undone. Someone has changed its field “n” meanwhile")
    press(page, "Delete…")
    agree(page, "Delete the set")
    says(page, "ask-dialog", "Someone has changed the set “s” meanwhile")
    assert stored(mine) == as_json(["a", "theirs"], {"n": 3})

    press(page, "Cancel")
    expect(page.locator("#view dd")).to_have_text("3")
    press(page, "Delete…")
    agree(page, "Delete the set")
    says(page, "notice", "Deleted the set")
    mine.insert([{"id": "s", "elements": ["newer"]}])
    undo(page)
    says(page, "notice", "Not undone. Someone has stored a newer set “s” meanwhile")
    assert stored(mine) == as_json(["newer"], {})


def test_vectors_are_edited_as_lines_and_undone_though_they_were_rounded(page, url, db):
    mine = db.create_collection("mine", kind="vector", max_distance=1)
    mine.insert([{"id": "s", "elements": [[0.1, 1]]}])
    before = stored(mine)
    page.goto(f"{url}/?collection=mine&view=sets&set=s")
    press(page, "Edit")
    page.get_by_label("Vectors, one").fill("0.3, 2\n4, 5, 6\n")
    press(page, "Save the set")
    says(page, "view", "Element 2 has 3 numbers, and must have 2.")
    page.get_by_label("Vectors, one").fill("0.3, 2\n\n4, 5\n")
    press(page, "Save the set")
    saved(page)
    assert [y for _, y in mine.get("s").elements] == [2, 5]
    undo(page)
    says(page, "view", "1 element")
    assert stored(mine) == before


def test_a_documents_text_is_edited_and_a_newer_correction_outlasts_an_undo(page, url, db):
    mine = db.create_collection("mine", kind="document")
    mine.insert([{"id": "s", "text": "We use Java.", "metadata": {"n": 1}}])
    page.goto(f"{url}/?collection=mine&view=sets&set=s")
    press(page, "Edit")
    page.get_by_label("Text", exact=True).fill("We use Python.")
    press(page, "Save the set")
    saved(page)
    assert (mine.get("s").text, mine.get("s").metadata) == ("We use Python.", {"n": 1})

    page.goto(f"{url}/?collection=mine&view=sets&set=s&element=Python")
    press(page, "Mark as not stated")
    saved(page)
    mine.set_verdict("s", "Python", "contradicted")
    undo(page)
    says(page, "notice", "Not undone. Someone has corrected that verdict meanwhile")


def test_a_category_keeps_its_members_when_renamed_and_stops_when_removed(page, url, db):
    mine = db.create_collection("mine")
    mine.insert(numbered([["almond"], ["cashew"]]))
    members = [{"name": name, "broader": ["nut"]} for name in ("almond", "cashew")]
    mine.set_lexicon([{"name": "nut"}, *members])
    page.goto(f"{url}/?collection=mine&view=lexicon")
    press(page, "Edit nut")
    enter(page.get_by_label("Name", exact=True), "kernel")
    saved(page, "Saved: “kernel”. The links from “almond”, “cashew” follow it.Undo")
    assert [mine.search([name]).total for name in ("nut", "kernel")] == [0, 2]
    lexicon = mine.lexicon()

    press(page, "Remove kernel")
    agree(page, "Remove the concept")
    saved(page, "Removed: “kernel”. The links from “almond”, “cashew” went too")
    assert mine.search(["kernel"]).total == 0
    undo(page)
    expect(page.get_by_label("Edit kernel")).to_be_visible()
    assert mine.search(["kernel"]).total == 2
    assert sorted(map(repr, mine.lexicon())) == sorted(map(repr, lexicon))

    press(page, "Remove kernel")
    page.get_by_label("Remove the links to it too").uncheck()
    agree(page, "Remove the concept")
    saved(page, "Removed: “kernel”.Undo")
    assert mine.search(["kernel"]).total == 2


def test_a_concept_that_finds_nothing_says_so_and_suggestions_leave_save_free(page, url, db):
    db.create_collection("mine").insert(numbered([["almond", *(f"nut {n}" for n in range(9))]]))
    page.goto(f"{url}/?collection=mine&view=lexicon")
    press(page, "Add a concept")
    page.get_by_label("Name", exact=True).fill("almnod")
    page.get_by_role("combobox", name="Counts as").fill("nut")
    expect(page.locator("#view [role=option]")).to_have_count(7)
    save = page.get_by_role("button", name="Save the concept")
    suggestions = page.get_by_role("listbox", name="Suggestions")
    assert save.bounding_box()["y"] < suggestions.bounding_box()["y"] - 50
    save.click()
    says(page, "notice", "it finds nothing yet. The nearest element is “almond”")


def test_a_search_replaces_another_only_if_the_user_agrees(page, url, db):
    mine = db.create_collection("mine")
    mine.insert(numbered([["a"]]))
    mine.save_search("a", ["theirs"])
    page.goto(f"{url}/?collection=mine&element=a")
    shows(page, "Set 0")
    press(page, "Save this search")
    agree(page, "Save")
    says(page, "ask-dialog", "contains theirs")
    agree(page, "Cancel")
    says(page, "ask-dialog", "Save this search")
    assert mine.get_search("a").elements == ["theirs"]
    agree(page, "Save")
    agree(page, "Replace it")
    says(page, "notice", "Replaced the saved search “a”")
    assert mine.get_search("a").elements == ["a"]
    mine.save_search("a", ["newer"])
    undo(page)
    says(page, "notice", "Not undone. Someone has saved another search as “a” meanwhile")
    assert mine.get_search("a").elements == ["newer"]


def test_undoing_a_rule_leaves_a_newer_value(page, url, db):
    mine = db.create_collection("mine", kind="vector", max_distance=1)
    page.goto(f"{url}/?collection=mine&view=rules")
    enter(page.locator("#rule-max_distance"), "2")
    saved(page)
    mine.update(max_distance=3)
    undo(page)
    says(page, "notice", "Not undone. Someone has changed that rule meanwhile")
    assert mine.info().max_distance == 3


def test_a_write_whose_reply_is_lost_can_be_repeated(page, url, db):
    mine = db.create_collection("mine", multiset=True)
    mine.insert([{"id": "s", "elements": ["a"]}])

    def twice(path, verb, where, method="POST"):
        lose_a_reply(page, f"**/{path}", method)
        page.locator(f"#{where}").get_by_role("button", name=verb).click()
        says(page, where, "It is not known whether that was done")
        page.locator(f"#{where}").get_by_role("button", name=verb).click()

    page.goto(f"{url}/?collection=mine&view=sets&set=s")
    press(page, "Edit")
    add(page, "a")
    twice("page/set", "Save the set", "view")
    saved(page)
    assert mine.get("s").elements == ["a", "a"]
    lose_a_reply(page, "**/page/set")
    undo(page)
    press(page, "Try again")
    expect(page.locator("#view .pill")).to_have_count(1)

    page.goto(f"{url}/?collection=mine&element=a")
    shows(page, "s")
    press(page, "Save this search")
    twice("page/search", "Save", "ask-dialog")
    says(page, "notice", "Saved the search “a”")

    page.goto(f"{url}/?collection=mine&view=lexicon")
    press(page, "Add a concept")
    page.get_by_label("Name", exact=True).fill("a")
    twice("page/concepts", "Save the concept", "view")
    saved(page)

    press(page, "Keys")
    press(page, "New key")
    page.get_by_label("Name", exact=True).fill("k")
    twice("keys", "Make the key", "keys-dialog")
    press(page, "Done")
    assert len(db.keys()) == 1
    press(page, "Delete the key k")
    twice("keys/*", "Delete the key", "ask-dialog", "DELETE")
    says(page, "keys-dialog", "There are none yet")

    page.goto(f"{url}/?collection=mine&view=settings")
    press(page, "Rename…")
    page.get_by_label("New name").fill("ours")
    twice("rename", "Rename", "ask-dialog")
    saved(page, "Renamed mine to ours")
    press(page, "Delete…")
    page.get_by_label("Type its name").fill("ours")
    twice("collections/ours", "Delete the collection", "ask-dialog", "DELETE")
    says(page, "notice", "Deleted ours")
