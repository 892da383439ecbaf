"""The HTTP routes: their replies, their errors, and what they count."""

import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from prometheus_client import CollectorRegistry, Histogram

from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.storage.transaction import Transaction
from enfold.service.metrics.tally import TalliedHistogram
from support import metric, numbered, serving

pytestmark = pytest.mark.usefixtures("each_database")


def post(http, route, **fields):
    return http.post(f"/containment/{route}", json={"collection": "c"} | fields)


@pytest.fixture
def filled(http):
    http.put("/collections/c", json={})
    post(http, "insert", sets=numbered([["a", "b"], ["a"]]))
    return http


def test_the_life_of_a_collection(http):
    made = http.put("/collections/c", json={"multiset": True})
    assert (made.json()["kind"], made.json()["one_to_one"]) == ("token", True)
    assert http.put("/collections/c", json={"multiset": True}).json() == made.json()
    assert http.put("/collections/c", json={}).status_code == 409
    sets = numbered([["a", "a"], ["b"], ["c"]])
    assert post(http, "insert", sets=sets[:1]).json() == {"inserted": 1, "updated": 0}
    assert post(http, "insert", sets=sets).json() == {"inserted": 2, "updated": 1}
    assert http.patch("/collections/c", json={"aliases": [["b", "bee"]]}).status_code == 200
    searches = [{"collection": "c", "elements": [token]} for token in ("bee", "z")]
    results = http.post("/containment/search/batch", json={"searches": searches}).json()["results"]
    assert [reply["total"] for reply in results] == [1, 0]
    assert post(http, "delete", ids=[2, "absent"]).json() == {"deleted": 1}
    page = http.get("/collections/c/sets", params={"limit": 1}).json()
    rest = http.get("/collections/c/sets", params={"cursor": page["next_cursor"]}).json()
    assert [stored["elements"] for stored in page["sets"] + rest["sets"]] == [["a", "a"], ["b"]]
    listed = http.get("/collections/c/elements", params={"like": "a"}).json()["elements"]
    assert listed == [{"element": "a", "count": 1, "similarity": None}]
    trained = http.post("/collections/c/train").json()["encoder"]
    assert post(http, "embed", sets=[["a"]]).json()["encoder"] == trained
    assert [info["count"] for info in http.get("/collections").json()["collections"]] == [2]
    assert http.delete("/collections/c").status_code == 200
    assert http.get("/collections/c").status_code == 404


@pytest.mark.parametrize("id", ["007", "a/b/", " padded ", "50%?#", "line\nbreak", "日本"])
def test_ids_are_kept_as_typed(filled, id):
    post(filled, "insert", sets=[{"id": id, "elements": ["z"], "metadata": {"n": 2**70}}])
    path = f"/collections/c/sets/{quote(id, safe='')}"
    assert filled.get(path).json() == {"id": id, "elements": ["z"], "metadata": {"n": 2**70}}
    assert [filled.delete(path).status_code for _ in range(2)] == [200, 404]


@pytest.mark.parametrize(
    ("route", "fields", "named"),
    [
        ("search", {}, "elements"),
        ("search", {"elements": "a"}, "elements"),
        ("search", {"elements": ["a"], "limt": 3}, "limt"),
        ("search", {"elements": ["a"], "limit": 10_001}, "limit"),
        ("search", {"elements": ["a"], "limit": "3"}, "limit"),
        ("search", {"elements": ["a"], "assume": ["b"]}, "assume"),
        ("search", {"elements": ["a"], "min_similarity": 0.5}, "min_similarity"),
        ("search", {"elements": ["a"], "filter": {"n": {"near": 1}}}, "filter.n"),
        ("search", {"elements": ["a"], "cursor": "é"}, "cursor"),
        ("search", {"elements": ["a", [1]]}, "elements[1]"),
        ("insert", {"sets": [{"id": "x"}]}, "sets[0].elements"),
        ("insert", {"sets": [{"id": 1.5, "elements": []}]}, "sets[0].id"),
        ("insert", {"sets": [{"id": "x", "elements": []}] * 2}, "sets[1].id"),
        ("insert", {"sets": [{"id": "x", "elements": [], "meta": {}}]}, "sets[0].meta"),
        ("embed", {"sets": [["a", ""]]}, "sets[0][1]"),
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(filled, route, fields, named):
    reply = post(filled, route, **fields)
    assert (reply.status_code, reply.json()["code"]) == (422, "invalid_input")
    assert reply.json()["message"].startswith(f"{named}:")
    assert filled.get("/collections/c").json()["count"] == 2


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        rb'{"collection": "c", "elements": ["\ud800"]}',
        rb'{"collection": "c", "elements": [], "\ud800": 1}',
        b'{"collection": "c", "elements": [NaN]}',
        b'{"collection": "c", "elements": [%s]}' % (b"9" * 5000),
    ],
)
def test_a_broken_body_gets_the_error_body(filled, body):
    headers = {"Content-Type": "application/json"}
    reply = filled.post("/containment/search", content=body, headers=headers)
    assert (reply.status_code, set(reply.json())) == (422, {"code", "message"})


