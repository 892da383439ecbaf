"""Keys, origins, allowed models and limits."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from enfold.engine.database import LocalDatabase
from live import command, service
from support import client_of, numbered

SEARCH = {"collection": "c", "elements": ["a"]}
FULL, READING = ({"Authorization": f"Bearer {key}"} for key in ("full", "reading"))
LIMITS = {
    "max_body_bytes": 100_000,
    "max_sets": 3,
    "max_elements": 4,
    "max_text_length": 5,
    "max_dim": 2,
    "max_nesting": 2,
    "max_hits": 20,
    "max_in_flight": 2,
}


def started(folder, **policy):
    with service(folder, **policy) as url, client_of(url) as http:
        assert http.put("/collections/c", json={}, headers=FULL).status_code == 200
        yield http


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    yield from started(tmp_path_factory.mktemp("keyed"), api_key="full", read_key="reading")


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    yield from started(tmp_path_factory.mktemp("keyless"), **LIMITS)


def test_every_route_but_the_probes_and_the_page_needs_a_key(keyed):
    paths, unguarded = keyed.get("/openapi.json").json()["paths"], set()
    for path, methods in paths.items():
        for method in methods:
            for key in ("", "Bearer", "Bearer ful", "Basic full"):
                reply = keyed.request(method, path, headers={"Authorization": key})
                if reply.status_code != 401:
                    unguarded.add(path)
    assert len(paths) > 10 and unguarded - {"/"} == {"/livez", "/readyz"}
    assert keyed.get("/metrics").headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "/containment/search", SEARCH, 200),
        ("POST", "/containment/search/batch", {"searches": [SEARCH]}, 200),
        ("POST", "/containment/embed", {"collection": "c", "sets": [["a"]]}, 200),
        ("GET", "/collections/c/sets", None, 200),
        ("GET", "/metrics", None, 200),
        ("POST", "/containment/insert", {"collection": "c", "sets": numbered([["a"]])}, 403),
        ("POST", "/containment/delete", {"collection": "c", "ids": [1]}, 403),
        ("POST", "/collections/c/train", None, 403),
        ("GET", "/collections/c/load", None, 403),
        ("PUT", "/collections/d", {}, 403),
        ("PATCH", "/collections/c", {}, 403),
        ("DELETE", "/collections/c", None, 403),
    ],
)
def test_the_read_key_only_reads(keyed, method, path, body, status):
    assert keyed.request(method, path, json=body, headers=READING).status_code == status
    listed = keyed.get("/collections", headers=FULL).json()["collections"]
    assert [(info["name"], info["count"]) for info in listed] == [("c", 0)]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_sites_page_cannot_drive_a_keyless_service(keyless, headers):
    assert keyless.delete("/collections/c", headers=headers).status_code == 403
    same_origin = {"Origin": str(keyless.base_url).rstrip("/")}
    assert keyless.get("/collections/c", headers=same_origin).status_code == 200


def test_another_address_needs_a_key(tmp_path):
    done = command("serve", "--host", "0.0.0.0", "--data", tmp_path / "data")
    assert done.returncode and "ENFOLD_API_KEY" in done.stderr and "--allow-keyless" in done.stderr
    assert not (tmp_path / "data").exists()


def test_a_request_cannot_choose_what_is_loaded(keyless, tmp_path):
    for model in ("someone/model", str(tmp_path)):
        reply = keyless.put("/collections/t", json={"kind": "text", "text_model": model})
        assert reply.status_code == 403 and "ENFOLD_TEXT_MODELS" in reply.json()["message"]
    assert keyless.patch("/collections/c", json={"text_model": "a/b"}).status_code == 422


@pytest.mark.parametrize(
    ("route", "field", "of_size", "status", "limit"),
    [
        ("insert", "sets", lambda n: numbered([[]] * n), 413, "max_sets"),
        ("delete", "ids", lambda n: list(range(n)), 413, "max_sets"),
        ("insert", "sets", lambda n: numbered([list(range(n))]), 422, "max_elements"),
        ("search", "elements", lambda n: list(range(n)), 422, "max_elements"),
        ("embed", "sets", lambda n: [list(range(n))], 422, "max_elements"),
        ("search", "exclude", lambda n: ["x" * n], 422, "max_text_length"),
        ("insert", "sets", lambda n: numbered([["x" * n]]), 422, "max_text_length"),
        ("search", "limit", lambda n: n, 422, "max_hits"),
    ],
)
def test_a_limit_is_inclusive_and_named(keyless, route, field, of_size, status, limit):
    base = SEARCH if route == "search" else {"collection": "c"}
    at, past = (
        keyless.post(f"/containment/{route}", json=base | {field: of_size(LIMITS[limit] + more)})
        for more in (0, 1)
    )
    assert (at.status_code, past.status_code) == (200, status)
    assert f"ENFOLD_{limit.upper()}" in past.json()["message"]


def test_dimension_and_nesting_are_limited(keyless):
    vectors = {"kind": "vector", "max_distance": 1}
    assert "ENFOLD_MAX_DIM" in keyless.put("/collections/v", json=vectors | {"dim": 3}).text
    keyless.put("/collections/v", json=vectors)
    for fields, named in (
        ({"elements": [[0, 0, 0]]}, "ENFOLD_MAX_DIM"),
        ({"elements": [], "metadata": {"a": [[[1]]]}}, "ENFOLD_MAX_NESTING"),
    ):
        body = {"collection": "v", "sets": [{"id": 1} | fields]}
        reply = keyless.post("/containment/insert", json=body)
        assert reply.status_code == 422 and named in reply.text


def test_a_large_body_is_refused_before_it_has_come(keyless):
    with socket.create_connection(("127.0.0.1", keyless.base_url.port), timeout=60) as raw:
        raw.sendall(
            b"POST /containment/insert HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 9000000000\r\n\r\n"
        )
        assert raw.recv(12) == b"HTTP/1.1 413"
    chunked = keyless.post("/containment/insert", content=iter([b" " * 60_000] * 2))
    assert chunked.status_code == 413 and "ENFOLD_MAX_BODY_BYTES" in chunked.text


def test_too_many_requests_are_told_to_come_back(keyless, monkeypatch):
    entered, released = threading.Semaphore(0), threading.Event()

    def held(database):
        entered.release()
        assert released.wait(60)
        return []

    monkeypatch.setattr(LocalDatabase, "describe_all", held)
    with ThreadPoolExecutor() as threads:
        slow = [threads.submit(keyless.get, "/collections") for _ in range(2)]
        assert entered.acquire(timeout=60) and entered.acquire(timeout=60)
        refused = keyless.post("/containment/search", json=SEARCH)
        watched = [keyless.get(path).status_code for path in ("/livez", "/metrics")]
        released.set()
    assert (refused.status_code, refused.headers["Retry-After"], watched) == (503, "1", [200, 200])
    assert [request.result().status_code for request in slow] == [200, 200]
    assert keyless.post("/containment/search", json=SEARCH).status_code == 200
