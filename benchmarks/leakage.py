"""Leakage at recall 1 of random, initialised and trained weights, and as served."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.corpora import CORPORA, numbered, subsets
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.progress import silent
from enfold.engine.protocols import Encoder
from enfold.engine.training.recipes import recipe_for
from enfold.engine.training.run import contest
from enfold.engine.training.study import REPORTING, Study
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.hats import HatEncoder
from enfold.model.encoders.table import TableEncoder
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

QUERIES = 4000


def random_weights(study: Study, like: Encoder) -> Iterator[Encoder]:
    """Once for each radius, or for each number of coordinates that a term lights."""
    if isinstance(like, TableEncoder):
        for fan in (1, 2, 3, 4):
            yield TableEncoder.untrained(like.width, fan, like.summed)
        return
    points = study.sets.values
    shape = (like.width, points.shape[1])
    if isinstance(like, CellEncoder):
        yield CellEncoder(study.rng.normal(points.mean(axis=0), points.std(axis=0), shape))
        return
    centres = study.rng.uniform(points.min(axis=0), points.max(axis=0), shape)
    for radius in (0.12, 0.3, 0.6, 1.2):
        yield HatEncoder(centres, np.full(like.width, radius))


def measure(name: str, database: LocalDatabase) -> str:
    corpus = CORPORA[name]
    sets = corpus.load()
    collection = database.create(name, Settings(auto_train=False, **corpus.settings))
    collection.insert(numbered(sets))

    # The seed and the steps are those of `train`, which follows.
    study = Study(collection.snapshot(), seed=1)
    recipe = recipe_for(study, database.config.device)
    choosing, initialised, trained = contest(study, recipe, database.config.train_seconds, silent)
    width = initialised.entrant.coder.encoder.width
    randoms = map(study.enter, random_weights(study, initialised.entrant.coder.encoder))
    entrants = [min(randoms, key=lambda entrant: study.leakage(entrant, choosing))]
    entrants += [initialised.entrant, (trained or initialised).entrant]
    unseen = study.exam(recipe, REPORTING, entrants[-1], QUERIES)
    figures = [study.leakage(entrant, unseen) for entrant in entrants]

    started = time.monotonic()
    collection.train()
    seconds = time.monotonic() - started
    served = []
    for query in subsets(sets, QUERIES, corpus.query_sizes, corpus.noise):
        reply = database.search(SearchRequest(collection=name, elements=query, limit=0))
        assert reply.total, "a query lost the set that it was drawn from"
        served.append((reply.stats.dominated - reply.total) / (reply.stats.sets - reply.total))
    cells = " | ".join(f"{figure:.1e}" for figure in [*figures, np.mean(served)])
    gain = 1 - figures[2] / figures[1] if figures[1] else 0
    return f"| {name} | {width} | {cells} | {gain:.0%} | {seconds:.0f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(CORPORA))
    print("| corpus | width | random | initialised | trained | served | gain | training |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        database = LocalDatabase(Config(data=Path(folder)))
        for name in parser.parse_args().corpora:
            print(measure(name, database), flush=True)
        database.close()


if __name__ == "__main__":
    main()
