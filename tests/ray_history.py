"""Lets Ray's actors retire, then runs the state machine on three shards and on two."""

import itertools
import os
import sys
import tempfile
from contextlib import suppress
from unittest.mock import patch

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

import conftest  # noqa: F401  # It loads the profile of Hypothesis.
import enfold
from benchmarks.shards import namespace
from enfold.engine.shards import actors
from histories import machine_for
from support import wait_until
from worlds import WORLDS


def retire_and_return():
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, ENFOLD_SHARDS="1"):
        with patch.object(actors, "RETIRE_SECONDS", 5), enfold.open(folder) as db:
            db.create_collection("c").insert([{"id": 1, "elements": ["a"]}])
        wait_until(lambda: not namespace.actors())
        with enfold.open(folder) as db:
            assert db.collection("c").search(["a"]).total == 1
            namespace.end_shards()  # Even under a front that is running.
            wait_until(lambda: namespace.actors() and db._engine.fleet.is_ready)
            wait_until(lambda: is_answered(db))
        namespace.end_shards()


def is_answered(db):
    with suppress(enfold.Unavailable):
        return db.collection("c").search(["a"]).total == 1


def main(address, world, examples):
    os.environ.update(ENFOLD_RAY=address, ENFOLD_TRAIN_SECONDS="1e-9")
    retire_and_return()
    # Hypothesis starts with its simplest history, which searches nothing and needs no shards.
    counts = itertools.chain([None] * 2, itertools.cycle("332"))

    def opened(folder):
        with patch.dict(os.environ):
            if count := next(counts):
                os.environ["ENFOLD_SHARDS"] = count
            else:
                del os.environ["ENFOLD_RAY"]
            return enfold.open(folder)

    chosen = settings(max_examples=int(examples) + 1, stateful_step_count=60)
    run_state_machine_as_test(
        machine_for(WORLDS[world], opened, namespace.end_shards), settings=chosen
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
