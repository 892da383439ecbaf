"""Small real workloads, which between them call every kernel with the types that users cause.

Running them compiles the kernels, so there is no list of signatures to keep up with the code.
None needs a text model.
"""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.kinds.vectors.kind import VectorKind
from enfold.engine.protocols import Question
from enfold.index import geometry
from enfold.index.allowance import unlimited
from enfold.index.dense import lists
from enfold.index.dense.sketch import LANES, Sketch
from enfold.index.jit import frozen
from enfold.index.search.program import Program, pinned_collection
from enfold.index.verify.pairing import Goal, Groups
from enfold.schema.arrays import Ragged
from enfold.schema.base import parse
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

# Options are data to the pass. These call other kernels as well.
_OPTIONS: list[dict[str, Any]] = [
    {"filter": {"n": {"gt": 0.5}}, "one_to_one": True, "explain": True},
    {"closest": True},
    {"min_recall": 0.9},
]


def _rehearse(sets: Sequence[Any], **settings: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # With no time to descend, a training only tries its starts, and needs no torch.
        config = Config(data=Path(folder), database_url=None, device="cpu", train_seconds=1e-9)
        with closing(LocalDatabase(config)) as database:
            collection = database.create("c", parse(Settings, settings | {"auto_train": False}))
            collection.insert(
                {"id": at, "elements": elements, "metadata": {"n": at}}
                for at, elements in enumerate(sets)
            )
            if settings.get("kind") == "vector":
                collection.train()
            collection.delete(["1"])
            first, *others = sets[0]
            queries = (sets[0], [{"value": first, "required": True}, {"any_of": others}])
            for elements, relation, options in product(queries, ("contains", "within"), _OPTIONS):
                fields = {"collection": "c", "elements": elements, "relation": relation, "limit": 1}
                database.search(parse(SearchRequest, fields | options))
            if "kind" not in settings:
                gains = {"elements": [first], "relation": "within", "facets": {"gains": 1}}
                database.search(parse(SearchRequest, fields | gains))


def _pass() -> None:
    Program().run(pinned_collection([], None), unlimited())


def _verification() -> None:
    for dtype in ("float32", "float64"):
        fields = {"kind": "vector", "dim": 1, "dtype": dtype, "max_distance": 1}
        settings, points = parse(Settings, fields).completed(), np.ones((1, 1), dtype)
        question = Question(points.tolist(), (), settings, within=False)
        query = VectorKind(settings, "cpu").query(question, np.zeros(0))
        query.verify(Ragged(frozen(np.arange(2)), frozen(points)), np.zeros(1, np.int32), Goal())


@cache
def quick_searches() -> None:
    """Those that a service runs on its event loop, where they must not wait for numba."""
    _rehearse([["a", "b", "c"]] * 4, aliases=[["a", "b"]])
    geometry.cosines(np.ones(2, np.float32), np.ones((1, 2), np.float32), np.zeros(1))  # for texts


def _vectors(dtype: str) -> None:
    rng = np.random.default_rng(0)
    for dim, rules in ((3, {"max_distance": 0.5}), (64, {"metric": "cosine", "min_similarity": 0})):
        sets = rng.standard_normal((200, 4, dim)).tolist()
        _rehearse(sets, kind="vector", dtype=dtype, encoder={"width": 16}, **rules)


def _passages() -> None:
    """Vectors in int8, which only documents have."""
    settings = Settings(kind="vector", metric="cosine", dim=LANES).completed()
    query = VectorKind(settings, "cpu").query(
        Question([[1] * LANES], (), settings, within=False), np.zeros(0)
    )
    sets = Ragged(frozen(np.arange(2)), frozen(np.ones((1, LANES), np.int8)))
    rows, groups = np.zeros(1, np.int32), Groups.singles(1)
    query.least_totals(Sketch(sets, cosine=True), rows, Goal(), groups)
    query.verify(sets, rows, Goal())
    query.pairs(sets.values, Goal(), groups)
    geometry.cosines(sets.values[0], query.probes.points, rows)


def _beside_models() -> None:
    """What only texts, documents and training call."""
    geometry.cosines(np.ones(2, np.float32), np.ones((1, 2)), np.zeros(1))
    codes = np.ones((1, 1), np.uint8)
    lists.passing_pairs(codes, codes, 1)


# The first two take longest. They share no kernel, so their processes do not wait for each other.
REHEARSALS: tuple[Callable[[], None], ...] = (
    _pass,
    _verification,
    partial(_vectors, "float32"),
    quick_searches,
    _passages,
    _beside_models,
    partial(_vectors, "float64"),
)
