"""Searches of a batch share a pass, and each gives what it would alone."""

import copy
import pickle
import random

import pytest

import enfold
from enfold.engine.audit.recall import Answer, audit
from enfold.engine.search import run
from enfold.index.search import program
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import BatchReply
from support import bad_encoder, ids, inside, install, numbered

rng = random.Random(0)
TOKENS = [f"t{number}" for number in range(300)]
WEIGHTS = [1 / (1 + rank) for rank in range(300)]


def drawn(most):
    return list(dict.fromkeys(rng.choices(TOKENS, WEIGHTS, k=rng.randint(1, most))))


SETS, QUERIES = [drawn(12) for _ in range(3000)], [drawn(3) for _ in range(150)]


def without_time(reply):
    return reply.model_dump(exclude={"stats": {"took_ms"}})


@pytest.fixture
def seen(db):
    db._engine.observers.append((seen := []).append)
    return seen


@pytest.fixture
def small(db):
    collection = db.create_collection("c", ignore_case=True)
    collection.insert(new | {"metadata": {"n": "é"}} for new in numbered([["a", "7"], ["A"]] * 2))
    return collection


@pytest.mark.parametrize("weights", ["untrained", "trained", "bad"])
def test_they_equal_brute_force_and_the_lone_search(db, seen, brief_training, monkeypatch, weights):
    monkeypatch.setattr("enfold.engine.segments.snapshot.GROWTH", 0)  # Nothing is merged.
    monkeypatch.setattr(run, "SEARCHES_PER_PASS", 40)
    collection = db.create_collection("c", auto_train=False)
    collection.insert(numbered(SETS))
    if weights == "trained":
        collection.train()
    elif weights == "bad":
        install(collection, bad_encoder(collection, 1))
    stored = {str(number): elements for number, elements in enumerate(SETS)}
    for step in (7, 11):
        changed = {str(number): SETS[number - step] for number in range(0, 3000, step)}
        collection.insert({"id": id, "elements": elements} for id, elements in changed.items())
        stored |= changed
    collection.delete_many(range(1, 3000, 13))
    stored = {id: set(elements) for id, elements in stored.items() if int(id) % 13 != 1}
    assert len(inside(collection).snapshot().parts) > 1

    for limit in (0, 3, 5000):
        seen.clear()
        batch = collection.search_batch(QUERIES, limit=limit)
        assert [len(trace.searches) for trace in seen] == [40, 40, 40, 30]
        for query, reply in zip(QUERIES[: 20 if limit > 3 else None], batch, strict=False):
            truth = [id for id, elements in stored.items() if elements.issuperset(query)]
            assert (ids(reply), reply.total) == (truth[:limit], len(truth))
            assert without_time(reply) == without_time(collection.search(query, limit=limit))


OPTIONS = [
    {},
    {"filter": {"$or": [{"n": {"gte": 3}}, {"n": {"exists": False}}]}},
    {"sort": "-n", "prefer": ["t2", {"value": "t9", "weight": -2}]},
    {"max_missing": 1, "exclude": ["t3"], "explain": True},
    {"relation": "within", "max_missing": 2, "assume": ["t0"]},
    {"aliases": [["t1", "t5"]], "one_to_one": True, "changed_since": 1},
    {"max_missing": 1, "facets": {"elements": 3, "missing": 3, "metadata": ["n"]}},
    {"verify": False, "include_elements": True},
]


def test_any_options_take_one_call_of_the_kernel_for_all_segments(db, monkeypatch):
    monkeypatch.setattr("enfold.engine.segments.snapshot.GROWTH", 0)
    collection, calls, kernel = db.create_collection("c", auto_train=False), [], program.run
    for some in (numbered(SETS)[:900], numbered(SETS)[900:1500]):
        collection.insert(new | {"metadata": {"n": new["id"] % 7}} for new in some)
    assert len(inside(collection).snapshot().parts) == 2
    monkeypatch.setattr(program, "run", lambda *given: calls.append(given[1]) or kernel(*given))
    asked = [{"any_of": ["t1", "t4"]}, {"value": "t0", "required": True}]
    alone = [collection.search(asked, **options) for options in OPTIONS]
    assert calls == [1] * len(OPTIONS) and all(reply.hits for reply in alone)
    requests = [SearchRequest(collection="c", elements=asked, **options) for options in OPTIONS]
    together = db._engine.search_batch(requests)
    assert calls[len(OPTIONS) :] == [6, 1, 1]  # Facets have large arrays of their own.
    assert list(map(without_time, together)) == list(map(without_time, alone))


