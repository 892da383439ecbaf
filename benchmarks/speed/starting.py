"""What a new user waits for: the demo, a command, and texts that were never seen before."""

import shutil
import statistics
import subprocess
import time
from itertools import count
from pathlib import Path

from benchmarks import corpora
from benchmarks.servers import http_server
from benchmarks.speed.ours import ENFOLD, NAME, Enfold
from benchmarks.speed.report import Report, figure, timed
from benchmarks.speed.systems import Entry
from benchmarks.speed.texts import recipes

RUNS = 5


def _seconds(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([ENFOLD, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def _demo(folder: Path) -> float:
    started = time.perf_counter()
    with http_server("enfold", "demo", "--data", folder):
        seconds = time.perf_counter() - started
    shutil.rmtree(folder)
    return seconds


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

    lines = scratch / "baskets.dat"
    lines.write_text("".join(f"{' '.join(basket)}\n" for basket in corpora.retail()[:1000]))
    searching = ("search", "--data", ours.folder, NAME)
    commands = {
        "`enfold search`, a stored text": lambda: _seconds(*searching, "garlic"),
        "`enfold search`, a new text": lambda: _seconds(*searching, *unseen(["garlic"])),
        "`enfold demo`, until it serves": lambda: _demo(scratch / "demo"),
        "`enfold index` of 1,000 baskets": lambda: _seconds(
            "index", lines, "--collection", f"c{next(serial)}", "--data", scratch / "starting"
        ),
    }
    runs = [[command() for command in commands.values()] for _ in range(RUNS)]
    medians = list(map(statistics.median, zip(*runs, strict=True)))
    rows = [[name, figure(median)] for name, median in zip(commands, medians, strict=True)]
    report.table([f"median of {RUNS} runs", "seconds"], rows)
    report.at_most("`enfold search`: a new text / a stored one", medians[1] / medians[0], 1.5)
