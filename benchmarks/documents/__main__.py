"""python -m benchmarks.documents [PART ...] [--keep FOLDER] [--abstracts N] [--titles N]"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import enfold
from benchmarks.documents import quality, speed, tasks

PARTS = ("adverts", "limit", "scifact", "titles", "million")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}")
    parser.add_argument("--keep", type=Path, help="a folder that keeps vectors for the next run")
    parser.add_argument("--abstracts", type=int, help="search only this many of SciFact's 5,183")
    parser.add_argument("--titles", type=int, help="search only this many film descriptions")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    labelled = {
        "adverts": tasks.adverts,
        "limit": tasks.limit,
        "scifact": partial(tasks.scifact, given.abstracts),
    }
    timed = {"titles": partial(speed.titles, most=given.titles), "million": speed.million}
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        with enfold.open(folder / "data") as db:
            for part in given.parts:
                if part in timed:
                    timed[part](db)
                    continue
                task = labelled[part]()
                for split in task.splits:
                    quality.report(task, f"Enfold, {split}", quality.by_enfold(db, task, split))
                quality.report(task, "BM25", quality.by_bm25(task))
                quality.report(task, "one vector a document", quality.by_one_vector(task, folder))


if __name__ == "__main__":
    main()
