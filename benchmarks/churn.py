"""What a data folder holds on to: bytes under churn, and descriptors for many collections.

ENFOLD_DATABASE_URL chooses PostgreSQL. The database must be empty.
"""

import argparse
import os
import resource
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import sqlalchemy as sa

import enfold
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.segments import reclaiming


def _megabytes(database: LocalDatabase) -> float:
    if database.store.is_local:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    else:
        with database.store._connected() as connection:  # as autovacuum would between turns
            connection.exec_driver_sql("VACUUM ANALYZE")
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    return float(database.store.fetch(sa.text(query))[0][0]) / 1e6


def _replace(collection: enfold.Collection, sets: int, turn: int) -> None:
    """Each set has a new id, and one token that no other has."""
    collection.insert(
        {"id": f"{turn}:{n}", "elements": [f"tag {n % 97}", f"group {n % 13}", f"order {turn}:{n}"]}
        for n in range(sets)
    )
    collection.delete_many(f"{turn - 1}:{n}" for n in range(sets))


def churn(folder: Path, sets: int, turns: int) -> list[float]:
    """The database's size after each replacement of all its sets, by a job that then closes it."""
    sizes = []
    for turn in range(turns):
        with closing(LocalDatabase(Config(data=folder))) as database:
            db = enfold.Database(database)
            _replace(db.create_collection("churn", auto_train=False), sets, turn)
            sizes.append(_megabytes(database))
    with enfold.open(folder) as db:
        db.drop_collection("churn")
    return sizes


def renumbering(folder: Path, sets: int) -> float:
    """The seconds that reclaiming takes, when every set must be rewritten."""
    with closing(LocalDatabase(Config(data=folder))) as database:
        collection = enfold.Database(database).create_collection("churn", auto_train=False)
        with patch("enfold.engine.collection.LocalCollection.reclaim_soon"):
            for turn in range(2):
                _replace(collection, sets, turn)
        follower, started = database.collection("churn").follower, time.perf_counter()
        with patch.object(reclaiming, "UNUSED_TERMS_SHARE", 0):
            reclaiming.reclaim(database.store, follower)
        seconds = time.perf_counter() - started
        assert follower.follow().head.term_count == sets + 97 + 13
        database.drop("churn")
    return seconds


def descriptors(folder: Path, collections: int) -> int:
    """Those that a process holds once it has searched each, under the usual limit."""
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with closing(LocalDatabase(Config(data=folder))) as database:
        db = enfold.Database(database)
        for name in (f"c{number}" for number in range(collections)):
            db.create_collection(name).insert([{"id": name, "elements": ["a"]}])
            database.collection(name).follower.compact()  # so that it has a file
        assert all(db.collection(name).search(["a"]).total == 1 for name in database.names())
        held = len(os.listdir("/dev/fd"))  # noqa: PTH208
        for name in database.names():
            database.drop(name)
    return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=30)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = churn(Path(scratch, "reclaimed"), arguments.sets, arguments.turns)
        print("MB after each turn:", *(f"{size:.1f}" for size in sizes))
        with patch.object(reclaiming, "LEAST_WASTE", 1 << 60):
            sizes = churn(Path(scratch, "kept"), arguments.sets, arguments.turns)
        print("without reclaiming:", *(f"{size:.1f}" for size in sizes))
        seconds = renumbering(Path(scratch, "large"), sets := 10 * arguments.sets)
        print(f"reclaiming {sets:,} tombstones and terms beside as many sets: {seconds:.1f} s")
        print("descriptors for 1,000 collections:", descriptors(Path(scratch, "many"), 1000))


if __name__ == "__main__":
    main()
