"""Shards answer as one process does, and so as brute force does."""

import io
import itertools
import pickle
import random
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import run_state_machine_as_test

import enfold
from enfold.corpus.dump import export
from enfold.engine.segments import snapshot
from enfold.engine.shards import wire
from histories import machine_for
from support import inside
from worlds import METADATA, WORLDS


def pages(collection, elements, **options):
    """Without the figures that depend on the time and on the segments."""
    found, cursor = [], {}
    while True:
        reply = collection.search(elements, **options, **cursor)
        found.append(reply.model_dump(exclude={"stats"}) | {"sets": reply.stats.sets})
        if reply.next_cursor is None:
            return found
        cursor = {"cursor": reply.next_cursor}


@pytest.mark.parametrize("world", WORLDS)
def test_history_on_shards_agrees_with_brute_force(world, here, monkeypatch, brief_training):
    """Each reopening changes the number of shards, while the other front keeps its own."""
    monkeypatch.setattr(snapshot, "TAIL_BYTES", 150)
    counts = itertools.cycle([3, 3, 2, 4, 3])
    machine = machine_for(WORLDS[world], lambda folder: here.open(folder, next(counts)), here.end)
    examples = settings().max_examples // 10
    run_state_machine_as_test(
        machine, settings=settings(max_examples=examples, stateful_step_count=25)
    )


@pytest.mark.parametrize("world", WORLDS)
def test_every_page_is_that_of_one_process(world, here, tmp_path):
    world, names = WORLDS[world], map(str, itertools.count())

    @settings(max_examples=settings().max_examples // 5)
    @given(st.lists(st.tuples(world.sets(), METADATA), min_size=8, max_size=20), st.data())
    def compare(sets, data):
        spread = front.create_collection(name := f"c{next(names)}", **world.settings)
        spread.insert(
            {"id": at, "elements": elements, "metadata": metadata}
            for at, (elements, metadata) in enumerate(sets)
        )
        whole = one.collection(name)
        for _ in range(10):
            elements, options = data.draw(world.searches([elements for elements, _ in sets]))
            options.pop("min_recall", None)  # Each shard calibrates its own.
            expected = pages(whole, elements, **options)
            assert pages(spread, elements, **options) == expected
            [_, batched] = spread.search_batch([[], elements], **options)
            assert batched.model_dump()["hits"] == expected[0]["hits"]
        front.drop_collection(name)

    with here.open(tmp_path, replicas=2) as front, enfold.open(tmp_path) as one:
        compare()


def test_documents_rank_and_page_as_in_one_process(here, tmp_path):
    sentences = [
        "You will drive a forklift.",
        "We expect fluent Danish.",
        "Our café bakes bread.",
        "You write Python.",
        "Dogs are welcome.",
    ]
    rng, points = random.Random(0), ["speaks Danish", "programming"]
    texts = [" ".join(rng.sample(sentences, rng.randint(1, 3))) for _ in range(30)]
    with here.open(tmp_path) as front, enfold.open(tmp_path) as one:
        spread = front.create_collection("jobs", kind="document")
        spread.insert(
            {"id": n, "text": text, "metadata": {"n": n % 4}} for n, text in enumerate(texts)
        )
        whole = one.collection("jobs")
        for options in (
            {},
            {"min_similarity": 0.3, "max_missing": 1, "facets": {"missing": 5, "metadata": ["n"]}},
            {"exclude": ["dogs"], "filter": {"n": {"gt": 0}}},
            {"prefer": ["bread"], "sort": "-n"},
        ):
            expected = pages(whole, points, limit=4, **options)
            assert len(expected) > 1 and pages(spread, points, limit=4, **options) == expected
        dumps = io.BytesIO(), io.BytesIO()
        for collection, file in zip((spread, whole), dumps, strict=True):
            assert export(inside(collection), file) == len(texts)
        assert dumps[0].getvalue() == dumps[1].getvalue()


def test_a_batch_names_the_search_at_fault(here, tmp_path):
    with here.open(tmp_path) as front:
        points = front.create_collection("points", kind="vector", max_distance=1)
        points.insert([{"id": 1, "elements": [[0, 0]]}])
        with pytest.raises(enfold.InvalidInput, match=r"searches\[130\]: elements\[0\]"):
            points.search_batch([[[0, 0]]] * 130 + [[[1, 2, 3]]])
        with pytest.raises(enfold.InvalidInput, match=r"searches\[0\]: facets.elements"):
            points.search_batch([[[0, 0]]], facets={"elements": 1})


@pytest.mark.parametrize("limit", [0, 1, 7, 500])
def test_plain_searches_share_a_pass_as_in_one_process(here, tmp_path, limit):
    rng = random.Random(0)
    sets = [
        {"id": n, "elements": rng.sample("abcdefghi", 3), "metadata": {"n": n}} for n in range(90)
    ]
    queries = [rng.sample("abcdefghi", rng.randint(1, 4)) for _ in range(300)]
    with here.open(tmp_path) as front, enfold.open(tmp_path) as one:
        front.create_collection("c").insert(sets)
        spread, whole, seen = front.collection("c"), one.collection("c"), []
        front._engine.observers.append(seen.append)
        for query in queries[:10]:
            assert pages(spread, query, limit=limit) == pages(whole, query, limit=limit)
        batches = [
            [
                reply.model_dump(exclude={"stats"})
                for reply in side.search_batch(queries, limit=limit)
            ]
            for side in (spread, whole)
        ]
    assert batches[0] == batches[1] and [len(trace.searches) for trace in seen[-3:]] == [
        128,
        128,
        44,
    ]


@pytest.mark.parametrize("code", [print, partial(len, "a"), wire.pack, np.load])
def test_a_message_holds_no_code(code):
    assert wire.unpack(wire.pack(snapshot.SetsAfter(1, 2))) == (1, 2)
    with pytest.raises(pickle.UnpicklingError, match="a message cannot hold"):
        wire.unpack(wire.pack(snapshot.SetsAfter(code, 2)))
