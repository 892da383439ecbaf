"""Over every route, a key with a filter gets the replies of a database that holds only its sets.

One service has the customer's sets among a rival's. The other has only the customer's, and is asked
with the operator's key, so no code that applies a scope has a say in what is expected.
"""

import json
import random
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

import pytest
from hypothesis import settings

from enfold.engine.config import Config
from enfold.service.app import create_app
from enfold.service.guard.middleware import PROBES, PUBLIC
from enfold.service.guard.permissions import NEEDS, Need
from enfold.service.guard.policy import Policy
from live import listening, service
from local_shards import shards_here
from support import client_of

OPERATOR = {"Authorization": "Bearer operator"}
SCOPE = {"access": "write", "collections": ["c"], "filter": {"tenant": "acme"}}
# These differ between any two databases, or count what the index happened to read.
OPAQUE = {"took_ms", "version", "prefiltered", "picture"}
OPAQUE |= {"content"}  # A tool's `structuredContent` as one text, with a version in it.
OF_TRAINING = {"dominated", "encoder"}
OPENED = {route for route, need in NEEDS.items() if need in (Need.READ, Need.WRITE)}
OF_DOCUMENTS = {route for route in OPENED if route.endswith(("/review", "/verdicts", "/document"))}

WORDS = ["milk", "Milk", "oat milk", "eggs", "EGGS", "tomato", "tomatoes", "basil", "rice", "salt"]
# The rival's alone: other things, other spellings, and near misses of what is asked.
SECRETS = ["MILK", "Basil", "ricin", "saffron", "peanuts", "tomatillo", "goat milk", "sals", "eggy"]
ASKED = [*WORDS, *SECRETS, "ricee", "safron", "salz", "dairy", "nothing"]
SETTINGS = {
    "token": {"ignore_case": True, "aliases": [["salt", "saffron"]], "encoder": {"width": 8}},
    "plain": {"encoder": {"width": 8}},
    "text": {"kind": "text", "preset": "ingredients", "encoder": {"width": 4}},
    "vector": {"kind": "vector", "max_distance": 1.5, "dim": 2},
    "document": {"kind": "document"},
}
FILTERS = [
    {"year": {"gte": 2}},
    {"tenant": "rival"},
    {"tenant": {"ne": "acme"}},
    {"$or": [{"tenant": "rival"}, {"year": 1}]},
    {"$not": {"year": 2}},
    {"margin": {"exists": True}},
    {"margn": 3},
    {"course": "secret"},
    {"year": {"gt": 50}},
]


