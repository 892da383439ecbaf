"""Kills, full disks, damaged files and restarts end in an error or a repair, never a lie."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

import enfold
from benchmarks import crashes
from benchmarks.crashes import WRITES, crash
from enfold.engine.storage.transaction import Transaction
from support import ids, inside, metric, numbered, require, serving, wait_until

SETS = numbered([["a", f"b{number % 7}"] for number in range(200)])
B3 = [str(number) for number in range(3, 200, 7)]


def post(http, route, **fields):
    return http.post(f"/containment/{route}", json={"collection": "c"} | fields)


def test_killing_a_writer_loses_nothing(each_database, tmp_path):
    counts = crash(tmp_path, rounds=4)
    assert counts["acknowledged writes"] >= 4 and any(counts[f"kills in {work}"] for work in WRITES)


def test_the_kill_loop_notices_a_write_that_is_lost(tmp_path, monkeypatch):
    tester, write = os.getpid(), crashes._write

    def lose(database, seed):
        return write(database, seed) if os.getpid() == tester else time.sleep(0.005)

    monkeypatch.setattr(crashes, "_write", lose)
    with pytest.raises(AssertionError, match="a write was lost"):
        crash(tmp_path, rounds=4)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    with path.open("r+b") as file:
        place = file.seek(-9, os.SEEK_END)
        byte = file.read(1)[0]
        file.seek(place)
        file.write(bytes([byte ^ 1]))


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_damaged_index_file_is_rebuilt(tmp_path, monkeypatch, damage, while_open, is_mapped):
    if is_mapped:
        monkeypatch.setattr("enfold.engine.segments.index_files.LEAST_MAPPED_BYTES", 0)
    with enfold.open(tmp_path / "sound") as db:
        db.create_collection("c").insert(SETS)
        inside(db.collection("c")).follower.compact()
    files = list((tmp_path / "sound").glob("index/*/format-1/*"))
    assert len(files) == 3  # the segment, the manifest and the pointer
    for file in files:
        copy = shutil.copytree(tmp_path / "sound", tmp_path / file.name)
        with enfold.open(copy) as db:
            if while_open:
                db.collection("c").search(["a"])
            damage(copy / file.relative_to(tmp_path / "sound"))
            assert ids(db.collection("c").search(["a", "b3"], limit=200)) == B3
            db.collection("c").delete(3)
            assert ids(db.collection("c").search(["a", "b3"], limit=200)) == B3[1:]


def test_a_damaged_database_is_an_error(tmp_path):
    with enfold.open(tmp_path) as db:
        db.create_collection("c").insert(SETS)
    truncate(tmp_path / "enfold.db")
    with pytest.raises(enfold.StorageError, match="malformed"), enfold.open(tmp_path) as db:
        db.collection("c").search(["a"])


def test_a_full_disk_refuses_writes_whole_and_keeps_answering(tmp_path):
    mounting = 'mount -t tmpfs -o size=3m tmpfs "$0" && exec "$@"'
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounting, tmp_path]
    can_mount = shutil.which("unshare") and not subprocess.run([*under, "true"]).returncode
    require(can_mount, "mount namespaces")
    with serving(tmp_path, under=under) as http:
        ballast = Path(f"/proc/{http.process.pid}/root{tmp_path}/ballast")
        ballast.write_bytes(bytes(1 << 21))
        http.put("/collections/c", json={"auto_train": False})
        for stored in range(0, 100_000, 1000):
            sets = [{"id": stored + n, "elements": ["a", f"t{stored}"]} for n in range(1000)]
            if (reply := post(http, "insert", sets=sets)).status_code != 200:
                break
        assert stored and reply.status_code == 503 and "disk is full" in reply.json()["message"]
        assert http.post("/collections/c/train").status_code == 503
        assert post(http, "search", elements=["a"]).json()["total"] == stored
        ballast.unlink()
        assert post(http, "insert", sets=sets).json() == {"inserted": 1000, "updated": 0}
        assert post(http, "search", elements=["a"]).json()["total"] == stored + 1000
        assert http.post("/collections/c/train").status_code == 200


def test_the_service_outlives_a_restart_of_postgresql(postgres, on_postgres, http, monkeypatch):
    http.put("/collections/c", json={})
    post(http, "insert", sets=SETS)
    add_terms = Transaction.add_terms

    def crash_midway(*arguments):
        add_terms(*arguments)
        postgres.crash()

    try:
        with monkeypatch.context() as patch:
            patch.setattr(Transaction, "add_terms", crash_midway)
            refused = [post(http, "insert", sets=[{"id": "cut", "elements": ["a", "cut"]}])]
        refused += [post(http, "search", elements=["a"]), http.get("/readyz")]
        assert all(
            refusal.status_code == 503 and "PostgreSQL" in refusal.text for refusal in refused
        )
        assert metric(http, "enfold_database_up") == 0 and http.get("/livez").status_code == 200
    finally:
        postgres.start()
    post(http, "insert", sets=[{"id": "later", "elements": ["later"]}])
    totals = [
        post(http, "search", elements=[token]).json()["total"] for token in ("a", "cut", "later")
    ]
    assert totals == [200, 0, 1]


def test_sigterm_finishes_the_requests_in_flight(tmp_path):
    body = json.dumps({"collection": "c", "sets": SETS}).encode()
    with serving(tmp_path) as http:
        address = ("127.0.0.1", http.base_url.port)
        http.put("/collections/c", json={})

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(address)

        with socket.create_connection(address, timeout=60) as raw:
            raw.sendall(
                b"POST /containment/insert HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
            )
            assert raw.recv(100).startswith(b"HTTP/1.1 100")
            http.process.terminate()
            wait_until(is_closed)
            raw.sendall(body)
            assert raw.recv(12) == b"HTTP/1.1 200"
        http.process.wait(60)
    with enfold.open(tmp_path) as db:
        assert db.collection("c").info().count == len(SETS)
