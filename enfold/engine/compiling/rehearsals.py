"""Small real workloads, which between them call every kernel with the types that users cause.

Running them compiles the kernels, so there is no list of signatures to keep up with the code.
None needs a text model.
"""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.protocols import Question
from enfold.index import geometry
from enfold.index.allowance import unlimited
from enfold.index.dense import lists
from enfold.index.search.program import Program, pinned_collection
from enfold.index.verify.pairing import Goal
from enfold.schema.base import parse
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

# Options are data to the pass. These call other kernels as well.
_OPTIONS: list[dict[str, Any]] = [
    {"filter": {"n": {"gt": 0.5}}, "one_to_one": True, "explain": True},
    {"closest": True},
    {"min_recall": 0.9},
]


def _rehearse(sets: Sequence[Any], searches: bool = True, **settings: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # With no time to descend, a training only tries its starts, and needs no torch.
        config = Config(data=Path(folder), database_url=None, device="cpu", train_seconds=1e-9)
        with closing(LocalDatabase(config)) as database:
            collection = database.create("c", parse(Settings, settings | {"auto_train": False}))
            collection.insert(
                {"id": at, "elements": elements, "metadata": {"n": at}}
                for at, elements in enumerate(sets)
            )
            snapshot, [first, *others] = collection.snapshot(), sets[0]
            if not searches:
                question = Question(others, (), snapshot.head.settings, within=False)
                query = snapshot.kind.query(question, snapshot.frequencies)
                query.verify(snapshot.parts[0].segment.rows.elements, np.zeros(1, np.int32), Goal())
                return
            if settings.get("kind") == "vector":
                collection.train()
            collection.delete(["1"])
            queries = (sets[0], [{"value": first, "required": True}, {"any_of": others}])
            for elements, relation, options in product(queries, ("contains", "within"), _OPTIONS):
                fields = {"collection": "c", "elements": elements, "relation": relation, "limit": 1}
                database.search(parse(SearchRequest, fields | options))


def _pass() -> None:
    Program().run(pinned_collection([], None), unlimited())


def quick_searches() -> None:
    """Those that a service runs on its event loop, where they must not wait for numba."""
    _rehearse([["a", "b", "c"]] * 4, aliases=[["a", "b"]])
    geometry.cosines(np.ones(2, np.float32), np.ones((1, 2), np.float32), np.zeros(1))  # for texts


def _vectors(dtype: str, searches: bool) -> None:
    rng = np.random.default_rng(0)
    for dim, rules in ((3, {"max_distance": 0.5}), (64, {"metric": "cosine", "min_similarity": 0})):
        sets = rng.standard_normal((200, 4, dim)).tolist()
        _rehearse(sets, searches, kind="vector", dtype=dtype, encoder={"width": 16}, **rules)


def _beside_models() -> None:
    """What only texts, documents and training call."""
    geometry.cosines(np.ones(2, np.float32), np.ones((1, 2)), np.zeros(1))
    codes = np.ones((1, 1), np.uint8)
    lists.passing_pairs(codes, codes, 1)


# The pass takes about as long as all the rest. So what does not need it comes next, and keeps the
# other processes busy meanwhile.
REHEARSALS: tuple[Callable[[], None], ...] = (
    _pass,
    partial(_vectors, "float32", searches=False),
    partial(_vectors, "float64", searches=False),
    _beside_models,
    quick_searches,
    partial(_vectors, "float32", searches=True),
    partial(_vectors, "float64", searches=True),
)
