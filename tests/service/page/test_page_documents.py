"""Most points here are names, which words decide, so that few tests wait for the judge."""

import csv
import io

import openpyxl
import pytest
from playwright.sync_api import expect

import enfold
from live import service

from .browsing import HTML, add, enter, enter_key, open_tab, press, says, shows, undo

FORMULA = "=1+1 is no Python."
JOBS = {
    "both": ("data", "🚜 We write **Python** &amp; more.\n\nYou know [Spark](https://x.example)."),
    "denial": ("data", "You write Python. No Spark is needed."),
    "baker": ("shop", "Bake <b>sourdough</b> bread."),
}
BOTH = "element=Python&element=Spark"


def add_jobs(db):
    jobs = db.create_collection("jobs", kind="document")
    jobs.insert(
        {"id": id, "text": text, "metadata": {"team": team}} for id, (team, text) in JOBS.items()
    )
    return jobs


@pytest.fixture
def jobs(db):
    return add_jobs(db)


def hit(page, id):
    return page.locator(f".hit[data-id='{id}']")


def has_verdicts(node, *verdicts):
    expect(node.locator(".verdicts .verdict")).to_have_text(list(verdicts))


def test_each_point_has_its_verdict_in_words_and_its_evidence_without_markup(page, url, jobs):
    page.goto(f"{url}/?collection=jobs&relation=within")
    add(page, "Python", "Spark")
    says(page, "summary", "The closest 3 of 3 documents 1 of them meets every point")
    has_verdicts(hit(page, "both"), "Met", "Met")
    has_verdicts(hit(page, "denial"), "Met", "Contradicted")
    has_verdicts(hit(page, "baker"), "Not stated", "Not stated")
    quotes = ["🚜 We write Python & more.", "You know Spark."]
    expect(hit(page, "both").locator("blockquote")).to_have_text(quotes)
    expect(hit(page, "baker").locator("blockquote")).to_have_count(0)
    expect(page.get_by_text("can be made from these")).to_be_hidden()
    expect(page.locator("#notes")).to_be_empty()

    page.get_by_text("must meet every point").click()
    shows(page, "both")
    says(page, "summary", "1 of 3 documents meets every point")
    says(page, "snippet", "max_missing=0")
    add(page, "Kubernetes")
    says(page, "after", "No document meets every point")
    expect(page.get_by_text("Match more loosely")).to_have_count(0)
    press(page, "Show the closest")
    says(page, "notes", "No document meets every point. These come closest.")


def test_a_point_with_a_comma_goes_whole_to_the_judge(page, url, db):
    flats = db.create_collection("flats", kind="document")
    flats.insert([{"id": "lease", "text": "The rent is due monthly.\fNo pets are allowed.\f"}])
    page.goto(f"{url}/?collection=flats")
    add(page, "pets, such as dogs, are allowed")
    has_verdicts(hit(page, "lease"), "Contradicted")
    expect(page.locator("blockquote")).to_have_text("No pets are allowed. (page 2)")


def test_a_hit_that_was_not_judged_says_so_and_can_be_judged(page, url, jobs):
    page.goto(f"{url}/?collection=jobs&{BOTH}&judge=1")
    has_verdicts(hit(page, "baker"), "Not judged", "Not judged")
    expect(hit(page, "baker").locator("blockquote")).to_have_text(["Bake sourdough bread."] * 2)
    hit(page, "baker").get_by_role("button", name="Judge more").click()
    has_verdicts(hit(page, "baker"), "Not stated", "Not stated")


def test_counts_follow_the_filter_and_judge_nothing(page, url, jobs):
    jobs.insert([{"id": "cook", "text": "Cook soup.", "metadata": {"team": "shop"}}])
    batches = []
    page.route("**/batch", lambda route: (batches.append(route.request), route.continue_()))
    page.goto(f"{url}/?collection=jobs&{BOTH}&strict=true")
    page.locator("#facets").get_by_role("button", name="data 2").click()
    says(page, "summary", "1 of 2 documents that pass the filters meets every point")
    expect(page.locator("#facets .tag")).to_have_text(["data", "shop +2"])
    asked = [search for batch in batches for search in batch.post_data_json["searches"]]
    assert {(search["judge"], len(search["elements"])) for search in asked} == {(0, 0)}
    page.goto(f'{url}/?collection=jobs&{BOTH}&filter=["team","is","none"]')
    says(page, "after", "The filters leave no document")


def test_a_page_that_ends_early_is_followed_and_can_be_stopped(page, url, jobs):
    held = []

    def answer(route):
        asked = route.request.post_data_json
        if asked.get("cursor"):
            held.append(route)
        elif asked["elements"]:
            early = {"hits": [], "next_cursor": "on", "judged": 7}
            warnings = [{"code": "unfinished", "message": "it ends early"}]
            route.fulfill(json=route.fetch().json() | early | {"warnings": warnings})
        else:
            route.continue_()

    page.route("**/containment/search", answer)
    page.goto(f"{url}/?collection=jobs&{BOTH}&strict=true")
    says(page, "summary", "7 read so far")
    press(page, "Stop")
    says(page, "after", "Stopped")
    held.clear()
    press(page, "Go on")
    says(page, "summary", "7 read so far")
    while not held:
        page.wait_for_timeout(10)
    held[-1].continue_(post_data=held[-1].request.post_data_json | {"cursor": None})
    shows(page, "both")
    expect(page.locator("#notes")).to_be_empty()


