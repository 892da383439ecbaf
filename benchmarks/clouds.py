"""What less leakage buys: dominance and verification on 200,000 point clouds, by encoder."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.speed.report import figure, timed
from benchmarks.speed.systems import Entry
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.progress import silent
from enfold.engine.protocols import Query
from enfold.engine.search.execute import find
from enfold.engine.search.prepare import Search
from enfold.engine.search.scope import filtered
from enfold.engine.training.recipes import recipe_for
from enfold.engine.training.run import contest
from enfold.engine.training.study import Entrant, Study
from enfold.index.jit import frozen
from enfold.index.search.program import DOMINATED, MATCHED_SETS
from enfold.schema.arrays import Ragged
from enfold.schema.collections import Settings

CLOUDS, TRAINED_ON, QUERIES = 200_000, 4000, 1000
WIDTHS = (256, 512)


def _study(database: LocalDatabase, sets: Ragged, width: int) -> Study:
    settings = corpora.CORPORA["shapes"].settings | {"encoder": {"width": width}}
    collection = database.create(f"c{width}", Settings(auto_train=False, **settings))
    collection.insert(corpora.numbered(list(map(sets.row, range(0, CLOUDS, CLOUDS // TRAINED_ON)))))
    return Study(collection.snapshot(), seed=1)


def main() -> None:
    sets = Ragged(*map(frozen, Ragged.of(corpora.turned_shapes(CLOUDS))))
    entrants: dict[str, Entrant] = {}
    with tempfile.TemporaryDirectory() as folder:
        database = LocalDatabase(Config(data=Path(folder)))
        for width in WIDTHS:
            study = _study(database, sets, width)
            recipe = recipe_for(study, "cpu")
            _, initialised, trained = contest(study, recipe, database.config.train_seconds, silent)
            chosen = {"initialised": initialised} if width == WIDTHS[0] else {}
            study.sets = sets  # The encoders are fitted, and now enter with all the clouds.
            for name, one in (chosen | {"trained": trained or initialised}).items():
                entrants[f"{width}, {name}"] = study.enter(one.entrant.coder.encoder)
        sources = study.rng.integers(CLOUDS, size=QUERIES)
        queries = study.asking([study.draw(sets.row(row)) for row in sources])
        database.close()

    plan = filtered(None, study.snapshot).plan

    def counts(entrant: Entrant, query: Query) -> list[int]:
        return find([Search(plan, query, query, study.goal, 0)], entrant).counts

    entries, leaks, totals = {}, {}, set()
    for name, entrant in entrants.items():
        search = partial(counts, entrant)
        answers = np.array(list(map(search, queries)))
        leaks[name] = np.mean(answers[:, DOMINATED] - answers[:, MATCHED_SETS])
        totals.add(tuple(answers[:, MATCHED_SETS]))
        entries[name] = Entry(search, lambda query: query)
    assert len(totals) == 1 and all(totals.pop()), "an encoder lost a match"
    print("| hats | leakage | sets that leak | p50 ms | mean ms | p99 ms |\n" + "|---" * 6 + "|")
    for name, seconds in timed(entries, queries, 2).items():
        times = 1000 * np.array([np.median(seconds), seconds.mean(), np.quantile(seconds, 0.99)])
        cells = " | ".join(map(figure, (leaks[name], *times)))
        print(f"| {name} | {leaks[name] / CLOUDS:.1e} | {cells} |")


if __name__ == "__main__":
    main()
