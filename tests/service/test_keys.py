"""Making and deleting keys, and what their scopes refuse."""

import asyncio
import json
import time
from base64 import urlsafe_b64decode
from datetime import UTC, date, datetime, timedelta

import pytest

import enfold
from enfold import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from enfold.engine.audit.recall import Answer, audit
from enfold.engine.search.views import view_of
from enfold.schema.filters import long_form
from live import command, service
from support import client_of, ids, inside

ACME = {"tenant": "acme"}


def one(id, elements, tenant):
    return {"id": id, "elements": elements, "metadata": {"tenant": tenant}}


SETS = [
    one("b1", ["eggs", "saffron"], "bolt"),
    one("a1", ["eggs", "milk"], "acme"),
    one("a2", ["eggs"], "acme"),
    one("both", ["rice"], ["acme", "bolt"]),
]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with service(tmp_path_factory.mktemp("data"), api_key="full", read_key="reading") as url:
        yield url


@pytest.fixture
def operator(url):
    with enfold.connect(url, key="full") as db:
        db.create_collection("c", auto_train=False).insert(SETS)
        yield db
        for info in db.collections():
            db.drop_collection(info.name)


@pytest.fixture
def scoped(url, operator):
    return lambda **scope: enfold.connect(url, key=operator.create_key("test", **scope).key)


def test_every_replica_knows_a_key_and_its_deletion_at_once(each_database, tmp_path):
    with (
        service(tmp_path / "data", api_key="full") as url,
        enfold.open(tmp_path / "data") as other,
    ):
        other.create_collection("c").insert(SETS)
        made, kept = other.create_key("acme", filter=ACME), other.create_key("kept")
        customer, bystander = (enfold.connect(url, key=key.key) for key in (made, kept))
        assert [db.collection("c").info().count for db in (customer, bystander)] == [3, 4]
        other.backup(tmp_path / "backup")
        other.delete_key(made.id)
        with pytest.raises(Unauthorized):
            customer.collections()
        assert len(bystander.collections()) == 1
        with pytest.raises(NotFound):
            other.delete_key(made.id)
    stored = (tmp_path / "backup" / "enfold.db").read_bytes()
    assert made.id.encode() in stored and made.key[-32:].encode() not in stored


def test_a_key_stops_when_it_expires(scoped, monkeypatch):
    customer = scoped(expires=datetime.now(UTC) + timedelta(hours=1))
    assert len(customer.collections()) == 1
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3601)
    with pytest.raises(Unauthorized, match="expired"):
        customer.collections()


def test_a_key_is_listed_as_it_was_given(url, operator):
    async def make():
        async with enfold.connect_async(url, key="full") as db:
            scope = {"collections": ("c", "acme-*"), "filter": ACME, "expires": date(2999, 6, 1)}
            return await db.create_key("acme", id="mine", **scope), await db.keys()

    made, listed = asyncio.run(make())
    assert listed[-1].model_dump() == made.model_dump(exclude={"key"})
    assert (made.access, made.collections, made.filter) == ("read", ["c", "acme-*"], ACME)
    assert made.expires == datetime(2999, 6, 1, tzinfo=UTC) and made.key not in repr(made)
    with pytest.raises(Conflict):
        operator.create_key("again", id="mine")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"name": " "}, "name: must not be blank"),
        ({"name": "x" * 201}, "name: "),
        ({"access": "admin"}, "access: "),
        ({"collections": []}, "collections: "),
        ({"collections": "c"}, "collections: "),
        ({"collections": ["a,b"]}, "collections[0]: must be one collection's name"),
        ({"filter": {}}, "filter: is empty"),
        ({"filter": {"$or": [ACME, {}]}}, "filter: is empty"),
        ({"filter": {"tenant": ["a"]}}, "filter.tenant: must be one value"),
        ({"filter": {"a": {"gt": float("inf")}}}, "filter: must hold only finite"),
        ({"filter": {"a": "\ud800"}}, "filter: must hold only finite"),
        ({"expires": "2001-01-01T00:00:00Z"}, "expires: has passed"),
        ({"expires": "2999-01-01T00:00:00"}, "expires: Input should have timezone"),
        ({"expires": "2999-13-01"}, "expires: month must be"),
        ({"filters": ACME}, "filters: there is no such field"),
    ],
)
def test_a_mistaken_scope_makes_no_key(url, fields, said):
    headers = {"Authorization": "Bearer full", "Content-Type": "application/json"}
    with client_of(url) as http:
        before = http.get("/keys", headers=headers).json()
        reply = http.post("/keys", content=json.dumps({"name": "a"} | fields), headers=headers)
        assert reply.status_code == 422 and reply.json()["message"].startswith(said), reply.text
        assert http.get("/keys", headers=headers).json() == before


