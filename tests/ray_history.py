"""Runs the state machine on Ray's actors, with three shards and then two. Give it the address."""

import itertools
import os
import sys

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

import conftest  # noqa: F401  # It loads the profile of Hypothesis.
import enfold
from benchmarks.shards.namespace import end_shards
from histories import machine_for
from worlds import WORLDS


def main(address, world, examples):
    os.environ.update(ENFOLD_RAY=address, ENFOLD_TRAIN_SECONDS="1e-9")
    counts = itertools.cycle("332")

    def opened(folder):
        os.environ["ENFOLD_SHARDS"] = next(counts)
        return enfold.open(folder)

    chosen = settings(max_examples=int(examples), stateful_step_count=60)
    run_state_machine_as_test(machine_for(WORLDS[world], opened, end_shards), settings=chosen)


if __name__ == "__main__":
    main(*sys.argv[1:])
