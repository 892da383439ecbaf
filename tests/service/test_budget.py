"""One budget of time and bytes for each request."""

import json
import socket
import threading
from urllib.parse import urlsplit

import numba
import numpy as np
import pytest

import enfold
from enfold.engine import budget, database
from enfold.engine.metadata import entries
from enfold.engine.search import run as running
from enfold.engine.search.reply import whole
from enfold.index.allowance import check_deadline
from live import service
from support import numbered, wait_until


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with (
        service(tmp_path_factory.mktemp("data"), max_work_bytes=1 << 20) as url,
        enfold.connect(url) as db,
    ):
        large = {"text": "x" * 50_000}
        db.create_collection("large").insert(
            {"id": id, "elements": ["a"], "metadata": large} for id in range(8)
        )
        db.create_collection("repeats", multiset=True).insert(numbered([["a"] * 300]))
        points = db.create_collection("points", kind="vector", max_distance=1)
        points.insert(numbered(np.zeros((1, 300, 1))))
        yield db


@pytest.mark.parametrize(
    ("name", "fits", "does_not"),
    [
        ("large", lambda c: c.search(["a"], limit=2), lambda c: c.search(["a"])),
        ("large", lambda c: c.sets(limit=2), lambda c: c.sets()),
        (
            "large",
            lambda c: c.search_batch([["a"]] * 2, limit=1),
            lambda c: c.search_batch([["a"]] * 8, limit=1),
        ),
        ("repeats", lambda c: c.search(["a"] * 300), lambda c: c.search(["a"] * 300, explain=True)),
        ("points", lambda c: c.search([[0]] * 20), lambda c: c.search([[0]] * 300)),
    ],
)
def test_a_request_past_its_bytes_is_refused_and_the_next_has_its_own(tight, name, fits, does_not):
    collection = tight.collection(name)
    with pytest.raises(enfold.TooCostly, match="ENFOLD_MAX_WORK_BYTES"):
        does_not(collection)
    assert fits(collection)


@pytest.fixture
def ten_seconds_a_search(monkeypatch):
    """On the budget's clock. Gives the searches whose replies began."""
    began, run = [], whole._remarks

    def slow(*arguments):
        began.append(1)
        budget.current()._deadline -= 10
        budget.current().check_time()
        return run(*arguments)

    monkeypatch.setattr(whole, "_remarks", slow)
    return began


def test_a_batch_has_one_deadline_in_the_service(tight, ten_seconds_a_search):
    with pytest.raises(enfold.TooCostly, match=r"searches\[2\]: .*ENFOLD_SEARCH_SECONDS"):
        tight.collection("repeats").search_batch([["a"]] * 9, explain=True)
    assert len(ten_seconds_a_search) == 3


def test_in_the_library_each_search_of_a_batch_has_its_own(db, ten_seconds_a_search):
    collection = db.create_collection("c")
    collection.insert(numbered([["a"]]))
    replies = collection.search_batch([["a"]] * 9, explain=True)
    assert [reply.total for reply in replies] == [1] * 9 and len(ten_seconds_a_search) == 9


@pytest.mark.parametrize(
    ("module", "step", "explain"), [(running, "search_for", True), (database, "run", False)]
)
def test_a_batch_ends_when_its_client_leaves(tmp_path, monkeypatch, module, step, explain):
    budgets, ended, run = [], threading.Event(), getattr(module, step)

    def until_cancelled(*arguments):
        budgets.append(budget.current())
        wait_until(lambda: budget.current().seconds_left == -np.inf, 20)
        try:
            return run(*arguments)
        finally:
            with pytest.raises(enfold.TooCostly, match="its client has left"):
                budget.current().check_time()
            ended.set()

    with service(tmp_path) as url, enfold.connect(url) as db:
        db.create_collection("c").insert(numbered([["a"]]))
        monkeypatch.setattr(module, step, until_cancelled)
        search = {"collection": "c", "elements": ["a"], "explain": explain}
        body = json.dumps({"searches": [search] * 5}).encode()
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as client:
            client.sendall(
                b"POST /containment/search/batch HTTP/1.1\r\nHost: localhost\r\n"
                b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                % (len(body), body)
            )
            wait_until(lambda: budgets)
        assert ended.wait(30)
    assert len(budgets) == 1


def test_a_kernel_sees_a_cancellation():
    with pytest.raises(enfold.TooCostly, match="client has left"), budget.Budget(30) as open_one:
        check_deadline(open_one.allowance)
        open_one.cancel()
        check_deadline(open_one.allowance)


def test_compiling_a_kernel_is_not_counted(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(budget, "clock", lambda: now[0])

    def slow_to_compile():
        pass

    @numba.extending.overload(slow_to_compile)
    def _():
        now[0] += 100
        return lambda: None

    with budget.Budget(30) as open_one:
        numba.njit(lambda: slow_to_compile())()
        assert now[0] >= 100 and open_one.seconds_left == 30
        now[0] += 31
        with pytest.raises(enfold.TooCostly):
            open_one.check_time()


def test_reading_metadata_stops_in_time_and_goes_on_later(db, monkeypatch):
    collection = db.create_collection("c")
    collection.insert({"id": n, "elements": [], "metadata": {"n": n}} for n in range(9))
    read, parse = [], entries.from_json

    def slow(text):
        read.append(text)
        budget.current()._deadline -= 7
        return parse(text)

    monkeypatch.setattr(entries, "_BYTES_PER_STEP", 1)
    monkeypatch.setattr(entries, "from_json", slow)
    with pytest.raises(enfold.TooCostly):
        collection.search([], filter={"n": {"gt": 2}})
    assert len(read) == 5
    assert collection.search([], filter={"n": {"gt": 2}}).total == 6 and len(read) == 9