def test_only_the_operator_manages_keys_and_only_a_key_without_scope_scrapes(url, operator):
    scopes = [{}, {"access": "write"}, {"collections": ["*"]}, {"filter": ACME}]
    keys = ["reading", *(operator.create_key("test", **scope).key for scope in scopes)]
    with client_of(url) as http:

        def statuses(method, path):
            bearers = ({"Authorization": f"Bearer {key}"} for key in keys)
            return [http.request(method, path, headers=one).status_code for one in bearers]

        for request in (("GET", "/keys"), ("POST", "/keys"), ("DELETE", "/keys/a")):
            assert statuses(*request) == [403] * 5
        assert statuses("GET", "/metrics") == [200, 200, 200, 403, 403]
        assert statuses("DELETE", "/collections/c/sets/b1") == [403, 403, 200, 403, 403]


def test_a_service_without_keys_keeps_a_stored_key_to_its_scope(tmp_path):
    with service(tmp_path) as url, enfold.connect(url) as db:
        db.create_collection("c").insert(SETS)
        key = db.create_key("acme", filter=ACME).key
        assert enfold.connect(url, key=key).collection("c").info().count == 3
        with pytest.raises(Unauthorized):
            enfold.connect(url, key=key[:-1]).collections()


def test_a_write_outside_the_filter_changes_nothing(operator, scoped):
    mine, whole = scoped(access="write", filter=ACME).collection("c"), operator.collection("c")
    before, allowed = whole.sets().sets, one("new", ["salt"], "acme")
    for refused in (
        one("other", ["a"], "bolt"),
        {"id": "other", "elements": ["a"]},
        one("b1", ["a"], "acme"),
        one("a1", ["a"], "bolt"),
        one("other", ["a"], ["acme", "bolt"]),
        one("both", ["a"], ["acme", "bolt", "third"]),
    ):
        for options in ({}, {"overwrite": False}, {"skip_unchanged": True}):
            with pytest.raises(Forbidden, match=f"cannot write '{refused['id']}'"):
                mine.insert([allowed, refused], **options)
    for tenant in ("bolt", None, ["acme", "bolt"]):
        with pytest.raises(Forbidden):
            mine.update_sets([{"id": "a1", "metadata": {"tenant": tenant}}])
    assert mine.delete_many(["b1"]) == mine.delete_where({"tenant": {"ne": "acme"}}) == 0
    assert whole.sets().sets == before and whole.elements("salt") == []
    assert mine.update_sets([{"id": "both", "add": ["salt"]}]).updated == 1

    operator.create_collection("points", kind="vector", max_distance=1)
    with pytest.raises(Forbidden, match="dim"):
        scoped(access="write", filter=ACME).collection("points").insert([one(1, [[0]], "acme")])


def test_a_key_manages_only_the_collections_that_it_names(operator, scoped):
    customer = scoped(access="write", collections=["acme-*"])
    customer.create_collection("acme-1").update(aliases=[["a", "b"]])
    assert [info.name for info in customer.collections()] == ["acme-1"]

    def outcomes(name):
        for error, attempt in (
            (Forbidden, lambda: customer.create_collection(name)),
            (Forbidden, lambda: customer.create_collection(name, kind="text", text_model="a/b")),
            (Forbidden, lambda: customer.rename_collection("acme-1", name)),
            (
                Forbidden,
                lambda: customer.rename_collection("acme-1", name, replace=True, force=True),
            ),
            (NotFound, lambda: customer.rename_collection(name, "acme-2")),
            (NotFound, lambda: customer.drop_collection(name)),
        ):
            with pytest.raises(error) as raised:
                attempt()
            yield str(raised.value).replace(repr(name), "")

    assert list(outcomes("c")) == list(outcomes("absent"))
    customer.rename_collection("acme-1", "acme-2")
    counts = {info.name: info.count for info in operator.collections()}
    assert counts == {"acme-2": 0, "c": 4}


