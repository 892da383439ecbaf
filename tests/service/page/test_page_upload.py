"""The dialog that adds a file."""

import os
import re
import shutil
import threading
from pathlib import Path

from playwright.sync_api import expect

import enfold
from enfold.engine.collection import LocalCollection
from live import service

from .browsing import add, agree, drop, press, says, shows

ORDERS = "Order;Item\n007;milk\n007;<b>eggs</b>\n008;milk\n"
BASKETS = '["x", "y"]\n["z"]\n'


def test_from_no_collection_to_a_search_of_a_dropped_file(page, tmp_path):
    with service(tmp_path) as url, enfold.connect(url) as db:
        page.goto(url)
        expect(page.get_by_text("Drop a file of baskets")).to_be_visible()
        drop(page, "My Orders.csv", ORDERS)
        says(page, "upload-problem", "“Id columns” and “Element column”")
        says(page, "columns", "milk · <b>eggs</b>")
        expect(page.locator("#start-upload")).to_be_disabled()
        page.get_by_label("Id columns: Order").check()
        page.get_by_label("Element column: Item").check()
        press(page, "Index 2 sets")
        says(page, "notice", "my-orders: 2 added, 0 replaced.")
        add(page, "<b>eggs</b>")
        shows(page, "Set 007")
        assert db.collection("my-orders").get("007").elements == ["milk", "<b>eggs</b>"]


def test_a_file_is_added_or_replaces_but_never_merges_unasked(page, url, db):
    page.goto(url)
    drop(page, "mine.jsonl", BASKETS)
    expect(page.locator("#start-upload")).to_be_enabled()
    mine = db.create_collection("mine", aliases=[["x", "ex"]])  # The tab does not know of it.
    mine.insert({"id": id, "elements": ["old"]} for id in (1, 2, 3))
    press(page, "Index 2 sets")
    says(page, "upload-problem", "The collection mine exists")
    assert [stored.elements for stored in mine.iter_sets()] == [["old"]] * 3

    page.get_by_text("Add to one").click()
    page.get_by_label("Into").select_option("mine")
    says(page, "preview", "In mine this would be 2 added, 0 replaced.")
    press(page, "Index 2 sets")
    says(page, "notice", "mine: 2 added, 0 replaced.")
    assert (mine.get(1).elements, mine.get(4).elements) == (["old"], ["x", "y"])

    drop(page, "mine.jsonl", BASKETS)
    page.get_by_text("Replace one's sets").click()
    says(page, "preview", "0 added, 2 replaced, 3 removed")
    press(page, "Index 2 sets")
    says(page, "upload-warnings", "3 of the 5 sets of mine would go.")
    agree(page, "Replace them")
    says(page, "notice", "mine: 0 added, 2 replaced, 3 removed.")
    add(page, "ex")
    shows(page, "Set 1")


def test_the_kind_is_suggested_and_a_name_leaves_it_alone(page, url):
    page.goto(url)
    drop(page, "a.jsonl", '["olive oil", "sea salt"]\n["eggs"]\n')
    kind, name = page.get_by_label("Match elements as"), page.get_by_label("Collection name")
    expect(kind).to_have_value("text")
    name.fill("many")
    says(page, "upload-exists", "many exists")
    expect(page.locator("#start-upload")).to_be_disabled()
    name.fill("many-more")
    expect(page.locator("#start-upload")).to_be_enabled()
    expect(kind).to_have_value("text")
    drop(page, "b.jsonl", BASKETS)
    expect(kind).to_have_value("token")


def test_a_file_that_is_mended_on_disk_is_chosen_again_with_the_form_kept(page, url, db, tmp_path):
    (path := tmp_path / "orders.csv").write_text(ORDERS + "009;a;b\n")
    page.goto(url)
    press(page, "Add a file")
    page.locator("#file").set_input_files(path)
    page.get_by_label("Collection name").fill("mine")
    page.get_by_label("Id columns: Order").check()
    page.get_by_label("Element column: Item").check()
    says(page, "upload-problem", re.compile("line 5.*“Leave out bad rows”"))
    path.write_text(ORDERS + "009;a\n")
    os.utime(path, (1, 1))
    page.get_by_label("Leave out bad rows").check()
    says(page, "upload-problem", "orders.csv has changed on disk")
    page.locator("#file").set_input_files(path)
    press(page, "Index 3 sets")
    says(page, "notice", "mine: 3 added, 0 replaced.")


