"""A reply is whole or it is an error, whatever happens to the shards."""

import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import AuthenticationError

import numpy as np
import pytest

import enfold
from enfold.engine import budget, database
from enfold.engine.search import answer
from enfold.engine.segments import reclaiming
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.shards import fleet
from enfold.engine.shards.sockets import Pool, Server
from faults import lose_first_row
from live import command
from support import client_of, ids, inside, metric, numbered, wait_until

SETS = numbered([["all", f"t{number % 7}"] for number in range(60)])


def share_of(line, name="c"):
    return line.shard.share.collection(name)


@pytest.mark.usefixtures("each_database")
def test_each_set_is_in_one_shard_and_the_front_has_none(here, tmp_path):
    """Two collections that take turns must not send all of one to the same shard."""
    with here.open(tmp_path, shards=2) as db:
        both = [db.create_collection(name) for name in "cd"]
        for fields in SETS:
            for collection in both:
                collection.insert([fields])
        assert both[0].search(["all"]).total == 60 and not inside(both[0]).snapshot().parts
        held = [
            {listed.record.id for listed in share_of(line).snapshot().sets_after(0, 99)}
            for [line] in here.lines_of(tmp_path)
        ]
    assert not held[0] & held[1] and sorted(map(len, held))[0] >= 20 and sum(map(len, held)) == 60
    assert not list(tmp_path.glob("index/*")) and not list(tmp_path.glob("shards/front/*/format*"))


@pytest.mark.usefixtures("each_database")
def test_all_shards_show_a_write_or_none_does(here, tmp_path):
    """Every write replaces all the sets, so a mixture of two versions would show."""
    with here.open(tmp_path, replicas=2) as first, here.open(tmp_path, replicas=2) as second:
        written, acknowledged = first.create_collection("c"), [0]

        def write(turn):
            written.insert(fields | {"metadata": {"turn": turn}} for fields in SETS)
            acknowledged[0] = turn

        def read(db):
            while not writer.done():
                least = acknowledged[0]
                reply = db.collection("c").search(["all"], facets={"metadata": ["turn"]})
                [counted] = reply.facets.metadata["turn"]
                assert counted.count == 60 and counted.value >= least

        write(0)
        with ThreadPoolExecutor(4) as threads:
            writer = threads.submit(lambda: [write(turn) for turn in range(60)])
            list(threads.map(read, (first, second, second)))
        writer.result()


def test_a_replica_answers_for_a_lost_one_and_with_none_it_is_503(here, tmp_path):
    asked = {"collection": "c", "elements": ["all"]}
    with (
        here.service(tmp_path, replicas=2) as url,
        client_of(url) as http,
        enfold.connect(url) as db,
    ):
        collection = db.create_collection("c")
        collection.insert(SETS)
        caught_up = [{"shard": shard, "replicas": 2, "lag": 0} for shard in range(3)]
        wait_until(lambda: http.get("/readyz").json()["shards"] == caught_up)
        assert metric(http, "enfold_shard_sets", replica="1") == metric(http, "enfold_sets") == 60
        replicas = here.lines_of(tmp_path)[1]

        replicas[0].kill()
        assert [http.post("/containment/search", json=asked).json()["total"] for _ in "ab"] == [
            60
        ] * 2
        replicas[1].kill()
        collection.insert([{"id": "new", "elements": ["all"]}])  # A write needs no shard.
        for refused in (http.post("/containment/search", json=asked), http.get("/readyz")):
            assert (refused.status_code, refused.json()["code"]) == (503, "unavailable")
            assert "shard 1" in refused.json()["message"] and refused.headers["Retry-After"]
        assert metric(http, "enfold_shard_ready", shard="1") == 0
        assert metric(http, "enfold_shard_ready", shard="0") == 2

        replicas[0].restart()
        wait_until(lambda: http.get("/readyz").status_code == 200)
        assert collection.search(["all"]).total == 61


