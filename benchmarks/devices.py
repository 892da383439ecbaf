"""The same work on the CPU and on a GPU. Both must give the same answers.

    python -m benchmarks.devices [tokens] [texts] [shapes] [sift] [--device cuda:0]

Each time is of the second run, so it leaves out loading torch and copying codes to the GPU.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import enfold
from benchmarks import corpora
from benchmarks.speed.ours import NAME, answer_in
from benchmarks.speed.report import figure
from benchmarks.speed.terms import Corpus
from enfold.model.embedder import Embedder, locate
from enfold.schema.collections import DEFAULT_TEXT_MODEL

Pair = dict[str, enfold.Collection]  # by device
_serial = count()


def _compare(work: str, ways: Sequence[Callable[[], Any]], same: Callable[..., bool]) -> None:
    seconds, results = [], []
    for way in ways:
        way()
        started = time.perf_counter()
        results.append(way())
        seconds.append(time.perf_counter() - started)
    assert same(*results), f"{work}: the devices differ"
    figures = map(figure, (*seconds, seconds[0] / seconds[1]))
    print(f"| {work} | {' | '.join(figures)} |", flush=True)


def _opened(folder: Path, device: str) -> enfold.Database:
    with patch.dict(os.environ, ENFOLD_DEVICE=device):
        return enfold.open(folder)


@contextmanager
def _on_both(folder: Path, gpu: str, sets: Sequence[Any], **settings: Any) -> Iterator[Pair]:
    """One collection, built and trained on the GPU."""
    with ExitStack() as stack:
        opened = {device: stack.enter_context(_opened(folder, device)) for device in ("cpu", gpu)}
        built = opened[gpu].create_collection(NAME, **settings)
        built.insert(corpora.numbered(sets))
        built.train()
        yield {device: database.collection(NAME) for device, database in opened.items()}


def _searches(work: str, pair: Pair, queries: Sequence[Any], **options: Any) -> None:
    ways = [
        lambda stored=stored: list(map(answer_in, stored.search_batch(queries, **options)))
        for stored in pair.values()
    ]
    _compare(f"{len(queries):,} searches {work}", ways, list.__eq__)


def _indexing(work: str, folder: Path, gpu: str, sets: Sequence[Any], **settings: Any) -> None:
    def indexed(device: str) -> int:
        with _opened(folder / str(next(_serial)), device) as database:
            collection = database.create_collection(NAME, **settings)
            collection.insert(corpora.numbered(sets))
            collection.train()
            return collection.info().count

    _compare(f"indexing {work}", [lambda: indexed("cpu"), lambda: indexed(gpu)], int.__eq__)


def tokens(folder: Path, gpu: str) -> None:
    corpus = Corpus.of("Retail", corpora.retail()).grown(1)
    sets = [corpus.spelt(corpus.sets.row(row).tolist()) for row in range(corpus.sets.rows)]
    subsets, unions = corpus.subsets(1000, 2, 4), corpus.unions(1000, 30)
    subsets, unions = (list(map(corpus.spelt, queries)) for queries in (subsets, unions))
    with _on_both(folder, gpu, sets) as pair:
        _searches("of 2–4 tokens, 1M baskets", pair, subsets)
        _searches("with `max_missing: 1`", pair, subsets, max_missing=1)
        _searches("`within` 30 tokens", pair, unions, relation="within")
        _searches("`within`, `max_missing: 2`", pair, unions, relation="within", max_missing=2)


def texts(folder: Path, gpu: str) -> None:
    lines = [", ".join(recipe[:3]) for recipe in corpora.recipes()]
    model = locate(DEFAULT_TEXT_MODEL, None, True)
    embedders = [Embedder(DEFAULT_TEXT_MODEL, model, device) for device in ("cpu", gpu)]
    ways = [lambda embedder=embedder: embedder.embed(lines)[0] for embedder in embedders]
    _compare(f"embedding {len(lines):,} texts", ways, lambda a, b: np.allclose(a, b, atol=1e-5))


def shapes(folder: Path, gpu: str) -> None:
    sets, settings = corpora.turned_shapes(20_000), corpora.CORPORA["shapes"].settings
    with _on_both(folder / "searched", gpu, sets, **settings) as pair:
        _searches("of 16 points, 20,000 shapes", pair, corpora.subsets(sets, 1000, (16, 16), 0.005))
    _indexing("20,000 shapes", folder, gpu, sets, **settings)


def sift(folder: Path, gpu: str) -> None:
    sets, settings = corpora.sift(), corpora.CORPORA["sift"].settings
    queries = corpora.subsets(sets, 200, (16, 16), 0.03)
    with _on_both(folder / "searched", gpu, sets, **settings) as pair:
        _searches("for the `closest` to 16 SIFT descriptors", pair, queries, closest=True)
    _indexing("SIFT", folder, gpu, sets, **settings)


WORK = {work.__name__: work for work in (tokens, texts, shapes, sift)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"of {', '.join(WORK)}")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    if unknown := set(arguments.work) - WORK.keys():
        parser.error(f"there is no work named {unknown.pop()}")
    print(f"| work | {os.cpu_count()} cores, s | GPU, s | times as fast |\n|---|---|---|---|")
    for name in arguments.work or WORK:
        with tempfile.TemporaryDirectory() as scratch:
            WORK[name](Path(scratch), arguments.device)


if __name__ == "__main__":
    main()
