"""`enfold index` with --append, --prune and --replace."""

import pytest

import enfold
from enfold.corpus.formats import pieces
from enfold.engine.collection.bulk import BulkWriter
from live import command, service


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with service(folder, max_sets=3) as url, enfold.open(folder) as db:
        yield db, {"--data": folder, "--url": url}


@pytest.fixture
def db(served):
    yield (database := served[0])
    for info in database.collections():
        database.drop_collection(info.name)


@pytest.fixture(params=["--data", "--url"])
def index(request, served, db, tmp_path):
    def run(text, *flags, name="sets.txt"):
        (path := tmp_path / name).write_text(text)
        place = request.param, served[1][request.param]
        return command("index", path, "--collection", "c", "--no-train", *flags, *place)

    return run


def held(db):
    return {stored.id: " ".join(stored.elements) for stored in db.collection("c").iter_sets()}


def table(*ids):
    return "".join(f'{{"id": "{id}", "elements": ["a", "{id}"]}}\n' for id in ids)


def test_append_numbers_after_the_last(index, db):
    index("a b\nc d\n", "--append")
    db.collection("c").insert([{"id": id, "elements": ["x"]} for id in ("9", "z")])
    assert "1 sets added, 0 replaced" in index("e f\n", "--append").stdout
    assert held(db) == {"1": "a b", "2": "c d", "9": "x", "z": "x", "10": "e f"}
    assert "only one of" in index("e f\n", "--append", "--prune").stderr


def test_prune_keeps_a_collection_in_step_with_a_file(index, db):
    index(table(*"pqrstu"), name="sets.jsonl")
    broken = index(
        table("p") + '{"id": "q", "elements": [true]}\n',
        "--prune",
        "--skip-bad-rows",
        name="sets.jsonl",
    )
    assert "--prune: would delete" in broken.stderr
    assert index("", "--prune").returncode and len(held(db)) == 6
    assert (
        "1 sets added, 1 replaced, 5 deleted"
        in index(table(*"qz"), "--prune", name="sets.jsonl").stdout
    )
    assert list(held(db)) == ["q", "z"]


def test_replace_starts_afresh_and_keeps_what_was_tuned(index, db):
    index("a b\nc d\n", "--ignore-case")
    live = db.collection("c")
    live.update(aliases=[["e", "y"]])
    live.set_lexicon([{"name": "f", "synonyms": ["z"]}])
    live.save_search("watch", ["E"])
    seen = live.search([]).version
    assert index("", "--replace").returncode and len(held(db)) == 2
    assert "built afresh, with 1 sets" in index("e f\n", "--replace").stdout
    assert held(db) == {"1": "e f"} and live.search(["Y", "z"], changed_since=seen).total == 1
    assert len(live.match(["e"]).searches) == 1
    assert "default rules" in index("e e\n", "--replace", "--multiset").stderr
    assert (live.info().aliases, held(db), len(db.collections())) == ([], {"1": "e e"}, 1)


@pytest.mark.parametrize("mode", ["--append", "--replace"])
def test_an_interrupted_load_goes_on_as_it_began(served, db, tmp_path, monkeypatch, mode):
    db.create_collection("c").insert([{"id": 1, "elements": ["old"]}])
    (path := tmp_path / "sets.txt").write_text("".join(f"a n{n}\n" for n in range(300)))
    arguments = (
        "index",
        path,
        "--collection",
        "c",
        "--no-train",
        mode,
        "--data",
        served[1]["--data"],
    )
    write = BulkWriter.write

    def once(writer, prepared):
        if writer.version:
            raise OSError("the disk is full")
        return write(writer, prepared)

    monkeypatch.setattr(pieces, "PIECE_BYTES", 1024)
    monkeypatch.setattr(BulkWriter, "write", once)
    assert command(*arguments).returncode
    assert mode == "--append" or held(db) == {"1": "old"}
    monkeypatch.setattr(BulkWriter, "write", write)
    assert "Resumed" in command(*arguments).stdout
    before = ["old"] if mode == "--append" else []
    assert held(db) == {
        str(n): text for n, text in enumerate(before + path.read_text().splitlines(), 1)
    }
    assert len(db.collections()) == 1


def test_a_dump_has_the_saved_searches_and_can_replace(served, db, tmp_path):
    live, data = db.create_collection("c"), ("--data", served[1]["--data"])
    live.insert([{"id": 1, "elements": ["a"]}])
    saved = live.save_search("é\n", ["a"], filter={"n": {"gt": 1}})
    command("export", "c", path := tmp_path / "dump.jsonl", *data)
    live.delete(1)
    live.delete_search(saved.id)
    assert not command("index", path, "--collection", "c", "--replace", *data).returncode
    assert held(db) == {"1": "a"} and live.searches().searches == [saved]
    path.write_text(path.read_text().replace('"gt"', '"xx"'))
    assert "saved searches are damaged" in command("index", path, "--collection", "d", *data).stderr


def test_documents_are_embedded_again_under_another_prompt(served, db, tmp_path):
    notes, data = db.create_collection("c", kind="document"), ("--data", served[1]["--data"])
    notes.insert([{"id": 1, "text": "Rice needs water.", "metadata": {"n": 1}}])
    command("export", "c", path := tmp_path / "dump.jsonl", *data)
    restored = command(
        "index", path, "--collection", "d", "--text-prompt", "soy ", "--no-train", *data
    )
    assert not restored.returncode, restored.stderr
    again = db.collection("d")
    assert again.get(1) == notes.get(1)
    assert again.search(["Rice needs water."]).hits[0].distance == pytest.approx(0, abs=1e-4)
