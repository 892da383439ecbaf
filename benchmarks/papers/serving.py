"""The default encoder on the paper's tasks: a real collection, trained as any is, and no more
than its dominance test."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from benchmarks.corpora import numbered
from benchmarks.papers.tasks import CHOOSING, LEARNING, TESTING, Pairs, Task
from benchmarks.papers.training import exam
from enfold.engine.collection import LocalCollection
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.training.study import Entrant, Study
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.model.nn.pairs import score
from enfold.schema.arrays import Ragged
from enfold.schema.collections import EncoderChoice, Settings

SIGMAS = 4.5  # that the tolerance lies beyond the noise's usual length
LEVELS = 32  # of the tolerance, from 0 to all of it
ELEMENTS = 1 << 19, 1 << 24  # the most points, and the most numbers, to train on


@contextmanager
def scratch_database() -> Iterator[LocalDatabase]:
    """Its trainings have no time limit. Their rounds end them."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(LocalDatabase(Config(data=Path(folder), train_seconds=1e6))) as database,
    ):
        yield database


def _least_levels(
    collection: LocalCollection, batches: list[Pairs], widest: float
) -> tuple[Tensor, Tensor]:
    """For each pair, the least level of the tolerance at which T's code dominates S's floor."""
    snapshot = collection.snapshot()
    study = Study(snapshot, seed=0)
    tolerances = np.unique(np.linspace(0, widest, LEVELS))

    def least(query: Any, entrant: Entrant, row: int) -> int:
        def passes(tolerance: float) -> bool:
            [passing] = study.holders(entrant, [query.widened(tolerance)], verifies=False)
            return row in bitmaps.to_rows(passing)

        return bisect_left(tolerances, True, key=passes) if passes(tolerances[-1]) else LEVELS

    levels = []
    for inner, outer, _ in batches:
        study.sets = Ragged(*map(frozen, Ragged.of(outer.listed())))
        entrant, queries = study.enter(snapshot.coder.encoder), study.asking(inner.listed())
        levels += [least(query, entrant, row) for row, query in enumerate(queries)]
    return torch.tensor(levels), torch.cat([pairs.contained for pairs in batches])


def serve(task: Task, exam_batches: int, seed: int, width: int | None) -> dict[str, float]:
    """The share of the tolerance plays the part of the other models' slack."""
    rng = np.random.default_rng([1, seed])
    outer = task.draw(rng, 4000, LEARNING).outer
    sets = list({points.tobytes(): points for points in outer.listed()}.values())
    sets = sets[: min(ELEMENTS[0], ELEMENTS[1] // task.dim) // int(np.mean(list(map(len, sets))))]
    widest = task.noise * (task.dim**0.5 + SIGMAS)
    tolerance = task.noise * (min(task.dim, 3) ** 0.5 + SIGMAS)  # A bisector feels only one axis.
    with scratch_database() as database:
        settings = Settings(
            kind="vector",
            max_distance=tolerance,
            encoder=EncoderChoice(width=width),
            auto_train=False,
        )
        collection = database.create("task", settings)
        collection.insert(numbered(sets))
        width = collection.train().encoder.width
        choosing = _least_levels(collection, exam(task, CHOOSING, exam_batches // 2), widest)
        levels, contained = _least_levels(collection, exam(task, TESTING, exam_batches), widest)
    assert levels[contained].max() < LEVELS, "a floor lost a match"
    accuracy, _, leakage = score(levels, contained, score(*choosing).slack)
    promised = float((levels[~contained] < LEVELS).double().mean())
    return {"accuracy": accuracy, "leakage": leakage, "floor_leakage": promised, "width": width}


def serve_tokens(task: Task, exam_batches: int, seed: int) -> dict[str, float]:
    """For a noiseless task over a vocabulary, stored as a multiset of tokens."""

    def named(sets: Any) -> list[list[str]]:
        return [
            [xxhash.xxh3_64_hexdigest(vector.tobytes()) for vector in points]
            for points in sets.listed()
        ]

    outer = task.draw(np.random.default_rng([1, seed]), 4000, LEARNING).outer
    tested = exam(task, TESTING, exam_batches)
    with scratch_database() as database:
        collection = database.create("task", Settings(multiset=True, auto_train=False))
        collection.insert(numbered(named(outer)))
        width = collection.train().encoder.width
        inner, stored = (
            torch.tensor(
                [
                    code
                    for pairs in tested
                    for code in collection.embed(named(pairs[side])).embeddings
                ]
            )
            for side in (0, 1)
        )
    contained = torch.cat([pairs.contained for pairs in tested])
    accuracy, _, leakage = score((inner > stored).sum(dim=1), contained, 0)
    return {"accuracy": accuracy, "leakage": leakage, "width": width}
