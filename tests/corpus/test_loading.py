"""`enfold index`: what it says, what it stores, and how it goes on after a stop."""

import itertools
import json
import os
import pty
import random
import re
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

import enfold
from enfold.corpus import load
from enfold.corpus.formats import pieces
from enfold.corpus.reading import Reading
from enfold.engine.collection import bulk
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from live import command, service
from support import ENFOLD, ids, run

LONG = ("--id", "order", "--elements", "item")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1000)


@pytest.fixture
def orders(tmp_path):
    """The sets of orders.csv, whose rows are in no order."""
    rng, sets, lines = random.Random(0), {}, ["order,shop,item"]
    for id in rng.choices(range(200), k=600):
        item = f"item {rng.randrange(30)}"
        lines.append(f"{id:03},s{id % 3},{item}")
        sets.setdefault(id, {})[item] = None
    (tmp_path / "orders.csv").write_text("\n".join(lines))
    return [(f"{id:03}", list(items), {"shop": f"s{id % 3}"}) for id, items in sets.items()]


def stored(folder="enfold-data"):
    with enfold.open(folder) as db:
        return [(kept.id, kept.elements, kept.metadata) for kept in db.collection("c").iter_sets()]


def index(*arguments):
    return command("index", *arguments, "--collection", "c", "--no-train")


def holding(sets, element):
    return [id for id, elements, _ in sets if element in elements]


@pytest.mark.usefixtures("each_database")
def test_it_says_how_it_read_the_file_and_then_loads_and_trains(orders, brief_training):
    done = command("index", "orders.csv", "--collection", "c", *LONG)
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert "header on line 1" in lines[0] and lines[2].startswith(f"  {orders[0][0]}: 'item ")
    assert lines[-2] == f"c: {len(orders)} sets added, 0 replaced." and "Now serving" in lines[-1]
    assert stored() == orders and "no faults" in command("check").stdout
    assert index("orders.csv", *LONG).stdout.endswith(f"0 sets added, {len(orders)} replaced.\n")
    assert stored() == orders


@pytest.mark.usefixtures("each_database")
@pytest.mark.parametrize(
    ("elements", "flags"),
    [
        (lambda id: ["é", f"Tag{id % 7}", f"tag{id % 5}"], ["--ignore-case"]),
        (lambda id: [str(id % 7)] * (id % 3), ["--multiset"]),
        (lambda id: [[id, 0.5]] * (id % 3), ["--max-distance", 1]),
    ],
)
def test_the_index_that_a_load_builds_is_that_of_the_database(tmp_path, elements, flags):
    """It is built from what the writer has in memory, unless sets were replaced."""
    for chosen in (range(150), range(150, 200), range(190, 260)):
        sets = [{"id": f"é{id}", "elements": elements(id), "n": id // 130 or None} for id in chosen]
        (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, sets)))
        assert index("a.jsonl", *flags).returncode == 0
        assert command("check").stdout == f"c: {chosen.stop} sets; no faults.\n"


def test_a_dry_run_makes_nothing(orders, tmp_path):
    done = index("orders.csv", *LONG, "--dry-run")
    assert done.returncode == 0 and f"{len(orders)} sets of tokens" in done.stdout
    assert list(tmp_path.iterdir()) == [tmp_path / "orders.csv"]


def test_a_bad_row_stops_everything_unless_it_may_be_left_out(tmp_path):
    lines = [json.dumps({"id": id, "elements": ["a"]}) for id in range(100)]
    lines[89] = '{"id": 89, "elements": [true]}'
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    done = index("a.jsonl")
    assert done.returncode == 1 and "a.jsonl: line 90: elements:" in done.stderr
    assert "Nothing was loaded" in done.stderr and "no collections" in command("list").stdout
    done = index("a.jsonl", "--skip-bad-rows")
    assert done.returncode == 1 and "line 90" in done.stderr
    assert "1 bad row was left out; all the others were loaded" in done.stderr
    assert [id for id, *_ in stored()] == [str(id) for id in range(100) if id != 89]


def test_other_settings_than_the_collection_has_are_refused(orders):
    index("orders.csv", *LONG)
    done = index("orders.csv", *LONG, "--multiset")
    assert done.returncode == 1 and "multiset" in done.stderr and stored() == orders


def test_standard_input_and_files_are_numbered_as_one(tmp_path):
    (tmp_path / "a.txt").write_text("1 2\n3\n")
    run("index", "a.txt", "-", "--collection", "c", "--no-train", input="2 4\n")
    assert stored() == [("1", ["1", "2"], {}), ("2", ["3"], {}), ("3", ["2", "4"], {})]


def test_a_terminal_shows_progress(orders):
    screen, terminal = pty.openpty()
    arguments = [ENFOLD, "index", "orders.csv", "--collection", "c", "--no-train", *LONG]
    shown, settings = b"", os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(arguments, stderr=terminal, env=settings), suppress(OSError):
        os.close(terminal)
        while part := os.read(screen, 1 << 16):
            shown += part
    os.close(screen)
    assert re.search(rb"Reading .*100%.*B/s", shown) and re.search(rb"Storing .* sets/s", shown)


def load_orders(folder, progress):
    with closing(LocalDatabase(Config(data=folder))) as database:
        reading = Reading(id=["order"], elements="item")
        loading = load.Load(database, "c", progress=progress)
        return loading.run([folder.with_name("orders.csv")], reading, train=False)


