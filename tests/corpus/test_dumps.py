"""`enfold export`, and restoring what it wrote."""

import gzip
import io
from pathlib import Path

import numpy as np
import pytest

import enfold
from enfold.corpus import dump
from live import command
from support import inside, numbered

POINTS = np.random.default_rng(0).standard_normal((40, 3, 2))
WORDS = ["Tomatoes", "tomatoes", "soy sauce", "basil", "rice", "8 GB RAM", "日本"]
ODD = [
    {"id": " 007/é\n", "elements": [], "metadata": {"n": 2**70, "deep": {"a": [None, 0.1]}}},
    {"id": "other", "elements": [], "metadata": {"id": "x", "metadata": 1, "none": None}},
]
KINDS = {
    "token": (
        {"multiset": True, "aliases": [["a", "z"]], "encoder": {"name": "masnet", "width": 64}},
        [[*"aab", "x, y", "[1]", str(number)] for number in range(40)],
        ["z", "b"],
    ),
    "text": (
        {"min_similarity": 0.7, "never_match": [["rice", "basil"]]},
        [WORDS[number % 7 :][:3] for number in range(40)],
        ["tomatos"],
    ),
    "vector": ({"dtype": "float64", "max_distance": 0.5}, POINTS, POINTS[3, :1]),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def filled(db, kind):
    settings, sets, _ = KINDS[kind]
    collection = db.create_collection("c", kind=kind, auto_train=False, **settings)
    collection.insert([*ODD, *numbered(sets)])
    collection.train()
    collection.insert([{"id": 2, "elements": sets[9]}])
    collection.delete(5)
    if kind != "vector":
        collection.set_lexicon([{"name": "é\n1", "synonyms": ["x, y"]}, {"name": "basil"}])
    return collection


def everything(collection, query):
    info = collection.info().model_dump(exclude={"name": True, "encoder": {"version"}})
    hits = collection.search(query, limit=99, explain=True).hits
    assert hits
    codes = collection.embed([query]).embeddings
    return info, list(collection.iter_sets()), hits, codes, collection.lexicon()


def restored(path, name, query):
    done = command("index", path, "--collection", name)
    assert done.returncode == 0, done.stderr
    with enfold.open() as db:
        return everything(db.collection(name), query)


@pytest.mark.parametrize("kind", KINDS)
def test_from_sqlite_to_postgres_and_back(kind, postgres, monkeypatch, brief_training):
    query = KINDS[kind][2]
    with enfold.open() as db:
        expected = everything(filled(db, kind), query)
    command("export", "c", "there.jsonl.gz")
    with monkeypatch.context() as patch:
        patch.setenv("ENFOLD_DATABASE_URL", postgres.new_database())
        patch.setenv("ENFOLD_DATA", "other")
        assert restored("there.jsonl.gz", "c", query) == expected
        patch.setenv("ENFOLD_DATA", "a host with no folder yet")
        command("export", "c", "back.jsonl")
    assert restored("back.jsonl", "again", query) == expected


@pytest.mark.usefixtures("each_database")
def test_a_dump_is_of_one_moment_while_writes_go_on(tmp_path, monkeypatch, brief_training):
    monkeypatch.setattr(dump, "_LINES_AT_ONCE", 10)
    with enfold.open() as db, enfold.open() as other, (tmp_path / "c.jsonl").open("wb") as file:
        collection, writer = filled(db, "token"), other.collection("c")
        expected = everything(collection, ["a"])

        def write(_, done, __):
            writer.insert({"id": id, "elements": [f"new {done}"]} for id in (39, f"new {done}"))
            writer.delete_many([30 + int(done) // 10])
            assert collection.search([f"new {done}"]).total == 2

        dump.export(inside(collection), file, write)
        assert everything(collection, ["a"]) != expected
    assert restored("c.jsonl", "again", ["a"]) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_collection(kind):
    with enfold.open() as db:
        info = db.create_collection("c", kind=kind, **KINDS[kind][0]).info()
        command("export", "c", "c.jsonl")
        assert command("index", "c.jsonl", "--collection", "again").returncode == 0
        assert db.collection("again").info().model_dump(exclude={"name", "encoder"}) == (
            info.model_dump(exclude={"name", "encoder"})
        )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda lines: lines[:-1], "should have 41 sets and has 40"),
        (lambda lines: lines[:3], "cut short"),
        (lambda lines: [*lines[:-1], lines[-1][:-9]], "is not JSON"),
        (lambda lines: [lines[0], b"{}\n", *lines[2:]], "line 2: the dump is damaged"),
        (lambda lines: [*lines[:4], b"{}\n", *lines[5:]], "lexicon is damaged"),
        (lambda lines: [lines[0].replace(b'ts":"', b'ts":"A'), *lines[1:]], "encoder is damaged"),
        (lambda lines: [lines[0].replace(b":3,", b":99,", 1), *lines[1:]], "upgrade Enfold"),
        (lambda lines: [gzip.compress(b"".join(lines))[:-30]], "cut short"),
    ],
)
def test_a_damaged_dump_restores_nothing(tmp_path, change, said):
    with enfold.open() as db:
        collection = db.create_collection("c")
        collection.insert(numbered([["a", "b", "c"]] * 41))
        collection.set_lexicon([{"name": "a", "broader": ["letter"]}])
        dump.export(inside(collection), file := io.BytesIO())
        (tmp_path / "c.jsonl").write_bytes(b"".join(change(file.getvalue().splitlines(True))))
        done = command("index", "c.jsonl", "--collection", "again")
        assert done.returncode == 1 and said in done.stderr and len(db.collections()) == 1


def test_a_dump_of_format_1_restores():
    path = Path(__file__).parents[1] / "formats" / "dump-1.jsonl"
    assert command("index", path, "--collection", "old").returncode == 0
    with enfold.open() as db:
        old = db.collection("old")
        assert [hit.id for hit in old.search(["eggplant"]).hits] == ["2"]
        assert old.get(1).metadata == {"year": 2024} and old.lexicon() == []


def test_a_dump_never_mixes_with_a_collection_that_has_sets():
    with enfold.open() as db:
        collection = db.create_collection("c")
        collection.insert(numbered([["a"]]))
        command("export", "c", "c.jsonl")
        collection.insert(numbered([["b"]]))
        assert "another name" in command("index", "c.jsonl", "--collection", "c").stderr
        assert collection.get(0).elements == ["b"]