def test_other_errors_have_the_same_body(filled):
    for reply, status in (
        (filled.get("/nowhere"), 404),
        (filled.get("/containment/search"), 405),
        (filled.get("/collections/a b"), 422),
        (filled.get("/collections/c/sets?limit=0"), 422),
        (post(filled, "search", collection="absent", elements=[]), 404),
    ):
        assert (reply.status_code, set(reply.json())) == (status, {"code", "message"})


def test_latency_is_counted_by_route_and_by_stage(filled):
    post(filled, "search", elements=["a"])
    post(filled, "search")
    route = "/containment/search"
    assert metric(filled, "enfold_request_seconds_count", route=route) == 2
    assert metric(filled, "enfold_errors_total", route=route, status="422") == 1
    assert metric(filled, "enfold_search_stage_seconds_count", stage="dominance") == 1


def test_a_batch_is_counted_as_its_searches_are(filled):
    def counts():
        stage = {"stage": "dominance"}
        return [
            metric(filled, "enfold_search_stage_seconds_count", **stage),
            metric(filled, "enfold_search_stage_seconds_bucket", le="30.0", **stage),
            metric(filled, "enfold_candidates_total", collection="c", stage="matched"),
        ]

    searches = [{"collection": "c", "elements": query} for query in (["a"], ["b"], ["a", "b"])]
    for search in searches:
        post(filled, "search", **search)
    assert counts() == [3, 3, 4]
    filled.post("/containment/search/batch", json={"searches": searches})
    assert counts() == [6, 6, 8]


def test_times_counted_together_fall_in_the_buckets_of_each():
    times = [0.5, 2.0, 1.0, 0.25, 64.0, 2.0]
    registry = CollectorRegistry()
    tallied = TalliedHistogram("t", "", "way", (1, 2, 4), registry)
    usual, singly = Histogram("t", "", buckets=(1, 2, 4), registry=None), tallied.tally("singly")
    for seconds in times:
        singly.observe_all([seconds])
        usual.observe(seconds)
    tallied.tally("together").observe_all(times)
    (family,) = map(tallied.restated, registry.collect())
    assert [sample.value for sample in family.samples] == [3, 5, 5, 6, 6, 69.75] * 2
    assert [(sample.name, sample.labels.get("le")) for sample in family.samples[:6]] == [
        (sample.name, sample.labels.get("le")) for sample in usual.collect()[0].samples[:6]
    ]


@pytest.mark.parametrize(
    ("owner", "method", "route", "fields"),
    [
        (TextVocabulary, "meanings", "search", {"collection": "texts", "elements": ["a new text"]}),
        (Transaction, "update", "insert", {"sets": numbered([["slow"]])}),
    ],
)
def test_a_slow_request_does_not_stall_others(filled, monkeypatch, owner, method, route, fields):
    filled.put("/collections/texts", json={"kind": "text"})
    started, released, work = threading.Event(), threading.Event(), getattr(owner, method)

    def held(*arguments, **named):
        started.set()
        assert released.wait(60)
        return work(*arguments, **named)

    monkeypatch.setattr(owner, method, held)
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(post, filled, route, **fields)
        assert started.wait(60)
        assert post(filled, "search", elements=["a"]).json()["total"] == 2
        assert post(filled, "search", elements=["a"], relation="within").json()["total"] == 1
        assert not slow.done()
        released.set()
        assert slow.result().status_code == 200


def test_workers_share_their_writes_and_their_counts(tmp_path):
    with serving(tmp_path, "--workers", "2") as http:
        http.headers["Connection"] = "close"  # so that any worker may take the next request
        http.put("/collections/c", json={})
        for count in range(1, 21):
            post(http, "insert", sets=[{"id": count, "elements": ["a"]}])
            assert post(http, "search", elements=["a"]).json()["total"] == count
        assert metric(http, "enfold_request_seconds_count", route="/containment/search") == 20
        assert metric(http, "enfold_search_stage_seconds_count", stage="dominance") == 20
