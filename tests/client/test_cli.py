"""The commands that search and look after collections, on a folder and on a service."""

import json
import os
import pty
import subprocess
import sys

import pytest
import typer

import enfold
from enfold.cli import app, options
from live import command, service
from support import ENFOLD, numbered, run

COMMANDS = sorted(typer.main.get_command(app).commands)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with service(folder) as url, enfold.connect(url) as database:
        yield database, {"--data": folder, "--url": url}


@pytest.fixture
def database(served):
    database, _ = served
    for info in database.collections():
        database.drop_collection(info.name)
    database.create_collection("baskets").insert(
        [
            {"id": "a", "elements": ["milk", "eggs", "flour"], "metadata": {"year": 2024}},
            {"id": "b", "elements": ["milk", "eggs"], "metadata": {"year": 2025}},
            {"id": "c", "elements": ["eggs", "aubergine"]},
        ]
    )
    return database


@pytest.fixture(params=["--data", "--url"])
def ask(request, served, database):
    return lambda *arguments: command(*arguments, request.param, served[1][request.param])


def lines(done):
    assert (done.returncode, done.stderr) == (0, "")
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def complaint(done):
    [line] = done.stderr.splitlines()
    assert done.returncode != 0 and not done.stdout and line.startswith("enfold: ")
    return line


def test_a_search_prints_a_table(ask):
    assert lines(ask("search", "baskets", "milk", "eggs", "--within", "--max-missing", 1)) == [
        "id size missing metadata",
        "b 2 year: 2025",
        "a 3 flour year: 2024",
        "c 2 aubergine",
        "3 of 3 sets (exact); 3 passed dominance.",
    ]
    assert "No set has 'mlik'; the nearest is 'milk'." in lines(ask("search", "baskets", "mlik"))
    aliased = lines(ask("search", "baskets", "eggplant", "--alias", "eggplant=aubergine"))
    assert aliased[1] == "c 2 eggplant ~ aubergine (alias, 0)"


def test_json_is_the_reply_and_the_printed_cursor_goes_on(ask, database):
    asked = ("search", "baskets", "eggs", "--limit", 2)
    cursor = lines(ask(*asked))[-1].split()[-1]
    printed = json.loads(ask(*asked, "--cursor", cursor, "--json").stdout)
    expected = database.collection("baskets").search(["eggs"], limit=2, cursor=cursor).model_dump()
    printed["stats"] = expected["stats"]
    assert printed == expected and [hit["id"] for hit in printed["hits"]] == ["c"]


def test_vectors_are_written_as_lists(ask, database):
    points = database.create_collection("points", kind="vector", max_distance=0.5)
    points.insert(numbered([[[0, 0], [-1, 2]], [[5, 5]]]))
    assert lines(ask("search", "points", "[-1, 2.25]"))[:2] == ["id distance size", "0 0.25 2"]
    assert lines(ask("sets", "points"))[1] == "0 2 × 2 numbers"
    assert "like '[0.5, 1]'" in complaint(ask("search", "points", "1,2"))


def test_rules_add_to_the_stored_lists(ask, database):
    live = database.create_collection(
        "c", ignore_case=True, aliases=[["a", "b"]], lexicons=["food"]
    )
    for _ in range(2):
        ask("rules", "c", "--alias", "c=d", "--never-match", "e=f", "--lexicon", "tech")
    ask("rules", "c", "--never-match", "g=h")
    assert "no 'a=c'" in complaint(ask("rules", "c", "--remove", "--alias", "a=c"))
    info = live.info()
    assert (info.aliases, info.lexicons) == ([["a", "b"], ["c", "d"]], ["food", "tech"])
    assert info.never_match == [["e", "f"], ["g", "h"]]
    ask("rules", "c", "--remove", "--alias", "B=a", "--lexicon", "food")
    ask("rules", "c", "--never-match", "", "--never-match", "x=y")
    info = live.info()
    assert (info.aliases, info.lexicons, info.never_match) == ([["c", "d"]], ["tech"], [["x", "y"]])


