"""The search page, in real Chromium against a real service."""

import contextlib
import io
import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

import enfold
from live import service
from support import numbered, require

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
DISHES = {
    "Caprese": ("italian", 1950, ["tomatoes", "mozzarella", "basil", "salt"]),
    "Bruschetta": ("italian", 1500, ["tomatoes", "bread", "basil"]),
    "Stir-fry": ("chinese", 1940, ["tomatoes", "eggs", "scallions", "soy sauce"]),
    "Seared scallops": ("french", 1900, ["scallops", "butter"]),
    "Omelette": ("french", 1600, ["eggs", "butter", "salt"]),
}
HTML = """<img src=x onerror="document.title='owned'">"""
ODD = [HTML, 'it\'s $(echo) `x` \\ "quoted"', "salt, coarse"]
ORDERS = "Order;Item\n007;milk\n007;<b>eggs</b>\n008;milk\n"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "chromium")
    expect.set_options(timeout=120_000)  # A first search compiles kernels.
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with service(tmp_path_factory.mktemp("data")) as url, enfold.connect(url) as db:
        db.create_collection("dishes", kind="text").insert(
            {"id": id, "elements": elements, "metadata": {"cuisine": cuisine, "year": year}}
            for id, (cuisine, year, elements) in DISHES.items()
        )
        db.create_collection("odd").insert(
            [
                {"id": HTML, "elements": ODD, "metadata": {HTML: HTML, "big": 2**63 + 1}},
                {"id": "..", "elements": ["plain", "1,000"], "metadata": {"code": "7"}},
            ]
        )
        db.create_collection("many").insert(numbered([["a"]] * 25))
        points = db.create_collection("points", kind="vector", max_distance=0.25)
        points.insert(numbered([[[0, 0], [1, 1], [2, 0]], [[0, 0.5], [3, 3]]]))
        yield url


@pytest.fixture
def db(url):
    with enfold.connect(url) as database:
        yield database


@pytest.fixture
def page(browser):
    """It must raise no error, break no rule of its policy, and ask nothing of another origin."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(120_000)
    page, faults, origins = context.new_page(), [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    context.close()
    assert faults == [] and len(origins) == 1


def add(page, *elements, to="Elements"):
    for element in elements:
        page.get_by_role("combobox", name=to, exact=True).fill(element)
        page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def shows(page, *titles):
    expect(page.locator("#results[aria-busy=false]")).to_be_visible()
    expect(page.locator("#results[aria-busy=false] .hit > .heading h3")).to_have_text(list(titles))


def chips(page):
    return page.locator("#elements .pill bdi")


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
    expect(first.locator(".closeness")).to_have_text(f"words {similarity:.2f}")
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
    press(page, "Narrow down")
    add(page, "salt", to="Staples")
    shows(page, "Omelette")


def test_a_wrong_pairing_is_ruled_out_undone_and_saved(page, url, db):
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

    dishes.update(never_match=[["saved", "meanwhile"]])
    press(page, "Save for every search")
    expect(page.get_by_text("Saved in the collection")).to_be_visible()
    shows(page, "Stir-fry")
    saved = dishes.info().never_match
    dishes.update(never_match=[])
    assert saved == [["saved", "meanwhile"], ["scallion", "scallops"]]


def add_filter(page, field, operator, value):
    page.get_by_label("Field").fill(field)
    page.get_by_label("Comparison").select_option(operator)
    page.get_by_label("Value").fill(value)
    press(page, "Add filter")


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
    for _ in range(12):
        if not wrong.evaluate("field => field === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    shows(page, "Stir-fry")
    for key in ("/", "Shift+Tab", "Shift+Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("relation=within"))


def test_what_looks_like_html_stays_text(page, url):
    page.goto(f"{url}/?collection=odd")
    page.locator("#elements-input").fill("<img")
    page.get_by_role("listbox").get_by_text(HTML).click()
    add(page, "salt, coarse", "<script>document.title='owned'</script>")
    page.get_by_label("May be missing").fill("1")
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
    expect(page.locator(".pairing")).to_have_text("#0 → #00.125")
    expect(page.locator(".scatter .point")).to_have_count(3)
    page.get_by_role("slider").fill("0.5")
    shows(page, "Set 0", "Set 1")
    add(page, "[[9, 9], [8, 8]]")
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


def drop(page, name, content):
    make = """([name, content]) => {
        const data = new DataTransfer();
        data.items.add(new File([content], name));
        return data;
    }"""
    page.dispatch_event(
        "body", "drop", {"dataTransfer": page.evaluate_handle(make, [name, content])}
    )


def test_from_no_collection_to_a_search_of_a_dropped_file(page, tmp_path):
    with service(tmp_path) as url, enfold.connect(url) as db:
        page.goto(url)
        expect(page.get_by_text("Drop a file of baskets")).to_be_visible()
        drop(page, "My Orders.csv", ORDERS)
        expect(page.locator("#preview .note")).to_contain_text("columns 'Order', 'Item'")
        page.get_by_label("Id columns").fill("Order")
        page.get_by_label("Element column").fill("Price")
        expect(page.get_by_role("alert")).to_contain_text(re.compile(r"^My Orders\.csv: .*'Price'"))
        expect(page.locator("#start-upload")).to_be_disabled()
        page.get_by_label("Element column").fill("Item")
        expect(page.locator("#preview .pill")).to_have_text(["milk", "<b>eggs</b>", "milk"])
        assert db.collections() == []
        press(page, "Index 2 sets")
        shows(page, "Set 007", "Set 008")
        add(page, "<b>eggs</b>")
        shows(page, "Set 007")
        assert db.collection("my-orders").get("007").elements == ["milk", "<b>eggs</b>"]


def enter_key(page, key):
    page.get_by_role("dialog").get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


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

        press(page, "Add a file")
        lines = {"name": "tags.jsonl", "mimeType": "", "buffer": b'["a", "b"]\n["c"]\n'}
        page.locator("#file").set_input_files(lines)
        expect(page.get_by_text("Your key only reads")).to_be_visible()
        enter_key(page, "full-secret")
        press(page, "Index 2 sets")
        shows(page, "Set 1", "Set 2")
        assert "secret" not in page.url + page.content()
