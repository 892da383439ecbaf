"""One suite for `open`, `connect` and `connect_async`, and then what only a connection has."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import enfold
from blocking import blocking_connection
from enfold import remote, transport
from live import service
from support import ids, numbered


@pytest.fixture(scope="module")
def every_client(tmp_path_factory):
    with (
        enfold.open(tmp_path_factory.mktemp("opened")) as opened,
        service(tmp_path_factory.mktemp("served")) as url,
        enfold.connect(url) as connected,
        service(tmp_path_factory.mktemp("awaited")) as second_url,
        blocking_connection(second_url) as awaited,
    ):
        yield {"open": opened, "connect": connected, "connect_async": awaited}


@pytest.fixture
def emptied(every_client):
    for database in every_client.values():
        for info in database.collections():
            database.drop_collection(info.name)
    return every_client


@pytest.fixture(params=["open", "connect", "connect_async"])
def client(request, emptied):
    return emptied[request.param]


def filled(client):
    baskets = client.create_collection("baskets")
    baskets.insert(
        [
            {"id": "a", "elements": ["milk", "eggs", "flour"], "metadata": {"year": 2024}},
            {"id": "b", "elements": ["milk", "eggs"], "metadata": {"year": 2025}},
            {"id": "c", "elements": ["eggs", "aubergine"]},
        ]
    )
    return baskets


def test_the_life_of_a_collection(client):
    baskets = filled(client)
    assert client.__class__ in (enfold.Database, enfold.AsyncDatabase)
    assert baskets.__class__ in (enfold.Collection, enfold.AsyncCollection)
    assert client.create_collection("baskets").info() == baskets.info()
    assert [(info.name, info.count) for info in client.collections()] == [("baskets", 3)]
    assert baskets.insert([*numbered([["x"]]), {"id": "c", "elements": ["aubergine"]}]) == (
        enfold.InsertReply(inserted=1, updated=1)
    )
    assert baskets.insert([]) == enfold.InsertReply(inserted=0, updated=0)
    assert baskets.get(0) == enfold.StoredSet(id="0", elements=["x"], metadata={})
    assert baskets.update(aliases=[("eggplant", "aubergine")]).aliases == [
        ["eggplant", "aubergine"]
    ]
    assert ids(client.collection("baskets").search(["eggplant"])) == ["c"]
    assert baskets.elements("mi") == [
        enfold.StoredElement(element="milk", count=2, similarity=None)
    ]
    part, whole = baskets.embed([["milk"], ["milk", "eggs"]]).embeddings
    assert any(part) and (np.array(part) <= whole).all()
    baskets.delete("a")
    assert baskets.delete_many(iter([0, "absent"])) == 1
    assert [stored.id for stored in baskets.sets().sets] == ["b", "c"]
    client.drop_collection("baskets")
    assert client.collections() == []


def test_training(client, brief_training):
    baskets = filled(client)
    report = baskets.train()
    assert isinstance(report, enfold.TrainingReport) and report.encoder == baskets.info().encoder


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"explain": True}, ["a", "b"]),
        ({"relation": "within"}, ["b"]),
        ({"relation": "within", "assume": {"flour"}, "explain": True}, ["a", "b"]),
        ({"max_missing": 1, "exclude": ("flour",)}, ["b", "c"]),
        ({"filter": {"year": {"in": (2025, 2026)}}}, ["b"]),
        ({"closest": True, "limit": 3}, ["a", "b", "c"]),
        ({"verify": False, "limit": 0}, []),
    ],
)
def test_all_give_the_same_reply(emptied, options, expected):
    here, there, awaited = (
        filled(db).search(["milk", "eggs"], **options) for db in emptied.values()
    )
    here.stats.took_ms = there.stats.took_ms = awaited.stats.took_ms = 0
    assert min(here.version, there.version, awaited.version) > 0  # Each database has its own.
    here.version = there.version = awaited.version = 0
    assert here == there == awaited and ids(there) == expected


def test_arrays_and_iterators_are_taken(client):
    points = np.random.default_rng(0).random((4, 5, 3), np.float32)
    clouds = client.create_collection("clouds", kind="vector", max_distance=0.0)

    def refilling():
        buffer = np.empty_like(points[0])
        for number in np.arange(len(points)):
            buffer[:] = points[number]
            yield {"id": number, "elements": buffer}

    assert clouds.insert(refilling()).inserted == 4
    assert clouds.get(np.int64(2)).elements == points[2].tolist()
    assert ids(clouds.search(points[1, :2])) == ids(clouds.search(iter(points[1]))) == ["1"]
    assert ids(clouds.search([{"value": points[3, 0] + 1e-4, "max_distance": 0.001}])) == ["3"]
    assert list(map(ids, clouds.search_batch(points[:2, :1]))) == [["0"], ["1"]]
    assert len(clouds.embed(points).embeddings) == 4

    tokens = client.create_collection("tokens")
    tokens.insert([{"id": 1, "elements": np.array([7, 2**40])}, {"id": 2, "elements": range(8)}])
    assert ids(tokens.search(np.array([2**40]))) == ["1"]
    replies = tokens.search_batch([[7], {np.int32(7)}], exclude=iter([0]))
    assert list(map(ids, replies)) == [["1"], ["1"]]


def test_iterating_gives_everything_once(client):
    many = client.create_collection("many")
    many.insert(numbered([["a", "b"], ["a"], ["c"]] * 9))
    hits = many.iter_hits(iter(["a"]), page_size=4, exclude=iter(["b"]))
    assert [hit.id for hit in hits] == [str(number) for number in range(1, 27, 3)]
    assert [stored.id for stored in many.iter_sets(page_size=5)] == list(map(str, range(27)))
    assert list(many.iter_hits(["absent"])) == []


@pytest.mark.parametrize("id", [".", "..", "a/../b", "/", " 007 ", "50%?#&+", "%2E", "é\n日本"])
def test_an_id_names_its_own_set_and_nothing_else(client, id):
    baskets = filled(client)
    baskets.insert([{"id": id, "elements": ["z"], "metadata": {"n": 2**70}}])
    assert baskets.get(id) == enfold.StoredSet(id=id, elements=["z"], metadata={"n": 2**70})
    baskets.delete(id)
    assert [stored.id for stored in baskets.iter_sets()] == ["a", "b", "c"]


def inserting(*sets):
    return lambda db, baskets: baskets.insert([{"id": "fine", "elements": []}, *sets])


@pytest.mark.parametrize(
    ("act", "sort", "start"),
    [
        (lambda db, baskets: db.collection("absent"), enfold.NotFound, "collection"),
        (lambda db, baskets: db.drop_collection("absent"), enfold.NotFound, "collection"),
        (lambda db, baskets: db.drop_collection("../baskets"), enfold.InvalidInput, "name"),
        (
            lambda db, baskets: db.create_collection("baskets", multiset=True),
            enfold.Conflict,
            "multi",
        ),
        (lambda db, baskets: baskets.get("absent"), enfold.NotFound, "id"),
        (lambda db, baskets: baskets.delete("absent"), enfold.NotFound, "id"),
        (lambda db, baskets: baskets.search("milk"), enfold.InvalidInput, "elements"),
        (lambda db, baskets: baskets.search(["milk", True]), enfold.InvalidInput, "elements[1]"),
        (lambda db, baskets: baskets.search(["\ud800"]), enfold.InvalidInput, "elements[0]"),
        (lambda db, baskets: baskets.search([float("nan")]), enfold.InvalidInput, "elements[0]"),
        (lambda db, baskets: baskets.search([], limt=1), enfold.InvalidInput, "limt"),
        (lambda db, baskets: baskets.search([], cursor="x"), enfold.InvalidInput, "cursor"),
        (
            lambda db, baskets: baskets.update(min_similarity=0.5),
            enfold.InvalidInput,
            "min_similarity",
        ),
        (
            lambda db, baskets: baskets.update(multiset=True),
            enfold.InvalidInput,
            "multiset: is fixed",
        ),
        (
            lambda db, baskets: baskets.search([], kind="text"),
            enfold.InvalidInput,
            "kind: is fixed",
        ),
        (lambda db, baskets: list(baskets.iter_hits([], limit=5)), enfold.InvalidInput, "limit"),
        (
            lambda db, baskets: list(baskets.iter_sets(page_size=0)),
            enfold.InvalidInput,
            "page_size",
        ),
        (
            lambda db, baskets: baskets.insert({"id": 1, "elements": []}),
            enfold.InvalidInput,
            "sets",
        ),
        (inserting(["milk"]), enfold.InvalidInput, "sets[1].id"),
        (inserting({"id": "fine", "elements": []}), enfold.InvalidInput, "sets[1].id"),
        (inserting({"id": 1, "elements": [""]}), enfold.InvalidInput, "sets[1].elements[0]"),
        (
            inserting({"id": 1, "elements": [], "metadata": {"n": object()}}),
            enfold.InvalidInput,
            "sets[1].metadata",
        ),
    ],
)
def test_all_raise_the_same_error_and_change_nothing(emptied, act, sort, start):
    messages = set()
    for database in emptied.values():
        baskets = filled(database)
        with pytest.raises(sort) as raised:
            act(database, baskets)
        messages.add(str(raised.value))
        assert baskets.info().count == 3
    [message] = messages
    assert message.startswith(start)


def test_what_is_not_an_element_is_refused(client):
    baskets = filled(client)
    for element in (b"milk", object()):
        with pytest.raises(enfold.InvalidInput, match=r"^elements"):
            baskets.search([element])
        with pytest.raises(enfold.InvalidInput, match=r"^sets\[0\]\.elements"):
            baskets.insert(numbered([[element]]))


def test_a_large_insert_goes_in_batches_and_says_how_far_it_got(emptied, monkeypatch):
    monkeypatch.setattr(remote, "BATCH_SETS", 10)
    many = emptied["connect"].create_collection("many")
    with pytest.raises(enfold.InvalidInput) as raised:
        many.insert(numbered([["a"]] * 23 + [[""]]))
    assert str(raised.value).startswith("sets[23].elements[0]")
    assert str(raised.value).endswith("The first 20 sets were stored")
    assert many.insert(iter(numbered([["a"]] * 35))) == enfold.InsertReply(inserted=15, updated=20)
    with pytest.raises(enfold.InvalidInput, match=r"^sets\[12\]\.id: sets\[0\] has '0' too"):
        many.insert(numbered([["a"]] * 12) + numbered([["b"]]))


def test_batches_shrink_to_the_limits_of_the_service(tmp_path):
    with service(tmp_path, max_body_bytes=2000, max_sets=30) as url, enfold.connect(url) as db:
        many = db.create_collection("many")
        assert many.insert(numbered([["a"]] * 100 + [["b" * 600]] * 10)).inserted == 110
        assert [stored.id for stored in many.iter_sets()] == list(map(str, range(110)))
        with pytest.raises(enfold.TooLarge):
            many.insert(numbered([["c" * 3000]]))


def test_keys(tmp_path, monkeypatch):
    with service(tmp_path, api_key="full", read_key="reading") as url:
        with enfold.connect(url) as db, pytest.raises(enfold.Unauthorized):
            db.collections()
        monkeypatch.setenv("ENFOLD_READ_KEY", "reading")
        with enfold.connect(url, key="full") as db:
            filled(db)
        with enfold.connect(url) as db:
            assert db.collection("baskets").search(["milk"]).total == 2
            with pytest.raises(enfold.Forbidden):
                db.drop_collection("baskets")


def test_a_connection_loads_nothing_heavy(tmp_path):
    script = """if True:
        import sys, enfold
        collection = enfold.connect(sys.argv[1]).create_collection("c")
        collection.insert([{"id": 1, "elements": ["a"]}])
        print(collection.search(["a"]).total, isinstance(collection, enfold.Collection))
        enfold.connect_async(sys.argv[1])
        print(*{"torch", "faiss", "numba", "numpy", "sqlalchemy", "fastapi"} & set(sys.modules))
    """
    with service(tmp_path) as url:
        assert subprocess.check_output([sys.executable, "-c", script, url]).split() == [
            b"1",
            b"True",
        ]


HANG_UP, STALL = "hang up", "stall"
OVERLOADED = (503, {"code": "overloaded", "message": "busy"})
NO_DATABASE = (503, {"code": "storage_error", "message": "no database"})
BAD_GATEWAY = (502, "<html>")
FINE = (200, {"collections": [], "deleted": 1})


@contextmanager
def scripted(*steps):
    """A server that answers each request with the next step, and the steps that it has left."""
    left, over = list(steps), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            step = left.pop(0)
            if step == STALL:
                over.wait()
            elif step != HANG_UP:
                self.send_response(step[0])
                if step == OVERLOADED:
                    self.send_header("Retry-After", "2")
                self.end_headers()
                self.wfile.write(json.dumps(step[1]).encode())

        do_GET = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", left
        finally:
            over.set()
            server.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    async def pause(seconds):
        taken.append(seconds)

    monkeypatch.setattr(transport, "sleep", (taken := []).append)
    monkeypatch.setattr("enfold.awaited.sleep", pause)
    return taken


@pytest.fixture(params=[enfold.connect, blocking_connection])
def connect(request):
    return request.param


@pytest.mark.parametrize("failure", [HANG_UP, BAD_GATEWAY, NO_DATABASE, OVERLOADED])
def test_a_read_is_sent_again(connect, pauses, failure):
    with scripted(failure, failure, FINE) as (url, left), connect(url) as db:
        assert (db.collections(), left, len(pauses)) == ([], [], 2)


@pytest.mark.parametrize(
    ("failure", "sort", "said"),
    [
        (HANG_UP, enfold.Unreachable, "may or may not"),
        (BAD_GATEWAY, enfold.Unreachable, "may or may not"),
        (NO_DATABASE, enfold.StorageError, "no database"),
    ],
)
def test_a_write_that_may_have_happened_is_not_sent_again(connect, pauses, failure, sort, said):
    with scripted(failure, FINE) as (url, left), connect(url) as db:
        with pytest.raises(sort, match=said):
            db.drop_collection("c")
        assert left == [FINE]


def test_a_write_that_was_turned_away_waits_as_asked_and_gives_up_in_the_end(connect, pauses):
    steps = (OVERLOADED, FINE, OVERLOADED, OVERLOADED, FINE)
    with scripted(*steps) as (url, left), connect(url, retries=1) as db:
        db.drop_collection("c")
        with pytest.raises(enfold.Overloaded):
            db.drop_collection("c")
    assert left == [FINE] and len(pauses) == 2 and min(pauses) >= 2


def test_a_silent_service_times_out(connect, pauses):
    with scripted(STALL, FINE) as (url, left), connect(url, timeout=0.3) as db:
        with pytest.raises(enfold.Unreachable, match=r"no reply in 0\.3 s"):
            db.collections()
        assert FINE in left


@pytest.mark.parametrize("reply", [(200, "<html>"), (404, {"detail": "Not Found"})])
def test_another_kind_of_server_is_named_as_such(connect, reply):
    with (
        scripted(reply) as (url, _),
        connect(url) as db,
        pytest.raises(enfold.Unreachable, match="check"),
    ):
        db.collections()


def test_a_service_that_is_not_running(connect, pauses):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        with connect(f"http://127.0.0.1:{ours.getsockname()[1]}") as db:
            with pytest.raises(enfold.Unreachable, match="enfold serve"):
                db.drop_collection("c")
            assert len(pauses) == 3
            db.close()
            with pytest.raises(enfold.StorageError, match="closed"):
                db.collections()


def test_a_newer_service_may_say_more():
    stats = {"sets": 1, "prefiltered": 1, "dominated": 1, "took_ms": 1, "new": 1}
    pair = {"query": "a", "stored": "b", "distance": 0, "by": "rhyme"}
    hit = {"id": "1", "distance": 0, "matched": 1, "missing": 0, "size": 1, "metadata": {}}
    reply = {"hits": [hit | {"matches": [pair], "new": 1}], "guarantee": "likely", "stats": stats}
    reply |= dict.fromkeys(["total", "next_cursor", "unknown", "new"])
    steps = (200, reply), (418, {"code": "new_trouble", "message": "told"})
    with scripted(*steps) as (url, _):
        collection = enfold.Collection(
            remote.RemoteDatabase(transport.Transport(url, None, 9, 0)), "c"
        )
        assert collection.search([]).hits[0].matches[0].by == "rhyme"
        with pytest.raises(enfold.EnfoldError, match="told"):
            collection.search([])


def test_no_reply_is_held_to_the_values_known_today(http):
    """Write `Literal[...] | str` in a reply, so that today's clients can read tomorrow's."""
    document = http.get("/openapi.json").json()
    pending = [
        operation["responses"]["200"]
        for operations in document["paths"].values()
        for operation in operations.values()
    ]
    unread = dict(document["components"]["schemas"])
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict) and {"type": "string"} not in node.get("anyOf", ()):
            assert "enum" not in node, node
            pending += [*node.values(), unread.pop(node.get("$ref", "").rpartition("/")[2], None)]
    assert "Hit" not in unread


@pytest.mark.parametrize("name", ["Database", "Collection"])
def test_the_awaited_client_has_every_method(name):
    blocking, awaited = (
        {member for member in vars(getattr(enfold, sort)) if member[0] != "_"}
        for sort in (name, f"Async{name}")
    )
    assert blocking == awaited


def test_awaited_calls_overlap_and_can_be_cancelled(tmp_path):
    async def sets():
        for number in range(3):
            await asyncio.sleep(0)
            yield {"id": number, "elements": ["a"]}

    async def main(url, silent_url):
        async with enfold.connect_async(url) as db, enfold.connect_async(silent_url) as silent:
            stalled = asyncio.create_task(silent.collections())
            many = await db.create_collection("many")
            assert (await many.insert(sets())).inserted == 3
            assert (await many.insert(sets=sets())).updated == 3
            edits = (many.update_sets([{"id": 0, "add": [number]}]) for number in range(10))
            await asyncio.gather(*edits)
            assert len((await many.get(0)).elements) == 11
            assert [hit.id async for hit in many.iter_hits(["a"], page_size=2)] == ["0", "1", "2"]
            assert stalled.cancel()
            with pytest.raises(asyncio.CancelledError):
                await stalled

    with service(tmp_path) as url, scripted(STALL) as (silent_url, _):
        asyncio.run(main(url, silent_url))


@pytest.mark.parametrize(
    ("url", "options", "named"),
    [
        ("127.0.0.1:8000", {}, "url"),
        ("enfold-data", {}, "url"),
        ("http://me:secret@127.0.0.1", {}, "url"),
        ("http://127.0.0.1", {"key": "line\nbreak"}, "key"),
        ("http://127.0.0.1", {"timeout": 0}, "timeout"),
        ("http://127.0.0.1", {"retries": -1}, "retries"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_sent(url, options, named):
    with pytest.raises(enfold.InvalidInput, match=f"^{named}:") as raised:
        enfold.connect(url, **options)
    assert "secret" not in str(raised.value)


def test_open_does_not_take_an_address_for_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(enfold.InvalidInput, match="connect"):
        enfold.open("http://127.0.0.1:8000")
    assert not list(tmp_path.iterdir())


def test_every_export_loads():
    assert all(getattr(enfold, name).__name__ == name for name in enfold.__all__)
