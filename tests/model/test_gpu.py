"""ENFOLD_DEVICE in the engine. Without a GPU, the same code runs on CPU tensors."""

import gc
import json
import os
import subprocess
import sys
import weakref

import faiss
import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import enfold
from enfold.engine.kinds.vectors import coders as vector_coders
from enfold.engine.kinds.vectors import scanner
from enfold.engine.search import gpu as screening
from enfold.engine.search.run import STAGES
from enfold.index import geometry, gpu_kmeans, neighbours
from enfold.index.dense.sketch import Sketch
from enfold.model.embedder import Embedder, locate
from enfold.model.gpu import device, driver, scan
from enfold.model.gpu.dominance import DeviceCodes
from enfold.model.runners import conversion, reference
from enfold.schema.arrays import Ragged, offsets_of
from enfold.schema.collections import DEFAULT_TEXT_MODEL
from enfold.schema.search import SearchRequest
from live import command
from support import inside, numbered
from test_gpu_kernel import DEVICE

OPTIONS = [
    {},
    {"max_missing": 1, "limit": 3},
    {"min_overlap": 2, "verify": False},
    {"filter": {"odd": 1}, "explain": True},
    {"closest": True},
    {"relation": "within"},
    {"relation": "within", "max_missing": 1},
    {"relation": "within", "min_overlap": 1, "max_missing": 0, "one_to_one": False},
]
TEXTS = ["tomatoes", "tomatos", "plum tomatoes", "soy sauce", "soya sauce", "milk", "fat free milk"]
PLANE, NEAR = np.random.default_rng(0).random((7, 2)).tolist(), {"max_distance": 0.2}
WORLDS = {
    "tokens": ({"encoder": {"width": 16}}, list(range(8))),
    "multisets": ({"encoder": {"width": 12}, "multiset": True}, list("aaabbcd")),
    "texts": ({"kind": "text", "encoder": {"width": 8}}, TEXTS),
    "hats": ({"kind": "vector", "encoder": {"width": 4}} | NEAR, PLANE),
    "summed network": (
        {"kind": "vector", "encoder": {"name": "hat", "width": 4, "pooling": "sum"}} | NEAR,
        PLANE,
    ),
    "network": (
        {"kind": "vector", "encoder": {"name": "relu", "width": 4, "pooling": "max"}} | NEAR,
        PLANE,
    ),
    "cells": (
        {"kind": "vector", "encoder": {"width": 8}, "max_distance": 0.2, "dim": 12},
        np.random.default_rng(0).random((7, 12)).tolist(),
    ),
}


@pytest.fixture
def launches(monkeypatch):
    """Lets `cuda` mean DEVICE, for segments of any but the least size. Counts queries run there."""
    counts, launch = [], DeviceCodes.launch

    def counted(codes, batch, chunk):
        counts.append(len(out := launch(codes, batch, chunk)))
        return out

    monkeypatch.setattr(DeviceCodes, "launch", counted)
    monkeypatch.setattr(screening, "LEAST_ROWS", 10)
    monkeypatch.setattr(device, "choose_device", lambda _: DEVICE)
    return counts


def filled(db, world, rng):
    """Trained, with some rows dead and a small second segment."""
    settings, elements = WORLDS[world]

    def draw(size):
        return [elements[at] for at in rng.integers(len(elements), size=size)]

    collection = db.create_collection("c", auto_train=False, **settings)
    sets = numbered(draw(size) for size in rng.integers(6, size=150))
    collection.insert(fields | {"metadata": {"odd": fields["id"] % 2}} for fields in sets)
    collection.train()
    collection.insert(numbered([draw(2), draw(3)]))
    return collection, draw


