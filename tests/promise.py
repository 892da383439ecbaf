"""Comparing searches with brute force in a small world, and ways to break a bound on purpose."""

import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from enfold.schema.arrays import Floor
from support import assert_agrees, bad_encoder, install, numbered, oracle_for
from worlds import METADATA


def _near_a_bound(world, stored, rng):
    """A plain search for a stored set with an element or two changed. No other option hides it."""
    elements, pool = list(rng.choice(stored)), [element for held in stored for element in held]
    rng.shuffle(elements)
    elements = elements[rng.randrange(3) :] + rng.choices(pool, k=rng.randrange(3))
    options = {name: rng.choice(values) for name, values in world.thresholds.items()}
    options |= {"relation": rng.choice(["contains", "within"]), "max_missing": rng.randrange(2)}
    return elements, options | {"limit": 100}


def check_world(db, world, weights, data, searches=8):
    collection = db.create_collection("c", **world.settings)
    try:
        stored = data.draw(st.lists(world.sets(), min_size=6, max_size=12))
        stored += [[], [data.draw(world.element)]]
        sets = [new | {"metadata": data.draw(METADATA)} for new in numbered(stored)]
        collection.insert(sets[3:])
        if weights == "trained":
            collection.train()
        elif weights == "bad":
            install(collection, bad_encoder(collection, data.draw(st.integers(0, 99))))
        collection.insert(sets[:3])  # These may hold what the encoder never saw.
        oracle = oracle_for(world.settings)
        if world.concepts:
            collection.set_lexicon(world.concepts)
            oracle.concepts = world.concepts
        oracle.insert(sets[3:] + sets[:3])
        for _ in range(searches):
            elements, options = data.draw(world.searches(stored))
            assert_agrees(collection, oracle, elements, **options)
        rng = random.Random(repr(stored))
        for _ in range(searches):
            elements, options = _near_a_bound(world, stored, rng)
            assert_agrees(collection, oracle, elements, **options)
    finally:
        db.drop_collection("c")


def check_worlds(db, world, weights, examples, searches):
    """The test of the promise and the test of that test both call this, and draw the same."""

    @settings(max_examples=examples, report_multiple_bugs=False)
    @given(data=st.data())
    def check(data):
        check_world(db, world, weights, data, searches)

    check()


def first_alternative_only(floor):
    kept = floor.offsets[:-1][np.diff(floor.offsets) > 0]
    offsets = np.concatenate([[0], np.cumsum(np.diff(floor.offsets) > 0)])
    return Floor(offsets, floor.coordinates[kept], floor.minima[kept])


def raised(floor):
    return floor._replace(minima=np.minimum(floor.minima, 254) + 1)


def lowered(ceiling):
    return ceiling._replace(maxima=np.maximum(ceiling.maxima, 1) - 1)
