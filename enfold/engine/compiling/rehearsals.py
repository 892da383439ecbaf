"""Small real workloads, which between them call every kernel with the types that users cause.

Running them compiles the kernels, so there is no list of signatures to keep up with the code.
None needs a text model.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from enfold.engine.collection import LocalCollection
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.index import geometry
from enfold.index.dense import lists
from enfold.schema.base import parse
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

_SETS = 200


@contextmanager
def _scratch(
    sets: Sequence[Any], **settings: Any
) -> Iterator[tuple[LocalDatabase, LocalCollection]]:
    with tempfile.TemporaryDirectory() as folder:
        # With no time to descend, a training only tries its starts, and needs no torch.
        config = Config(data=Path(folder), database_url=None, device="cpu", train_seconds=1e-9)
        with closing(LocalDatabase(config)) as database:
            collection = database.create("c", parse(Settings, settings | {"auto_train": False}))
            collection.insert(
                {"id": at, "elements": elements, "metadata": {"n": at % 3}}
                for at, elements in enumerate(sets)
            )
            yield database, collection


def _request(elements: Any, options: dict[str, Any]) -> SearchRequest:
    return parse(SearchRequest, {"collection": "c", "elements": elements} | options)


def _search_in_every_way(database: LocalDatabase, held: list[Any], step: int) -> None:
    asked, other = held[:2], held[2]
    facets = {"elements": 1, "missing": 1, "metadata": ["n"]}
    options: list[dict[str, Any]] = [
        {},
        {"explain": True},
        {"max_missing": 1, "explain": True},
        {"one_to_one": True, "explain": True},
        {"exclude": [other], "filter": {"n": 0}},
        {"prefer": [other]},
        {"sort": "n"},
        {"closest": True},
        {"verify": False},
        {"min_recall": 0.9},
    ]
    if database.collection("c").describe().kind != "vector":
        options.append({"max_missing": 1, "facets": facets})
    choices = [{"any_of": asked}, {"value": other, "required": True}]
    for elements in (asked, held, choices, []):
        for relation in (
            ("contains", "within")[::step] if elements is not choices else ("contains",)
        ):
            for some in options[::step]:
                request = _request(elements, some | {"relation": relation, "limit": 1})
                if cursor := database.search(request).next_cursor:
                    database.search(request.model_copy(update={"cursor": cursor}))
    database.search_batch([_request(asked, {})] * 64)


def _rehearse(sets: Sequence[Any], step: int = 1, **settings: Any) -> None:
    """A `step` of -1 starts from the other end, so that two processes share the compiling."""
    with _scratch(sets, **settings) as (database, collection):
        held = list(sets[0])
        _search_in_every_way(database, held, step)
        collection.train()
        collection.embed([held])
        collection.delete(["1"])
        _search_in_every_way(database, held, step)


def quick_searches() -> None:
    """Those that a service runs on its event loop, where they must not wait for numba."""
    with _scratch([["a"], ["a"]]) as (database, _):
        for elements in (["a"], []):
            for options in ({}, {"max_missing": 1}, {"relation": "within", "explain": True}):
                database.search(_request(elements, options))


def _tokens(step: int, **settings: Any) -> None:
    drawn = np.random.default_rng(0).zipf(1.5, (_SETS, 6))
    sets = [["a", "b", "c"], *([f"t{number}" for number in row] + ["a"] for row in drawn)]
    _rehearse(sets, step, **settings)


def _vectors(dtype: str) -> None:
    rng = np.random.default_rng(0)
    for dim, rules in ((3, {"max_distance": 0.5}), (64, {"metric": "cosine", "min_similarity": 0})):
        sets = rng.standard_normal((_SETS, 4, dim)).tolist()
        _rehearse(sets, kind="vector", dtype=dtype, encoder={"width": 16}, **rules)


def _beside_models() -> None:
    """What only texts, documents and training call."""
    vectors, first = np.ones((1, 2), np.float32), np.zeros(1, np.int64)
    geometry.cosines(vectors[0], vectors, first)
    geometry.cosines(vectors[0], vectors.astype(np.float64), first)
    codes = np.ones((1, 1), np.uint8)
    lists.passing_pairs(codes, codes, 1)


# What a new user needs soonest comes first.
REHEARSALS: tuple[Callable[[], None], ...] = (
    partial(_tokens, 1, aliases=[["a", "t1"]], encoder={"width": 32}),
    partial(_vectors, "float32"),
    partial(_vectors, "float64"),
    partial(_tokens, -1, multiset=True),
    partial(_tokens, 1, encoder={"name": "projection", "width": 32}),
    _beside_models,
    quick_searches,
)