@pytest.mark.parametrize("world", [name for name in WORLDS if name != "network"])
def test_a_batch_has_the_same_replies_on_the_device(
    db, brief_training, launches, world, monkeypatch
):
    collection, draw = filled(db, world, np.random.default_rng(0))
    asked = [(draw(4 if "relation" in options else 2), options) for options in OPTIONS] + [([], {})]
    requests = [
        SearchRequest(collection="c", elements=query, **options) for query, options in asked
    ]
    traces, engine = [], collection._engine
    engine.observers.append(traces.append)

    def replies():
        varying = {"stats": {"took_ms", "prefiltered"}}
        return [reply.model_dump(exclude=varying) for reply in engine.search_batch(requests)]

    expected = replies()
    assert not launches and all(reply["hits"] for reply in expected)
    engine.config.device = "cuda"
    assert replies() == expected
    assert sorted(launches) == [3, 5]  # all but `closest`, those with a ceiling apart
    # The pass on the CPU still proves what it can, and verifies nothing.
    verifying = STAGES.index("verification")
    traces.clear()
    engine.search_batch([requests[place] for place in (0, 1, 5)])
    assert world != "tokens" or not any(trace.seconds[verifying] for trace in traces)


@pytest.mark.parametrize("precision", ["highest", "medium"])
@pytest.mark.parametrize(("dim", "free_bytes"), [(24, 1 << 30), (1100, 1 << 18)])
def test_a_scan_on_the_device_bounds_each_distance(dim, free_bytes, precision, monkeypatch):
    monkeypatch.setattr(scan, "room", lambda _: free_bytes)
    rng = np.random.default_rng(dim)
    sets = [rng.choice([-1, 1], (size, dim)).astype("f4") for size in rng.integers(6, size=60)]
    points = np.concatenate([*sets[:3], rng.standard_normal((4, dim)).astype("f4")])
    sketch = Sketch(Ragged.of(sets), cosine=False)
    there = scan.DeviceSketch(sketch.offsets, sketch.made()[1], DEVICE)
    assert there.resident == (dim == 24)
    torch.set_float32_matmul_precision(precision)
    try:
        least = there.least_apart(sketch.rounded(points, np.int8))
    finally:
        torch.set_float32_matmul_precision("highest")
    true = np.array([cdist(points, held).min(axis=1, initial=np.inf) for held in sets]).T
    assert (least <= true).all() and (least >= true - 0.03 * dim**0.5).all()


@pytest.mark.parametrize("rule", [{"metric": "cosine"}, {"max_distance": 6.2}])
def test_a_batch_is_scanned_on_the_device_where_dominance_leaves_too_much(
    db, launches, monkeypatch, rule
):
    monkeypatch.setattr(screening, "LEAST_VECTORS", 100)
    monkeypatch.setattr(scanner, "MOST_POINTS", 5)
    rng, passes, least_apart = np.random.default_rng(0), [], scan.DeviceSketch.least_apart
    sets = [rng.standard_normal((size, 32)).astype("f4") for size in rng.integers(6, size=400)]
    collection = db.create_collection("c", kind="vector", auto_train=False, **rule)
    collection.insert(numbered(sets))
    collection.delete_many(range(0, 400, 9))
    wide = {"min_similarity": 0.3} if "metric" in rule else {}
    requests = [
        SearchRequest(collection="c", elements=rng.standard_normal((size, 32)), **options | wide)
        for size, options in [
            (2, {}),
            (3, {"closest": True}),
            (2, {"max_missing": 1, "exclude": sets[1][:1]}),
            (3, {"relation": "within", "closest": True}),
            (1, {"closest": True, "one_to_one": False}),
            (6, {"closest": True, "max_missing": 2}),
        ]
    ]

    def replies():
        varying = {"stats": {"took_ms", "prefiltered", "dominated"}}
        return [
            one.model_dump(exclude=varying) for one in collection._engine.search_batch(requests)
        ]

    def counted(there, points, shift=0):
        passes.append(len(points.codes))
        return least_apart(there, points) + shift

    expected = replies()
    assert all(reply["hits"] for reply in expected)
    collection._engine.config.device = "cuda"
    monkeypatch.setattr(scan.DeviceSketch, "least_apart", counted)
    assert replies() == expected and passes == [5, 3]  # not `within`, nor too many points
    monkeypatch.setattr(scan.DeviceSketch, "least_apart", lambda *given: counted(*given, shift=9))
    assert replies()[0]["hits"] == []  # The searches do go by the device's bounds.


