"""The search page, in real Chromium against a real service."""

import contextlib
import io
import json
import re
import subprocess

from playwright.sync_api import expect

import enfold
from live import service
from support import numbered

from .browsing import (
    DISHES,
    HTML,
    ODD,
    add,
    add_filter,
    chips,
    enter,
    enter_key,
    press,
    says,
    shows,
)


def test_a_forgiving_search_shows_its_pairings_and_its_stages(page, url, db):
    page.goto(url)
    shows(page, *DISHES)
    add(page, "tomatos", "basil")
    shows(page, "Caprese", "Bruschetta")
    reply = db.collection("dishes").search(["tomatos", "basil"], explain=True)
    similarity = 1 - reply.hits[0].matches[0].distance
    first = page.locator(".hit").first
    expect(first.locator(".pairing")).to_have_text(
        [f"tomatos → tomatoes{similarity:.2f}×", "basil"]
    )
    expect(first.locator(".others")).to_contain_text("mozzarella")
    stages = [reply.stats.sets, reply.stats.prefiltered, reply.stats.dominated, reply.total]
    expect(page.locator(".funnel strong")).to_have_text(list(map(str, stages)))
    expect(page.locator("#picture rect.outer")).to_have_count(4)
    expect(page.locator("#picture rect.inner")).to_have_count(2)
    press(page, "Show the code of Bruschetta")
    expect(page.locator("#picture rect.outer")).to_have_count(3)

    page.get_by_role("slider").fill("0.95")
    expect(first.locator(".closeness")).to_have_text("words")
    press(page, "Narrow down")
    page.get_by_label("Also match by words").uncheck()
    shows(page)
    expect(page.locator("#notes")).to_contain_text(
        "No set has “tomatos”. The nearest is “tomatoes”"
    )
    press(page, "Search for that")
    shows(page, "Caprese", "Bruschetta")


def test_both_directions_with_some_missing(page, url):
    page.goto(url)
    add(page, "eggs, butter")
    shows(page, "Omelette")
    page.get_by_text("can be made from these").click()
    shows(page)
    press(page, "Allow 1 missing")
    shows(page, "Omelette", "Seared scallops")
    expect(page.locator(".missing bdi")).to_have_text(["salt", "scallops"])
    expect(page.locator("#picture rect.over")).to_have_count(1)
    press(page, "Allow one fewer missing")
    add(page, "salt", to="Staples")
    shows(page, "Omelette")


def test_a_wrong_pairing_is_ruled_out_and_undone(page, url, db):
    page.goto(f"{url}/?collection=dishes&element=scallion")
    shows(page, "Stir-fry", "Seared scallops")
    press(page, "Rule out: scallion is not scallops")
    shows(page, "Stir-fry")
    press(page, "Undo scallion is not scallops")
    shows(page, "Stir-fry", "Seared scallops")
    page.go_back()
    shows(page, "Stir-fry")
    dishes = db.collection("dishes")
    assert dishes.info().never_match == []


def test_filters_narrow_and_the_address_holds_it_all(page, url):
    page.goto(f"{url}/?collection=dishes&element=tomatoes")
    press(page, "Narrow down")
    add_filter(page, "year", "gte", "1900")
    shows(page, "Caprese", "Stir-fry")
    add(page, "basil", to="Without")
    shows(page, "Stir-fry")
    press(page, "cuisine chinese")
    page.reload()
    shows(page, "Stir-fry")
    applied = ["without basil×", "year ≥ 1900×", "cuisine is chinese×"]
    expect(page.locator("#applied .pill")).to_have_text(applied)
    page.go_back()
    page.go_back()
    shows(page, "Caprese", "Stir-fry")


def test_a_filter_keeps_the_type_and_the_digits_of_its_value(page, url):
    page.goto(f"{url}/?collection=odd")
    press(page, f"big {2**63 + 1}")
    shows(page, HTML)
    press(page, "Remove big")
    press(page, "Narrow down")
    page.get_by_label("Field", exact=True).focus()
    expect(page.locator("#filter-fields option")).to_have_count(3)
    add_filter(page, "code", "is", "7")
    shows(page, "..")


