"""Any history of writes and upkeep, searched with any options, agrees with brute force."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import enfold
from enfold.engine.segments import snapshot
from support import assert_agrees, bad_encoder, inside, install, oracle_for
from worlds import METADATA, WORLDS

IDS = st.sampled_from("pqrstuvw")


def machine_for(world):
    batches = st.dictionaries(IDS, st.tuples(world.sets(), METADATA), min_size=1, max_size=5)

    class History(RuleBasedStateMachine):
        """Two handles on one folder stand for two processes; each step picks one."""

        def __init__(self):
            super().__init__()
            self.folder = Path(tempfile.mkdtemp())
            self.handles = [enfold.open(self.folder), enfold.open(self.folder)]
            self.handles[0].create_collection("c", **world.settings)
            self.oracle = oracle_for(world.settings)

        def teardown(self):
            for handle in self.handles:
                handle.close()
            shutil.rmtree(self.folder)

        def through(self, second):
            return self.handles[second].collection("c")

        @initialize(batch=batches)
        def fill(self, batch):
            self.insert(False, batch)

        @rule(second=st.booleans(), batch=batches)
        def insert(self, second, batch):
            sets = [{"id": id, "elements": own[0], "metadata": own[1]} for id, own in batch.items()]
            reply = self.through(second).insert(sets)
            replaced = len(batch.keys() & self.oracle.sets.keys())
            assert (reply.inserted, reply.updated) == (len(batch) - replaced, replaced)
            self.oracle.insert(sets)

        @rule(second=st.booleans(), ids=st.sets(IDS, max_size=3))
        def delete(self, second, ids):
            assert self.through(second).delete_many(sorted(ids)) == len(
                ids & self.oracle.sets.keys()
            )
            for id in ids:
                self.oracle.sets.pop(id, None)

        @rule(second=st.booleans(), rules=world.rules())
        def change_rules(self, second, rules):
            self.through(second).update(**rules)
            self.oracle.settings |= rules

        @rule(second=st.booleans(), lose_index=st.booleans())
        def reopen(self, second, lose_index):
            self.handles[second].close()
            if lose_index:
                for path in self.folder.glob("index/*/*/*"):
                    path.unlink(missing_ok=True)
            self.handles[second] = enfold.open(self.folder)

        @rule(second=st.booleans())
        def compact(self, second):
            inside(self.through(second)).follower.compact()

        @precondition(lambda self: any(elements for elements, _ in self.oracle.sets.values()))
        @rule(second=st.booleans(), seed=st.none() | st.integers(0, 99))
        def change_weights(self, second, seed):
            collection = self.through(second)
            if seed is None:
                collection.train()
            else:
                install(collection, bad_encoder(collection, seed))

        @rule(second=st.booleans(), data=st.data())
        def search(self, second, data):
            stored = [elements for elements, _ in self.oracle.sets.values()]
            for _ in range(4):
                elements, options = data.draw(world.searches(stored))
                assert_agrees(self.through(second), self.oracle, elements, **options)

        @rule(second=st.booleans())
        def list_sets(self, second):
            listed, cursor = [], None
            while True:
                page = self.through(second).sets(limit=3, cursor=cursor)
                listed += page.sets
                if not (cursor := page.next_cursor):
                    break
            assert [own.id for own in listed] == list(self.oracle.sets)
            for own in listed:
                assert own == self.through(not second).get(own.id)
                expected = map(self.oracle.key, self.oracle.sets[own.id][0])
                assert list(map(self.oracle.key, own.elements)) == list(expected)

    return History


@pytest.mark.parametrize("world", WORLDS)
def test_history_agrees_with_brute_force(world, monkeypatch, brief_training):
    monkeypatch.setattr(snapshot, "TAIL_BYTES", 150)  # so that a few sets make several segments
    examples = settings().max_examples // 3
    run_state_machine_as_test(
        machine_for(WORLDS[world]), settings=settings(max_examples=examples, stateful_step_count=25)
    )