def test_looking_after_a_collection(ask):
    assert lines(ask("list"))[1].startswith("baskets token 3 masnet 1,")
    assert json.loads(ask("list", "--json").stdout)["collections"][0]["count"] == 3
    assert "aliases egg=eggs" in lines(ask("rules", "baskets", "--alias", "egg=eggs"))
    assert {"count 3", "aliases egg=eggs"} < set(lines(ask("describe", "baskets")))
    assert "aliases none" in lines(ask("rules", "baskets", "--alias", ""))
    assert lines(ask("elements", "baskets", "--limit", 1)) == ["element sets", "eggs 3"]
    assert lines(ask("delete", "baskets", "a", "absent")) == ["baskets: 1 of 2 sets deleted."]
    assert lines(ask("sets", "baskets"))[1:] == ["b milk, eggs year: 2025", "c eggs, aubergine"]
    assert "--yes" in complaint(ask("drop", "baskets"))
    assert lines(ask("drop", "baskets", "--yes")) == ["baskets: dropped."]
    assert "no collections" in lines(ask("list"))[0]


@pytest.mark.parametrize(("answer", "left"), [(b"\n", 1), (b"y\n", 0)])
def test_drop_asks_at_a_terminal(served, database, answer, left):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = run("drop", "baskets", "--url", served[1]["--url"], stdin=terminal, check=False)
    os.close(keyboard), os.close(terminal)
    assert "Drop baskets and its 3 sets" in done.stdout
    assert len(database.collections()) == done.returncode == left


def test_stored_text_cannot_drive_the_terminal(ask, database):
    odd = "[red]\x1b[2J:smile:"
    database.collection("baskets").insert([{"id": odd, "elements": [odd], "metadata": {odd: 1}}])
    assert lines(ask("sets", "baskets"))[-1].count("[red]\\x1b[2J:smile:") == 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["serch"], "Did you mean 'search'"),
        (["search"], "COLLECTION"),
        (["search", "baskets", "--limt", "3"], "--limit"),
        (["search", "baskets", "--limit", "few"], "enfold search --help"),
        (["search", "absent", "milk"], "absent"),
        (["search", "../x", "milk"], "name:"),
        (["search", "baskets", "--filter", "year=2025"], "--filter"),
        (["search", "baskets", "--assume", "salt"], "within"),
        (["rules", "baskets", "--alias", "egg"], "A=B"),
        (["rules", "baskets", "--min-similarity", "0.5"], "does not apply"),
        (["drop", "absent", "--yes"], "absent"),
    ],
)
def test_a_mistake_gets_one_line(ask, arguments, said):
    assert said in complaint(ask(*arguments))


def test_a_wrong_place_gets_one_line_and_makes_nothing(tmp_path, served):
    assert "no folder" in complaint(command("list", "--data", tmp_path / "absent"))
    assert "http://" in complaint(command("list", "--url", "localhost:8000"))
    assert "leave out" in complaint(
        command("list", "--data", tmp_path, "--url", served[1]["--url"])
    )
    assert not list(tmp_path.iterdir())


def test_a_fault_of_ours_gets_one_line_too(monkeypatch):
    monkeypatch.setattr(options, "opened", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in complaint(command("list"))


def test_the_key_comes_from_the_environment(tmp_path, monkeypatch):
    with service(tmp_path, api_key="full") as url:
        assert "ENFOLD_API_KEY" in complaint(command("list", "--url", url))
        monkeypatch.setenv("ENFOLD_API_KEY", "full")
        assert "no collections" in lines(command("list", "--url", url))[0]


def test_a_reader_that_leaves_early_is_no_error(served, database):
    arguments = [ENFOLD, "sets", "baskets", "--json", "--url", served[1]["--url"]]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_output_is_utf8_in_an_ascii_locale(tmp_path):
    (tmp_path / "sets.dat").write_text("crêpe 茶\nmilk tea\n", "utf-8")
    arguments = [ENFOLD, "index", "sets.dat", "--collection", "c", "--dry-run"]
    narrow = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "1: 'crêpe', '茶'".encode() in subprocess.check_output(
        arguments, cwd=tmp_path, env=narrow
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    examples = command(name, "--help").stdout.partition("Examples:")[2]
    assert f"enfold {name}" in examples


def test_help_loads_nothing_heavy():
    script = """if True:
        import atexit, sys
        from enfold.cli import main
        heavy = {"torch", "faiss", "numba", "numpy", "sqlalchemy", "fastapi", "pyarrow"}
        atexit.register(lambda: print("Loaded:", *heavy & set(sys.modules)))
        main()
    """
    printed = subprocess.check_output([sys.executable, "-c", script, "search", "--help"], text=True)
    assert printed.startswith("Usage: enfold search") and printed.endswith("Loaded:\n")
