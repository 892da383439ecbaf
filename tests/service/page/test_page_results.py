"""What the list of hits keeps: exclusions, the reader's place, and all its hits in copied code."""

import contextlib
import io
import json
import subprocess

import pytest
from playwright.sync_api import expect

from .browsing import press, says, shows

ITALIAN = 'filter=["cuisine","is","italian"]'


def test_removing_the_filters_keeps_what_is_left_out(page, url):
    page.goto(f"{url}/?element=butter&exclude=scallops&{ITALIAN}")
    says(page, "after", "Without them, 1 set would match.")
    press(page, "Remove the filters")
    shows(page, "Omelette")
    says(page, "applied", "without scallops")


def test_no_remedy_drops_an_allergen_or_a_diet(page, url, db):
    foods = db.create_collection("foods", kind="text", preset="ingredients")
    foods.insert([{"id": "Satay", "elements": ["rice", "peanuts", "chicken"]}])
    page.goto(f"{url}/?collection=foods&element=rice&element=chicken&exclude=peanut&diet=vegan")
    says(page, "after", "Every match holds something that you leave out")
    remedies = page.locator("#results[aria-busy=false] #after button")
    expect(remedies).to_have_text(["Allow 1 missing", "Match more loosely", "Show the closest"])
    for remedy in remedies.all_inner_texts():
        remedies.filter(has_text=remedy).click()
        shows(page)
        assert "exclude=peanut&diet=vegan" in page.url


def test_documents_keep_their_exclusions_and_name_their_preferences(page, url, db):
    texts = {"both": "We use Python and Spark.", "java": "Python and Java.", "one": "Only Python."}
    db.create_collection("jobs", kind="document").insert(
        {"id": id, "text": text, "metadata": {"team": id}} for id, text in texts.items()
    )
    asked = 'element=Python&choice=["prefer","Spark"]&exclude=Java&strict=true'
    page.goto(f'{url}/?collection=jobs&{asked}&filter=["team","is","java"]')
    press(page, "Remove the filters")
    shows(page, "both", "one")
    expect(page.locator(".hit[data-id=both] .preferred bdi")).to_have_text("Spark")
    expect(page.locator(".hit .preferred")).to_have_count(1)


def run_python(page):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(page.locator("#snippet").inner_text(), {})
    return printed.getvalue()


def test_copied_code_gives_every_hit_or_says_how_to_get_more(page, url):
    page.goto(f"{url}/?collection=many")
    says(page, "summary", "25 of 25")
    assert run_python(page) == f"{list(map(str, range(25)))}\n"
    page.get_by_text("curl", exact=True).click()
    says(page, "snippet", "# Gives the first 10 hits. For more, raise limit")
    raised = page.locator("#snippet").inner_text().replace('"limit": 10', '"limit": 25')
    assert len(json.loads(subprocess.check_output(["bash", "-c", raised]))["hits"]) == 25

    page.goto(f"{url}/?collection=many&element=a&closest=true")
    says(page, "snippet", "limit=10,  # Raise it for more hits.")
    assert run_python(page) == f"{list(map(str, range(10)))}\n"


def reload_and_go_back(page):
    page.reload()
    says(page, "view", "Set 22")
    page.go_back()


WAYS_BACK = {
    "link": lambda page: page.get_by_role("link", name="Back to the hits").click(),
    "browser": lambda page: page.go_back(),
    "reload": reload_and_go_back,
}


@pytest.mark.parametrize(
    ("view", "way"),
    [*(("search", way) for way in WAYS_BACK), ("sets", "browser"), ("sets", "reload")],
)
def test_back_from_an_opened_set_keeps_the_pages_and_the_place(page, url, view, way):
    page.set_viewport_size({"width": 1280, "height": 500})
    page.goto(f"{url}/?collection=many&view={view}")
    rows = page.locator("li:visible:has([data-set])")
    for shown in (10, 20) if view == "search" else (20,):
        expect(rows).to_have_count(shown)
        press(page, "Show more")
    row = rows.filter(has_text="Set 22")
    row.evaluate("node => node.scrollIntoView({block: 'end'})")
    top = row.bounding_box()["y"]
    row.get_by_role("link").click()
    says(page, "view", "id 22")
    WAYS_BACK[way](page)
    expect(row if view == "search" else row.get_by_role("link")).to_be_focused()
    expect(rows).to_have_count(25)
    assert abs(row.bounding_box()["y"] - top) < 2