def test_a_load_may_stop_at_any_step(orders, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 3000)
    monkeypatch.setattr(bulk, "MAX_ROWS", 100)
    resumed = set()
    for stop in itertools.count():
        steps, folder = itertools.count(), tmp_path / str(stop)

        def progress(*_, steps=steps, stop=stop):
            if next(steps) == stop:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            load_orders(folder, progress)
            break
        loaded = load_orders(folder, progress)
        resumed.add(loaded.resumed_after)
        assert (loaded.inserted, loaded.updated, stored(folder)) == (len(orders), 0, orders)
        assert not list(folder.glob("loads/c"))
    assert len(resumed) > 3


SIGNALLED = """if True:
    import os, sys
    from signal import SIGINT, default_int_handler, signal as handle
    from enfold.cli import main
    from enfold.corpus.formats import pieces
    from enfold.engine.collection.bulk import BulkWriter

    handle(SIGINT, default_int_handler)  # A job in the background starts out ignoring it.
    pieces.PIECE_BYTES, signal, write = 1000, int(sys.argv.pop()), BulkWriter.write

    def write_then_signal(self, sets):
        reply = write(self, sets)
        if self.version == 3:  # It is committed, and the checkpoint does not say so yet.
            os.kill(os.getpid(), signal)
        return reply

    BulkWriter.write = write_then_signal
    main()
"""


def stopped_by(sent):
    arguments = ["index", "orders.csv", "--collection", "c", *LONG, str(sent.value)]
    return subprocess.run([sys.executable, "-c", SIGNALLED, *arguments], capture_output=True)


@pytest.mark.usefixtures("each_database")
def test_the_same_command_resumes_after_a_kill(orders):
    assert stopped_by(signal.SIGKILL).returncode == -signal.SIGKILL
    first = stored()
    assert 0 < len(first) < len(orders) and first == orders[: len(first)]
    assert "Resumed after" in index("orders.csv", *LONG).stdout
    assert stored() == orders
    with enfold.open() as db:
        assert ids(db.collection("c").search(["item 7"], limit=999)) == holding(orders, "item 7")


def test_ctrl_c_says_how_far_it_got_and_a_dropped_collection_starts_afresh(orders):
    done = stopped_by(signal.SIGINT)
    assert done.returncode == 130
    assert re.fullmatch(rb"enfold: Interrupted. The first \d+ sets are loaded; .*\n", done.stderr)
    assert (staged := Path("enfold-data/loads/c")).exists()
    command("drop", "c", "--yes")
    assert not staged.exists()
    assert "Resumed" not in index("orders.csv", *LONG).stdout
    assert stored() == orders


def test_a_changed_file_is_read_afresh(orders, tmp_path):
    def progress(task, done, total):
        if task == "Storing" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load_orders(tmp_path / "enfold-data", progress)
    path = tmp_path / "orders.csv"
    path.write_text(path.read_text().replace("item ", "ware "))
    assert "Resumed" not in index("orders.csv", *LONG).stdout
    assert repr(stored()) == repr(orders).replace("item ", "ware ")


@pytest.mark.usefixtures("each_database")
def test_a_service_on_the_same_data_sees_each_batch_and_goes_on_writing(orders, tmp_path):
    with service(tmp_path / "data") as url, enfold.connect(url) as db:
        served, counts = db.create_collection("c", auto_train=False), []

        def progress(task, done, total):
            if task == "Storing":
                counts.append(int(done))
                served.insert([{"id": f"live {done}", "elements": ["live"]}])
                found = served.search(["item 7"], limit=999)
                assert ids(found) == holding(orders[: int(done)], "item 7")

        load_orders(tmp_path / "data", progress)
        assert len(counts) > 3 and served.search(["live"]).total == len(counts)
        assert served.info().count == len(orders) + len(counts)


def test_with_url_the_sets_go_to_a_service(orders, tmp_path, monkeypatch, brief_training):
    with service(tmp_path / "served", api_key="full", max_sets=7, max_text_length=20) as url:
        asked = ("index", "orders.csv", "--collection", "c", *LONG, "--url", url)
        assert "ENFOLD_API_KEY" in command(*asked).stderr
        monkeypatch.setenv("ENFOLD_API_KEY", "full")
        assert "dry run" in command(*asked, "--dry-run").stdout
        done = command(*asked, "--ignore-case")
        assert f"{len(orders)} sets added" in done.stdout and "Now serving" in done.stdout
        assert "with True, not False" in command(*asked, "--no-ignore-case").stderr
        assert "Leakage" in command("train", "c", "--url", url).stdout
        assert stored(tmp_path / "served") == orders

        (tmp_path / "a.txt").write_text("1 2\n" * 12 + "1 " + "9" * 21)
        done = command("index", "a.txt", "--collection", "d", "--url", url)
        assert done.returncode == 1 and "the set '13': elements[1]: has 21" in done.stderr
        assert "The first 7 sets are loaded" in done.stderr
    assert not (tmp_path / "enfold-data").exists()


def test_a_text_that_is_too_long_is_named_before_anything_is_stored(tmp_path):
    (tmp_path / "a.jsonl").write_text(f'["rice"]\n["{"word " * 999}"]\n')
    done = index("a.jsonl", "--kind", "text")
    assert done.returncode == 1 and "a.jsonl: line 2: 'word word" in done.stderr
    assert "no collections" in command("list").stdout
