"""Stored text never acts on a terminal, whichever command shows it."""

import io
import json
import sys
from types import SimpleNamespace

import pytest

from enfold.cli import main
from live import command

HOSTILE = "a\x1b[2J\x9b2J\x7f\x07\r\u202e\u2028é"


@pytest.fixture
def data(db, tmp_path):
    goods = db.create_collection("c")
    goods.insert([{"id": HOSTILE, "elements": ["x", HOSTILE], "metadata": {HOSTILE: HOSTILE}}])
    goods.save_search(HOSTILE, [HOSTILE])
    return "--data", tmp_path / "data"


@pytest.mark.parametrize("asked", [["sets"], ["search", "x"], ["elements"], ["searches"]])
def test_json_escapes_them_and_means_the_same(data, asked):
    printed = command(asked[0], "c", *asked[1:], "--json", *data).stdout.strip()
    assert printed.isprintable() and "é" in printed
    assert json.dumps(HOSTILE) in json.dumps(json.loads(printed))


@pytest.mark.parametrize("is_terminal", [True, False])
@pytest.mark.parametrize("to", ["csv", "jsonl", "dump"])
def test_data_is_escaped_for_a_terminal_alone(data, tmp_path, monkeypatch, to, is_terminal):
    (queries := tmp_path / "queries.txt").write_text("x\n")
    asked = ("export", "c") if to == "dump" else ("join", "c", queries, "--to", to)
    screen = type("Screen", (io.BytesIO,), {"isatty": lambda _: is_terminal})()
    stdout = SimpleNamespace(buffer=screen, isatty=screen.isatty, flush=screen.flush)
    monkeypatch.setattr(sys, "stdout", stdout)
    monkeypatch.setattr(sys, "argv", ["enfold", *map(str, (*asked, "--output", "-", *data))])
    with pytest.raises(SystemExit) as ended:
        main()
    printed = screen.getvalue().decode()
    assert not ended.value.code and "é" in printed
    assert printed.replace("\n", "").isprintable() == is_terminal
