"""Plain token searches are answered as arrays, and give what any other search would."""

import copy
import json
import pickle
import random

import pytest

import enfold
from enfold.engine.audit.recall import Answer, audit
from enfold.engine.search import batches
from enfold.engine.search.sweep import Sweep
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import BatchReply
from enfold.schema.unread import to_send
from support import bad_encoder, ids, inside, install, numbered

rng = random.Random(0)
TOKENS = [f"t{number}" for number in range(300)]
WEIGHTS = [1 / (1 + rank) for rank in range(300)]


def drawn(most):
    return list(dict.fromkeys(rng.choices(TOKENS, WEIGHTS, k=rng.randint(1, most))))


SETS, QUERIES = [drawn(12) for _ in range(3000)], [drawn(3) for _ in range(150)]


def without_time(reply):
    return reply.model_dump(exclude={"stats": {"took_ms"}})


def stepwise(db, elements, **options):
    return db._engine.traced(SearchRequest(collection="c", elements=elements, **options)).reply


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
def test_they_equal_brute_force_and_the_stepwise_search(
    db, seen, brief_training, monkeypatch, weights
):
    monkeypatch.setattr("enfold.engine.segments.snapshot.GROWTH", 0)  # Nothing is merged.
    monkeypatch.setattr(batches, "QUERIES_PER_SWEEP", 40)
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
        assert sum(len(one.counts) for one in seen if isinstance(one, Sweep)) > 140
        for query, reply in zip(QUERIES[: 20 if limit > 3 else None], batch, strict=False):
            truth = [id for id, elements in stored.items() if elements.issuperset(query)]
            assert (ids(reply), reply.total) == (truth[:limit], len(truth))
            expected = without_time(stepwise(db, query, limit=limit))
            assert without_time(reply) == expected
            assert without_time(collection.search(query, limit=limit)) == expected


@pytest.mark.parametrize(
    ("elements", "options", "is_swept"),
    [
        (["A", 7], {}, True),
        (["a"], {"relation": "contains", "exclude": [], "explain": False}, True),
        (["a", "A"], {}, False),
        (["a", "unknown"], {}, False),
        ([], {}, False),
        (["a"], {"filter": {}}, False),
        (["a"], {"aliases": []}, False),
        ([{"value": "a"}], {}, False),
    ],
)
def test_what_is_plain(db, small, seen, elements, options, is_swept):
    reply = small.search(elements, limit=1, **options)
    assert isinstance(seen[0], Sweep) == is_swept
    assert without_time(reply) == without_time(stepwise(db, elements, limit=1, **options))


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
        lambda reply: eval(repr(reply), vars(enfold.schema.search)),
        lambda reply: BatchReply(**BatchReply(results=[reply]).model_dump()).results[0],
    ],
)
def test_a_reply_that_was_not_read_yet_is_like_any_other(db, small, use):
    expected, reply = stepwise(db, ["a"], limit=1), small.search(["a"], limit=1)
    small.delete("0")
    db.close()
    used = use(reply)
    assert without_time(used) == without_time(expected)
    assert type(used) is enfold.SearchReply and used == reply


def test_what_is_sent_is_the_json_of_the_reply(small):
    reply = small.search(["a"], limit=1)
    sent = json.dumps(to_send(reply), separators=(",", ":"), ensure_ascii=False)
    assert sent == reply.model_dump_json()


def test_an_audit_sees_all_the_matches_of_a_sweep(db, small, seen, monkeypatch):
    def verdict():
        return audit(db._engine.store, seen[0].snapshot.kind, [Answer.of_swept(seen[0], 1)])[0]

    small.search_batch([["7"], ["a"]], limit=1)
    assert verdict() == (4, 0, 0)
    coder = type(seen[0].snapshot.coder)
    sound = coder.floor_of_terms
    monkeypatch.setattr(coder, "floor_of_terms", lambda self, terms: sound(self, terms + 1))
    assert verdict() == (2, 2, 0)
