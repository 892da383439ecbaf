"""Kills a process that writes, compacts, retrains and reclaims, and checks what is left.

A twin database takes the same acknowledged writes, and is never killed, retrained or reclaimed.
After each kill the two must be equal, with or without the whole of the write that was under way.

ENFOLD_DATABASE_URL chooses PostgreSQL. The database must be empty.
"""

import argparse
import multiprocessing
import os
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import enfold
from enfold.engine.collection import repair
from enfold.engine.collection.bulk import BulkWriter, CleanSets, store_terms
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.progress import silent
from enfold.engine.segments import reclaiming
from enfold.engine.training.tables import TokenRecipe
from enfold.engine.writing.workers import HERE
from enfold.schema.arrays import Ragged

NAME, SPARES = "crashes", ("spare-1", "spare-2")
IDS, TOKENS = 400, 60
CHORES = ("compacting", "retraining", "reclaiming")


class Writer:
    """Makes up the arguments of one write. The same seed gives the same ones."""

    def __init__(self, database: LocalDatabase, seed: int) -> None:
        self._database, self._seed, self._rng = database, seed, Random(seed)
        self.db = enfold.Database(database)
        self.main = enfold.Collection(database, NAME)
        self.spare, self.other_spare = self._rng.sample(SPARES, 2)

    def token(self) -> str:
        return str(self._rng.randrange(TOKENS))

    def ids(self) -> list[str]:
        return list(map(str, self._rng.sample(range(IDS), self._rng.choice([1, 10, 150]))))

    def elements(self) -> list[str]:
        """With a token of this write's own, so that terms are added and fall out of use."""
        return [f"write {self._seed}", *map(str, self._rng.sample(range(TOKENS), 4))]

    def sets(self) -> list[dict[str, Any]]:
        return [
            {"id": id, "elements": self.elements(), "metadata": {"group": self.token()}}
            for id in self.ids()
        ]

    def edits(self) -> list[dict[str, Any]]:
        return [
            {"id": stored.id, "add": self.elements()[:2], "remove": stored.elements[:2]}
            | {"metadata": {"edited": self._seed}}
            for stored in self.main.sets(limit=len(self.ids())).sets
        ]

    def points(self) -> list[dict[str, Any]]:
        return [{"id": id, "elements": [[self._seed, self._rng.random()]]} for id in self.ids()]

    def load(self) -> None:
        """As `enfold index` writes: the terms first, then a batch that is not indexed at once."""
        collection, ids, spellings = self._database.collection(NAME), self.ids(), self.elements()
        store_terms(collection, spellings, HERE, silent)
        writer = BulkWriter(collection, self._database.store)
        elements = Ragged.of([np.arange(len(spellings), dtype=np.int32)] * len(ids))
        writer.write(writer.prepared(CleanSets(ids, [None] * len(ids), elements, spellings)))
        writer.index()
        writer.finish()


WRITES: dict[str, Callable[[Writer], object]] = {
    "insert": lambda by: by.main.insert(by.sets()),
    "load": Writer.load,
    "delete": lambda by: by.main.delete_many(by.ids()),
    "update": lambda by: by.main.update_sets(by.edits()),
    "delete where": lambda by: by.main.delete_where({"group": by.token()}),
    "rules": lambda by: by.main.update(aliases=[["alias", by.token()]]),
    "set lexicon": lambda by: by.main.set_lexicon([{"name": "idea", "synonyms": [by.token()]}]),
    "delete lexicon": lambda by: by.main.delete_lexicon(),
    "save search": lambda by: by.main.save_search(by.token()[0], by.elements()),
    "delete search": lambda by: by.main.delete_search(by.token()[0]),
    "create": lambda by: by.db.create_collection(by.spare, **_OF_POINTS),
    "insert vectors": lambda by: by.db.collection(by.spare).insert(by.points()),
    "rename": lambda by: by.db.rename_collection(
        by.spare, by.other_spare, replace=True, force=True
    ),
    "drop": lambda by: by.db.drop_collection(by.spare),
}
STATE: dict[str, Callable[[enfold.Collection], object]] = {
    "settings": lambda collection: collection.info().model_dump(exclude={"encoder"}),
    "sets": lambda collection: list(collection.iter_sets()),
    "lexicon": lambda collection: collection.lexicon(),
    "searches": lambda collection: list(collection.iter_searches()),
}
_OF_POINTS: dict[str, Any] = {"kind": "vector", "max_distance": 1, "auto_train": False}
WORK = (*WRITES, *CHORES)


class Orders(NamedTuple):
    config: Config
    first_seed: int
    acknowledged: Connection
    under_way: Any  # a shared flag for each of WORK


def _sort_of(seed: int) -> str:
    return Random(f"sort {seed}").choice(list(WRITES))


def _write(database: LocalDatabase, seed: int) -> None:
    with suppress(enfold.NotFound):  # A spare or a saved search may not exist.
        WRITES[_sort_of(seed)](Writer(database, seed))


