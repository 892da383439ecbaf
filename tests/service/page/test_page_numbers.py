"""Each number that can be pressed is what pressing it gives."""

import csv
import json
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import enfold
from support import CORPORA, needs_corpora

from .browsing import chips, press, says

# Stand-ins make a search find more sets than hold one spelling, and a set can have two tags.
SWEETS = [
    (["milk", "sugar", "cardamom"], "north", ["cold", "feast"]),
    (["milk", "brown sugar", "ghee"], "north", ["cold"]),
    (["milk", "sugar", "nuts"], "south", ["feast"]),
    (["milk", "rice", "powdered sugar", "cardamom"], "south", ["cold", "feast"]),
    (["milk", "ghee"], "south", ["feast"]),
    (["ghee", "sugar", "rice"], "north", ["cold"]),
    (["rice", "salt"], "north", ["cold"]),
]


def choice(*parts):
    return "choice", json.dumps(parts)


def where(field, value):
    return "filter", json.dumps([field, "is", value])


MILK, WITHIN, ONE_MISSING = ("element", "milk"), ("relation", "within"), ("max_missing", 1)
QUERIES = {
    "preferred": [MILK, choice("prefer", "cardamom"), ("exclude", "nuts")],
    "near misses": [MILK, choice("plain", "rice", "nuts"), ONE_MISSING],
    "filtered": [MILK, ("element", "sugar"), where("tags", "cold")],
    "fridge": [WITHIN, MILK, choice("prefer", "ghee"), ("assume", "salt"), ONE_MISSING],
}


@pytest.fixture(scope="module")
def sweets(url):
    with enfold.connect(url) as db:
        db.create_collection("sweets", kind="text").insert(
            {"id": id, "elements": elements, "metadata": {"region": region, "tags": tags}}
            for id, (elements, region, tags) in enumerate(SWEETS)
        )
        yield lambda *parts: f"{url}/?{urlencode([('collection', 'sweets'), *parts])}"
        db.drop_collection("sweets")


SETTLED_TOTAL = """async () => {
    const deadline = Date.now() + 120_000;
    while (document.querySelector("#workspace[hidden], #workspace [aria-busy=true]")) {
        if (Date.now() > deadline) throw new Error("The search did not end.");
        await new Promise((done) => setTimeout(done, 5));
    }
    return document.querySelector("#summary strong").textContent;
}"""


def total(page):
    """Waits inside the page, since `expect` would pause longer than a search takes."""
    return int(page.evaluate(SETTLED_TOTAL))


def press_each_number(page):
    """Gives the labels that were pressed. A number is a total or, with a +, a gain."""
    before = total(page)
    offers = page.locator("#gains button, #facets button:has(.count)")
    labels = offers.all_inner_texts()
    for place, label in enumerate(labels):
        shown, address = label.split()[-1], page.url
        offers.nth(place).dispatch_event("click")
        assert total(page) == int(shown) + before * shown.startswith("+"), label
        assert page.url != address, label
        page.evaluate("new Promise(done => { onpopstate = () => done(); history.back(); })")
        assert total(page) == before
    return labels


@pytest.mark.parametrize(
    ("query", "among"),
    [
        ("preferred", {"sugar 3", "cardamom 2", "south 2"}),
        ("near misses", {"sugar 5", "cardamom 2"}),
        ("filtered", {"feast +1", "north 2"}),
        ("fridge", {"sugar +3"}),
    ],
)
def test_every_count_is_what_pressing_it_gives(page, sweets, query, among):
    page.goto(sweets(*QUERIES[query]))
    assert among <= set(press_each_number(page))


def test_a_preferred_element_that_is_added_becomes_needed(page, sweets):
    page.goto(sweets(*QUERIES["preferred"]))
    expect(page.locator(".hit:has(.preferred)")).to_have_count(2)
    expect(page.locator(".hit .preferred bdi")).to_have_text(["cardamom"] * 2)
    press(page.locator("#facets"), "cardamom")
    expect(chips(page)).to_have_text(["milk", "cardamom"])
    expect(page.locator("#elements .prefer-chip")).to_have_count(0)


def test_a_preferred_element_that_is_paired_is_named_once(page, sweets):
    page.goto(sweets(*QUERIES["fridge"]))
    expect(page.locator(".hit[data-id='4'] .pill")).to_have_text(["milk", "preferredghee"])


@pytest.mark.parametrize(
    ("box", "query", "gives"),
    [("Elements", "preferred", 3), ("Without", "preferred", 1), ("Staples", "fridge", 5)],
)
def test_a_suggestion_says_what_choosing_it_gives(page, sweets, box, query, gives):
    page.goto(sweets(*QUERIES[query]))
    press(page, "Narrow down")
    page.get_by_role("combobox", name=box, exact=True).fill("sug")
    sugar = page.get_by_role("option").filter(has=page.get_by_text("sugar", exact=True))
    expect(sugar).to_contain_text(f"gives {gives} set")
    sugar.click()
    expect(page).to_have_url(re.compile("=sugar"))
    assert total(page) == gives


def test_an_alternative_says_what_choosing_it_gives(page, sweets):
    page.goto(sweets(MILK, ("element", "nuts")))
    press(page, "Options of nuts")
    page.get_by_role("combobox", name="Alternatives").fill("ghee")
    page.get_by_role("option").filter(has_text="gives 3 sets").first.click()
    says(page, "summary", "3 of 7 sets")


@needs_corpora
def test_the_best_purchase_is_offered_though_its_spelling_is_rare(page, url, db):
    with (CORPORA / "user_files/indian_food.csv").open(encoding="utf-8-sig") as file:
        dishes = [row["ingredients"].strip(", ").split(",") for row in csv.DictReader(file)]
    db.create_collection("indian", kind="text", preset="ingredients").insert(
        {"id": id, "elements": elements} for id, elements in enumerate(dishes)
    )
    fridge = ["peas", "garam masala", "chicken", "ghee", "onion", "curry leaves", "milk", "lemon"]
    asked = {"element": fridge, "assume": ["salt", "water", "oil", "sugar"], "max_missing": 1}
    page.goto(f"{url}/?collection=indian&relation=within&{urlencode(asked, doseq=True)}")
    before = total(page)
    press(page, "Add whole wheat flour to get 8 more")
    assert total(page) == before + 8
