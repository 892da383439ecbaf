"""`enfold sync` on a table in PostgreSQL: the first load, passes with few changes, and kills."""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import psycopg

import enfold
from benchmarks.indexing import ENFOLD
from benchmarks.servers import postgres
from enfold.cli.options import opened
from enfold.corpus.load import Load
from enfold.corpus.reading import Reading
from enfold.corpus.sync.passes import Sync
from enfold.corpus.sync.source import Source
from enfold.engine.progress import silent

# Eight of 5,000 ingredients, of which a few are common.
RECIPES = """
    CREATE TABLE recipes AS
    SELECT n AS id, 'Dish ' || n AS title, 'tenant ' || n % 50 AS tenant,
        ARRAY(SELECT 'item ' || floor(5000 ^ random()) FROM generate_series(1, 8) WHERE n > 0)
            AS ingredients,
        clock_timestamp() AS updated_at
    FROM generate_series(1, {rows}) AS n;
    ALTER TABLE recipes ADD PRIMARY KEY (id);
"""
UPDATE = """
    UPDATE recipes SET ingredients[1] = 'new {turn}', updated_at = now()
    WHERE id IN (SELECT {turn} + n * {step} FROM generate_series(0, 9) AS n)
"""
DELETE = "DELETE FROM recipes WHERE id IN (SELECT {turn} + n * {step} FROM generate_series(0, 9) n)"
CHANGE = """
    UPDATE recipes SET ingredients[1] = 'new {id}', updated_at = now() WHERE id = {id};
    DELETE FROM recipes WHERE id = {gone}
"""


def _processor_seconds(processes: list[psutil.Process]) -> float:
    """With the children that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def _command(url: str, *place: object) -> list[str]:
    flags = ["--table", "recipes", "--collection", "c", "--elements", "ingredients"]
    return list(map(str, [ENFOLD, "sync", url, *flags, "--changed", "updated_at", *place]))


def _url_of(connection: psycopg.Connection[Any]) -> str:
    return f"postgresql://bench@/postgres?host={connection.info.host}"


def _assert_equal(collection: enfold.Collection, connection: psycopg.Connection[Any]) -> None:
    held = {stored.id: stored.elements for stored in collection.iter_sets(page_size=10_000)}
    truth = connection.execute("SELECT id::text, ingredients FROM recipes")
    assert held == {id: list(dict.fromkeys(items)) for id, items in truth}


def kills(count: int) -> None:
    """Each row changes once, so a reader of `changed_since` must meet it exactly once."""
    chance, ids, met = random.Random(0), iter(range(1, 20_000)), Counter[str]()
    with postgres() as connection, tempfile.TemporaryDirectory() as folder:
        connection.execute(RECIPES.format(rows=20_000))
        command = _command(_url_of(connection), "--data", folder)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with enfold.open(folder) as db:
            collection, changed = db.collection("c"), list[str]()
            version = collection.search([]).version

            def look() -> None:
                nonlocal version
                reply = collection.search([], changed_since=version, limit=10_000)
                met.update(hit.id for hit in reply.hits)
                version = reply.version

            def change() -> None:
                changed.append(str(id := next(ids)))
                connection.execute(CHANGE.format(id=id, gone=next(ids)))

            for _ in range(count):
                with subprocess.Popen([*command, "--every", "0.01"], stdout=subprocess.PIPE) as run:
                    run.stdout.readline()
                    for _ in range(chance.randrange(1, 40)):
                        change()
                        time.sleep(chance.uniform(0, 0.05))
                    run.kill()
                look()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            look()
            _assert_equal(collection, connection)
    assert met == Counter(changed)
    print(f"{count} kills among {2 * len(changed):,} changes: none was lost or repeated.")


def speed(rows: int) -> None:
    with postgres() as connection, tempfile.TemporaryDirectory() as folder:
        connection.execute("SELECT setseed(0)")
        connection.execute(RECIPES.format(rows=rows))
        connection.execute("VACUUM ANALYZE")
        watched = [psutil.Process(), psutil.Process(connection.info.backend_pid).parent()]
        command = _command(url := _url_of(connection), "--data", folder)
        turns, first = iter(range(1, 100)), list[float]()

        def measure(name: str, change: str, run: Callable[[], str], expected: str) -> None:
            times = []
            for _ in range(3 if first else 1):
                connection.execute(change.format(turn=next(turns), step=rows // 10))
                before, began = _processor_seconds(watched), time.perf_counter()
                assert expected in (said := run()), said
                times.append((time.perf_counter() - began, _processor_seconds(watched) - before))
            medians = list(map(statistics.median, zip(*times, strict=True)))
            first.extend(() if first else medians)
            shares = [
                f"{at:.2f} s, {at / whole:.1%}" for at, whole in zip(medians, first, strict=True)
            ]
            print(f"| {name} | {' | '.join(shares)} |", flush=True)

        def once() -> str:
            return subprocess.check_output(command, text=True)

        print("| pass | elapsed | processor, with PostgreSQL's |\n|---|---|---|")
        measure("the first load, with training", "SELECT", once, f"{rows:,} sets added")
        measure("a command: nothing changed", "SELECT", once, "0 replaced, 0 deleted")
        measure("a command: 10 rows changed", UPDATE, once, "10 replaced, 0 deleted")
        measure("a command: 10 rows deleted", DELETE, once, "0 replaced, 10 deleted")

        # The passes of --every, without the waits between them.
        with opened(Path(folder)) as database:
            source, reading = Source(url, "recipes", None), Reading(elements="ingredients")
            sync = Sync(database, "c", source, reading, "updated_at", {}, Load)

            def next_pass() -> str:
                done = sync.run(silent, lambda preview: None)
                return f"{done.replaced} replaced, {done.deleted} deleted"

            measure("--every: nothing changed", "SELECT", next_pass, "0 replaced, 0 deleted")
            measure("--every: 10 rows changed", UPDATE, next_pass, "10 replaced, 0 deleted")
            measure("--every: 10 rows deleted", DELETE, next_pass, "0 replaced, 10 deleted")

        with enfold.open(folder) as db:
            _assert_equal(db.collection("c"), connection)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="0 leaves out the timings")
    parser.add_argument("--kills", type=int, default=10)
    asked = parser.parse_args()
    if asked.rows:
        speed(asked.rows)
    if asked.kills:
        kills(asked.kills)