def test_an_unclear_dialect_is_put_right_and_a_stray_quote_costs_one_row(page, url, db):
    page.goto(url)
    drop(page, "mine.csv", "".join(f"{at},a|b\n" for at in range(20)) + '"20,c\n21,c|d\n')
    says(page, "upload-problem", "set “Between columns” to comma")
    page.get_by_label("Between columns").fill("comma")
    page.get_by_label("No header row").check()
    page.get_by_label("Format").select_option("CSV")
    page.get_by_label("Id columns: 1").check()
    page.get_by_label("Element column: 2").check()
    page.get_by_label("Leave out bad rows").check()
    says(page, "upload-warnings", "1 bad row will be left out")
    press(page, "Index 21 sets")
    says(page, "notice", "mine: 21 added")
    assert db.collection("mine").get(21).elements == ["c", "d"]


def test_a_load_under_way_says_so(page, url, db, monkeypatch):
    started, may_end, write = threading.Event(), threading.Event(), LocalCollection.write

    def held_write(*arguments, **named):
        started.set()
        may_end.wait(120)
        return write(*arguments, **named)

    monkeypatch.setattr(LocalCollection, "write", held_write)
    page.goto(url)
    drop(page, "mine.jsonl", BASKETS)
    press(page, "Index 2 sets")
    try:
        assert started.wait(120)
        page.goto(f"{url}/?collection=mine")
        says(page, "start", "A file is being loaded into “mine”")
        says(page, "collection", "mine · loading…")
    finally:
        may_end.set()
    shows(page, "Set 1", "Set 2")


def test_prose_is_taken_for_documents(page, url, db):
    texts = [
        "You will drive a forklift in our cold warehouse.",
        "We bake sourdough bread every morning, and start at four.",
    ]
    page.goto(url)
    drop(page, "prose.csv", "id;text\n" + "".join(f"{at};{one}\n" for at, one in enumerate(texts)))
    press(page, "Index 2 documents")
    says(page, "notice", "prose: 2 added, 0 replaced.")
    assert [stored.text for stored in db.collection("prose").iter_sets()] == texts


def test_several_text_files_are_a_document_each(page, url, db):
    page.goto(url)
    drop(page, "first.jsonl", BASKETS)
    files = {"a.md": "# Forklifts\n\nDrive <b>one</b>.", "b.txt": "Bake bread."}
    page.locator("#file").set_input_files(
        [{"name": name, "mimeType": "", "buffer": text.encode()} for name, text in files.items()]
    )
    press(page, "Index 2 documents")
    says(page, "notice", "documents: 2 added, 0 replaced.")
    assert {one.id: one.text for one in db.collection("documents").iter_sets()} == files


def test_a_folder_of_office_files_is_taken_and_its_bad_files_are_named(page, url, db, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "corpus" / "samples", tmp_path / "cvs" / "new")
    (tmp_path / "cvs" / "old.doc").write_bytes(b"\xd0\xcf\x11\xe0")
    for name in ("agreement.pdf", "cv.html"):
        (tmp_path / "cvs" / "new" / name).unlink()
    page.goto(url)
    drop(page, "first.jsonl", BASKETS)
    page.locator("#folder").set_input_files(tmp_path / "cvs")
    says(page, "upload-problem", "old.doc: is in an old format")
    page.get_by_label("Leave out bad rows").check()
    press(page, "Index 2 documents")
    says(page, "notice", "cvs: 2 added, 0 replaced.")
    assert {one.id: one.metadata["title"] for one in db.collection("cvs").iter_sets()} == {
        "new/agreement.docx": "Service agreement",
        "new/cv.pdf": "Ada Jensen - CV",
    }
