"""An upload loses nothing unasked, is stored once, and can be cleared away if it is cut short."""

import io
import json
import zipfile

import pytest
from playwright.sync_api import expect

from support import CORPORA, needs_corpora

from .browsing import add, agree, drop, press, says, shows

BASKETS = '["x", "y"]\n["z"]\n'
DISHES = "id,elements,course\nkheer,rice|milk,pudding\nnaan,flour|ghee,bread\n"
KHEER = {"id": "kheer", "elements": ["rice"], "metadata": {"course": "dessert", "state": "Bihar"}}


def choose(page, files):
    press(page, "Add a file")
    page.locator("#file").set_input_files(
        [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
    )


def into(page, name, mode="Add to one"):
    page.get_by_text(mode).click()
    page.get_by_label("Into").select_option(name)
    says(page, "preview", f"In {name} this would be")


def lose_a_reply(page):
    def lose(route):
        assert route.fetch().ok
        route.abort()

    page.route("**/page/index?*", lose, times=1)


@needs_corpora
def test_a_bakerys_baskets_are_tokens_and_its_warning_is_in_view(page, url, db):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(url)
    choose(page, {"bakery.csv": (CORPORA / "user_files" / "BreadBasket_DMS.csv").read_bytes()})
    page.get_by_label("Id columns: Transaction").check()
    page.get_by_label("Element column: Item").check()
    expect(page.get_by_text("'NONE' is an element")).to_be_in_viewport(ratio=1)
    says(page, "kind-reason", "fixed list")
    press(page, "Index 9,531 sets")
    says(page, "notice", "9,531 added")
    add(page, "Coffee", "Bread")
    says(page, "summary", "852")


@pytest.mark.parametrize("size", [(1280, 800), (390, 844)])
def test_warnings_are_in_view_wherever_index_is(page, url, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    page.goto(url)
    drop(page, "wide.csv", "id,elements,a,b,c,d,e\n1,red hat|NONE,p,q,r,s,t\n2,y,p,q,r,s,t\n")
    warning = page.get_by_text("'NONE' is an element")
    expect(warning).to_be_in_viewport(ratio=1)
    page.get_by_label("No header row").scroll_into_view_if_needed()
    expect(warning).to_be_in_viewport(ratio=1)
    expect(page.locator("#start-upload")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(
    ("choice", "told", "elements", "metadata"),
    [
        (None, "1 replaced", ["rice", "milk"], {"course": "pudding", "state": "Bihar"}),
        ("Keep them", "0 replaced, 1 kept as stored", ["rice"], KHEER["metadata"]),
        ("Overwrite them", "1 replaced", ["rice", "milk"], {"course": "pudding"}),
    ],
)
def test_adding_names_the_ids_that_exist_and_asks(page, url, db, choice, told, elements, metadata):
    (mine := db.create_collection("mine")).insert([KHEER])
    page.goto(url)
    drop(page, "more.csv", DISHES)
    into(page, "mine")
    press(page, "Index 2 sets")
    says(page, "ask-dialog", "mine already has 1 of the file's ids: 'kheer'.")
    assert [one.elements for one in mine.iter_sets()] == [["rice"]]
    if choice:
        page.get_by_label(choice).check()
    agree(page, "Add the file")
    says(page, "notice", f"mine: 1 added, {told}.")
    assert (mine.get("kheer").elements, mine.get("kheer").metadata) == (elements, metadata)
    assert mine.get("naan").metadata == {"course": "bread"}


def test_an_id_that_is_taken_after_the_preview_is_named_too(page, url, db):
    mine = db.create_collection("mine")
    page.goto(url)
    drop(page, "more.csv", DISHES)
    into(page, "mine")
    mine.insert([KHEER])
    press(page, "Index 2 sets")
    says(page, "upload-warnings", "Nothing was loaded.")
    says(page, "upload-warnings", "'kheer'")
    assert [one.elements for one in mine.iter_sets()] == [["rice"]]


@pytest.mark.parametrize(
    ("mode", "told", "count"),
    [
        (None, "2 added, 0 replaced", 2),
        ("Add to one", "2 added, 0 replaced", 3),
        ("Replace one's sets", "1 added, 1 replaced", 2),
    ],
)
def test_an_upload_that_is_sent_again_is_stored_once(page, url, db, mode, told, count):
    def send(label):
        press(page, label)
        if mode == "Replace one's sets":
            agree(page, "Replace them")

    if mode:
        db.create_collection("mine").insert([{"id": 1, "elements": ["old"]}])
    page.goto(url)
    drop(page, "mine.jsonl", BASKETS)
    if mode:
        into(page, "mine", mode)
    lose_a_reply(page)
    send("Index 2 sets")
    says(page, "upload-problem", "may have been loaded")
    stored = db.collection("mine").search([])
    send("Send it again")
    says(page, "notice", f"mine: {told}.")
    again = db.collection("mine").search([])
    assert (again.total, again.version) == (count, stored.version)

    page.reload()  # The page then knows nothing of that upload.
    drop(page, "copy.jsonl", BASKETS)
    into(page, "mine")
    press(page, "Index 2 sets")
    says(page, "ask-dialog", "has been loaded into mine before")


def test_an_interrupted_load_is_discarded_though_its_name_has_been_taken_since(page, url, db):
    left = {"mine.loading-0a1b2c", "mine.enfold-incoming-0a1b2c3d"}
    for name in ("mine", *left):
        db.create_collection(name).insert([{"id": 1, "elements": ["a"]}])
    page.goto(f"{url}/?collection=mine")
    for name in left:
        page.locator("#collection").select_option(name)
        press(page, "Discard it")
        agree(page, "Discard")
        says(page, "notice", "The load into mine is discarded.")
        shows(page, "Set 1")
    assert [one.name for one in db.collections() if "mine" in one.name] == ["mine"]


def test_an_interrupted_load_is_discarded_or_goes_with_the_next(page, url, db):
    for name in ("mine.loading-0a1b2c", "other.loading-0a1b2c"):
        db.create_collection(name)
    page.goto(f"{url}/?collection=other")
    press(page, "Discard it")
    agree(page, "Discard")
    expect(page.locator("#collection")).to_have_value("dishes")
    drop(page, "mine.jsonl", BASKETS)
    press(page, "Index 2 sets")
    says(page, "notice", "mine: 2 added")
    assert [one.name for one in db.collections() if ".loading" in one.name] == []


def zipped(name, text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


def test_all_of_several_archives_are_read(page, url, db):
    page.goto(url)
    choose(page, {f"{n}.zip": zipped("s.jsonl", json.dumps([n])) for n in ("may", "june")})
    press(page, "Index 2 sets")
    says(page, "notice", "may: 2 added")
    assert [one.elements for one in db.collection("may").iter_sets()] == [["may"], ["june"]]

    choose(page, {f"{n}.zip": zipped(f"{n}.md", "Bake bread.") for n in ("ada", "bo")})
    lose_a_reply(page)
    press(page, "Index 2 documents")
    press(page, "Send it again")
    says(page, "notice", "ada: 2 added")
    assert [one.id for one in db.collection("ada").iter_sets()] == ["ada.md", "bo.md"]


def test_a_refused_field_is_named_by_its_label(page, url):
    page.goto(url)
    drop(page, "mine.jsonl", BASKETS)
    page.get_by_text("Read it another way").click()
    page.get_by_label("Between columns").fill("two")
    expect(page.locator("#upload-problem")).to_have_text(
        "“Between columns”: must be one character other than a quote, or tab, space or newline"
    )
