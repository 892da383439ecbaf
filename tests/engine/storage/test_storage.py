"""What is stored: reopening, sharing between processes and hosts, and formats."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import enfold
from enfold import migrations
from enfold.engine.kinds.terms.coders import TermCoder
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.engine.storage import set_columns, tables
from enfold.engine.storage.set_columns import SetColumns
from enfold.engine.storage.transaction import Transaction
from enfold.engine.writing import batch
from enfold.schema.arrays import Ragged
from support import ids, inside, numbered


def in_another_process(folder, program):
    opened = f"import enfold, sys\ndb = enfold.open(sys.argv[1])\n{program}"
    subprocess.run([sys.executable, "-c", opened, folder], check=True)


def test_the_migrations_make_the_tables(each_database, db):
    scripts = ScriptDirectory(str(Path(migrations.__file__).parent))
    assert scripts.get_current_head() == migrations.HEAD
    with db._engine.store._engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.TABLE})
        assert compare_metadata(context, tables.schema) == []


def test_reopening_embeds_trains_and_encodes_nothing(
    each_database, tmp_path, monkeypatch, brief_training
):
    with enfold.open(tmp_path) as db:
        collection = db.create_collection("c", kind="text")
        collection.insert(numbered([["tomatoes", "rice"], ["tomato"], ["rice"]]))
        trained = collection.train().encoder
    monkeypatch.delattr(TextModel, "embed")
    with monkeypatch.context() as patch, enfold.open(tmp_path) as db:
        patch.setattr(TermCoder, "encode", None)
        assert ids(db.collection("c").search(["tomato"])) == ["1", "0"]
    shutil.rmtree(tmp_path / "index")
    with enfold.open(tmp_path) as db:
        assert ids(db.collection("c").search(["tomato"])) == ["1", "0"]
        assert db.collection("c").info().encoder == trained


def test_processes_see_each_others_writes_and_tokens_load_no_torch(
    each_database, db, tmp_path, brief_training
):
    collection = db.create_collection("c")
    collection.insert(numbered([["a"], ["a", "b"]]))
    collection.train()
    in_another_process(
        tmp_path / "data",
        "collection = db.collection('c')\n"
        "assert collection.search(['a']).total == 2 and collection.info().encoder.trained\n"
        "collection.delete(0); collection.insert([{'id': 'new', 'elements': ['a', 'c']}])\n"
        "assert collection.search(['a', 'z'], relation='within', max_missing=1).total == 2\n"
        "assert 'torch' not in sys.modules",
    )
    assert (ids(collection.search(["a"])), ids(collection.search(["c"]))) == (["1", "new"], ["new"])


@pytest.fixture
def replicas(on_postgres, tmp_path):
    with enfold.open(tmp_path / "one") as one, enfold.open(tmp_path / "other") as other:
        yield one, other


def test_a_write_that_commits_late_is_not_skipped(replicas, monkeypatch):
    """The slow write takes its sequence number first, and commits after a later one is read."""
    slow, quick = (replicas[0].create_collection(name) for name in ("slow", "quick"))
    written, released, waiting = threading.Event(), threading.Event(), threading.Event()
    add_terms = Transaction.add_terms

    def held(transaction, head, rows):
        add_terms(transaction, head, rows)
        if rows and rows[0]["key"] == "late":
            empty = Ragged.of([np.zeros(0, np.uint8)])
            transaction.put_sets(head, SetColumns(["early"], [None], [None], empty))
            written.set()
            assert released.wait(60)

    def write_behind():
        waiting.set()
        replicas[1].collection("slow").insert([{"id": "behind", "elements": ["other", "late"]}])

    monkeypatch.setattr(Transaction, "add_terms", held)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(slow.insert, [{"id": "late", "elements": ["late"]}])
        assert written.wait(60)
        second = threads.submit(write_behind)
        assert waiting.wait(60)
        quick.insert(numbered([["a"]]))
        counts = [replicas[1].collection(name).search([]).total for name in ("quick", "slow")]
        released.set()
        first.result(), second.result()
    assert counts == [1, 0]
    for db in replicas:
        assert ids(db.collection("slow").search([])) == ["early", "late", "behind"]
        assert ids(db.collection("slow").search(["late"])) == ["late", "behind"]


def test_replicas_see_each_acknowledged_write_at_once(replicas, brief_training):
    both = [db.create_collection("c", auto_train=False) for db in replicas]

    def write_here_read_there(number):
        for turn in range(12):
            writer, reader = both[(number + turn) % 2], both[(number + turn + 1) % 2]
            token = f"{number}:{turn}"
            writer.insert([{"id": token, "elements": [token, number]}])
            assert ids(reader.search([token])) == [token]
            if turn == 5 and number == 0:
                writer.train()
            assert reader.search([number]).total == turn + 1

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write_here_read_there, range(4)))
    assert both[0].info() == both[1].info() and both[0].info().encoder.trained
    replicas[0].drop_collection("c")
    replicas[0].create_collection("c", multiset=True)
    assert (both[1].info().count, both[1].info().multiset) == (0, True)


@pytest.mark.parametrize(
    "statement",
    [f"UPDATE {migrations.TABLE} SET version_num = '9999'", "UPDATE encoders SET format = 9999"],
)
def test_a_newer_format_is_refused_untouched(each_database, tmp_path, statement):
    with enfold.open(tmp_path) as db:
        db.create_collection("c").insert(numbered([["a"]]))
        engine = inside(db.collection("c"))._store._engine
    with engine.begin() as connection:
        connection.execute(sa.text(statement))

    def everything():
        with engine.begin() as connection:
            names = [*tables.schema.tables, migrations.TABLE]
            return [connection.execute(sa.text(f"SELECT * FROM {name}")).all() for name in names]

    before = everything()
    with pytest.raises(enfold.StorageError, match="upgrade Enfold"), enfold.open(tmp_path) as db:
        db.collection("c").insert(numbered([["b"]]))
    assert everything() == before
    engine.dispose()


AWKWARD_IDS = [
    "007",
    "1e3",
    'a"b',
    "a\\b",
    "\\u0000",
    "a.b[0]",
    "$",
    "tab\there\x1f",
    "é🥕",
    "null",
]


@pytest.mark.parametrize("metadata", [{}, {"note": "two\nlines"}])
@pytest.mark.parametrize("kind", ["token", "vector"])
def test_sets_are_stored_as_given_however_the_batch_is_cut(
    each_database, db, monkeypatch, kind, metadata
):
    monkeypatch.setattr(batch, "_SETS_PER_PIECE", 4)
    monkeypatch.setattr(set_columns, "MOST_BYTES", 16)
    monkeypatch.setattr(set_columns, "_SETS_PER_VALUES", 3)
    pool = list("abcdef") if kind == "token" else [[float(n), 0.5] for n in range(6)]
    collection = db.create_collection(
        "c", kind=kind, **({"max_distance": 1} if kind == "vector" else {})
    )
    for sizes, replaced in (([0, 0, 0, 0, 6, 1, 0, 2, 3, 0], 0), ([5, 0, 1] * 3 + [2], 10)):
        sets = [
            {"id": id, "elements": pool[:size], "metadata": metadata}
            for id, size in zip(AWKWARD_IDS, sizes, strict=True)
        ]
        reply = collection.insert(sets)
        assert (reply.inserted, reply.updated) == (10 - replaced, replaced)
        assert [collection.get(id).model_dump() for id in AWKWARD_IDS] == sets
        assert [stored.model_dump() for stored in collection.sets().sets] == sets
