"""What a program may do beside an open database: copy its folder, replace it, or fork."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import enfold
from enfold.engine import forks
from enfold.engine.storage import sqlite_files
from live import service
from support import ids, numbered

FORK = multiprocessing.get_context("fork")
TWENTY = [{"id": f"late {number}", "elements": ["late"]} for number in range(20)]
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs locks held by descriptors")


def visited(folder, statement="SELECT count(*) FROM sets"):
    """Another process opens the database and closes it. Gives what it saw."""
    program = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=0)\n"
        "print(db.execute(sys.argv[2]).fetchone()[0]); db.close()"
    )
    command = [sys.executable, "-IS", "-c", program, folder / "enfold.db", statement]
    return int(subprocess.run(command, check=True, capture_output=True).stdout)


def started(work):
    (child := FORK.Process(target=work, daemon=True)).start()
    return child


def ended(child):
    child.join(120)
    code = child.exitcode
    child.kill()
    return code


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@on_linux
def test_copying_an_open_folder_loses_no_write(tmp_path):
    def copy_and_go_on():
        collection = enfold.open(tmp_path / "data").create_collection("c")
        collection.insert(numbered([["a"]]))
        enfold.open(tmp_path / "data").close()  # The locks must outlast a second opening.
        shutil.copytree(tmp_path / "data", tmp_path / "copy")
        assert visited(tmp_path / "data") == 1
        collection.insert(TWENTY)
        die()

    assert ended(started(copy_and_go_on)) == -signal.SIGKILL
    assert visited(tmp_path / "data") == 21


def test_without_locks_held_by_descriptors_the_next_write_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_files, "_SET_DESCRIPTOR_LOCK", None)
    with enfold.open(tmp_path / "data") as db:
        db.create_collection("c").insert(numbered([["a"]]))
        shutil.copytree(tmp_path / "data", tmp_path / "copy")
        assert visited(tmp_path / "data") == 1
        with pytest.raises(enfold.StorageError, match="open it again"):
            db.collection("c").insert(TWENTY)
    assert visited(tmp_path / "data") == 1


def test_writers_take_turns_though_the_folder_is_copied_during_a_write(db, tmp_path):
    db.create_collection("c")
    go, written = FORK.Event(), FORK.Event()

    def write_too():
        go.wait(60)
        db.collection("c").insert(TWENTY)
        written.set()

    child = started(write_too)
    with db._engine.collection("c").follower.write():
        shutil.copytree(tmp_path / "data", tmp_path / "copy")
        go.set()
        assert not written.wait(0.5)
    assert ended(child) == 0 and db.collection("c").info().count == 20


def test_a_write_that_waits_too_long_is_refused(db, monkeypatch):
    collection = db.create_collection("c")
    monkeypatch.setattr("enfold.engine.storage.sqlite.BUSY_SECONDS", 0.01)
    with db._engine.store.write(), pytest.raises(enfold.StorageError, match="another write"):
        collection.insert(TWENTY)
    assert collection.insert(TWENTY).inserted == 20


def test_a_write_to_a_replaced_folder_is_refused(tmp_path):
    with enfold.open(tmp_path / "data") as db:
        db.create_collection("c").insert(numbered([["a"]]))
        shutil.copytree(tmp_path / "data", tmp_path / "copy")
        shutil.rmtree(tmp_path / "data")
        (tmp_path / "copy").rename(tmp_path / "data")
        with pytest.raises(enfold.StorageError, match="replaced or deleted"):
            db.collection("c").insert(TWENTY)
    assert visited(tmp_path / "data") == 1


def test_the_last_to_close_leaves_all_in_one_file_of_any_journal_mode(tmp_path):
    for _ in range(2):
        with enfold.open(tmp_path) as db:
            db.create_collection("c").insert(TWENTY)
        assert [path.name for path in tmp_path.glob("enfold.db*")] == ["enfold.db"]
        with closing(sqlite3.connect(tmp_path / "enfold.db")) as other:
            other.execute("PRAGMA journal_mode = DELETE")


@pytest.mark.parametrize("opens_its_own", [False, True])
def test_a_child_writes_on_after_its_parent_has_closed(each_database, tmp_path, opens_its_own):
    db = enfold.open(tmp_path)
    inherited = db.create_collection("c")
    inherited.insert(numbered([["a"]]))
    wrote, closed = FORK.Event(), FORK.Event()

    def write_twice():
        collection = enfold.open(tmp_path).collection("c") if opens_its_own else inherited
        collection.insert([{"id": "child", "elements": ["a"]}])
        wrote.set()
        closed.wait(60)
        collection.insert(TWENTY)
        die()

    child = started(write_twice)
    assert wrote.wait(120) and ids(inherited.search(["a"])) == ["0", "child"]
    db.close()
    closed.set()
    assert ended(child) == -signal.SIGKILL
    with enfold.open(tmp_path) as db:
        assert db.collection("c").info().count == 22


def test_children_work_whatever_other_threads_were_doing(each_database, db):
    collection, stop, written = db.create_collection("c", auto_train=False), threading.Event(), []

    def write_and_search():
        while not stop.is_set():
            collection.insert([{"id": len(written), "elements": ["parent"]}])
            written.append(collection.search(["parent"]).total)

    def in_child():
        collection.insert([{"id": f"child {os.getpid()}", "elements": ["child"]}])
        assert collection.search(["child"]).total
        db.close()

    collection.insert([{"id": 0, "elements": ["parent"]}])
    collection.search(["parent"])
    (thread := threading.Thread(target=write_and_search)).start()
    try:
        codes = [ended(child) for child in [started(in_child) for _ in range(4)]]
    finally:
        stop.set()
        thread.join()
    assert codes == [0] * 4 and collection.search(["child"]).total == 4
    assert written == list(range(1, len(written) + 1))
    assert collection.search(["parent"]).total == len(written)


def test_a_child_forked_inside_a_transaction_is_refused_and_harms_nothing(
    each_database, db, tmp_path
):
    collection = db.create_collection("c")

    def in_child():
        for use in (collection.info, lambda: enfold.open(tmp_path / "data")):
            with pytest.raises(enfold.StorageError, match="forked"):
                use()
        db.close()

    with db._engine.collection("c").follower.write():
        assert ended(started(in_child)) == 0
    assert collection.insert(TWENTY).inserted == 20


def test_a_fork_gives_up_waiting_for_work_that_does_not_end(db, monkeypatch):
    monkeypatch.setattr(forks, "FORK_WAITS_SECONDS", 0.05)
    reading, done = threading.Event(), threading.Event()

    def read_for_long():
        with db._engine.store.read():
            reading.set()
            done.wait(60)

    def in_child():
        with pytest.raises(enfold.StorageError, match="forked"):
            db.collections()

    threading.Thread(target=read_for_long).start()
    reading.wait(60)
    code = ended(started(in_child))
    done.set()
    assert code == 0


def test_a_child_does_not_get_its_parents_replies_from_a_service(tmp_path):
    with service(tmp_path) as url, enfold.connect(url, timeout=20, retries=0) as db:
        collection = db.create_collection("c")
        collection.insert(numbered([["parent"], ["child"]]))

        def ask_often(id, element):
            assert all(collection.get(id).elements == [element] for _ in range(40))

        child = started(lambda: ask_often(1, "child"))
        ask_often(0, "parent")
        assert ended(child) == 0


def test_a_child_does_not_wait_for_its_parents_openmp_threads():
    import faiss
    import numpy as np
    import torch

    def in_parallel():
        faiss.normalize_L2(np.ones((20_000, 4), np.float32))
        assert torch.ones(1 << 20).exp().sum() > 0

    before = faiss.omp_get_max_threads(), torch.get_num_threads()
    faiss.omp_set_num_threads(2), torch.set_num_threads(2)
    try:
        in_parallel()
        assert ended(started(in_parallel)) == 0
    finally:
        faiss.omp_set_num_threads(before[0]), torch.set_num_threads(before[1])
