"""Comparing searches with brute force in a small world, and ways to break a bound on purpose."""

import numpy as np
from hypothesis import strategies as st

from enfold.schema.arrays import Floor
from support import assert_agrees, bad_encoder, install, numbered, oracle_for
from worlds import METADATA


def check_world(db, world, weights, data, searches=8):
    collection = db.create_collection("c", **world.settings)
    try:
        stored = data.draw(st.lists(world.sets(), min_size=6, max_size=12))
        stored += [[], [data.draw(world.element)]]
        sets = [own | {"metadata": data.draw(METADATA)} for own in numbered(stored)]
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
    finally:
        db.drop_collection("c")


def first_alternative_only(floor):
    kept = floor.offsets[:-1][np.diff(floor.offsets) > 0]
    offsets = np.concatenate([[0], np.cumsum(np.diff(floor.offsets) > 0)])
    return Floor(offsets, floor.coordinates[kept], floor.minima[kept], floor.exact)


def raised(floor):
    return floor._replace(minima=np.minimum(floor.minima, 254) + 1)


def lowered(ceiling):
    return ceiling._replace(maxima=np.maximum(ceiling.maxima, 1) - 1)
