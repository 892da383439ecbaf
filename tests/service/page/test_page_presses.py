"""One gesture does one thing, however it is made."""

from playwright.sync_api import expect

from support import numbered

from .browsing import chips, press, says, undo


def double_click(page, control, between=lambda: None):
    """At one spot, as a hand does, whatever has come to lie there by the second click."""
    control.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


def test_a_double_click_removes_one_chip_but_steps_twice_and_selects_a_word(page, url):
    page.goto(f"{url}/?collection=many&element=1&element=2&element=3")
    double_click(page, page.get_by_role("button", name="Remove 1"))
    expect(chips(page)).to_have_text(["2", "3"])
    expect(page.locator("#elements-input")).to_be_focused()
    page.get_by_label("Allow one more missing").dblclick()
    expect(page.locator("#max-missing")).to_have_value("2")
    page.locator("#question bdi").dblclick()
    assert page.evaluate("String(getSelection())") == "many"


def test_a_double_click_removes_one_row_and_keeps_its_undo(page, url, db):
    mine = db.create_collection("mine")
    for name in "abc":
        mine.save_search(name, [name])
    page.goto(f"{url}/?collection=mine&view=searches")
    rows = page.locator("#view[aria-busy=false] .rows > li")
    double_click(page, page.get_by_label("Remove a"), lambda: expect(rows).to_have_count(2))
    says(page, "notice", "Removed the search “a”")
    undo(page)
    expect(rows).to_have_count(3)


def test_nothing_is_sent_again_while_it_is_under_way_or_its_view_is_stale(page, url, db):
    db.create_collection("mine").insert(numbered([["a"]]))
    page.goto(f"{url}/?collection=mine&view=lexicon")
    press(page, "Add a concept")
    page.get_by_label("Name", exact=True).fill("a")
    writes, reads = [], []
    page.route("**/page/concepts", lambda route: writes.append(route))
    page.route("**/collections/mine", lambda route: reads.append(route))
    with page.expect_request("**/page/concepts"):
        page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Save the concept").click(force=True)
    with page.expect_request("**/collections/mine"):
        writes[0].continue_()
    says(page, "notice", "Saved: “a”")
    page.keyboard.press("Enter")
    reads[0].continue_()
    expect(page.get_by_label("Edit a")).to_be_visible()
    expect(page.locator("#notice").get_by_role("button", name="Undo")).to_be_visible()
    assert len(writes) == 1


def test_a_held_enter_key_does_not_answer_the_question_that_it_opens(page, url):
    page.goto(f"{url}/?collection=many&view=settings")
    page.get_by_role("button", name="Rename…").focus()
    sent = []
    page.route("**/rename", lambda route: sent.append(route))
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    press(page, "Cancel")
    assert sent == []