def test_a_replica_that_hangs_is_passed_over(here, tmp_path, monkeypatch):
    with here.open(tmp_path, shards=1, replicas=2) as db:
        collection, thawed = db.create_collection("c"), threading.Event()
        collection.insert(SETS)
        [[frozen, _]] = here.lines_of(tmp_path)
        monkeypatch.setattr(fleet, "SILENT_SECONDS", 3)
        monkeypatch.setattr(frozen, "_run", lambda *_: thawed.wait() / 0)
        monkeypatch.setattr(frozen.shard, "_snapshot", lambda *_: thawed.wait() / 0)
        try:
            assert [collection.search(["all"]).total for _ in "ab"] == [60, 60]
        finally:
            thawed.set()


def test_a_search_starts_again_if_its_version_is_lost(here, tmp_path, monkeypatch):
    with here.open(tmp_path) as db, enfold.open(tmp_path) as other:
        collection, order = db.create_collection("c"), database.search_for
        collection.insert(SETS)

        def overtaken(*arguments):
            monkeypatch.undo()
            other.collection("c").delete("0")
            here.lines_of(tmp_path)[0][0].restart()
            wait_until(lambda: here.lines_of(tmp_path)[0][0].shard.status()[0].is_loaded)
            [replica] = db._engine.fleet.shards[0]
            address = here.lines_of(tmp_path)[0][0].shard.status()[1]
            wait_until(lambda: replica.is_ready and replica.pool.address == address)
            return order(*arguments)

        monkeypatch.setattr(database, "search_for", overtaken)
        assert collection.search(["all"], explain=True).total == 59


@pytest.mark.parametrize("cause", ["limit of 2 s", "its client has left"])
def test_the_deadline_and_a_cancellation_reach_the_shards(here, tmp_path, monkeypatch, cause):
    began, endings = threading.Semaphore(0), []

    def endless(*_):
        began.release()
        with pytest.raises(enfold.TooCostly) as stopped:
            wait_until(budget.current().check_time, 60)
        endings.append(str(stopped.value))
        raise stopped.value

    def ask():
        with limits:
            collection.search(["all"], explain=True)

    with here.open(tmp_path) as db, ThreadPoolExecutor(1) as thread:
        collection = db.create_collection("c")
        collection.insert(SETS)
        collection.info()
        monkeypatch.setattr(answer, "find", endless)
        if cause.startswith("limit"):  # The shards must stop by their own clocks.
            monkeypatch.setattr(fleet._ShardRequest, "cancel", lambda self: None)
        limits = budget.Budget(2 if cause.startswith("limit") else 999)
        asking = thread.submit(ask)
        assert all(began.acquire(timeout=60) for _ in range(3))
        if not cause.startswith("limit"):
            limits.cancel()
        with pytest.raises(enfold.TooCostly, match=cause):
            asking.result()
        wait_until(lambda: len(endings) == 3)
        assert all(cause in ending for ending in endings)


def test_shards_answer_under_the_old_encoder_until_they_have_the_new(
    here, tmp_path, monkeypatch, brief_training
):
    with here.open(tmp_path) as db:
        collection, allowed = db.create_collection("c", auto_train=False), threading.Event()
        collection.insert(SETS)
        [[slow], *others], reencoded = here.lines_of(tmp_path), Snapshot.reencoded
        kind = share_of(slow).snapshot().kind

        def held_up(self, *arguments):
            assert self.kind is not kind or allowed.wait(120)
            return reencoded(self, *arguments)

        def encoders(lines):
            return {share_of(line).snapshot().head.encoder_version for line in lines}

        monkeypatch.setattr(Snapshot, "reencoded", held_up)
        try:
            new = collection.train().encoder.version
            collection.insert([{"id": "late", "elements": ["t3", "unseen"]}])
            wait_until(lambda: encoders(line for [line] in others) == {new})
            assert encoders([slow]) == {new - 1}
            expected = [*map(str, range(3, 60, 7)), "late"]
            assert ids(collection.search(["t3"])) == expected
        finally:
            allowed.set()
        wait_until(lambda: encoders([slow]) == {new})
        assert ids(collection.search(["t3"])) == expected