def test_the_whole_text_has_its_evidence_marked_and_a_way_back(page, url, jobs):
    page.goto(f"{url}/?collection=jobs&{BOTH}")
    hit(page, "both").get_by_role("link").click()
    expect(page.locator(".prose mark")).to_have_text(
        ["🚜 We write Python & more.", "You know Spark."]
    )
    expect(page.locator(".prose .verdict")).to_have_text(["Met: Python", "Met: Spark"])
    expect(page.locator(".whole-text")).to_have_text(JOBS["both"][1])
    press(page, "Mark as contradicted: Spark")
    expect(page.locator(".prose .verdict")).to_have_text(["Met: Python"])
    page.get_by_role("link", name="Back to the hits").click()
    has_verdicts(hit(page, "both"), "Met", "Contradicted")
    expect(hit(page, "both")).to_be_focused()


def test_a_verdict_is_corrected_with_one_press_and_undone(page, url, jobs):
    def mark(name, *verdicts):
        hit(page, "baker").get_by_role("button", name=name).click()
        has_verdicts(hit(page, "baker"), *verdicts)

    def stored():
        [one] = next(row for row in jobs.iter_review(["Spark"]) if row.id == "baker").points
        return one.verdict, one.by

    page.goto(f"{url}/?collection=jobs&{BOTH}")
    mark("Mark as met: Spark", "Not stated", "Met")
    assert stored() == ("met", "user")
    mark("Mark as contradicted: Spark", "Not stated", "Contradicted")
    undo(page)
    has_verdicts(hit(page, "baker"), "Not stated", "Met")
    mark("Take back", "Not stated", "Not stated")
    mark("Mark as met: Spark", "Not stated", "Met")
    undo(page)
    has_verdicts(hit(page, "baker"), "Not stated", "Not stated")
    assert stored() == ("not_stated", "words")


def test_a_key_that_only_reads_is_offered_no_correction(page, tmp_path):
    with service(tmp_path, api_key="full", read_key="reads") as url:
        with enfold.connect(url, key="full") as db:
            add_jobs(db)
        page.goto(f"{url}/?collection=jobs&{BOTH}")
        enter_key(page, "full")
        expect(page.get_by_role("button", name="Mark as")).to_have_count(12)
        page.locator("#open-key").click()
        enter_key(page, "reads")
        says(page, "open-key", "Read key")
        has_verdicts(hit(page, "both"), "Met", "Met")
        expect(page.get_by_role("button", name="Mark as")).to_have_count(0)


def downloaded(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value.suggested_filename, started.value.path().read_bytes()


def test_the_matrix_is_shown_stopped_and_downloaded(page, url, jobs):
    jobs.insert([{"id": HTML, "text": FORMULA, "metadata": {"team": "data"}}])
    page.set_viewport_size({"width": 360, "height": 700})
    page.route("**/review", lambda at: at.request.post_data_json["cursor"] or at.continue_())
    page.goto(f'{url}/?collection=jobs&{BOTH}&filter=["team","is","data"]')
    open_tab(page, "Matrix")
    says(page, "view", "Judging… 2 of 3 documents")
    press(page, "Stop")
    assert downloaded(page, "Download CSV")[0] == "jobs-review-2-of-3.csv"
    page.unroute("**/review")
    press(page, "Go on")
    says(page, "view", "3 documents. 1 meets every point.")
    expect(page.locator("tbody th")).to_have_text(["both", "denial", HTML])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    rows = list(csv.reader(io.StringIO(downloaded(page, "Download CSV")[1].decode())))
    assert rows[0] == ["id", "Python", "Python (evidence)", "Spark", "Spark (evidence)"]
    assert rows[3] == [HTML, "contradicted", f"'{FORMULA}", "not_stated", ""]
    shown = [verdict.capitalize().replace("_", " ") for row in rows[1:] for verdict in row[1::2]]
    expect(page.locator("tbody .verdict")).to_have_text(shown)
    cell = openpyxl.load_workbook(io.BytesIO(downloaded(page, "Excel")[1])).active["C4"]
    assert (cell.value, cell.data_type) == (FORMULA, "s")

    page.get_by_role("link", name="denial").click()
    press(page, "Mark as met: Spark")
    has_verdicts(page.locator("#view"), "Met", "Met")
    page.get_by_role("link", name="Back to the matrix").click()
    says(page, "view", "3 documents. 2 meet every point.")


def test_a_similarity_can_be_taken_off_again(page, url, jobs):
    page.goto(f"{url}/?collection=jobs&element=Kubernetes&view=rules")
    enter(page.locator("#rule-min_similarity"), "0.9")
    says(page, "notice", "Saved")
    assert jobs.info().min_similarity == 0.9
    undo(page)
    expect(page.locator("#rule-min_similarity")).to_have_value("")
    assert jobs.info().min_similarity is None

    enter(page.locator("#rule-min_similarity"), "0.9")
    says(page, "notice", "Saved")
    open_tab(page, "Search")
    press(page, "Match more loosely")
    expect(page.locator("#threshold")).to_have_value("0.8")
    press(page, "Take it off the collection")
    says(page, "notes", "No document meets this point")
    assert jobs.info().min_similarity is None

    press(page, "Narrow down")
    enter(page.locator("#threshold"), "0.9")
    says(page, "after", "No document is similar enough")
    enter(page.locator("#threshold"), "")
    says(page, "notes", "No document meets this point")
