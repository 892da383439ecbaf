"""`enfold index` on retail baskets grown to millions of sets, beside PostgreSQL in one run."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpora import grown, retail, subsets
from benchmarks.servers import postgres
from benchmarks.speed.report import Report

ENFOLD = Path(sys.executable).with_name("enfold")
MILLION = 1_000_000


class Run(NamedTuple):
    seconds: float
    peak_gib: float
    output: str


def enfold(*arguments: object) -> Run:
    """The whole command, from the start of its process to its end."""
    started = time.perf_counter()
    with subprocess.Popen([ENFOLD, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as run:
        output = run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)
        run.returncode = os.waitstatus_to_exitcode(status)
    assert run.returncode == 0
    return Run(time.perf_counter() - started, usage.ru_maxrss / 2**20, output)


def write_files(folder: Path, millions: int) -> None:
    """The first million sets as lines and as COPY reads them, and all the millions as lines."""
    real = retail()
    query = subsets(real, 1, (2, 2))[0]
    totals = []
    with (folder / "many.dat").open("w") as many:
        for seed in range(millions):
            sets = grown(real, MILLION, seed)
            lines = "".join(" ".join(tokens) + "\n" for tokens in sets)
            many.write(lines)
            totals.append(sum(set(query) <= set(tokens) for tokens in sets))
            if seed == 0:
                (folder / "one.dat").write_text(lines)
                rows = (f"{id}\t{{{','.join(tokens)}}}\n" for id, tokens in enumerate(sets, 1))
                (folder / "one.copy").write_text("".join(rows))
    (folder / "truth.json").write_text(json.dumps([query, totals[0], sum(totals)]))
    (folder / "few.dat").write_text("".join(" ".join(tokens) + "\n" for tokens in real))


def copy_and_index(path: Path, query: list[str], total: int, keyed: bool) -> float:
    """The target is set against the quickest form: integers, and no index on the ids."""
    with postgres() as connection:
        connection.execute("SET maintenance_work_mem = '1GB'")
        columns = "id text PRIMARY KEY, elements text[]" if keyed else "id int, elements int[]"
        connection.execute(f"CREATE TABLE sets ({columns})")
        started = time.perf_counter()
        with connection.cursor().copy("COPY sets FROM STDIN") as copy, path.open("rb") as file:
            shutil.copyfileobj(file, copy)
        connection.execute("CREATE INDEX ON sets USING gin (elements)")
        seconds = time.perf_counter() - started
        counting = f"SELECT count(*) FROM sets WHERE elements @> '{{{','.join(query)}}}'"
        assert connection.execute(counting).fetchone() == (total,)
    return seconds


def index_and_reopen(path: Path, query: list[str], total: int) -> tuple[Run, Run, float]:
    """Also the seconds from `enfold.open` to the first answer, in a new process."""
    data = path.with_name("data")
    shutil.rmtree(data, ignore_errors=True)
    indexing = enfold("index", path, "--collection", "retail", "--data", data)
    assert "Now serving" in indexing.output
    searching = enfold("search", "retail", *query, "--json", "--data", data)
    assert json.loads(searching.output)["total"] == total
    opening = [sys.executable, "-c", _REOPEN, data, *query]
    seconds, found = subprocess.run(opening, capture_output=True, check=True).stdout.split()
    assert int(found) == total
    return indexing, searching, float(seconds)


_REOPEN = """
import sys, time
from enfold import open
started = time.perf_counter()
total = open(sys.argv[1]).collection("retail").search(sys.argv[2:]).total
print(time.perf_counter() - started, total)
"""


def measure(folder: Path, millions: int, repeats: int) -> None:
    query, in_one, in_many = json.loads((folder / "truth.json").read_text())
    warm = ("--data", folder / "warm")  # numba compiles its kernels once for each installation
    enfold("index", folder / "few.dat", "--collection", "few", *warm)
    enfold("search", "few", *query, *warm)
    ours, theirs, keyed = [], [], []
    for _ in range(repeats):
        ours.append(index_and_reopen(folder / "one.dat", query, in_one))
        theirs.append(copy_and_index(folder / "one.copy", query, in_one, keyed=False))
        keyed.append(copy_and_index(folder / "one.copy", query, in_one, keyed=True))
    one, peer = sorted(ours)[repeats // 2], statistics.median(theirs)
    many = index_and_reopen(folder / "many.dat", query, in_many)

    print("| sets | index | peak memory | reopen | `enfold search` |\n|---|---|---|---|---|")
    for size, (indexing, searching, reopening) in ((1, one), (millions, many)):
        print(
            f"| {size}M | {indexing.seconds:.1f} s | {indexing.peak_gib:.2f} GiB "
            f"| {reopening:.2f} s | {searching.seconds:.2f} s |"
        )
    print("Enfold, each run of 1M:", *(f"{run[0].seconds:.1f} s" for run in ours))
    print("PostgreSQL COPY and GIN, each run:", *(f"{seconds:.1f} s" for seconds in theirs))
    print("The same with texts and a primary key:", *(f"{seconds:.1f} s" for seconds in keyed))
    report = Report()
    report.at_most("Enfold / PostgreSQL, 1M", one[0].seconds / peer, 1.5)
    report.at_most(f"{millions}M / 1M", many[0].seconds / one[0].seconds, 1.2 * millions)
    report.at_most(f"peak memory at {millions}M", many[0].peak_gib, 4, " GiB")
    for size, (indexing, searching, reopening) in ((1, one), (millions, many)):
        report.at_least(f"indexing / reopening, {size}M", indexing.seconds / reopening, 10)
        print(f"indexing / a whole `enfold search`: {indexing.seconds / searching.seconds:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--files", type=Path, help="a folder that keeps the inputs between runs")
    parser.add_argument("--only-files", action="store_true", help="write the inputs and stop")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.files or Path(scratch)) / str(options.millions)
        folder.mkdir(parents=True, exist_ok=True)
        if options.only_files:
            write_files(folder, options.millions)
            return
        if not (folder / "few.dat").exists():
            # Apart, because a child's peak memory starts from that of the process that forks it.
            arguments = [
                "--millions",
                str(options.millions),
                "--files",
                folder.parent,
                "--only-files",
            ]
            subprocess.run([sys.executable, "-m", "benchmarks.indexing", *arguments], check=True)
        measure(folder, options.millions, options.repeats)
        for made in ("data", "warm"):
            shutil.rmtree(folder / made)


if __name__ == "__main__":
    main()
