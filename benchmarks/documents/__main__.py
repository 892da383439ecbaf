"""python -m benchmarks.documents [PART ...] [--keep FOLDER] [--queries N] [--abstracts N]"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import enfold
from benchmarks.documents import quality, speed, tasks, verdicts

PARTS = (
    "cases",
    "contracts",
    "names",
    "judging",
    "adverts",
    "limit",
    "scifact",
    "titles",
    "million",
)


def rank(db: enfold.Database, task: tasks.Task, folder: Path, judged: int | None) -> None:
    """Judging takes seconds a query, so it may be measured on fewer of them."""
    for split in task.splits[1:]:
        quality.report(task, f"likeness, {split}", quality.by_enfold(db, task, split, judge=0))
    quality.report(task, "one vector a document", quality.by_one_vector(task, folder))
    for some in dict.fromkeys((len(task.queries), min(judged or 1 << 30, len(task.queries)))):
        asked = task._replace(queries=task.queries[:: len(task.queries) // some][:some])
        quality.report(asked, "BM25", quality.by_bm25(asked))
        quality.report(asked, "likeness", quality.by_enfold(db, asked, "phrases", judge=0))
    quality.report(asked, "verdicts", quality.by_enfold(db, asked, "phrases"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}")
    parser.add_argument("--keep", type=Path, help="a folder that keeps vectors and verdicts")
    parser.add_argument("--queries", type=int, help="judge only this many of each ranking's")
    parser.add_argument("--abstracts", type=int, help="search only this many of SciFact's 5,183")
    parser.add_argument("--titles", type=int, help="search only this many film descriptions")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    ranked = {
        "adverts": (tasks.adverts, verdicts.points_of_right_adverts),
        "limit": (tasks.limit, None),
        "scifact": (partial(tasks.scifact, given.abstracts), verdicts.cited_abstracts),
    }
    others = {
        "cases": lambda db: [verdicts.measure(db, cases) for cases in verdicts.short_cases()],
        "contracts": lambda db: verdicts.measure(db, verdicts.contracts()),
        "names": verdicts.names,
        "judging": verdicts.speed,
        "titles": partial(speed.titles, most=given.titles),
        "million": speed.million,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        with enfold.open(folder / "data") as db:
            for part in given.parts:
                if part in others:
                    others[part](db)
                    continue
                read, labelled = ranked[part]
                task = read()
                if labelled:
                    verdicts.measure(db, labelled(task))
                rank(db, task, folder, given.queries)


if __name__ == "__main__":
    main()
