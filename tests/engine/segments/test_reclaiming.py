"""Reclaiming frees space, and nobody who reads or writes meanwhile can tell."""

import random
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

import enfold
from enfold.engine.audit.recall import Answer, audit
from enfold.engine.collection import bulk, repair
from enfold.engine.progress import silent
from enfold.engine.segments import reclaiming
from enfold.engine.storage import scans, tables
from enfold.engine.storage.transaction import Transaction
from enfold.engine.writing.workers import HERE
from enfold.schema.search import SearchRequest
from support import assert_agrees, ids, inside, numbered, oracle_for, wait_until

DOOMED = [{"id": f"doomed {n}", "elements": ["a", f"old {n}", f"older {n}"]} for n in range(6)]
KEPT = numbered([["a", "b"], ["a", "c"], ["b", "c", "d"], ["a"]])


@pytest.fixture
def reclaim(monkeypatch):
    """Reclaims all that can be, and only when the test says so."""

    def now(collection):
        with monkeypatch.context() as patch:
            for name in ("TOMBSTONES_PER_SET", "UNUSED_TERMS_SHARE"):
                patch.setattr(reclaiming, name, 0)
            patch.setattr(reclaiming, "LEAST_WASTE", 1)
            reclaiming.reclaim(inside(collection)._store, inside(collection).follower)

    monkeypatch.setattr("enfold.engine.collection.LocalCollection.reclaim_soon", lambda self: None)
    return now


@pytest.fixture
def replicas(each_database, tmp_path):
    """On PostgreSQL they are two hosts, and on SQLite they share a cache."""
    with (
        enfold.open(tmp_path / "one") as one,
        enfold.open(tmp_path / ("other" if each_database else "one")) as other,
    ):
        yield one, other


def churned(db, **settings):
    collection = db.create_collection("c", auto_train=False, **settings)
    collection.insert(DOOMED + KEPT)
    collection.delete_many(each["id"] for each in DOOMED)
    return collection


def rows(db, *columns):
    return db._engine.store.fetch(sa.select(*columns).order_by(*columns))


def test_steady_churn_stops_growing_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(reclaiming, "LEAST_WASTE", 100)
    pages = []
    for turn in range(14):  # as a daily job would, in a process that ends at once
        with enfold.open(tmp_path) as db:
            collection = db.create_collection("c", auto_train=False)
            names = [f"{turn:02}:{n:03}" for n in range(300)]
            collection.insert({"id": name, "elements": ["all", name]} for name in names)
            collection.delete_many(f"{turn - 1:02}:{n:03}" for n in range(300))
            assert ids(collection.search(["all"], limit=999)) == names
        with closing(sqlite3.connect(tmp_path / "enfold.db")) as file:
            pages += file.execute("PRAGMA page_count").fetchone()
    assert max(pages[6:]) <= max(pages[:6]) + 1
    assert len(list(tmp_path.glob("index/*/format-*/*"))) <= 5


def test_a_process_that_stays_reclaims_by_itself(db, monkeypatch):
    monkeypatch.setattr(reclaiming, "LEAST_WASTE", 2)
    churned(db)
    wait_until(lambda: len(rows(db, tables.terms.c.key)) == 4, 60)


@pytest.mark.parametrize("encoder", ["masnet", "onehot", "projection"])
def test_sets_keep_their_versions_order_and_codes(
    each_database, db, reclaim, brief_training, encoder
):
    collection = db.create_collection("c", auto_train=False, encoder={"name": encoder})
    collection.insert(DOOMED + KEPT)
    collection.train()
    collection.insert([{"id": "gone", "elements": ["x"]}, {"id": 1, "elements": ["new", "a"]}])
    collection.delete_many(["gone", *(each["id"] for each in DOOMED)])

    def seen():
        sets = [stored.model_dump() for stored in collection.iter_sets()]
        numbers = rows(db, tables.sets.c.seq, tables.sets.c.version, tables.sets.c.set_id)
        codes = collection.embed(stored["elements"] for stored in sets).embeddings
        return sets, [row for row in numbers if row.set_id], codes, collection.elements()

    before = seen()
    reclaim(collection)
    assert seen() == before
    assert rows(db, tables.terms.c.term, tables.terms.c.key) == list(
        enumerate(["a", "b", "c", "d", "new"])
    )
    assert len(rows(db, tables.sets.c.seq)) == len(KEPT) + 1
    assert len(rows(db, tables.encoders.c.version)) == 1
    assert not repair.check(db._engine.store, inside(collection)).faults


