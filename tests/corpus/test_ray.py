"""`--ray`, on a real cluster: the same collections and answers as here, also if workers die."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import enfold
from live import command
from ray_cluster import isolated_cluster


@pytest.fixture(scope="module")
def cluster():
    with isolated_cluster(cpus=2, gpus=1) as started:
        yield started


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def driving(cluster, *arguments):
    """Gives a function that runs a command with `--ray`, in a process that Ray may start in."""
    program = cluster.inside(sys.executable, "-m", "ray_driver", *arguments)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryFile("a+") as errors,
        subprocess.Popen(program, env=cluster.environment, stderr=errors, **pipes) as driver,
    ):

        def run(*asked):
            errors.truncate(0)
            line = json.dumps([str(Path.cwd()), [*map(str, asked), "--ray", cluster.address]])
            print(line, file=driver.stdin, flush=True)
            statuses = (int(said[7:]) for said in driver.stdout if said.startswith("status "))
            status = next(statuses, None)
            errors.seek(0)
            return subprocess.CompletedProcess(asked, status, stderr=errors.read())

        yield run


@pytest.fixture(scope="module")
def on_ray(cluster):
    with driving(cluster, cluster.address) as run:
        yield run


rng = np.random.default_rng(0)
WORDS = ["tomatoes", "tomato", "soy sauce", "soya sauce", "rice", "brown rice", "basil", "8 gb"]
KINDS = {
    # The flags, the sets, and each kind of work with the number of GPUs that it must be given.
    "token": (
        [],
        [rng.integers(30, size=size).tolist() for size in rng.integers(9, size=300)],
        {("read_piece", 0), ("encode", 0), ("answer", 0)},
    ),
    "text": (
        ["--kind", "text", "--no-train"],
        [rng.choice(WORDS, 3).tolist() for _ in range(100)],
        {("read_piece", 0), ("embed", 1), ("encode", 0), ("answer", 1)},
    ),
    "vector": (
        ["--max-distance", 0.3, "--no-train"],
        rng.random((100, 4, 2)).tolist(),
        {("read_piece", 0), ("encode", 1), ("answer", 0)},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_sets_and_answers_as_here_though_workers_die(on_ray, tmp_path, kind):
    flags, sets, work = KINDS[kind]
    (tmp_path / "sets.jsonl").write_text("\n".join(map(json.dumps, sets)))
    (tmp_path / "queries.jsonl").write_text(
        "\n".join(json.dumps(elements[:2]) for elements in sets[:50])
    )

    def commands(name):
        yield ("index", "sets.jsonl", "--collection", name, *flags)
        yield ("join", name, "queries.jsonl", "--output", f"{name}.csv")

    for name, _ in work if kind != "token" else ():  # Tokens lose tasks' workers and an actor.
        (tmp_path / f"killed-{name}").touch()
    for arguments in commands("there"):
        assert (done := on_ray(*arguments)).returncode == 0, done.stderr
    notes = (tmp_path / "work.jsonl").read_text().splitlines()
    assert {tuple(json.loads(line)) for line in notes} == work
    assert [command(*arguments).returncode for arguments in commands("here")] == [0, 0]
    with enfold.open() as db:
        assert list(db.collection("there").iter_sets()) == list(db.collection("here").iter_sets())
    answers = (tmp_path / "there.csv").read_text()
    assert answers == (tmp_path / "here.csv").read_text() and answers.count("\n") > 50


def test_a_bad_row_is_reported_as_it_is_here(cluster, tmp_path):
    (tmp_path / "killed-read_piece").touch()
    (tmp_path / "sets.jsonl").write_text('["a"]\n' * 2000 + "[true]\n")
    asked = ("index", "sets.jsonl", "--collection", "c")
    with driving(cluster) as alone:  # The command itself joins the cluster, and leaves it.
        done = alone(*asked)
    assert (done.returncode, done.stderr) == (1, command(*asked).stderr)
    assert "line 2001" in done.stderr


def test_the_cluster_embeds_and_judges_documents(on_ray, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.md").write_text("# Bakery\n\nWe bake bread. Dogs are welcome.")
    (tmp_path / "notes" / "b.txt").write_text("Night shifts are paid double.")
    for name in ("read_piece", "embedded", "encode", "rule"):
        (tmp_path / f"killed-{name}").touch()
    (tmp_path / "points.txt").write_text("pets allowed")
    with enfold.open(tmp_path / "elsewhere") as db:  # The cluster cannot reach the hub.
        db.create_collection("c", kind="document").insert([{"id": 1, "text": "Dogs."}])
        db.collection("c").review(["pets"])
    done = on_ray("index", "notes", "--collection", "c", "--kind", "document", "--no-train")
    on_ray("review", "c", "points.txt", "--output", "matrix.csv")
    assert done.returncode == 0, done.stderr
    assert '["embedded", 1]' in (tmp_path / "work.jsonl").read_text()
    assert '["rule", 1]' in (tmp_path / "work.jsonl").read_text()
    assert "a.md,met,Bakery … Dogs are welcome." in (tmp_path / "matrix.csv").read_text()
    with enfold.open() as db:
        [match] = db.collection("c").search(["pets"], judge=0).hits[0].matches
    assert match.sentence == "Dogs are welcome."
