"""What a user does on the page, and the collections that its tests share."""

from playwright.sync_api import expect

from support import numbered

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


def add_dishes(db, name):
    dishes = db.create_collection(name, kind="text")
    dishes.insert(
        {"id": id, "elements": elements, "metadata": {"cuisine": cuisine, "year": year}}
        for id, (cuisine, year, elements) in DISHES.items()
    )
    return dishes


def add_shared(db):
    """No test may change these. The page opens on the first by name."""
    add_dishes(db, "dishes")
    db.create_collection("odd").insert(
        [
            {"id": HTML, "elements": ODD, "metadata": {HTML: HTML, "big": 2**63 + 1}},
            {
                "id": "..",
                "elements": ["plain", "1,000", "Microsoft Excel"],
                "metadata": {"code": "7"},
            },
        ]
    )
    many = db.create_collection("many", aliases=[["any", "a", "b"]])
    many.insert(numbered([["b"] if number == 14 else ["a"] for number in range(25)]))
    points = db.create_collection("points", kind="vector", max_distance=0.25)
    points.insert(numbered([[[0, 0], [1, 1], [2, 0]], [[0, 0.5], [3, 3]]]))


def add(page, *elements, to="Elements"):
    for element in elements:
        page.get_by_role("combobox", name=to, exact=True).fill(element)
        page.keyboard.press("Enter")


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def enter_key(page, key):
    page.get_by_role("dialog").get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def agree(page, verb):
    page.locator("#ask-dialog").get_by_role("button", name=verb).click()


def undo(page):
    page.locator("#notice").get_by_role("button", name="Undo").click()


def open_tab(page, name):
    page.locator("#tabs").get_by_role("link", name=name, exact=True).click()


def shows(page, *titles):
    expect(page.locator("#results[aria-busy=false]")).to_be_visible()
    expect(page.locator("#results[aria-busy=false] .hit > .heading h3")).to_have_text(list(titles))


def says(page, id, text):
    expect(page.locator(f"#{id}")).to_contain_text(text)


def chips(page):
    return page.locator("#elements .pill bdi")


def add_filter(page, field, operator, value):
    page.get_by_label("Field", exact=True).fill(field)
    page.get_by_label("Comparison").select_option(operator)
    page.get_by_label("Value").fill(value)
    press(page, "Add filter")


def drop(page, name, content):
    make = """([name, content]) => {
        const data = new DataTransfer();
        data.items.add(new File([content], name));
        return data;
    }"""
    expect(page.get_by_text("Loading the collections")).to_be_hidden()
    page.dispatch_event(
        "body", "drop", {"dataTransfer": page.evaluate_handle(make, [name, content])}
    )
