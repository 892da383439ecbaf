"""A state machine of writes, upkeep and searches with any options, beside brute force."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
)

import enfold
from oracle_changes import assert_matches, edit, savable
from oracle_metadata import is_refused_for_deleting, passes
from support import assert_agrees, bad_encoder, inside, install, oracle_for
from worlds import FILTERS, METADATA

IDS = st.sampled_from("pqrstuvw")


def as_sets(batch):
    return [
        {"id": id, "elements": elements, "metadata": metadata}
        for id, (elements, metadata) in batch.items()
    ]


def machine_for(world, open_database=enfold.open, end=lambda: None):
    """`end` runs after each history."""
    batches = st.dictionaries(IDS, st.tuples(world.sets(), METADATA), min_size=1, max_size=5)

    class History(RuleBasedStateMachine):
        """Two handles on one folder stand for two processes; each step picks one."""

        def __init__(self):
            super().__init__()
            self.folder = Path(tempfile.mkdtemp())
            self.handles = [open_database(self.folder), open_database(self.folder)]
            self.handles[0].create_collection("c", **world.settings)
            self.oracle = oracle_for(world.settings)
            self.saved = {}

        def teardown(self):
            for handle in self.handles:
                handle.close()
            end()
            shutil.rmtree(self.folder)

        def through(self, second):
            return self.handles[second].collection("c")

        def stored(self):
            return [elements for elements, _ in self.oracle.sets.values()]

        @initialize(batch=batches)
        def fill(self, batch):
            self.insert(False, batch)

        @rule(second=st.booleans(), batch=batches)
        def insert(self, second, batch):
            sets = as_sets(batch)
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

        @precondition(lambda self: self.oracle.sets)
        @rule(second=st.booleans(), data=st.data())
        def update_sets(self, second, data):
            edits = []
            for id in sorted(
                data.draw(st.sets(st.sampled_from(list(self.oracle.sets)), max_size=3))
            ):
                held = data.draw(st.permutations(self.oracle.sets[id][0]))[:2]
                parts = {
                    "add": world.sets(2),
                    "remove": world.sets(1) | st.just(held),
                    "metadata": METADATA,
                }
                edits.append({"id": id} | data.draw(st.fixed_dictionaries({}, optional=parts)))
            changed = sum(edit(self.oracle, **fields) for fields in edits)
            assert self.through(second).update_sets(edits).updated == changed

        @rule(second=st.booleans(), conditions=FILTERS)
        def delete_where(self, second, conditions):
            if re.search(r"{}|'\$\w+': \[\]", repr(conditions)):
                with pytest.raises(enfold.InvalidInput, match="empty"):
                    self.through(second).delete_where(conditions)
                return
            sets = self.oracle.sets
            if is_refused_for_deleting([metadata for _, metadata in sets.values()], conditions):
                with pytest.raises(enfold.InvalidInput, match="Nothing was deleted"):
                    self.through(second).delete_where(conditions)
                return
            doomed = [id for id, (_, metadata) in sets.items() if passes(metadata, conditions)]
            assert self.through(second).delete_where(conditions) == len(doomed)
            for id in doomed:
                del sets[id]

        @rule(second=st.booleans(), batch=batches, way=st.sampled_from(["replace", "drop", "back"]))
        def swap(self, second, batch, way):
            """Whichever way a collection comes by the name, all its sets are new under it."""
            database, sets = self.handles[second], as_sets(batch)
            if way == "back":
                sets = [dict(stored) for stored in self.through(second).iter_sets()]
                database.rename_collection("c", "next")
            else:
                database.create_collection("next", **world.settings).insert(sets)
                self.oracle.settings = oracle_for(world.settings).settings
            if way == "drop":
                database.drop_collection("c")
                self.saved.clear()
            try:
                database.rename_collection("next", "c", replace=way == "replace")
            except enfold.Conflict as refusal:  # The new one lacks the rules that were changed.
                assert "saved searches of c exclude by" in str(refusal)
                assert any(search.get("exclude") for search in self.saved.values())
                database.rename_collection("next", "c", replace=True, force=True)
            self.oracle.sets.clear()
            self.oracle.insert(sets)

        @rule(second=st.booleans(), forgotten=IDS, data=st.data())
        def save_and_match(self, second, forgotten, data):
            if self.saved.pop(forgotten, None):
                self.through(second).delete_search(forgotten)
            for id in sorted(data.draw(st.sets(IDS, max_size=3))):
                self.saved[id] = savable(*data.draw(world.searches(self.stored())))
                self.through(second).save_search(id, **self.saved[id])
            for elements in [data.draw(world.sets()), *self.stored()[:2]]:
                metadata = data.draw(METADATA)
                assert_matches(
                    self.through(not second), self.oracle, self.saved, elements, metadata
                )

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
            self.handles[second] = open_database(self.folder)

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
            for _ in range(4):
                elements, options = data.draw(world.searches(self.stored()))
                assert_agrees(self.through(second), self.oracle, elements, **options)

        @rule(second=st.booleans())
        def list_sets(self, second):
            listed, cursor = [], None
            while True:
                page = self.through(second).sets(limit=3, cursor=cursor)
                listed += page.sets
                if not (cursor := page.next_cursor):
                    break
            assert [stored.id for stored in listed] == list(self.oracle.sets)
            for stored in listed:
                assert stored == self.through(not second).get(stored.id)
                expected = map(self.oracle.key, self.oracle.sets[stored.id][0])
                assert list(map(self.oracle.key, stored.elements)) == list(expected)

    return History