class World:
    """Draws sets and requests. Each request is a route and what to send to it."""

    def __init__(self, sort, seed):
        self.sort, self.rng = sort, random.Random(f"{sort} {seed}")
        self.has_names = sort in ("token", "plain", "text")
        self.shows_leaks = True  # Which sets leak depends on the encoder's weights.

    def some(self, values, most, least=1):
        return self.rng.sample(values, self.rng.randint(least, most))

    def elements(self, words=ASKED, most=3, least=1):
        chosen = self.some(words, most, least)
        if self.sort == "vector":
            return [[words.index(word), len(word) % 3] for word in chosen]
        return chosen

    def content(self, words):
        if self.sort == "document":
            return {"text": " ".join(f"It has {word}." for word in self.some(words, 3))}
        return {"elements": self.elements(words, 4)}

    def own_set(self, id):
        metadata = {"tenant": "acme", "year": self.rng.randint(1, 3), "course": "main"}
        return {"id": id, "metadata": metadata} | self.content(WORDS)

    def hidden_set(self, id):
        metadata = {"margin": 3, "course": "secret", "year": self.rng.randint(1, 99)}
        metadata |= self.rng.choice([{"tenant": "rival"}, {"tenant": "Acme"}, {}])
        return {"id": id, "metadata": metadata} | self.content(SECRETS + WORDS)

    def any_id(self):
        return f"{self.rng.choice(['own', 'own', 'hidden', 'absent'])}-{self.rng.randrange(14)}"

    def options(self):
        choice, elements = self.rng.choice, self.elements
        facets = {"metadata": ["tenant", "margin", "course"]}
        facets |= {"elements": 4, "missing": 3} if self.has_names else {}
        options = {
            "relation": "within",
            "max_missing": choice([1, 2]),
            "exclude": elements(most=2),
            "prefer": elements(most=2),
            "filter": choice(FILTERS),
            "sort": choice(["-year", "margin", "cours"]),
            "facets": facets,
            "include_elements": True,
            "explain": True,
            "closest": True,
            "limit": choice([0, 2, 3]),
            "changed_since": 0,
            "min_overlap": 1,
            "min_recall": 0.9,
            "verify": not self.shows_leaks,
            "elements": [{"any_of": elements(), "required": True}, *elements(most=1)],
        }
        if self.has_names:
            options["diet"] = [choice(["vegan", "vegetarian"])]
            options["ask"] = "{} and {} without {}".format(*self.rng.sample(ASKED, 3))
        if self.sort == "document":
            options |= {"judge": choice([0, 2]), "min_similarity": 0.6}
        return options

    def search(self, collection="c"):
        options = self.options()
        chosen = {name: options[name] for name in self.some(list(options), 4, 0)}
        if "relation" in chosen:
            chosen["assume"] = self.elements(most=2, least=0)
            if self.has_names and not {"closest", "verify"} & chosen.keys():
                chosen["facets"] = chosen.get("facets", {}) | {"gains": 3}
        elements = [] if "ask" in chosen else self.elements(most=2)
        return {"collection": collection, "elements": elements} | chosen

    def to_save(self):
        options = self.options()
        chosen = self.some(["max_missing", "exclude", "filter"], 2, 0)
        return {"elements": self.elements(most=1)} | {name: options[name] for name in chosen}

    def collection(self):
        return self.rng.choice(["c"] * 10 + ["hidden", "absent"])

    def writes(self):
        name, id, choice = self.collection(), self.any_id(), self.rng.choice
        of, sets = {"collection": name}, [self.own_set(f"own-{self.rng.randrange(14)}")]
        edit = {"id": id, "metadata": {"year": self.rng.randint(1, 3)}}
        edit |= {} if self.sort == "document" else {"add": self.elements(WORDS, 1)}
        doomed = choice([{"ids": [id, self.any_id()]}, {"filter": choice(FILTERS[1:])}])
        table = "id,elements,tenant\nown-20,milk;eggs,acme\nown-3,rice;salt,acme\n"
        upload = {"filename": "sets.csv", "mode": "add", "collection": name}
        if self.has_names:
            yield "POST /page/preview", {"asked": json.dumps(upload | {"mode": "replace"})}, table
            yield "POST /page/index", {"asked": json.dumps(upload)}, table
        yield (
            "POST /containment/insert",
            {},
            of | {"sets": sets, "overwrite": choice([True, False])},
        )
        yield "POST /containment/update", {}, of | {"sets": [edit]}
        yield "POST /containment/delete", {}, of | doomed
        changed = sets[0] | {"metadata": sets[0]["metadata"] | {"course": "side"}}
        yield "POST /page/set", {}, of | {"old": sets[0], "new": changed}
        for new in (None, self.own_set(id)):
            yield "POST /page/set", {}, of | {"old": self.own_set(id), "new": new}
        yield "DELETE /collections/{name}/sets/{id}", {"name": name, "id": self.any_id()}, None

    def others(self):
        name, choice = self.collection(), self.rng.choice
        of, at = {"collection": name}, {"name": name}
        saved = [at | {"id": f"alert-{self.rng.randrange(4)}"} for _ in range(3)]
        like = {
            "like": choice(["", "s", "ric", "mil", "tomato", "safron"]),
            "limit": choice([2, 9]),
        }
        metadata = choice([{}, {"year": 2}, {"tenant": "rival"}])
        for _ in range(12):
            yield "POST /containment/search", {}, self.search(name)
        yield "POST /containment/search/batch", {}, {"searches": [self.search(), self.search(name)]}
        yield "POST /containment/embed", {}, of | {"sets": [self.elements()]}
        yield "PUT /collections/{name}/searches/{id}", saved[0], self.to_save()
        change = {"id": saved[1]["id"], "old": None, "new": choice([None, self.to_save()])}
        yield "POST /page/search", {}, of | change
        yield "GET /collections/{name}/searches/{id}", saved[1], None
        yield "GET /collections/{name}/searches", at | {"limit": 2}, None
        yield "POST /containment/match", {}, of | self.content(ASKED) | {"metadata": metadata}
        yield "DELETE /collections/{name}/searches/{id}", saved[2], None
        corrected = [{"id": self.any_id(), "point": "Milk"} for _ in range(3)]
        for one in corrected:
            yield "PUT /collections/{name}/verdicts", at, one | {"verdict": "met"}
        yield "POST /containment/review", {}, of | {"points": ["Milk", choice(SECRETS)], "limit": 3}
        yield "POST /page/matrix", {}, {"suffix": ".csv", "points": ["Milk"], "rows": []}
        for one in corrected:
            yield "POST /page/document", {}, of | {"id": one["id"], "points": ["Milk"]}
            yield "DELETE /collections/{name}/verdicts", at, one
        yield "GET /collections/{name}/load", at, None
        yield "PUT /collections/{name}/load", at, {"folders": ["own"]}
        yield "GET /collections", {}, None
        yield "GET /collections/{name}", at, None
        yield "GET /collections/{name}/lexicon", at, None
        yield "POST /collections/{name}/compare", at, {"asked": "milk", "stored": choice(SECRETS)}
        yield "GET /collections/{name}/elements", at | like, None
        yield "GET /collections/{name}/elements", at | {"filter": json.dumps(choice(FILTERS))}, None
        yield "GET /collections/{name}/sets", at | {"limit": 5}, None
        yield "GET /collections/{name}/sets/{id}", at | {"id": self.any_id()}, None
        yield "POST /page/details", {}, {"search": self.search(name), "ids": [self.any_id()]}
        yield "POST /page/doubts", {}, self.search(name) | {"filter": choice(FILTERS)}
        yield "GET /page/set", of | {"id": self.any_id()}, None
        yield "GET /page/fields", of, None
        yield "GET /page/concepts", of, None
        for tool, arguments in self.tool_calls(name):
            call = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
            yield "POST /mcp", {}, {"jsonrpc": "2.0", "id": 1} | call

    def tool_calls(self, name):
        yield "list_collections", {}
        yield "search", self.search(name)
        yield "get", {"collection": name, "id": self.any_id()}
        yield "elements", {"collection": name}
        yield "review", {"collection": name, "points": ["Milk"], "limit": 3}