def test_a_bad_search_in_a_batch_is_named(db, launches):
    collection = db.create_collection("c")
    collection.insert(numbered([["a"]] * 20))
    collection._engine.config.device = "cuda"
    with pytest.raises(enfold.InvalidInput, match=r"searches\[1\]: elements\[0\]"):
        collection.search_batch([["a"], [None]])


def test_a_join_has_the_same_rows_on_the_device(db, tmp_path, monkeypatch, launches):
    db.create_collection("c").insert(numbered([[at % 2, 2 + at % 3] for at in range(30)]))
    queries = tmp_path / "queries.jsonl"
    queries.write_text("\n".join(map(json.dumps, numbered([[0], [1, 2], [7]]))))

    def joined(output):
        command("join", "c", queries, "--data", tmp_path / "data", "--output", tmp_path / output)
        return (tmp_path / output).read_text().splitlines()

    expected = joined("cpu.jsonl")
    monkeypatch.setattr(driver, "gpu_count", lambda: 1)
    monkeypatch.setenv("ENFOLD_DEVICE", "cuda")
    assert joined("gpu.jsonl") == expected and len(expected) == 20
    assert launches == [3]


def test_codes_leave_the_device_with_their_segment(db, launches):
    collection = db.create_collection("c", auto_train=False)
    collection._engine.config.device = "cuda"
    held = []
    for token in "ab":
        collection.insert(numbered([[token]] * 20))
        assert collection.search_batch([[token]])[0].total == 20
        held.append(
            weakref.ref(screening._codes[inside(collection).snapshot().parts[0].segment.layout])
        )
    gc.collect()
    assert [reference() is None for reference in held] == [True, False]


@pytest.mark.parametrize("world", ["hats", "cells", "network", "summed network"])
def test_encoding_in_chunks_gives_the_same_codes(db, monkeypatch, brief_training, world):
    collection, draw = filled(db, world, rng := np.random.default_rng(1))
    sets = [
        np.add(points, rng.normal(0, 0.1, np.shape(points))) for points in map(draw, [3, 400, 1, 9])
    ]
    expected = collection.embed([[], *sets])
    chunks, measure = [], device.TorchGeometry(DEVICE)
    monkeypatch.setattr(vector_coders.VectorCoder, "_accelerator", lambda *_: measure)
    monkeypatch.setattr(device, "room", lambda _: chunks.append(1) or 8000)
    assert collection.embed([[], *sets]) == expected and chunks


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e12, 1), (0, 1e-160), (0, 1e14)])
def test_ties_fall_as_on_the_cpu(monkeypatch, offset, scale):
    monkeypatch.setattr(device, "room", lambda _: 1 << 18)
    rng = np.random.default_rng(0)
    centres = offset + scale * rng.standard_normal((40, 9))[np.arange(48) % 40]
    points = (centres[rng.integers(48, size=900)] + centres[rng.integers(48, size=900)]) / 2
    measure = device.TorchGeometry(DEVICE)
    assert (measure.nearest(points, centres) == neighbours.nearest(points, centres)).all()
    sets = Ragged(offsets_of([0, 500, 1, 0, 399, 0]), points)
    assert (measure.least_squared(sets, centres) == geometry.least_squared(sets, centres)).all()


def test_texts_are_embedded_in_batches_that_fit(monkeypatch):
    folder, texts = locate(DEFAULT_TEXT_MODEL, None, True), list("abcdefg")
    monkeypatch.setattr(conversion, "_MOST_BYTES", 0)  # so that it runs in torch
    model = Embedder(DEFAULT_TEXT_MODEL, folder, "auto")
    expected, network, most = model.embed(texts)[0], model.runner.model, 2

    def cramped(input_ids):
        if not 0 < len(input_ids) <= most:
            raise torch.OutOfMemoryError
        return network(input_ids=input_ids)

    monkeypatch.setattr(model.runner, "model", cramped)
    assert model.embed(texts)[0] == pytest.approx(expected, abs=1e-5)
    monkeypatch.setitem(reference._TOKENS_PER_BATCH, DEVICE.type, 2)  # less than one text
    assert model.embed(texts)[0] == pytest.approx(expected, abs=1e-5)
    most = 0
    with pytest.raises(enfold.ModelUnavailable, match="out of memory; free some"):
        model.embed(texts)


