"""The service's own messages, as the page says them."""

from .browsing import says

SAID = """async ([path, body]) => {
    const { call } = await import("./static/api.js");
    return call("POST", path, body).then(() => "", ({ message }) => message);
}"""


def search(collection="many", **fields):
    return "containment/search", {"collection": collection, "elements": ["a"]} | fields


def concept(**fields):
    return "page/concepts", {"collection": "many", "changes": [{"new": {"name": "k"} | fields}]}


REFUSALS = {
    "There is no collection called “absent”.": search("absent"),
    "May be missing: must be a whole number.": search(max_missing=1.5),
    "The similarity must be at most 1.": search(min_similarity=7),
    "Diet: must be “vegan”, “vegetarian” or “pescatarian”.": search(diet=["keto"]),
    "Element 1 must be a list of numbers, not “it's: a”.": search("points", elements=["it's: a"]),
    "The filter on “name”: only a number or a text is greater or less.": search(
        filter={"$and": [{"name": {"gt": True}}]}
    ),
    "The collection has changed since this list began. Reload it.": search(cursor="x"),
    "The name must not be blank.": concept(name=" "),
    "Also called: must be at most 512 characters long.": concept(synonyms=["x" * 600]),
    "It has that name already.": ("collections/many/rename", {"to": "many"}),
    "The time of expiry has passed, so the key would never work.": (
        "keys",
        {"name": "k", "expires": "2001-01-01T00:00:00Z"},
    ),
}


def test_refusals_name_the_pages_controls_and_not_the_apis_fields(page, url):
    page.goto(f"{url}/?collection=many&element=a&max_missing=-1")
    says(page, "after", "May be missing: must be at least 0.")
    assert [page.evaluate(SAID, list(sent)) for sent in REFUSALS.values()] == list(REFUSALS)