def send(http, headers, route, parameters, body):
    method, template = route.split()
    in_path = {
        name: quote(value) for name, value in parameters.items() if f"{{{name}}}" in template
    }
    query = {name: value for name, value in parameters.items() if name not in in_path}
    content = {"content": body} if isinstance(body, str) else {"json": body}
    return http.request(
        method, template.format(**in_path), params=query, headers=headers, **content
    )


def pages(http, headers, route, parameters, body):
    """The status and the JSON of the reply, and of those that its cursors lead to."""
    found = []
    while True:
        reply = send(http, headers, route, parameters, body)
        is_file = reply.headers["Content-Type"] == "application/octet-stream"
        said = {"file": reply.text} if is_file else reply.json()
        found.append({"status": reply.status_code, "body": said})
        if not (cursor := found[-1]["body"].get("next_cursor")):
            return found
        if body:
            body = body | {"cursor": cursor}
        else:
            parameters = parameters | {"cursor": cursor}


def comparable(value, opaque, is_expected=False):
    if isinstance(value, list):
        return [comparable(item, opaque, is_expected) for item in value]
    if isinstance(value, dict):
        return {
            name: bool(item) if name == "next_cursor" else comparable(item, opaque, is_expected)
            for name, item in value.items()
            if name not in opaque
        }
    # The batch that a text was embedded in changes the last digits of a distance.
    return pytest.approx(value, abs=1e-4) if is_expected and isinstance(value, float) else value