@pytest.mark.parametrize("aborts", [False, True])
def test_k_means_takes_the_named_gpu_and_outlives_an_abort(
    tmp_path, monkeypatch, capfd, caplog, aborts
):
    mocked = f"""
import faiss, os, resource, runpy, types
def to_gpu(resources, number, index):
    print("on GPU", number, flush=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return os.abort() if {aborts} else index
faiss.StandardGpuResources = lambda: types.SimpleNamespace(setTempMemory=lambda _: None)
faiss.index_cpu_to_gpu = to_gpu
runpy.run_module("{gpu_kmeans.__name__}", run_name="__main__")
"""
    monkeypatch.setattr(faiss, "StandardGpuResources", object, raising=False)
    (tmp_path / "mocked_faiss.py").write_text(mocked)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(gpu_kmeans, "__name__", "mocked_faiss")
    monkeypatch.setattr(gpu_kmeans, "_failed", set())
    points = np.random.default_rng(0).random((200, 3))
    for _ in range(1 + aborts):  # A GPU that has failed is not tried again.
        assert (neighbours.kmeans(points, 5, gpu=1) == neighbours.kmeans(points, 5)).all()
    assert capfd.readouterr().out == "on GPU 1\n"
    assert ("k-means runs on the CPU" in caplog.text) == aborts


def test_a_gpu_that_torch_has_no_kernels_for_is_not_taken(monkeypatch, caplog):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(driver, "gpu_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    monkeypatch.setattr(device, "_if_usable", device._if_usable.__wrapped__)
    assert device.choose_device("auto").type == "cpu" and "no kernel image" in caplog.text
    with pytest.raises(enfold.ModelUnavailable, match="no kernel image"):
        device.choose_device("cuda")
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    assert device.choose_device("auto") == torch.device("cuda", 0)


@pytest.mark.parametrize(("platform", "told"), [("darwin", "TRUE 1"), ("linux", "None None")])
def test_on_macos_openmp_is_told_to_share_the_process(platform, told):
    names = ("KMP_DUPLICATE_LIB_OK", "OMP_NUM_THREADS")
    script = f"""
import os, sys, enfold
sys.platform = {platform!r}
import enfold.index
assert "faiss" not in sys.modules
print(*map(os.environ.get, {names}))
"""
    unset = {name: value for name, value in os.environ.items() if name not in names}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=unset).decode().strip() == told
    )


def test_the_setting_names_a_gpu_that_the_driver_shows(monkeypatch):
    monkeypatch.setattr(driver, "gpu_count", lambda: 2)
    assert list(map(driver.gpu_of, ["cpu", "auto", "cuda", "cuda:1"])) == [None, 0, 0, 1]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(device, "_if_usable", device._if_usable.__wrapped__)
    assert device.choose_device("auto").type == "cpu"
    with pytest.raises(
        enfold.ModelUnavailable, match="cannot use that GPU; run `make install-gpu`"
    ):
        device.choose_device("cuda:1")


def test_an_absent_gpu_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("ENFOLD_DEVICE", "cuda:99")
    with pytest.raises(enfold.ModelUnavailable, match="is cuda:99, but this machine has no such"):
        enfold.open(tmp_path / "data")
    done = command("serve", "--data", tmp_path / "data")
    assert done.returncode == 1 and "ENFOLD_DEVICE is cuda:99" in done.stderr
    assert not list(tmp_path.iterdir())


def test_token_searches_do_not_load_torch(db, tmp_path):
    db.create_collection("c", auto_train=False).insert(numbered([["a"]] * 5000))
    script = f"""
import os, sys, enfold, enfold.model.gpu.driver
os.environ["ENFOLD_DEVICE"] = "auto"
enfold.model.gpu.driver.gpu_count = lambda: 1
folder = {str(tmp_path / "data")!r}
assert enfold.open(folder).collection("c").search_batch([["a"]])[0].total == 5000
os.environ["ENFOLD_DEVICE"] = "cuda"
assert enfold.open(folder).collection("c").search(["a"]).total == 5000
assert not {{"torch", "triton"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
