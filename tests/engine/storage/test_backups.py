"""A backup is a data folder that shows one moment."""

import shutil

import pytest
import sqlalchemy as sa

import enfold
from enfold.engine.storage.tables import schema
from enfold.engine.storage.transaction import Transaction
from live import command
from support import ids, inside, numbered, run


def rows_of(db):
    store = db._engine.store
    return {
        table.name: store.fetch(table.select().order_by(*table.primary_key))
        for table in schema.sorted_tables
    }


def test_a_backup_has_every_row_of_one_moment(each_database, db, tmp_path, monkeypatch):
    tags = db.create_collection("tags", aliases=[["a", "b"]], ignore_case=True)
    tags.insert(
        [*numbered([["a"], ["A", "é"], []]), {"id": "m", "elements": [], "metadata": {"n": 1}}]
    )
    tags.delete(2)
    db.create_collection("points", kind="vector", max_distance=1).insert(numbered([[[0.0, 1.0]]]))
    before, cursor = rows_of(db), tags.search(["b"], limit=1).next_cursor
    add_rows = Transaction.add_rows

    def write_meanwhile(transaction, table, rows):
        tags.insert([{"id": table.name, "elements": ["a", table.name]}])
        add_rows(transaction, table, rows)

    monkeypatch.setattr(Transaction, "add_rows", write_meanwhile)
    db.backup(tmp_path / "backups" / "one")
    assert [path.name for path in (tmp_path / "backups" / "one").iterdir()] == ["enfold.db"]
    monkeypatch.delenv("ENFOLD_DATABASE_URL", raising=False)
    with enfold.open(tmp_path / "backups" / "one") as copy:
        assert rows_of(copy) == before != rows_of(db)
        assert ids(copy.collection("tags").search(["b"], cursor=cursor)) == ["1"]
        copy.collection("tags").insert([{"id": "next", "elements": ["a"]}])
        assert ids(copy.collection("tags").search(["a"])) == ["0", "1", "next"]


def test_a_training_under_way_does_not_hold_up_the_copy(db, tmp_path):
    head = inside(db.create_collection("c")).snapshot().head
    with db._engine.store.write() as transaction:
        transaction.lease(head, "another host", 1000)
    db.backup(tmp_path / "copy")
    with enfold.open(tmp_path / "copy") as copy, copy._engine.store.write() as transaction:
        assert transaction.lease(head, "this host", 1)


def test_a_backup_replaces_nothing_and_leaves_nothing_if_it_fails(db, tmp_path, monkeypatch):
    db.create_collection("c")
    (tmp_path / "file").write_text("mine")
    for taken in (tmp_path / "data", tmp_path / "file", "", None):
        with pytest.raises(enfold.InvalidInput, match="new or empty folder"):
            db.backup(taken)
    with pytest.raises(enfold.StorageError, match="cannot write a backup"):
        db.backup(tmp_path / "file" / "below")
    monkeypatch.setattr(Transaction, "end_leases", lambda self: self._execute(sa.text("no")))
    (tmp_path / "empty").mkdir()
    before = set(tmp_path.iterdir())
    for folder in ("copy", "new/copy", "empty", "empty/copy"):
        with pytest.raises(enfold.StorageError):
            db.backup(tmp_path / folder)
    assert set(tmp_path.iterdir()) == before and not any((tmp_path / "empty").iterdir())
    assert (tmp_path / "file").read_text() == "mine"


def test_the_command_makes_one_and_a_connection_names_it(db, tmp_path):
    db.create_collection("c").insert(numbered([["a"]]))
    run("backup", tmp_path / "copy", "--data", tmp_path / "data")
    with enfold.open(tmp_path / "copy") as copy:
        assert copy.collection("c").get(0).elements == ["a"]
    (remote := enfold.connect("http://127.0.0.1")).close()  # so that nothing can be sent
    with pytest.raises(enfold.InvalidInput, match="enfold backup"):
        remote.backup(tmp_path / "other")


def write(collection, *ids):
    for id in ids:
        collection.insert([{"id": id, "elements": ["a"]}])
    return collection.search([]).version


def changed(collection, version):
    return set(ids(collection.search([], changed_since=version, limit=99)))


@pytest.mark.parametrize("way", ["backup", "copy", "dump"])
def test_no_write_after_a_restore_is_missed(tmp_path, way):
    """Not even once the new writes outnumber those that were undone, or by a second restore."""
    live, saved = tmp_path / "live", tmp_path / "saved"
    with enfold.open(live) as db:
        kept = write(sets := db.create_collection("c"), "old")
        if way == "backup":
            db.backup(saved)
        elif way == "copy":
            shutil.copytree(live, saved)
        else:
            command("export", "c", saved, "--data", live)
        undone = [write(sets, "lost 1"), write(sets, "lost 2", "lost 3")]
    for _ in range(2):
        shutil.rmtree(live)
        if way == "dump":
            command("index", saved, "--collection", "c", "--data", live)
        else:
            shutil.copytree(saved, live)
        with enfold.open(live) as db:
            sets, new, versions = db.collection("c"), set(), []
            for id in [None, *"abcdefgh"]:
                new |= {id} - {None}
                versions.append(write(sets, *filter(None, [id])))
                assert all(changed(sets, version) == {"old", *new} for version in undone)
                assert changed(sets, kept) == ({"old", *new} if way == "dump" else new)
            assert max(undone) < versions[1] and versions[-1] < 2**53
            assert changed(sets, versions[-3]) == {"g", "h"}
            undone += versions[1:]


@pytest.mark.usefixtures("each_database")
def test_versions_rise_and_stay_exact_from_one_process_to_the_next(tmp_path):
    versions = []
    for pair in ("ab", "cd", "ef"):
        with enfold.open(tmp_path) as db:
            versions += [write(db.create_collection("c"), id) for id in pair]
    with enfold.open(tmp_path) as db:
        sets = db.rename_collection("c", "renamed")
        assert versions == sorted(set(versions))
        for place, version in enumerate(versions, 1):
            assert changed(sets, version) == set("abcdef"[place:])


def test_an_index_of_writes_that_a_restore_undid_is_not_used(tmp_path):
    live, saved = tmp_path / "live", tmp_path / "saved"
    with enfold.open(live) as db:
        write(sets := db.create_collection("c"), "old")
        db.backup(saved)
        write(sets, "lost")
        inside(sets).follower.compact()
    with enfold.open(saved) as db:  # Another host writes first.
        write(db.collection("c"), "new", "newer")
    shutil.copy(saved / "enfold.db", live)
    with enfold.open(live) as db:
        assert ids(db.collection("c").search(["a"])) == ["old", "new", "newer"]
