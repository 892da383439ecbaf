"""What a new user waits for: the demo, a command, and texts that were never seen before."""

import compileall
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

import enfold
from benchmarks import corpora
from benchmarks.servers import http_server
from benchmarks.speed.ours import ENFOLD, NAME, Enfold
from benchmarks.speed.report import Report, figure, timed
from benchmarks.speed.systems import Entry
from benchmarks.speed.texts import recipes

RUNS = 5
FIRST_WAIT = 19  # seconds, for a command that must compile its kernels


def _run(*arguments: object, **variables: str) -> tuple[float, bytes]:
    """The seconds that a command takes, and its output."""
    command, environment = [ENFOLD, *map(str, arguments)], os.environ | variables
    started = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True, env=environment).stdout
    return time.perf_counter() - started, output


def _demo(folder: Path) -> float:
    started = time.perf_counter()
    with http_server("enfold", "demo", "--data", folder):
        seconds = time.perf_counter() - started
    shutil.rmtree(folder)
    return seconds


def _as_pip_leaves_it(folder: Path) -> dict[str, str]:
    """Copies Enfold with bytecode and no kernels. The variables make a command run that copy.

    An empty NUMBA_CACHE_DIR is not enough, because kernels beside the source load too.
    """
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(enfold.__file__).parent, folder / "enfold", ignore=no_caches)
    compileall.compile_dir(folder, quiet=1)
    return {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "kernels")}


def _first_commands(report: Report, scratch: Path) -> None:
    """Nothing compiles in the background, so each command pays for its own kernels."""
    baskets, lines, rows = corpora.retail()[:1000], scratch / "baskets.dat", []
    lines.write_text("".join(f"{' '.join(basket)}\n" for basket in baskets))
    asked = ["39", "48"]
    truth = sum(set(asked) <= set(basket) for basket in baskets)
    for install, compiles in (("`make install`", True), ("pip alone", False)):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            run = partial(_run, **_as_pip_leaves_it(Path(folder)), ENFOLD_COMPILE_AHEAD="false")
            ahead = figure(run("compile")[0]) if compiles else ""
            data, seconds = ("--data", Path(folder, "data")), []
            for name in ("first", "second"):
                indexing, _ = run("index", lines, "--collection", name, *data)
                searching, reply = run("search", name, *asked, "--json", *data)
                assert json.loads(reply)["total"] == truth
                seconds += [indexing, searching]
            assert any(Path(folder).rglob("*.nbc")), "the kernels came from elsewhere"
        rows.append([install, ahead, *map(figure, seconds)])
        if compiles:
            work = f"the first `enfold index` / the second, after {install}"
            report.at_most(work, seconds[0] / seconds[2], 1.5)
        else:
            for command, first in zip(("index", "search"), seconds, strict=False):
                work = f"the first `enfold {command}`, after {install}"
                report.at_most(work, first, FIRST_WAIT, " s")
    commands = ["first `index`", "first `search`", "second `index`", "second `search`"]
    report.table(["seconds for 1,000 baskets, after", "`enfold compile`", *commands], rows)


def measure(report: Report, scratch: Path) -> None:
    """After `make install`, which has compiled the kernels, and with the model in the cache."""
    report.heading("From the first second")
    corpus = recipes()
    ours, serial = Enfold.of(scratch, corpus, kind="text"), count()

    def unseen(texts: list[str]) -> list[str]:
        return [f"{text} from farm {next(serial)}" for text in texts]

    def hits(texts: list[str]) -> object:
        return ours.collection.search(texts).hits

    queries = list(map(corpus.spelt, corpus.subsets(100, 3, 3)))
    for query in queries:
        assert hits(query) and hits(unseen(query)) is not None
    seconds = timed({"cached": Entry(hits, list), "never seen": Entry(hits, unseen)}, queries, 2)
    report.times(f"`Collection.search` of three texts, {corpus.sets.rows:,} recipes", seconds)
    ours.close()

    searching = ("search", "--data", ours.folder, NAME)
    commands = {
        "`enfold search`, a stored text": lambda: _run(*searching, "garlic")[0],
        "`enfold search`, a new text": lambda: _run(*searching, *unseen(["garlic"]))[0],
        "`enfold demo`, until it serves": lambda: _demo(scratch / "demo"),
    }
    runs = [[command() for command in commands.values()] for _ in range(RUNS)]
    medians = list(map(statistics.median, zip(*runs, strict=True)))
    rows = [[name, figure(median)] for name, median in zip(commands, medians, strict=True)]
    report.table([f"median of {RUNS} runs", "seconds"], rows)
    report.at_most("`enfold search`: a new text / a stored one", medians[1] / medians[0], 1.5)
    _first_commands(report, scratch)
