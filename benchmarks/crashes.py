"""Kills a process that writes, compacts and retrains, again and again, and checks what is left.

ENFOLD_DATABASE_URL chooses PostgreSQL. The database must hold no collection named `crashes`.
"""

import argparse
import multiprocessing
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import enfold
from enfold.engine.audit import repair
from enfold.engine.config import Config
from enfold.engine.database import Database
from enfold.engine.training.tables import TokenRecipe

NAME = "crashes"
WORK = ("writing", "compacting", "retraining")
IDS = 3000

Model = dict[str, list[str]]
Write = dict[str, list[str] | None]  # None deletes


def _write_of(seed: int) -> Write:
    rng = random.Random(seed)
    ids = map(str, rng.sample(range(IDS), rng.choice([1, 30, 600])))
    if rng.random() < 0.3:
        return dict.fromkeys(ids)
    # Each batch brings a token of its own, so that the vocabulary is written too.
    return {id: [f"batch {seed}", *map(str, rng.sample(range(300), 5))] for id in ids}


def _applied(model: Model, write: Write) -> Model:
    return {id: elements for id, elements in (model | write).items() if elements is not None}


def _work(config: Config, seed: int, acknowledged: Connection, under_way: Any) -> None:
    TokenRecipe.exam_size = TokenRecipe.queries_per_round = 10
    TokenRecipe.rounds = TokenRecipe.steps_per_round = 1
    collection = Database(config).collection(NAME)

    def noted(work: str, chore: Callable[..., object], *arguments: object) -> None:
        under_way[WORK.index(work)] = True
        chore(*arguments)
        under_way[WORK.index(work)] = False

    def repeat(work: str, chore: Callable[[], object]) -> None:
        while True:
            noted(work, chore)
            time.sleep(0.02)

    collection.snapshot()
    for chore in (("compacting", collection.follower.compact), ("retraining", collection.train)):
        threading.Thread(target=repeat, args=chore, daemon=True).start()
    while True:
        write = _write_of(seed)
        if None in write.values():
            noted("writing", collection.delete, list(write))
        else:
            noted("writing", collection.insert, [{"id": id, "elements": write[id]} for id in write])
        acknowledged.send(seed)
        seed += 1


def _check(folder: Path, model: Model, pending: Write) -> Model:
    """What is stored: the model, with or without the whole of the write that was under way."""
    with enfold.open(folder) as db:
        collection = db.collection(NAME)
        stored = {one.id: [str(token) for token in one.elements] for one in collection.iter_sets()}
        assert stored in (model, _applied(model, pending)), "a write was lost or half applied"
        for token in ("1", "2", *next(iter(stored.values()), [])):
            found = {hit.id for hit in collection.iter_hits([token])}
            assert found == {id for id in stored if token in stored[id]}, "a search is wrong"
    with closing(Database(Config(data=folder))) as database:
        database.store.check()
        assert not repair.check(database.store, database.collection(NAME)).faults
    return stored


def crash(folder: Path, rounds: int) -> Counter[str]:
    """Counts what was under way at the kills, and what was done before them."""
    with enfold.open(folder) as db:
        collection = db.create_collection(NAME, encoder={"width": 64}, auto_train=False)
        model: Model = {str(id): ["first"] for id in range(IDS)}
        collection.insert({"id": id, "elements": elements} for id, elements in model.items())
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["enfold.local", "enfold.engine.training.run", "torch._dynamo"]
    )
    rng, seed, counts = random.Random(0), 0, Counter[str]()
    for _ in range(rounds):
        receiving, sending = processes.Pipe(duplex=False)
        under_way = processes.RawArray("b", len(WORK))
        worker = processes.Process(
            target=_work, args=(Config(data=folder), seed, sending, under_way)
        )
        worker.start()
        sending.close()
        seeds = [receiving.recv()]
        time.sleep(rng.uniform(0, 1.5))
        worker.kill()
        worker.join()
        assert worker.exitcode == -9, "the writer failed by itself"
        try:
            while True:
                seeds.append(receiving.recv())
        except EOFError:
            pass
        for done in seeds:
            model = _applied(model, _write_of(done))
        model, seed = _check(folder, model, _write_of(seeds[-1] + 1)), seeds[-1] + 2
        counts.update(f"kills while {work}" for work, on in zip(WORK, under_way, strict=True) if on)
        counts["acknowledged writes"] += len(seeds)
    with enfold.open(folder) as db:
        counts["encoders swapped in"] = db.collection(NAME).info().encoder.version - 1
        db.drop_collection(NAME)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        counts = crash(Path(folder), rounds)
    print(f"{rounds} kills; nothing lost, half applied or revived. {dict(counts)}")


if __name__ == "__main__":
    main()
