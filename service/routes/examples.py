"""The worked example in the OpenAPI document. Sent in this order, each request succeeds."""

from typing import Any, NamedTuple

ABOUT = """\
Finds the stored sets that contain your set, or that lie within it. A default search returns
exactly what brute force returns.

The examples tell one story, about a collection called `baskets`: try them from the top down.
Those under Judge need a collection of documents called `cvs`, with a document `ada`.
Every error has the body `{"code", "message"}`.
"""


class Example(NamedTuple):
    group: str
    method: str
    path: str
    summary: str
    body: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None


IN_PATHS = {"name": "baskets", "id": "order-1"}
_ABOUT_PATHS = {"name": "The name of the collection.", "id": "Its id, percent-encoded."}
_OF = {"collection": "baskets"}
_SETS = [
    {"id": "order-1", "elements": ["milk", "eggs", "flour"], "metadata": {"year": 2024}},
    {"id": "order-2", "elements": ["milk", "eggs"], "metadata": {"year": 2025}},
    {"id": "order-3", "elements": ["eggs", "aubergine"], "metadata": {"year": 2025}},
]
_SEARCH = _OF | {"elements": ["milk", "eggs"], "explain": True}
_WITHIN = _OF | {"elements": ["milk", "eggs"], "relation": "within", "max_missing": 1}
_FILTERED = _OF | {"elements": ["eggs"], "exclude": ["flour"], "filter": {"year": {"gte": 2025}}}
_CONCEPTS = [
    {"name": "aubergine", "synonyms": ["brinjal"], "broader": ["vegetable"]},
    {"name": "flour", "made_from": ["wheat"]},
]
_EDIT = {"id": "order-2", "add": ["butter"], "remove": ["milk"], "metadata": {"paid": True}}
_KEY = {"id": "this-year", "name": "shop", "collections": ["baskets"], "filter": {"year": 2025}}
_SAVED, _ALERT = "/collections/{name}/searches/{id}", {"id": "pancakes"}
_ONE, _SET = "/collections/{name}", "/collections/{name}/sets/{id}"
_VERDICTS, _CVS = f"{_ONE}/verdicts", {"name": "cvs"}
_REVIEW = {"collection": "cvs", "points": ["Python", "MBA"]}
_POINT = {"id": "ada", "point": "MBA"}

EXAMPLES = (
    Example("Start", "put", _ONE, "Create a collection", {"kind": "token"}),
    Example("Start", "post", "/containment/insert", "Add or replace sets", _OF | {"sets": _SETS}),
    Example("Search", "post", "/containment/search", "Search", _SEARCH),
    Example(
        "Search",
        "post",
        "/containment/search/batch",
        "Search several times",
        {"searches": [_WITHIN, _FILTERED]},
    ),
    Example("Look", "get", _ONE, "Describe a collection"),
    Example("Look", "get", "/collections", "List the collections"),
    Example("Look", "get", f"{_ONE}/sets", "List sets", parameters={"limit": 2}),
    Example("Look", "get", _SET, "Read a set"),
    Example("Look", "get", f"{_ONE}/elements", "List elements", parameters={"like": "mil"}),
    Example("Tune", "patch", _ONE, "Change the rules", {"aliases": [["aubergine", "eggplant"]]}),
    Example("Tune", "put", f"{_ONE}/lexicon", "Set the lexicon", {"concepts": _CONCEPTS}),
    Example(
        "Tune",
        "post",
        f"{_ONE}/compare",
        "See why two elements match",
        {"asked": "milk", "stored": "oat milk"},
    ),
    Example("Tune", "get", f"{_ONE}/lexicon", "Read the lexicon"),
    Example("Tune", "post", f"{_ONE}/train", "Train the encoder", {"weights": None}),
    Example(
        "Tune",
        "post",
        "/containment/embed",
        "Get the codes of sets",
        _OF | {"sets": [["milk"], ["milk", "eggs"]]},
    ),
    Example(
        "Tune",
        "post",
        "/overlap/embed",
        "Get the overlap embeddings of sets",
        _OF | {"sets": [["milk", "eggs"], ["milk", "flour"], ["eggs", "aubergine"]], "s": 1},
    ),
    Example("Delete", "delete", f"{_ONE}/lexicon", "Delete the lexicon"),
    Example("Watch", "put", _SAVED, "Save a search", {"elements": ["milk", "eggs"]}, _ALERT),
    Example("Watch", "get", _SAVED, "Read a saved search", parameters=_ALERT),
    Example("Watch", "get", f"{_ONE}/searches", "List the saved searches"),
    Example(
        "Watch",
        "post",
        "/containment/match",
        "Match a set",
        _OF | {"elements": ["milk", "eggs", "salt"]},
    ),
    Example("Watch", "delete", _SAVED, "Delete a saved search", parameters=_ALERT),
    Example("Judge", "post", "/containment/review", "Review documents", _REVIEW),
    Example("Judge", "put", _VERDICTS, "Correct a verdict", _POINT | {"verdict": "met"}, _CVS),
    Example("Judge", "delete", _VERDICTS, "Take a correction back", _POINT, _CVS),
    Example("Change", "post", "/containment/update", "Edit sets", _OF | {"sets": [_EDIT]}),
    Example("Change", "put", f"{_ONE}/load", "Note a load", {"shapes": [], "ended_lines": True}),
    Example("Change", "get", f"{_ONE}/load", "Read the last load"),
    Example("Delete", "delete", _SET, "Delete a set"),
    Example("Delete", "post", "/containment/delete", "Delete sets", _OF | {"ids": ["order-2"]}),
    Example("Drop", "post", f"{_ONE}/rename", "Rename a collection", {"to": "old-baskets"}),
    Example("Drop", "delete", _ONE, "Drop a collection", parameters={"name": "old-baskets"}),
    Example("Keys", "post", "/keys", "Make a key", _KEY),
    Example("Keys", "get", "/keys", "List the keys"),
    Example("Keys", "delete", "/keys/{id}", "Delete a key", parameters={"id": _KEY["id"]}),
    Example("Monitor", "get", "/livez", "Is the process up?"),
    Example("Monitor", "get", "/readyz", "Can it answer searches?"),
    Example("Monitor", "get", "/metrics", "Prometheus metrics"),
)


def describe(document: dict[str, Any]) -> None:
    """Adds the examples to an OpenAPI document, and lists its routes in their order."""
    for example in EXAMPLES:
        operation = document["paths"][example.path][example.method]
        operation.update(tags=[example.group], summary=example.summary)
        if example.body is not None:
            operation["requestBody"]["content"]["application/json"]["example"] = example.body
        values = IN_PATHS | (example.parameters or {})
        for parameter in operation.get("parameters", ()):
            if parameter["in"] == "path":
                parameter["description"] = _ABOUT_PATHS[parameter["name"]]
            if parameter["name"] in values:
                parameter["example"] = values[parameter["name"]]
    paths = document["paths"]
    document["paths"] = {example.path: paths[example.path] for example in EXAMPLES} | paths
    document["tags"] = [
        {"name": group} for group in dict.fromkeys(example.group for example in EXAMPLES)
    ]
    document["info"]["description"] = ABOUT
