"""The search's options on the page, and what it says of a query that cannot work."""

import json
import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from .browsing import DISHES, add, add_filter, chips, enter, press, says, shows, undo


def test_a_chip_takes_alternatives_and_becomes_a_must_or_a_preference(page, url):
    page.goto(f"{url}/?element=tomatoes&element=bread")
    shows(page, "Bruschetta")
    press(page, "Options of bread")
    add(page, "eggs", to="Alternatives")
    shows(page, "Bruschetta", "Stir-fry")
    press(page, "Allow one more missing")
    shows(page, "Bruschetta", "Stir-fry", "Caprese", "Omelette")
    page.get_by_text("A must", exact=True).click()
    shows(page, "Bruschetta", "Stir-fry", "Omelette")
    page.reload()
    shows(page, "Bruschetta", "Stir-fry", "Omelette")
    press(page, "Options of bread or eggs")
    page.get_by_text("Preferred", exact=True).click()
    shows(page, "Bruschetta", "Stir-fry", "Caprese")
    expect(page.locator(".hit .preferred bdi")).to_have_text(["bread or eggs"] * 2)
    expect(page.locator("#picture figure")).to_be_visible()


def test_facets_are_pressed_and_hits_are_sorted(page, url):
    page.goto(url)
    facets = page.locator("#facets[aria-busy=false]")
    cuisines = facets.get_by_role("group", name="cuisine").get_by_role("button")
    expect(cuisines).to_have_text(["french 2", "italian 2", "chinese 1"])
    page.get_by_label("Order", exact=True).select_option("-year")
    shows(page, "Caprese", "Stir-fry", "Seared scallops", "Omelette", "Bruschetta")
    cuisines.first.click()
    shows(page, "Seared scallops", "Omelette")
    cuisines.last.click()
    shows(page, "Stir-fry", "Seared scallops", "Omelette")
    cuisines.first.click()
    shows(page, "Stir-fry")
    press(facets, "eggs 1")
    expect(chips(page)).to_have_text(["eggs"])


def test_a_fridge_says_what_is_missing_and_what_one_thing_would_gain(page, url):
    page.goto(f"{url}/?relation=within&element=eggs&element=tomatoes&element=basil")
    shows(page)
    expect(page.locator("#gains button")).to_have_text(["bread +1"])
    press(page, "Show the closest")
    shows(page, "Bruschetta", "Caprese", "Stir-fry", "Omelette")
    expect(page.locator(".hit").first.locator(".missing")).to_have_text("missingbread")
    expect(page.locator(".pairing .reason")).to_have_count(0)  # All that is paired is equal.
    press(page, "Back to true matches")
    press(page, "Add bread to get 1 more")
    shows(page, "Bruschetta")
    page.get_by_text("contains all of these").click()
    press(page, "Drop eggs to get 1 more")
    shows(page, "Bruschetta")


def test_a_staple_shows_its_pairing_which_can_be_ruled_out(page, url):
    page.goto(f"{url}/?relation=within&element=eggs&element=salt")
    add(page, "buter", to="Staples")
    shows(page, "Omelette")
    expect(page.locator("#more")).to_be_hidden()
    expect(page.locator(".staple")).to_contain_text("buter → butter")
    press(page, "Rule out: buter is not butter")
    shows(page)


def test_a_wrong_filter_or_exclusion_is_named_and_mended(page, url):
    filters = [["Cuisine", "is", "Italian"], ["year", "gt", 2000]]
    address = urlencode([("element", "basil"), *(("filter", json.dumps(one)) for one in filters)])
    page.goto(f"{url}/?{address}&sort=yaer")
    says(page, "after", "The filters leave no setWithout them, 2 sets would match.")
    says(page, "notes", "No set's year is > “2000”. It runs from “1500” to “1950”.")
    says(page, "notes", "Order: no set has the field “yaer”")
    press(page, "Remove year")
    expect(page.locator("#notes")).not_to_contain_text("It runs from")
    says(page, "notes", "No set has the field “Cuisine”. Sets have: cuisine")
    press(page.locator("#notes"), "cuisine")
    says(page, "notes", "No set's cuisine is “Italian”. Sets have: italian")
    press(page.locator("#notes"), "italian")
    shows(page, "Caprese", "Bruschetta")

    page.goto(f"{url}/?collection=odd&exclude=plian")
    says(page, "notes", "No set has “plian”, so it leaves nothing out.")
    press(page, "Leave that out")
    says(page, "summary", "1 of 2 sets")


def test_text_that_is_left_in_a_box_is_applied(page, url):
    page.goto(url)
    shows(page, *DISHES)
    page.keyboard.type("tomatoes")
    press(page, "Narrow down")  # It moves as the text becomes a chip, and is pressed all the same.
    shows(page, "Caprese", "Bruschetta", "Stir-fry")
    page.get_by_role("combobox", name="Without").fill("bread")
    page.get_by_label("Field", exact=True).fill("cuisine")
    shows(page, "Caprese", "Stir-fry")
    page.locator("#summary").click()
    expect(page.get_by_text("not applied until")).to_be_visible()
    page.get_by_label("Value").fill("italian")
    expect(page.locator("#filter-values option")).to_have_count(3)
    page.locator("#summary").click()
    shows(page, "Caprese")
    add_filter(page, "year", "not", "1950")
    shows(page)


def test_a_suggestion_keeps_what_was_typed_before_it(page, url):
    page.goto(url)
    page.locator("#elements-input").fill("tomatos, soya sauce")
    page.get_by_role("listbox").get_by_text("soy sauce").click()
    expect(chips(page)).to_have_text(["tomatos", "soy sauce"])

    page.goto(f"{url}/?collection=odd&element=excel")
    says(page, "notes", "The nearest is “Microsoft Excel”")
    for typed, stored in (("excel", "Microsoft Excel"), ("salt, co", "salt, coarse")):
        page.locator("#elements-input").fill(typed)
        page.get_by_role("listbox").get_by_text(stored).first.click()
    expect(chips(page)).to_have_text(["excel", "Microsoft Excel", "salt, coarse"])


def test_a_similarity_is_read_as_it_was_meant_or_refused(page, url):
    page.goto(url)
    shows(page, *DISHES)
    for typed, meant in (("75", "0.75"), ("0,7", "0.7"), ("65 %", "0.65")):
        enter(page.locator("#threshold"), typed)
        expect(page).to_have_url(re.compile(f"threshold={meant}$"))
    for typed in ("7", "high", "750"):
        enter(page.locator("#threshold"), typed)
        says(page, "number-problem", f"“{typed}” is not applied")
    expect(page).to_have_url(re.compile("threshold=0.65$"))


def test_ruling_out_a_pairing_far_down_keeps_the_place(page, url):
    page.goto(f"{url}/?collection=many&element=any")
    press(page, "Show more")
    wrong = page.get_by_role("button", name="Rule out: any is not b")
    wrong.evaluate("node => node.scrollIntoView({block: 'center'})")
    above = page.locator(".hit[data-id='13']")
    top = above.bounding_box()["y"]
    wrong.click()
    shows(page, *(f"Set {number}" for number in range(21) if number != 14))
    assert abs(above.bounding_box()["y"] - top) < 2
    expect(page.locator(".hit[data-id='15']")).to_be_focused()
    undo(page)
    shows(page, *(f"Set {number}" for number in range(20)))
    assert abs(above.bounding_box()["y"] - top) < 2