def done(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()


def create(http, name, world, sets):
    chosen = SETTINGS[world.sort] | {"auto_train": False}
    done(http.put(f"/collections/{name}", json=chosen, headers=OPERATOR))
    body = {"collection": name, "sets": sets}
    done(http.post("/containment/insert", json=body, headers=OPERATOR))


def key_for(http, **scope):
    made = done(http.post("/keys", json={"name": "test"} | scope, headers=OPERATOR))
    return {"Authorization": f"Bearer {made['key']}"}


class Pair:
    def __init__(self, shared, alone, world):
        self.shared, self.alone, self.world = shared, alone, world
        self.opaque, self.answered = OPAQUE, set()
        own = [world.own_set(f"own-{number}") for number in range(12)]
        mixed = [
            one for at, mine in enumerate(own) for one in (world.hidden_set(f"hidden-{at}"), mine)
        ]
        create(shared, "c", world, mixed)
        create(shared, "hidden", world, own)
        create(alone, "c", world, own)
        self.key = key_for(shared, **SCOPE)
        self.rival = key_for(shared, access="write", filter={"tenant": "rival"})

    def disturb(self):
        """What others do meanwhile: they write sets, save searches and note their loads."""
        world, shared = self.world, self.shared
        sets = [world.hidden_set(f"hidden-{world.rng.randrange(14)}")]
        body = {"collection": "c", "sets": sets}
        done(shared.post("/containment/insert", json=body, headers=OPERATOR))
        other = world.rng.choice([OPERATOR, self.rival])
        path = f"/collections/c/searches/alert-{world.rng.randrange(4)}"
        done(shared.put(path, json={"elements": world.elements(most=1)}, headers=other))
        done(shared.put("/collections/c/load", json={"folders": ["secret"]}, headers=other))

    def forget_the_past(self):
        """A vocabulary keeps the order and the spellings of sets that have gone."""
        sets = done(self.alone.get("/collections/c/sets", headers=OPERATOR))["sets"]
        for stored in sets if self.world.sort == "document" else ():
            del stored["elements"]
        load = done(self.alone.get("/collections/c/load", headers=OPERATOR))["last_load"]
        saved = done(self.alone.get("/collections/c/searches", headers=OPERATOR))["searches"]
        done(self.alone.delete("/collections/c", headers=OPERATOR))
        create(self.alone, "c", self.world, sets)
        done(self.alone.put("/collections/c/load", json=load, headers=OPERATOR))
        for search in saved:
            path = f"/collections/c/searches/{search.pop('id')}"
            done(self.alone.put(path, json=search, headers=OPERATOR))

    def compare(self, requests):
        self.disturb()
        for request in requests:
            expected = pages(self.alone, OPERATOR, *request)
            replies = pages(self.shared, self.key, *request)
            assert comparable(replies, self.opaque) == comparable(expected, self.opaque, True), (
                request
            )
            for stats in filter(None, (reply["body"].get("stats") for reply in replies)):
                assert stats["prefiltered"] == stats["dominated"] <= stats["sets"]
            self.answered |= {request[0]} if expected[0]["status"] == 200 else set()


@contextmanager
def started(serve, folder):
    with serve(folder, api_key="operator") as url, client_of(url) as http:
        yield http


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    with (
        started(service, tmp_path_factory.mktemp("shared")) as shared,
        started(service, tmp_path_factory.mktemp("alone")) as alone,
    ):
        yield shared, alone


@pytest.mark.parametrize(
    ("sort", "setup", "rounds"),
    [
        ("token", "one process", 4),
        ("plain", "trained", 2),
        ("text", "one process", 4),
        ("vector", "one process", 2),
        ("document", "one process", 2),
        ("token", "shards", 2),
    ],
)
@pytest.mark.parametrize("seed", range(settings().max_examples // 40))
def test_the_replies_are_those_of_its_sets_alone(
    services, tmp_path, brief_training, sort, setup, rounds, seed
):
    needed = set()  # It goes on until each of these has been answered with 200.
    if (sort, setup) == ("token", "one process"):
        needed = OPENED - OF_DOCUMENTS - {"GET /page/key"}
    elif sort == "document":
        needed = OF_DOCUMENTS
    with ExitStack() as stack:
        (shared, alone), world = services, World(sort, seed)
        if setup == "shards":
            shared = stack.enter_context(
                started(stack.enter_context(shards_here()).service, tmp_path)
            )
        for http, name in ((shared, "c"), (shared, "hidden"), (alone, "c")):
            stack.callback(http.delete, f"/collections/{name}", headers=OPERATOR)
        pair = Pair(shared, alone, world)
        if setup == "trained":
            done(shared.post("/collections/c/train", headers=OPERATOR))
            assert done(shared.get("/collections/c", headers=OPERATOR))["encoder"]["trained"]
            pair.opaque, world.shows_leaks = OPAQUE | OF_TRAINING, False
        for round in range(1, 30):
            pair.compare(world.writes())
            pair.forget_the_past()
            pair.compare(world.others())
            if round >= rounds and pair.answered >= needed:
                break
    assert pair.answered >= needed


def test_every_other_route_is_refused_whatever_is_stored(tmp_path):
    app = create_app(Config(data=tmp_path), Policy(api_key="operator"))
    app.get("/collections/{name}/added-later")(lambda name: name)
    app.post("/added-later")(lambda: None)
    routes = {
        f"{method} {route.path_format}"
        for route in app.routes
        for method in route.methods
        if route.path not in PUBLIC | PROBES and not route.path.startswith("/static/")
    }
    assert NEEDS.keys() <= routes
    closed = routes - OPENED
    assert {"GET /metrics", "GET /keys", "PATCH /collections/{name}", "POST /added-later"} < closed
    with listening(app) as url, client_of(url) as http:
        for name in ("c", "hidden"):
            create(http, name, World("token", 0), [])
        key, before = key_for(http, **SCOPE), done(http.get("/collections", headers=OPERATOR))
        for route in closed:
            replies = [
                send(http, key, route, {"name": name, "id": "1"}, {})
                for name in ("c", "hidden", "absent")
            ]
            assert {(reply.status_code, reply.text) for reply in replies} == {
                (403, replies[0].text)
            }
        assert done(http.get("/collections", headers=OPERATOR)) == before