def test_loads_keep_to_the_scope(url, operator, file, monkeypatch):
    def index(scope, *flags):
        monkeypatch.setenv("ENFOLD_API_KEY", operator.create_key("a", access="write", **scope).key)
        rows = file("id,elements,tenant\na1,salt;rice,acme\na2,oats;rice,acme\n")
        done = command("index", rows, "--collection", "c", "--url", url, *flags)
        assert done.returncode == 0, done.stderr
        return [stored.id for stored in operator.collection("c").iter_sets()]

    assert index({"filter": ACME}, "--prune") == ["b1", "a1", "a2"]
    assert index({"collections": ["c"]}, "--replace", "--force") == ["a1", "a2"]


def test_saved_searches_belong_to_the_filter(operator, scoped):
    for tenant in ("acme", "bolt"):
        own = scoped(access="write", filter={"tenant": tenant}).collection("c")
        own.save_search("alert", ["eggs"], filter={"year": 1})
    [saved] = scoped(filter={"tenant": {"in": ["acme"]}}).collection("c").searches().searches
    assert (saved.id, saved.options) == ("alert", {"filter": {"year": 1}})
    whole = operator.collection("c")
    [found] = whole.match(["eggs"], {"tenant": "bolt", "year": 1}).searches
    saved = whole.get_search(found.id)
    assert found.id.endswith(":alert") and "bolt" in str(saved.options)
    with pytest.raises(InvalidInput, match="id: must be at most"):
        own.save_search("x" * 512, ["eggs"])


def test_a_cursor_shows_nothing_and_serves_only_its_scope(operator, scoped):
    mine, whole = scoped(filter=ACME).collection("c"), operator.collection("c")
    cursor = mine.search(["eggs"], limit=1).next_cursor
    with pytest.raises(ValueError):
        json.loads(urlsafe_b64decode(cursor))
    assert ids(scoped(filter=ACME).collection("c").search(["eggs"], cursor=cursor)) == ["a2"]
    for collection, given in (
        (scoped(filter={"tenant": "bolt"}).collection("c"), cursor),
        (mine, whole.search(["eggs"], limit=1).next_cursor),
    ):
        with pytest.raises(InvalidInput, match="cursor"):
            collection.search(["eggs"], cursor=given)


def test_views_follow_the_writes_to_a_large_segment(db):
    """A small segment is built anew at each write. A large one keeps its counts, and mends them."""
    sets = db.create_collection("c", ignore_case=True, auto_train=False)
    filler = [one(number, ["EGGS", "RICE", "x" * 9], "bolt") for number in range(8000)]
    own = [
        one("a", ["Eggs"], "acme"),
        one("b", ["eggs", "rice"], "acme"),
        one("c", ["Rice"], "acme"),
    ]
    sets.insert(filler + own)

    def listed():
        return [(entry.element, entry.count) for entry in sets.elements(filter=ACME)]

    assert listed() == [("Eggs", 2), ("rice", 2)]
    segment = inside(sets).snapshot().parts[0].segment
    sets.delete("c")
    assert listed() == [("Eggs", 2), ("rice", 1)]
    sets.insert([one("a", ["salt"], "acme"), one(1, ["SALT"], "bolt")])
    assert listed() == [("salt", 1), ("eggs", 1), ("rice", 1)]
    assert inside(sets).snapshot().parts[0].segment.seq == segment.seq


def test_an_audit_expects_only_the_keys_sets(db):
    sets = db.create_collection("c")
    sets.insert(SETS)
    view = view_of(inside(sets).snapshot(), long_form(ACME))
    trace = db._engine._run(sets._request(["eggs"], {}), inside(sets), view)
    assert audit(db._engine.store, view.kind, [Answer.of(trace, 0)]) == [(2, 0, 0)]


def test_the_command_line(url, operator, monkeypatch):
    monkeypatch.setenv("ENFOLD_API_KEY", "full")
    flags = (
        "--write",
        "--collection",
        "c",
        "--filter",
        json.dumps(ACME),
        "--expires",
        "2999-01-01",
    )
    key = command("keys", "--url", url, "--create", "acme", *flags).stdout.strip()
    made = json.loads(command("keys", "--url", url, "--json").stdout)["keys"][-1]
    assert (made["access"], made["collections"], made["filter"]) == ("write", ["c"], ACME)
    assert "--create" in command("keys", "--url", url, "--write").stderr
    listed = command("elements", "c", "--url", url, "--filter", '{"tenant": "bolt"}').stdout
    assert listed.split()[2:] == ["eggs", "1", "saffron", "1", "rice", "1"]
    monkeypatch.setenv("ENFOLD_API_KEY", key)
    assert "saffron" not in command("elements", "c", "--url", url).stdout
    assert "operator's key" in command("keys", "--url", url).stderr