def test_replicas_that_lag_agree_with_brute_force(replicas, reclaim):
    both = [db.create_collection("c", auto_train=False) for db in replicas]
    oracle, rng = oracle_for({}), random.Random(0)
    for turn in range(16):
        writer, names = both[turn // 4 % 2], rng.sample(range(8), 3)
        tokens = [str(token) for token in range(turn, turn + 5)]
        sets = [{"id": str(name), "elements": rng.sample(tokens, 2)} for name in names]
        writer.insert(sets), oracle.insert(sets)
        gone = [str(name) for name in rng.sample(range(8), 3)]
        writer.delete_many(gone)
        for id in gone:
            oracle.sets.pop(id, None)
        reclaim(writer)
        for reader in both if turn % 3 == 0 else ():
            assert_agrees(reader, oracle, [], limit=3)
            assert_agrees(reader, oracle, tokens, relation="within", max_missing=1, explain=True)
    assert inside(both[0]).snapshot().head.generation > 8


def test_a_replica_learns_of_deletions_whose_tombstones_it_never_saw(replicas, reclaim):
    writer, reader = (db.create_collection("c") for db in replicas)
    writer.insert(numbered([["a"]] * 6))
    cursor = reader.search(["a"], limit=5).next_cursor
    writer.delete_many([1, 3, 4, 5])
    reclaim(writer)
    writer.insert([{"id": "new", "elements": ["a"]}])
    assert len(rows(replicas[0], tables.sets.c.seq)) == 4
    assert ids(reader.search(["a"])) == ["0", "2", "new"] and reader.elements()[0].count == 3
    assert ids(reader.search(["a"], cursor=cursor)) == ["new"]  # No number is used twice.


@pytest.mark.parametrize("elements", [["d", "old 1"], ["unseen", "older 2", "b"]])
def test_an_insert_that_began_before_stores_the_right_terms(replicas, reclaim, elements):
    collection = churned(replicas[0])

    def reclaim_meanwhile():
        yield {"id": "late", "elements": elements}
        reclaim(collection)

    replicas[1].collection("c").insert(reclaim_meanwhile())
    for db in replicas:
        assert db.collection("c").get("late").elements == elements
        assert ids(db.collection("c").search(elements)) == ["late"]


def test_a_search_under_way_keeps_its_terms_and_its_audit_is_dropped(db, reclaim, monkeypatch):
    collection = churned(db)
    snapshot, current = inside(collection).snapshot, db._engine._current

    def reclaim_meanwhile(name):
        taken = current(name)
        reclaim(collection)
        return taken

    with monkeypatch.context() as patch:
        patch.setattr(db._engine, "_current", reclaim_meanwhile)
        trace = db._engine.traced(SearchRequest(collection="c", elements=["c"], explain=True))
    assert (trace.snapshot.head.generation, snapshot().head.generation) == (0, 1)
    hits = enfold.SearchReply.model_validate_json(trace.replies[0]).hits
    assert [(hit.id, hit.matches[0].stored) for hit in hits] == [("1", "c"), ("2", "c")]
    with pytest.raises(scans.Reclaimed):
        audit(db._engine.store, trace.snapshot.kind, [Answer.of(trace, 0)])


def test_texts_keep_their_vectors_and_cursors(db, reclaim):
    collection = db.create_collection("c", kind="text", auto_train=False)
    texts = ["rice", "tomatoes", "ripe tomatoes", "tomatoes", "cherry tomatoes", "tomatoes"]
    collection.insert(numbered([text] for text in texts))
    hits = collection.search(["tomato"]).hits
    cursors = [collection.search(["tomato"], limit=n).next_cursor for n in range(1, len(hits))]
    collection.delete_many([0, hits[3].id])
    reclaim(collection)
    assert len(rows(db, tables.terms.c.key)) == 2
    for given, cursor in enumerate(cursors, 1):
        rest = [hit for hit in hits[given:] if hit is not hits[3]]
        assert collection.search(["tomato"], cursor=cursor).hits == rest


def test_terms_wait_for_a_training_and_for_the_sets_of_a_load(db, reclaim):
    collection = churned(db)
    head, store = inside(collection).snapshot().head, db._engine.store
    with store.write() as transaction:
        transaction.lease(head, "another host", 100)
    with pytest.raises(enfold.Conflict, match="being trained"):
        reclaim(collection)
    with store.write() as transaction:
        transaction.lease(head, "another host", 0)
    bulk.store_terms(inside(collection), ["ahead"], HERE, silent)
    reclaim(collection)
    assert len(rows(db, tables.terms.c.key)) == 17
    bulk.BulkWriter(inside(collection), store).finish()
    reclaim(collection)
    assert len(rows(db, tables.terms.c.key)) == 4


def test_a_training_whose_lease_lapsed_cannot_serve_a_table_of_old_terms(
    db, reclaim, brief_training, monkeypatch
):
    collection = churned(db, encoder={"name": "onehot"})
    monkeypatch.setattr(Transaction, "lease", lambda *_: True)
    with pytest.raises(enfold.Conflict, match="reclaimed"):
        inside(collection).train(lambda *_: reclaim(collection))
    assert ids(collection.search(["c"])) == ["1", "2"]


def test_an_index_that_miscounts_cannot_cost_a_term(db, reclaim):
    collection = churned(db)
    snapshot = inside(collection).snapshot()
    snapshot.frequencies[snapshot.kind.vocabulary.term_of["d"]] = 0
    with pytest.raises(enfold.StorageError, match="enfold check"):
        reclaim(collection)
    assert collection.get(2).elements == ["b", "c", "d"]


def test_gram_embeddings_of_another_generation_name_another_layer(db, reclaim):
    collection = churned(db)
    before = collection.embed_overlap([["a"]], s=1, n=4).layer
    reclaim(collection)
    assert collection.embed_overlap([["a"]], s=1, n=4).layer != before
