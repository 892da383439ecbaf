"""`match` against many saved token searches, beside testing each of them.

python -m benchmarks.saved [SEARCHES]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from benchmarks import corpora
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.saved.owners import Owner
from enfold.engine.saved.scratch import finds, scratch_of
from enfold.engine.saved.searches import checked_body
from enfold.facade import Collection
from enfold.schema.base import parse
from enfold.schema.collections import Settings
from enfold.schema.saved import SearchToSave

NEW_SETS = 200
TESTED_BY_THE_ENGINE = 3  # of them, since each takes seconds

Result = TypeVar("Result")


def drawn_searches(baskets: list[list[str]], count: int) -> dict[str, dict[str, Any]]:
    """Distinct, and each made from a real basket, so that popular items are asked for most."""
    rng = np.random.default_rng(0)
    usable = [basket for basket in baskets if len(basket) >= 5]
    found: dict[str, dict[str, Any]] = {}
    while len(found) < count:
        basket = usable[rng.integers(len(usable))]
        items = [basket[place] for place in rng.permutation(len(basket))]
        plain = {"elements": sorted(items[: rng.integers(2, 5)])}
        sorts: list[dict[str, Any]] = [
            plain,
            {"elements": sorted(items[:4]), "max_missing": 1},
            {"elements": [items[0], {"any_of": sorted(items[1:3])}]},
            plain | {"exclude": items[4:5]},
            {"elements": sorted(basket), "relation": "within"},
        ]
        search = sorts[rng.choice(len(sorts), p=[0.6, 0.1, 0.1, 0.1, 0.1])]
        found[repr(search)] = search
    return {f"{number:06}": search for number, search in enumerate(found.values())}


def by_python_sets(search: dict[str, Any]) -> Callable[[frozenset[str]], bool]:
    """The least that a loop could do for one search. It shares no code with the engine."""
    asked = frozenset(element for element in search["elements"] if isinstance(element, str))
    if "relation" in search:
        return asked.issuperset
    if "max_missing" in search:
        return lambda held: len(asked - held) <= 1
    if "exclude" in search:
        return lambda held: asked <= held and held.isdisjoint(search["exclude"])
    if isinstance(choice := search["elements"][-1], dict):
        return lambda held: asked <= held and not held.isdisjoint(choice["any_of"])
    return asked.issubset


def timed(work: Callable[[], Result], seconds: list[float]) -> Result:
    """In processor time, which other programs on the machine disturb least."""
    start = time.process_time()
    result = work()
    seconds.append(time.process_time() - start)
    return result


def measure(database: LocalDatabase, count: int) -> None:
    baskets = corpora.retail()
    stored, new = baskets[:-NEW_SETS], baskets[-NEW_SETS:]
    inside = database.create("baskets", Settings(auto_train=False))
    inside.insert([{"id": number, "elements": items} for number, items in enumerate(stored)])
    searches, snapshot = drawn_searches(stored, count), inside.snapshot()
    bodies = {
        id: checked_body(fields, snapshot, Owner.current()) for id, fields in searches.items()
    }
    with inside.follower.write() as (transaction, head):
        transaction.searches(head).put(bodies, head.version)
    inside.tidy()

    requests = {id: parse(SearchToSave, fields) for id, fields in searches.items()}
    tests = {id: by_python_sets(fields) for id, fields in searches.items()}

    def by_the_engine(items: list[str]) -> list[str]:
        scratch = scratch_of(items, snapshot, TokenKind(snapshot.head.settings))
        return [id for id, request in requests.items() if finds(request, scratch)]

    def by_a_loop(held: frozenset[str]) -> list[str]:
        return [id for id, test in tests.items() if test(held)]

    collection, hits = Collection(database, "baskets"), []
    first: list[float] = []
    timed(partial(collection.match, stored[0]), first)
    for items in stored[:50]:  # so that no kernel is loaded under the clock
        collection.match(items)
    seconds: dict[str, list[float]] = {
        "match": [],
        "each, as a search": [],
        "each, as Python sets": [],
    }
    for place, items in enumerate(new):
        reply = timed(partial(collection.match, items), seconds["match"])
        found = [search.id for search in reply.searches]
        hits.append(len(found))
        assert found == timed(partial(by_a_loop, frozenset(items)), seconds["each, as Python sets"])
        if place < TESTED_BY_THE_ENGINE:
            assert found == timed(partial(by_the_engine, items), seconds["each, as a search"])

    print(f"{count:,} searches; a new set satisfies {statistics.mean(hits):.0f} on average.")
    print(f"The first match, which builds the index, took {first[0]:.1f} s.\n")
    print("| way | new sets | mean ms | median ms | slowest ms |\n|---|---|---|---|---|")
    for way, taken in seconds.items():
        figures = (statistics.mean(taken), statistics.median(taken), max(taken))
        print(f"| {way} | {len(taken)} |", *(f"{1000 * figure:,.1f} |" for figure in figures))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(LocalDatabase(Config(data=Path(folder), database_url=None))) as database,
    ):
        measure(database, int(sys.argv[1]) if sys.argv[1:] else 100_000)


if __name__ == "__main__":
    main()
