"""Clients that stop in the headers, in the body or in the reply hold nothing for long."""

import json
import socket
import time
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn

from enfold.engine.database import LocalDatabase
from enfold.service.app import server_options
from enfold.service.guard import connections
from enfold.service.guard.policy import Policy
from live import service
from support import client_of, wait_until

SEARCH = {"collection": "c", "elements": ["a"]}
HEAD = b"POST /containment/search HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
HALF_A_BODY = HEAD + b"Content-Length: 5000\r\n\r\n{"
LARGE_REPLY = b"GET /collections/c/sets HTTP/1.1\r\nHost: localhost\r\n\r\n"
REPLY_BYTES = 12_000_000  # more than the kernel buffers


@contextmanager
def filled(folder, **policy):
    with service(folder, max_body_bytes=1_100_000, **policy) as url, client_of(url) as http:
        http.put("/collections/c", json={})
        for id in range(12):
            sets = [{"id": id, "elements": ["b"], "metadata": {"x": "x" * (REPLY_BYTES // 12)}}]
            assert http.post(
                "/containment/insert", json={"collection": "c", "sets": sets}
            ).is_success
        yield http


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    limits = {"client_seconds": 1, "min_bytes_per_second": 100, "max_header_bytes": 2000}
    with filled(tmp_path_factory.mktemp("data"), **limits) as http:
        yield http


def sent(http, start):
    raw = socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60)
    raw.sendall(start)
    return raw


def rest_of(raw):
    """All that comes until the service ends the connection."""
    pieces = []
    with raw:
        try:
            while piece := raw.recv(1 << 20):
                pieces.append(piece)
        except ConnectionResetError:
            pass
    return b"".join(pieces)


def trickle(raw, pieces):
    """Sends ten pieces a second, and gives how many went before the reply came."""
    raw.settimeout(0.1)
    count = 0
    for piece in pieces:
        try:
            raw.recv(1, socket.MSG_PEEK)
            break
        except TimeoutError:
            raw.sendall(piece)
            count += 1
    raw.settimeout(60)
    return count


def test_stalled_clients_take_no_room_and_do_not_delay_a_stop(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(connections, "STOPPING_SECONDS", 0.5)
    with ExitStack() as sockets:
        with filled(tmp_path, client_seconds=3600, max_in_flight=1) as http:
            sockets.enter_context(sent(http, HEAD))
            for _ in range(256):
                asking = HEAD + b"Expect: 100-continue\r\nContent-Length: 9\r\n\r\n"
                stalled = sockets.enter_context(sent(http, asking))
                assert stalled.recv(12) == b"HTTP/1.1 100"  # Its body is now waited for.
                stalled.sendall(b"{")
            unread = sockets.enter_context(sent(http, LARGE_REPLY * 2))
            assert unread.recv(12) == b"HTTP/1.1 200"
            wait_until(lambda: http.post("/containment/search", json=SEARCH).is_success, 30)
            crowded = http.get("/collections/c/sets")
            assert crowded.status_code == 503 and "wait to be read" in crowded.text
        assert b"the service is stopping" in rest_of(stalled)
        assert len(rest_of(unread)) < REPLY_BYTES
    assert "Traceback" not in capfd.readouterr().err


def test_a_request_that_stops_is_told_which_limit_it_met(impatient):
    answered = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"
    starts = (b"", HEAD, HALF_A_BODY, HEAD + b"X: " + b"x" * 2000, answered)
    silent, in_headers, in_body, endless, second = (sent(impatient, start) for start in starts)
    assert second.recv(12) == b"HTTP/1.1 200"
    second.sendall(HEAD)
    assert rest_of(silent) == b""
    for raw, status, limit in (
        (in_headers, b"408", "ENFOLD_CLIENT_SECONDS"),
        (second, b"408", "ENFOLD_CLIENT_SECONDS"),
        (in_body, b"408", "ENFOLD_MIN_BYTES_PER_SECOND"),
        (endless, b"431", "ENFOLD_MAX_HEADER_BYTES"),
    ):
        head, _, body = rest_of(raw).rpartition(b"\r\n\r\n")
        assert b"HTTP/1.1 " + status in head and limit in json.loads(body)["message"]


@pytest.mark.parametrize("start", [HEAD + b"X: ", HALF_A_BODY], ids=["headers", "body"])
def test_a_byte_now_and_then_does_not_keep_a_connection(impatient, start):
    with sent(impatient, start) as raw:
        assert trickle(raw, [b" "] * 300) < 300


def test_in_a_crowd_stalled_requests_go_sooner(tmp_path):
    with (
        service(tmp_path, client_seconds=8, max_in_flight=1) as url,
        client_of(url) as http,
        sent(http, HEAD) as first,
        sent(http, HEAD),
        sent(http, HEAD),
    ):
        assert b"while many connections were open" in rest_of(first)


def test_a_slow_client_that_keeps_going_is_served(impatient):
    pieces = [b" " * 200] * 15 + [json.dumps(SEARCH).encode()]
    with sent(impatient, HEAD + b"Content-Length: %d\r\n\r\n" % sum(map(len, pieces))) as raw:
        trickle(raw, pieces)
        assert raw.recv(12) == b"HTTP/1.1 200"
    with impatient.stream("GET", "/collections/c/sets") as reply:
        for _ in reply.iter_bytes(REPLY_BYTES // 12):
            time.sleep(0.15)
        assert reply.num_bytes_downloaded > REPLY_BYTES


def test_a_reply_that_is_not_read_is_dropped(impatient):
    unread = sent(impatient, LARGE_REPLY)
    assert unread.recv(12) == b"HTTP/1.1 200"
    assert impatient.get("/collections/c/sets").status_code == 503
    wait_until(lambda: time.sleep(0.5) or impatient.get("/collections/c/sets").is_success, 30)
    assert len(rest_of(unread)) < REPLY_BYTES


def test_the_time_that_the_service_takes_is_not_held_against_the_client(impatient, monkeypatch):
    monkeypatch.setattr(LocalDatabase, "describe_all", lambda _: time.sleep(1.5) or [])
    assert impatient.get("/collections").json() == {"collections": []}


def test_a_worker_has_the_stated_time_to_answer_uvicorn():
    options = server_options(Policy(worker_seconds=77))
    assert uvicorn.Config("", log_config=None, **options).timeout_worker_healthcheck == 77
