"""`enfold index` with --append, --prune and --replace."""

import errno
import re
import sys
from pathlib import Path

import pytest

import enfold
from enfold.cli.sending import Sending
from enfold.corpus.formats import pieces
from enfold.corpus.modes import Target
from enfold.engine.collection.bulk import BulkWriter
from live import command, service
from writes import WRITES, state_of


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
    return "".join(f'{{"id": "{id}", "elements": ["a", "{id}"], "name": "{id}"}}\n' for id in ids)


def test_append_numbers_after_the_last(index, db):
    index("a b\nc d\n", "--append")
    db.collection("c").insert([{"id": id, "elements": ["x"]} for id in ("9", "z")])
    assert "1 sets added, 0 replaced" in index("e f\n", "--append").stdout
    assert held(db) == {"1": "a b", "2": "c d", "9": "x", "z": "x", "10": "e f"}
    assert "only one of" in index("e f\n", "--append", "--prune").stderr


def test_sets_without_ids_replace_only_those_of_the_same_files(index, db):
    index("a b\nc d\n")
    assert "0 sets added, 2 replaced" in index("a b\nc d\n").stdout
    refused = index("e f\n")
    assert (
        refused.returncode == 1 and "--append" in refused.stderr and "--replace" in refused.stderr
    )
    assert not index("e f\n", "--append").returncode
    assert index("e f\n").returncode and index("e f\n", "--force").returncode
    assert held(db) == {"1": "a b", "2": "c d", "3": "e f"}
    db.collection("c").delete_many([1])
    assert "1 sets added, 0 replaced" in index("g h\n").stdout


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs a write once, when a load has read its files and decided what to do."""

    def arrange(write):
        effects = Target.effects

        def then_write(*arguments):
            monkeypatch.setattr(Target, "effects", effects)
            decided = effects(*arguments)
            write()
            return decided

        monkeypatch.setattr(Target, "effects", then_write)

    return arrange


@pytest.mark.parametrize("mode", [[], ["--append"]])
def test_a_numbered_set_never_replaces_one_that_came_meanwhile(index, db, meanwhile, mode):
    live = db.create_collection("c")
    meanwhile(lambda: live.insert([{"id": 2, "elements": ["theirs"]}]))
    assert "Someone else has numbered" in index("a b\nc d\n", *mode).stderr
    index("a b\nc d\n", *mode)
    assert held(db)["2"] == "theirs"


def test_prune_keeps_a_collection_in_step_with_a_file(index, db, meanwhile):
    index(table(*"pqrs"), name="sets.jsonl")
    meanwhile(lambda: db.collection("c").insert({"id": id, "elements": []} for id in "sx"))
    pruned = index(table(*"pqz"), "--prune", name="sets.jsonl")
    assert "1 sets added, 0 replaced, 1 deleted" in pruned.stdout
    assert list(held(db)) == list("pqsxz")


def test_prune_writes_only_what_has_changed(index, db):
    index(table(*"pqrs"), name="sets.jsonl")
    live = db.collection("c")
    before = live.search([]).version
    assert "0 sets added, 0 replaced" in index(table(*"pqrs"), "--prune", name="s.jsonl").stdout
    assert live.search([]).version == before
    edited = table(*"pqrs").replace('"name": "p"', '"name": 1').replace('"q"]', '"new"]')
    assert "0 sets added, 2 replaced" in index(edited, "--prune", name="s.jsonl").stdout
    assert [hit.id for hit in live.search([], changed_since=before).hits] == ["p", "q"]


EXPORT = "id,elements\n" + "".join(f"{id},tea|jam {id}\n" for id in range(1, 21))
FAILED_EXPORTS = {
    "an error": ("ERROR 2002 could not connect to server\n", "would go"),
    "cut early": (EXPORT[:50], "16 of the 20 sets of c would go"),
    "cut late": (EXPORT[:-8], "in the middle of a line"),
    "too few": (EXPORT[: EXPORT.index("10,")], "11 of the 20"),
    "no elements": (re.sub(r"tea\|jam 1?[1-9]\n", "\n", EXPORT), "half as large"),
    "other ids": (EXPORT.replace("\n", "\nx").rstrip("x"), "20 of the 20"),
    "no header": (EXPORT.partition("\n")[2].replace("|", ","), "another shape"),
    "other separator": (EXPORT.replace("|", ";"), "another shape"),
}


@pytest.mark.parametrize("mode", ["--prune", "--replace"])
@pytest.mark.parametrize("failure", FAILED_EXPORTS)
def test_a_failed_export_deletes_nothing(index, db, mode, failure):
    index(EXPORT)
    before, (text, cause) = held(db), FAILED_EXPORTS[failure]
    flags = [mode, *["--shape", "rows"] * (failure == "no header")]
    for _ in range(2):
        refused = index(text, *flags)
        assert refused.returncode == 1 and cause in refused.stderr and "--force" in refused.stderr
        assert held(db) == before and len(db.collections()) == 1
    assert not index(text, *flags, "--force").returncode
    assert not index(text, *flags).returncode


@pytest.mark.parametrize("mode", ["--prune", "--replace"])
def test_nothing_is_deleted_for_skipped_rows_or_no_rows(index, db, mode):
    index(table(*"pqr"), name="sets.jsonl")
    broken = table(*"pqz") + '{"id": "r", "elements": [true]}\n'
    refused = index(broken, mode, "--skip-bad-rows", "--force", name="sets.jsonl")
    assert "would be deleted; mend the rows" in refused.stderr
    assert index("", mode, "--force").returncode and list(held(db)) == list("pqr")


def test_a_small_load_between_two_exports_changes_no_check(index, db):
    index(EXPORT)
    assert not index(table(7).replace('"a"', '"a", "b", "c", "d"'), name="late.jsonl").returncode
    assert not index("id,elements\n8,tea|jam").returncode
    assert "middle of a line" in index(EXPORT[:-2], "--prune").stderr
    assert not index(EXPORT, "--prune").returncode


def test_replace_adds_to_the_stored_aliases(index, db):
    live = db.create_collection("c", aliases=[["a", "b"], ["c", "d"]], never_match=[["p", "q"]])
    assert not index(EXPORT, "--replace", "--alias", "c=d", "--never-match", "").returncode
    assert (live.info().aliases, live.info().never_match) == ([["a", "b"], ["c", "d"]], [])


def test_half_of_the_sets_may_go_and_the_shape_outlives_a_swap(index, db):
    index(EXPORT)
    assert not index(half := EXPORT[: EXPORT.index("11,")], "--replace").returncode
    assert "another shape" in index(half.replace("|", ";"), "--prune").stderr
    assert len(held(db)) == 10


@pytest.mark.parametrize(
    "changed", [[], ["--multiset"], ["--no-ignore-case"], ["--kind", "text"], ["--width", "32"]]
)
def test_replace_starts_afresh_and_keeps_what_was_tuned(index, db, changed):
    rules = {"aliases": [["e", "y"]], "never_match": [["p", "q"]], "lexicons": ["tech"]}
    fixed = {"ignore_case": True, "auto_train": False, "encoder": {"width": 64}}
    live = db.create_collection("c", **rules, **fixed)
    index("a b\nc d\n")
    live.set_lexicon([{"name": "f", "synonyms": ["z"]}])
    live.save_search("watch", ["e"], exclude=["z"])
    seen, flags = live.search([]).version, ["--replace", "--separator", "space", *changed]
    assert "built afresh, with 1 sets" in index("e f\n", *flags).stdout
    assert held(db) == {"1": "e f"} and live.search(["y", "z"], changed_since=seen).total == 1
    assert live.match(["e"]).searches and not live.match(["e", "f"]).searches
    info = live.info()
    assert info.model_dump(include=set(rules)) == rules and not info.auto_train
    assert info.one_to_one == info.multiset == ("--multiset" in changed)
    assert info.ignore_case != ("--no-ignore-case" in changed)
    assert changed[:1] in (["--kind"], ["--width"]) or info.encoder.width == 64


def test_replace_drops_rules_only_when_forced(index, db):
    db.create_collection("c", aliases=[["a", "b"]]).set_lexicon([{"name": "f"}])
    vectors = ('{"elements": [[1, 2]]}\n', "--replace", "--kind", "vector", "--max-distance", 1)
    assert "would lose its aliases, lexicon" in index(*vectors, name="v.jsonl").stderr
    assert not index(*vectors, "--force", name="v.jsonl").returncode
    assert not index(*vectors[:2], "--multiset", name="v.jsonl").returncode
    assert db.collection("c").info().max_distance == 1


@pytest.mark.parametrize("write", WRITES)
def test_replace_stops_for_a_write_that_it_would_lose(index, db, meanwhile, write):
    index(table(*"pq"), name="sets.jsonl")
    live, after = db.collection("c"), []
    live.set_lexicon([{"name": "first"}])
    meanwhile(lambda: [WRITES[write](live), after.append(state_of(live))])
    refused = index(table(*"pqr"), "--replace", "--force", name="sets.jsonl")
    assert refused.returncode == 1 and "was written to" in refused.stderr
    assert "Nothing was loaded" in refused.stderr and len(db.collections()) == 1
    assert after == [state_of(live)]
    assert not index(table(*"pqr"), "--replace", name="sets.jsonl").returncode


def test_replace_spares_a_collection_that_was_made_meanwhile(index, db, meanwhile):
    meanwhile(lambda: db.create_collection("c").insert([{"id": "p", "elements": ["theirs"]}]))
    assert index("a b\n", "--replace").returncode and held(db) == {"p": "theirs"}


def test_replace_goes_on_after_what_it_does_not_lose(index, db, meanwhile, brief_training):
    index(table(*"pq"), name="sets.jsonl")
    live = db.collection("c")
    meanwhile(lambda: [live.train(), live.delete_many(["x"]), live.save_search("new", ["a"])])
    assert not index(table(*"pqr"), "--replace", name="sets.jsonl").returncode
    assert len(held(db)) == 3 and live.get_search("new")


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


def test_a_load_through_a_service_may_be_sent_again(served, db, tmp_path, monkeypatch):
    (path := tmp_path / "sets.txt").write_text("".join(f"a n{n}\n" for n in range(6)))
    arguments = ("index", path, "--collection", "c", "--no-train", "--url", served[1]["--url"])
    with monkeypatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", 8)
        send = Sending._send
        patch.setattr(Sending, "_send", lambda *given: [send(*given), sys.exit(1)])
        assert command(*arguments).returncode and 0 < len(held(db)) < 6
        patch.setattr(Sending, "_send", send)
        assert not command(*arguments).returncode and len(held(db)) == 6


def test_a_dump_hides_no_search_that_was_saved_meanwhile(served, db, tmp_path, meanwhile):
    live, data = db.create_collection("c"), ("--data", served[1]["--data"])
    live.insert([{"id": 1, "elements": ["a"]}])
    live.save_search("ada", ["old"])
    command("export", "c", path := tmp_path / "dump.jsonl", *data)
    meanwhile(lambda: live.save_search("ada", ["new"]))
    assert "written to" in command("index", path, "--collection", "c", "--replace", *data).stderr
    assert live.get_search("ada").elements == ["new"]


@pytest.mark.parametrize("mode", ["--prune", "--replace"])
def test_nothing_is_deleted_for_a_folder_that_cannot_be_read(
    served, db, tmp_path, monkeypatch, mode
):
    (tmp_path / "locked").mkdir()
    for name in ("a.md", "b.md", "locked/c.md"):
        (tmp_path / name).write_text("Rice needs water.")
    asked = ("index", tmp_path, "--collection", "c", "--kind", "document", "--no-train")
    assert not command(*asked, "--data", served[1]["--data"]).returncode
    listing = Path.iterdir

    def unless_locked(folder):
        if folder.name == "locked":  # Permissions do not stop root.
            raise PermissionError(errno.EACCES, "Permission denied", str(folder))
        return listing(folder)

    monkeypatch.setattr(Path, "iterdir", unless_locked)
    refused = command(*asked, mode, "--force", "--data", served[1]["--data"])
    assert "locked: Permission denied" in refused.stderr and len(held(db)) == 3


@pytest.mark.parametrize("mode", ["--prune", "--replace"])
def test_a_dry_run_says_what_the_load_would_do(index, db, mode):
    index(EXPORT)
    before, short = held(db), EXPORT[: EXPORT.index("10,")]
    refused = index(short, mode, "--dry-run")
    assert refused.returncode == 1 and refused.stderr == index(short, mode).stderr
    forced = index(short, mode, "--dry-run", "--force")
    assert not forced.returncode and "11 of the stored sets would be deleted" in forced.stdout
    assert "--append" in index("a b\n", "--dry-run").stderr and held(db) == before


@pytest.fixture(params=["--data", "--url"])
def index_folder(request, served, db, tmp_path):
    def run(folder, *flags, adding=""):
        for name in adding.split():
            (path := tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"From {folder}.")
        asked = ("--collection", "c", "--kind", "document", "--no-train", *flags)
        return command("index", tmp_path / folder, *asked, request.param, served[1][request.param])

    return run


def test_a_document_never_replaces_that_of_another_folder(index_folder, db):
    index_folder("a", adding="x.md y.md")
    assert "another folder" in index_folder("b", adding="x.md").stderr
    assert not index_folder("c", adding="z.md").returncode
    assert "2 replaced" in index_folder("a").stdout
    assert "such as 'y.md'" in index_folder("c", adding="y.md").stderr
    assert [one.text for one in db.collection("c").iter_sets()] == [*["From a."] * 2, "From c."]
    assert not index_folder("b", "--force").returncode and not index_folder("b").returncode
    assert index_folder("a").returncode and db.collection("c").get("x.md").text == "From b."


@pytest.mark.parametrize("mode", ["--prune", "--replace"])
def test_nothing_is_deleted_for_a_file_that_is_no_longer_read(index_folder, db, tmp_path, mode):
    index_folder("a", adding="w.md x.md y.md sub/z.md photo.png")
    for old, new in (("x.md", "x.odt"), ("x.md", "x.md.gz"), ("sub", "../elsewhere")):
        (path := tmp_path / "a" / old).rename(moved := tmp_path / "a" / new)
        if moved.is_dir():
            path.symlink_to(moved)
        assert "a form that is not read" in index_folder("a", mode).stderr
        path.unlink(missing_ok=True)
        moved.rename(path)
    (tmp_path / "a" / "x.md").unlink()
    assert len(held(db)) == 4 and not index_folder("a", mode).returncode and len(held(db)) == 3


def test_two_hosts_do_not_share_a_replacement(on_postgres, tmp_path, monkeypatch):
    def index(host, text):
        (path := tmp_path / f"{host}.csv").write_text(text)
        flags = ("--collection", "c", "--no-train", "--replace", "--data", tmp_path / host)
        return command("index", path, *flags)

    def after_another_host_stopped(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(BulkWriter, "write", lambda *_: sys.exit(1))
            assert index("b", EXPORT.replace("tea", "rum")).returncode
        swap_in(*arguments)

    swap_in = Target.swap_in
    monkeypatch.setattr(Target, "swap_in", after_another_host_stopped)
    assert not index("a", EXPORT).returncode
    with enfold.open(tmp_path / "a") as db:
        assert db.collection("c").search(["tea"]).total == 20


def test_the_checks_hold_on_postgresql(on_postgres, tmp_path, meanwhile):
    def index(text, *flags):
        (path := tmp_path / "sets.csv").write_text(text)
        return command("index", path, "--collection", "c", "--no-train", *flags, "--data", tmp_path)

    index(EXPORT)
    assert "another shape" in index(EXPORT.replace("|", ";"), "--prune").stderr
    with enfold.open(tmp_path) as db:
        for mode, said in (("--replace", "was written to"), ("--prune", "1 deleted")):
            meanwhile(lambda: db.collection("c").insert([{"id": 20, "elements": ["theirs"]}]))
            done = index(EXPORT[: EXPORT.index("19,")], mode)
            assert said in done.stdout + done.stderr and held(db)["20"] == "theirs"
