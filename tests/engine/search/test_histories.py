"""Any history of writes and upkeep, searched with any options, agrees with brute force."""

import pytest
from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from enfold.engine.segments import snapshot
from histories import machine_for
from worlds import WORLDS


@pytest.mark.parametrize("world", WORLDS)
def test_history_agrees_with_brute_force(world, monkeypatch, brief_training):
    monkeypatch.setattr(snapshot, "TAIL_BYTES", 150)  # so that a few sets make several segments
    examples = settings().max_examples // 3
    run_state_machine_as_test(
        machine_for(WORLDS[world]), settings=settings(max_examples=examples, stateful_step_count=25)
    )