def test_terms_and_tombstones_are_reclaimed_through_a_front(here, tmp_path, monkeypatch):
    monkeypatch.setattr(reclaiming, "LEAST_WASTE", 10)
    with here.open(tmp_path) as db:
        collection = db.create_collection("c", auto_train=False)
        collection.insert(numbered([["all", f"a long and rare token {n}"] for n in range(200)]))
        assert collection.delete_many(range(190)) == 190
        wait_until(lambda: inside(collection).snapshot().head.generation == 1)
        assert ids(collection.search(["a long and rare token 195"])) == ["195"]
        assert np.array_equal(inside(collection).snapshot().frequencies, [10] + [1] * 10)


@pytest.mark.parametrize("options", [{}, {"explain": True}])
def test_an_audit_and_check_find_a_faulty_replica(here, tmp_path, options):
    with (
        here.service(tmp_path, audit_share=1) as url,
        client_of(url) as http,
        enfold.connect(url) as db,
    ):
        collection = db.create_collection("c", auto_train=False)
        collection.insert(SETS)

        def audited(outcome):
            collection.search(["all"], **options)
            return metric(http, "enfold_audit_matches_total", outcome=outcome)

        wait_until(lambda: audited("found"))
        assert audited("found") % 60 == 0 and audited("missed") == audited("wrong") == 0
        share = share_of(here.lines_of(tmp_path)[2][0])
        share.follower._snapshot = lose_first_row(share.snapshot())
        wait_until(lambda: audited("missed"))
        checking = ("check", "--data", tmp_path, "--ray", "here", "--shards", 3)
        assert "sets missing from the index in shard 2, replica 0: 1" in command(*checking).stdout
        assert command(*checking).stdout == "c: 60 sets; no faults.\n"
        assert collection.search(["all"]).total == 60


def test_commands_load_join_and_export_through_a_front(here, tmp_path, monkeypatch):
    (tmp_path / "sets.jsonl").write_text("".join(f'["all", "t{n % 7}"]\n' for n in range(300)))
    (tmp_path / "queries.jsonl").write_text('["t1"]\n["all", "t2"]\n["none"]\n')
    data = ("--data", tmp_path / "data")

    def outputs():
        joined = command("join", "c", tmp_path / "queries.jsonl", "-o", tmp_path / "o.csv", *data)
        assert joined.returncode == 0, joined.stderr
        assert command("export", "c", tmp_path / "dump.jsonl", *data).returncode == 0
        return (tmp_path / "o.csv").read_text(), (tmp_path / "dump.jsonl").read_bytes()

    with monkeypatch.context() as sharded:
        sharded.setenv("ENFOLD_RAY", "here")
        sharded.setenv("ENFOLD_SHARDS", "3")
        loaded = command("index", tmp_path / "sets.jsonl", "--collection", "c", *data)
        assert "300 sets added" in loaded.stdout and "Leakage" in loaded.stdout
        spread = outputs()
    assert not (tmp_path / "data" / "index").exists()
    assert spread == outputs() and spread[0].count("\n") == 1 + 43 + 43


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--shards", 2], "needs the cluster's address"), (["--ray", "x"], "give their number")],
)
def test_half_of_the_flags_is_refused(tmp_path, flags, said):
    refused = command("serve", "--data", tmp_path, *flags)
    assert refused.returncode and said in refused.stderr


def test_a_replica_does_no_work_without_its_key():
    answered = []
    server = Server("127.0.0.1", lambda message: answered.append(message) or message)
    try:
        with pytest.raises(AuthenticationError):
            Pool(server.address._replace(key=b"another")).take()
        with Pool(server.address).take() as connection:
            connection.send_bytes(b"work")
            assert connection.recv_bytes() == b"work" and answered == [b"work"]
    finally:
        server.close()
