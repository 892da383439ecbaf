"""Sentences, diets and allergens on the page, and the preset that a file of foods gets."""

from playwright.sync_api import expect

from .browsing import DISHES, add, chips, drop, open_tab, press, says, shows


def test_a_sentence_becomes_chips_and_a_diet_is_one_press(page, url, db):
    foods = db.create_collection("foods", kind="text", preset="ingredients")
    foods.insert({"id": id, "elements": held} for id, (_, _, held) in DISHES.items())
    foods.insert([{"id": "Salsa", "elements": ["tomatoes", "basil", "zorblax"]}])
    page.goto(f"{url}/?collection=foods")
    add(page, "tomatoes and basil without dary")
    expect(chips(page)).to_have_text(["tomatoes", "basil"])
    says(page, "applied", "without dairy")
    shows(page, "Bruschetta", "Salsa")
    expect(page.locator(".hit .unchecked bdi")).to_have_text(["zorblax"])

    page.locator("#diets").get_by_role("button", name="gluten").click()
    shows(page, "Salsa")
    page.goto(f"{url}/?collection=foods&element=salt")
    press(page, "vegan")
    expect(page.locator("#diet-vegan")).to_have_attribute("aria-pressed", "true")
    shows(page)

    open_tab(page, "Rules")
    page.locator("#never_exclude-0").fill("vegan")
    page.locator("#never_exclude-1").fill("mozzarella")
    page.locator("#never_exclude-submit").click()
    says(page, "notice", "“vegan” spares “mozzarella”")
    open_tab(page, "Search")
    shows(page, "Caprese")


def test_a_file_of_foods_gets_their_preset(page, url, db):
    page.goto(url)
    drop(page, "pantry.csv", 'id,elements\na,"walnuts, rice, leeks"\nb,"cheddar, honey, oats"\n')
    says(page, "preset-reason", "look like ingredients")
    page.locator("#start-upload").click()
    expect(page.locator("#diet-vegan")).to_be_visible()
    assert db.collection("pantry").info().lexicons == ["food"]