def _work(orders: Orders) -> None:
    database = LocalDatabase(orders.config)
    collection = database.collection(NAME)
    reclaiming.LEAST_WASTE, reclaiming.TOMBSTONES_PER_SET, reclaiming.UNUSED_TERMS_SHARE = 1, 0, 0
    chores: dict[str, Callable[[], object]] = {
        "compacting": collection.follower.compact,
        "retraining": collection.train,
        "reclaiming": lambda: reclaiming.reclaim(database.store, collection.follower),
    }

    @contextmanager
    def noted(work: str) -> Iterator[None]:
        orders.under_way[WORK.index(work)] = True
        yield
        orders.under_way[WORK.index(work)] = False

    def repeat(*works: str) -> None:
        rng = Random(orders.first_seed)
        while work := rng.choice(works):
            with noted(work), suppress(enfold.Conflict):
                chores[work]()
            time.sleep(0.01)

    threading.excepthook = _give_up
    # Terms are not reclaimed during a training, so those two take turns.
    for works in (["compacting"], ["retraining", "reclaiming", "reclaiming"]):
        threading.Thread(target=repeat, args=works, daemon=True).start()
    for seed in count(orders.first_seed):
        with noted(_sort_of(seed)):
            _write(database, seed)
        orders.acknowledged.send(seed)


def _give_up(failure: threading.ExceptHookArgs) -> None:
    threading.__excepthook__(failure)
    os._exit(1)


def _state(database: LocalDatabase) -> dict[tuple[str, str], object]:
    return {
        (name, part): read(enfold.Collection(database, name))
        for name in database.names()
        for part, read in STATE.items()
    }


def _check(config: Config, twin: LocalDatabase, pending: int) -> bool:
    """Whether the write that was under way had been stored."""
    with closing(LocalDatabase(config)) as database:
        with database.store.write() as transaction:
            for name in (NAME, *SPARES):
                transaction.find(name)  # A server may still be ending the killed transaction.
            transaction.end_leases()  # as two minutes would
        if was_stored := (found := _state(database)) != _state(twin):
            _write(twin, pending)
            assert found == _state(twin), f"a write was lost, or {pending} was half applied"
        collection = enfold.Collection(database, NAME)
        stored = list(collection.iter_sets())
        for token in stored[0].elements[:2] if stored else ():
            hits = {hit.id for hit in collection.iter_hits([token])}
            assert hits == {one.id for one in stored if token in one.elements}, "a search is wrong"
        database.store.check()
        for name in database.names():
            assert not repair.check(database.store, database.collection(name)).faults
    return was_stored


def _killed(config: Config, seed: int, rng: Random) -> tuple[list[int], list[str]]:
    """Runs a writer and kills it. Gives the writes that it acknowledged, and the work cut short."""
    processes = multiprocessing.get_context("fork")  # so that it starts with its kernels loaded
    receiving, sending = processes.Pipe(duplex=False)
    under_way = processes.RawArray("b", len(WORK))
    worker = processes.Process(target=_work, args=[Orders(config, seed, sending, under_way)])
    worker.start()
    sending.close()
    seeds: list[int] = []
    with receiving, suppress(EOFError):
        try:
            seeds += (receiving.recv() for _ in range(rng.randint(1, 10)))
            time.sleep(rng.uniform(0, 0.03))
        finally:
            worker.kill()
            worker.join()
        while True:
            seeds.append(receiving.recv())
    assert worker.exitcode == -9, "the writer failed by itself"
    return seeds, [work for work, is_on in zip(WORK, under_way, strict=True) if is_on]


def _start(database: LocalDatabase) -> None:
    enfold.Database(database).create_collection(NAME, encoder={"width": 64}, auto_train=False)
    for seed, write in enumerate(WRITES.values(), -len(WRITES)):
        with suppress(enfold.NotFound):
            write(Writer(database, seed))


def crash(folder: Path, rounds: int) -> Counter[str]:
    """Counts what was under way at the kills, and what was done before them."""
    config, rng, seed, counts = Config(data=folder / "killed"), Random(0), 0, Counter[str]()
    brief = {"exam_size": 10, "queries_per_round": 10, "rounds": 1, "steps_per_round": 1}
    with (
        patch.multiple(TokenRecipe, **brief),
        patch.object(reclaiming, "LEAST_WASTE", 1 << 60),
        closing(LocalDatabase(Config(data=folder / "twin", database_url=None))) as twin,
    ):
        _start(twin)
        with closing(LocalDatabase(config)) as database:
            assert not database.names(), "the database must be empty"
            _start(database)
            database.collection(NAME).train()
        for _ in range(rounds):
            seeds, cut_short = _killed(config, seed, rng)
            for acknowledged in seeds:
                _write(twin, acknowledged)
            counts["stored, not yet acknowledged"] += _check(config, twin, seeds[-1] + 1)
            counts["acknowledged writes"] += len(seeds)
            counts.update(f"kills in {work}" for work in cut_short)
            seed = seeds[-1] + 2
    with closing(LocalDatabase(config)) as database:
        head = database.collection(NAME).snapshot().head
        counts["renumberings of terms"] = head.generation
        counts["trained encoders swapped in"] = head.encoder_version - head.generation - 1
        for name in database.names():
            database.drop(name)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        counts = crash(Path(folder), rounds)
    print(f"{rounds:,} kills; nothing lost, half applied or revived")
    for name, number in sorted(counts.items()):
        print(f"{number:8,}  {name}")


if __name__ == "__main__":
    main()