def test_by_keyboard_alone(page, url):
    page.goto(url)
    shows(page, *DISHES)
    expect(page.locator("#elements-input")).to_be_focused()
    page.keyboard.type("mozz")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_contain_text("mozzarella")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    shows(page, "Caprese")
    page.keyboard.press("Backspace")
    page.keyboard.type("scallion\n")
    shows(page, "Stir-fry", "Seared scallops")
    wrong = page.get_by_role("button", name="Rule out: scallion is not scallops")
    for _ in range(24):
        if not wrong.evaluate("field => field === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    shows(page, "Stir-fry")
    for key in ("/", "Shift+Tab", "Shift+Tab", "Shift+Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("relation=within"))


def test_what_looks_like_html_stays_text(page, url):
    page.goto(f"{url}/?collection=odd")
    page.locator("#elements-input").fill("<img")
    page.get_by_role("listbox").get_by_text(HTML).click()
    add(page, "salt, coarse", "<script>document.title='owned'</script>")
    enter(page.get_by_label("May be missing"), "1")
    shows(page, HTML)
    expect(chips(page)).to_have_text([HTML, "salt, coarse", re.compile("^<script>")])
    expect(page.locator(".pairing")).to_have_text([HTML, "salt, coarse"])
    expect(page.locator(".tag").first).to_have_text(f"{HTML} {HTML}")
    expect(page.locator("#picture h3")).to_contain_text(HTML)
    assert page.locator("main img, main script").count() == 0 and page.title() != "owned"
    page.goto(f"{url}/?collection=<h1>x")
    expect(page.get_by_role("heading", level=2)).to_contain_text("no collection called “<h1>x”")


def test_the_code_that_it_shows_runs_and_finds_the_same(page, url):
    page.goto(f"{url}/?collection=odd")
    add(page, *ODD)
    press(page, f"big {2**63 + 1}")
    expect(page.locator("#snippet")).to_contain_text("filter")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(page.locator("#snippet").inner_text(), {})
    assert printed.getvalue() == f"{[HTML]}\n"
    page.get_by_text("curl", exact=True).click()
    curl = page.locator("#snippet").inner_text()
    [hit] = json.loads(subprocess.check_output(["bash", "-c", curl]))["hits"]
    assert [match["stored"] for match in hit["matches"]] == ODD


def test_more_hits_and_another_collection(page, url):
    page.goto(url)
    page.get_by_label("Collection", exact=True).select_option("many")
    for count in (10, 20):
        shows(page, *(f"Set {number}" for number in range(count)))
        press(page, "Show more")
    shows(page, *(f"Set {number}" for number in range(25)))
    expect(page.get_by_role("button", name="Show more")).to_have_count(0)


def test_vectors(page, url):
    page.goto(f"{url}/?collection=points")
    add(page, "0, 0.125")
    shows(page, "Set 0")
    expect(page.locator(".pairing")).to_have_text("(0, 0.125) → #0 (0, 0)0.125")
    expect(page.locator(".scatter .point")).to_have_count(3)
    page.get_by_role("slider").fill("0.5")
    shows(page, "Set 0", "Set 1")
    add(page, "(9,9), (8,8)")
    expect(chips(page)).to_have_text(["(0, 0.125)", "(9, 9)", "(8, 8)"])
    press(page, "Show the closest")
    shows(page, "Set 0")
    add(page, "1 2 3")
    expect(page.get_by_role("alert")).to_contain_text("has 3 numbers, and must have 2")


def test_a_slow_reply_says_so_and_never_replaces_a_newer_one(page, url):
    held = []
    page.goto(url)
    shows(page, *DISHES)
    page.route("**/containment/search", lambda route: held.append(route), times=1)
    add(page, "butter")
    expect(page.get_by_text("Searching…")).to_be_visible()
    add(page, "eggs")
    shows(page, "Omelette")
    held[0].continue_()
    page.get_by_text("curl", exact=True).click()
    shows(page, "Omelette")


def test_a_service_that_is_down_can_be_tried_again(page, url):
    page.goto(url)
    shows(page, *DISHES)
    page.route("**/containment/search", lambda route: route.abort(), times=1)
    add(page, "bread")
    expect(page.get_by_role("alert")).to_contain_text("enfold serve is still running")
    press(page, "Try again")
    shows(page, "Bruschetta")


def test_on_a_phone(page, url):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{url}/?collection=odd&element={'long' * 40}&element=plain&max_missing=1")
    press(page, "Narrow down")
    press(page, "Show the code of ..")
    expect(page.locator(".hit figure")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_with_keys(page, tmp_path):
    with service(tmp_path, api_key="full-secret", read_key="read-secret") as url:
        with enfold.connect(url, key="full-secret") as db:
            db.create_collection("c").insert(numbered([["a"], ["b"]]))
        page.goto(f"{url}/?element=a")
        enter_key(page, "wrong")
        expect(page.get_by_text("did not accept that key")).to_be_visible()
        enter_key(page, "read-secret")
        shows(page, "Set 0")
        page.reload()
        expect(page.locator("#picture figure")).to_be_visible()
        page.locator("#open-key").click()
        enter_key(page, "read-secert")
        says(page, "key-problem", "did not accept that key")
        page.reload()
        shows(page, "Set 0")

        press(page, "Add a file")
        lines = {"name": "tags.jsonl", "mimeType": "", "buffer": b'["a", "b"]\n["c"]\n'}
        page.locator("#file").set_input_files(lines)
        expect(page.get_by_text("Your key only reads")).to_be_visible()
        enter_key(page, "full-secret")
        press(page, "Index 2 sets")
        shows(page, "Set 1", "Set 2")
        assert "secret" not in page.url + page.content()
