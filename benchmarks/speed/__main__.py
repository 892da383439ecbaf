"""Runs every workload and writes docs/speed.md; or runs some, and only prints."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from benchmarks import corpora
from benchmarks.speed import bulk, options, starting, strain, texts, tokens, vectors
from benchmarks.speed.report import Report
from benchmarks.speed.terms import Corpus, msnbc

PAGE = Path(__file__).parents[2] / "docs" / "speed.md"


@cache
def retail(millions: int) -> Corpus:
    return Corpus.of("Retail", corpora.retail()).grown(millions)


WORK: dict[str, Callable[[Report, Path], object]] = {
    "tokens": lambda *both: tokens.one_million(*both, retail(1)),
    "parts": lambda *both: tokens.overheads(*both, retail(1)),
    "bulk": lambda *both: bulk.measure(*both, retail(1)),
    "options": lambda *both: options.measure(*both, retail(1)),
    "texts": lambda *both: texts.measure(*both, 1),
    "fridges": texts.fridges,
    "starting": starting.measure,
    "shapes": vectors.shapes,
    "sift": vectors.sift,
    "strain": lambda *both: strain.measure(*both, retail(1)),
    "multisets": lambda *both: tokens.multisets(*both, msnbc()),
    "tokens-10m": lambda *both: tokens.ten_million(*both, retail(1), retail(10)),
    "texts-10m": lambda *both: texts.measure(*both, 10),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"of {', '.join(WORK)}")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps builds between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.work) - WORK.keys():
        parser.error(f"there is no work named {unknown.pop()}")
    if not shutil.which("initdb"):
        sys.exit("put the programs of a PostgreSQL that has pgvector on PATH")
    report = Report()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.work or WORK:
            started = time.monotonic()
            WORK[name](report, arguments.scratch or Path(scratch))
            print(f"{name} took {time.monotonic() - started:.0f} s\n", flush=True)
    report.print_targets()
    if not arguments.work:
        report.write(PAGE)


if __name__ == "__main__":
    main()
