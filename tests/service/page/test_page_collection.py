"""The views of a collection: whatever is saved there can be seen, and undone."""

import re

from playwright.sync_api import expect

from support import numbered

from .browsing import HTML, add, add_dishes, agree, enter, open_tab, press, says, shows, undo


def listed(page):
    return page.locator("#view[aria-busy=false] .rows > li > :first-child")


def test_a_saved_rule_explains_itself_and_is_replaced_removed_and_restored(page, url, db):
    dishes = add_dishes(db, "mine")
    page.goto(f"{url}/?collection=mine&element=soya sauce")
    press(page, "Rule out: soya sauce is not soy sauce")
    shows(page)
    dishes.update(never_match=[["saved", "meanwhile"]])
    press(page, "Save for every search")
    says(page, "notice", "Saved: “soya sauce” is not “soy sauce”")
    page.reload()
    says(page, "notes", "A saved rule says that “soya sauce” is not “soy sauce”")
    assert dishes.info().never_match == [["saved", "meanwhile"], ["soya sauce", "soy sauce"]]

    press(page, "They mean the same")
    shows(page, "Stir-fry")
    press(page, "Save for every search")
    says(page, "notice", "Removed: “soya sauce” is not “soy sauce”")
    info = dishes.info()
    assert (info.aliases, len(info.never_match)) == ([["soya sauce", "soy sauce"]], 1)
    undo(page)
    shows(page)

    open_tab(page, "Rules")
    expect(listed(page)).to_have_text(
        ["“soya sauce” is not “soy sauce”", "“saved” is not “meanwhile”"]
    )
    dishes.update(aliases=[["by", "another"]])
    press(page, "Remove soya sauce is not soy sauce")
    expect(listed(page)).to_have_text(["“saved” is not “meanwhile”", "“by” also means “another”"])
    page.locator("#aliases-0").fill(HTML)
    enter(page.locator("#aliases-1"), "basil")
    expect(listed(page).nth(1)).to_have_text(f"“{HTML}” also means “basil”")
    page.get_by_label("Asked").fill(HTML)
    enter(page.get_by_label("Stored", exact=True), "basil")
    expect(page.locator("#view .note")).to_contain_text("Yes.")

    enter(page.locator("#rule-min_similarity"), "0,9")
    says(page, "notice", "Saved: Similarity")
    page.get_by_label("Forgive typos").uncheck()
    says(page, "notice", "Saved: Forgive typos")
    assert (dishes.info().min_similarity, dishes.info().typos) == (0.9, False)
    undo(page)
    expect(page.get_by_label("Forgive typos")).to_be_checked()
    open_tab(page, "Search")
    shows(page, "Stir-fry")


def test_the_lexicon_is_edited_a_concept_at_a_time(page, url, db):
    cakes = db.create_collection("mine")
    cakes.insert(numbered([["almond"], ["flour"]]))
    page.goto(f"{url}/?collection=mine&view=lexicon&element=nut")
    press(page, "Add a concept")
    cakes.set_lexicon([{"name": "theirs"}])
    page.get_by_label("Name", exact=True).fill("almond")
    page.get_by_role("combobox", name="A kind of").fill("nut")
    press(page, "Save the concept")
    expect(listed(page)).to_have_text(["almonda kind of nut", "theirs"])
    press(page, "Edit theirs")
    add(page, "almond", to="A kind of")
    add(page, "nut", to="Also called")
    press(page, "Save the concept")
    says(page, "view", "A kind of: runs in a cycle")
    press(page, "Cancel")
    press(page, "Remove almond")
    expect(listed(page)).to_have_text(["theirs"])
    undo(page)
    expect(listed(page)).to_have_count(2)
    open_tab(page, "Search")
    shows(page, "Set 0")


def test_a_set_is_shown_in_full_deleted_and_restored(page, url, db):
    stored = {"id": "..", "elements": [f"e{n}" for n in range(400)], "metadata": {HTML: 2**63 + 1}}
    mine = db.create_collection("mine")
    mine.insert([*numbered([["a"]] * 21), stored])
    page.goto(f"{url}/?collection=mine&view=sets")
    press(page, "Show more")
    expect(listed(page)).to_have_count(22)
    enter(page.get_by_label("Id", exact=True), "absent")
    says(page, "view", "There is no set “absent”")
    page.go_back()
    enter(page.get_by_label("Id", exact=True), "..")
    expect(page.locator("#view .pill")).to_have_count(400)
    says(page, "view", f"{HTML}{2**63 + 1}")
    press(page, "Delete…")
    agree(page, "Delete the set")
    says(page, "view", "21 sets")
    undo(page)
    expect(page.locator("#view .pill")).to_have_count(400)
    assert mine.get("..").model_dump() == stored


def test_renaming_and_deleting_ask_first(page, url, db):
    db.create_collection("mine").insert(numbered([["a"]]))
    page.goto(f"{url}/?collection=mine&view=settings")
    press(page, "Rename…")
    enter(page.get_by_label("New name"), "odd")
    says(page, "ask-dialog", "There is already a collection called odd")
    enter(page.get_by_label("New name"), "ours")
    says(page, "notice", "Renamed mine to ours")
    assert db.collection("ours").info().count == 1
    undo(page)
    expect(page).to_have_url(re.compile("collection=mine"))
    expect(page.locator("#view[aria-busy=false]")).to_be_visible()
    press(page, "Delete…")
    enter(page.get_by_label("Type its name"), "min")
    assert db.collection("mine").info().count == 1
    enter(page.get_by_label("Type its name"), "mine")
    says(page, "notice", "Deleted mine")
    assert "mine" not in [info.name for info in db.collections()]


def test_a_search_is_saved_opened_removed_and_restored(page, url, db):
    mine = db.create_collection("mine")
    mine.insert(
        {"id": n, "elements": list(held), "metadata": {"n": n}}
        for n, held in enumerate(["ab", "ac", "a", "abd"])
    )
    mine.save_search("from code", ["a"], min_overlap=1)
    asked = 'element=a&choice=["must","b","c"]&choice=["prefer","c"]&filter=["n","lt",3]'
    page.goto(f"{url}/?collection=mine&{asked}")
    shows(page, "Set 1", "Set 0")
    press(page, "Save this search")
    enter(page.get_by_label("Name", exact=True), "a/b")
    says(page, "notice", "Saved the search “a/b”")
    assert [found.id for found in mine.match(["a", "c"], metadata={"n": 1}).searches] == [
        "a/b",
        "from code",
    ]

    page.goto(f"{url}/?collection=mine&view=searches")
    expect(listed(page)).to_contain_text(
        ["contains a, b or c (a must), c (preferred) · n < 3", "only code can run"]
    )
    press(page, "Remove a/b")
    expect(listed(page)).to_have_count(1)
    undo(page)
    page.get_by_role("link", name="a/b").click()
    shows(page, "Set 1", "Set 0")