def test_a_batch_keeps_its_order_and_names_the_search_at_fault(db, small):
    asked = [(["a"], 1), (["b"], 1), (["7"], 5), ([], 2), (["a", "7"], 1)]
    requests = [SearchRequest(collection="c", elements=each, limit=limit) for each, limit in asked]
    replies = db._engine.search_batch(requests)
    assert list(map(ids, replies)) == [["0"], [], ["0", "2"], ["0", "1"], ["0"]]
    with pytest.raises(enfold.InvalidInput, match=r"searches\[2\]: elements\[0\]"):
        small.search_batch([["a"], ["7"], [1.5]])


@pytest.mark.parametrize(
    "use",
    [
        lambda reply: pickle.loads(pickle.dumps(reply)),
        copy.copy,
        copy.deepcopy,
        lambda reply: reply.model_copy(),
        lambda reply: enfold.SearchReply(**dict(reply)),
        lambda reply: enfold.SearchReply(**vars(reply)),
        lambda reply: eval(repr(reply), vars(enfold.schema.search_reply)),
        lambda reply: BatchReply(**BatchReply(results=[reply]).model_dump()).results[0],
    ],
)
def test_a_reply_is_an_ordinary_object(db, small, use):
    expected, reply = small.search(["a"], limit=1), small.search(["a"], limit=1)
    small.delete("0")
    db.close()
    used = use(reply)
    assert without_time(used) == without_time(expected)
    assert type(used) is enfold.SearchReply and used == reply


@pytest.mark.parametrize("options", OPTIONS[:4] + OPTIONS[6:])
def test_what_is_sent_is_the_json_of_the_reply(db, small, options):
    request = SearchRequest(collection="c", elements=["a"], limit=1, **options)
    [sent] = db._engine.traced(request).replies
    assert sent.decode() == enfold.SearchReply.model_validate_json(sent).model_dump_json()


def test_any_id_and_metadata_come_back_as_they_were_stored(db):
    odd = ['"', "\\", "\\u0041", "a\nb\x01\x1f\x7f", "é\u2028🙂", "%b %d", '","distance":9']
    collection = db.create_collection("c")
    collection.insert({"id": id, "elements": ["a"], "metadata": {id: [id, 2**70]}} for id in odd)
    hits = collection.search(["a"], prefer=["a"]).hits
    assert [(hit.id, hit.metadata) for hit in hits] == [(id, {id: [id, 2**70]}) for id in odd]


def test_an_audit_sees_all_the_matches_of_a_search(db, small, seen):
    def verdict():
        return audit(db._engine.store, seen[0].snapshot.kind, [Answer.of(seen[0], 1)])[0]

    small.search_batch([["7"], ["a"]], limit=1)
    assert verdict() == (4, 0, 0)
    snapshot = seen[0].snapshot
    table = snapshot.table.fields["rows"]
    table[:2] = table[1::-1].copy()  # Each term now looks for the other's coordinates.
    assert verdict() == (2, 2, 0)


@pytest.mark.parametrize("options", OPTIONS)
def test_searches_that_share_their_options_are_planned_once(db, seen, options):
    collection = db.create_collection("c", auto_train=False)
    collection.insert(new | {"metadata": {"n": new["id"] % 7}} for new in numbered(SETS[:300]))
    odd = [[], [" t1", "t1", 5, "new"], [{"any_of": ["t1", "t4"]}], [{"value": "t2"}]]
    queries = QUERIES[:9] + odd + QUERIES[9:12]
    alone = [without_time(collection.search(query, **options)) for query in queries]
    requests = [SearchRequest(collection="c", elements=query, **options) for query in queries]
    for batch in (
        lambda: collection.search_batch(queries, **options),
        lambda: db._engine.search_batch(requests),
    ):
        seen.clear()
        assert list(map(without_time, batch())) == alone
        # The empty query and the one with choices have their own.
        assert len({search.plan for trace in seen for search in trace.searches}) == 3


def test_options_that_only_compare_equal_are_not_shared(db):
    db.create_collection("c").insert(
        {"id": id, "elements": ["a"], "metadata": {"n": n}} for id, n in (("one", 1), ("yes", True))
    )
    requests = [SearchRequest(collection="c", elements=["a"], filter={"n": n}) for n in (1, True)]
    assert list(map(ids, db._engine.search_batch(requests))) == [["one"], ["yes"]]


def test_a_batch_refuses_what_a_search_would(small):
    for queries, problem in (
        ([["a"], "a"], r"searches\[1\]: elements: must be a list"),
        ([["a"] * 10_000], r"searches\[0\]: elements: a search takes at most 10,000 in all"),
        ([["a"]] * 1001, "searches: a batch takes at most 1,000"),
    ):
        with pytest.raises(enfold.InvalidInput, match=problem):
            small.search_batch(queries, exclude=["b"])
    assert small.search_batch([]) == []
