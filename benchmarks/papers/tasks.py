"""The MASNet paper's containment tasks, as streams of labelled pairs."""

import csv
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from benchmarks.corpora import FOLDER
from enfold.schema.arrays import Array

TEXT_MODEL = "distilbert/distilroberta-base"
CACHE = Path(__file__).parents[2] / ".papers_cache"
LEARNING, CHOOSING, TESTING = range(3)
REGISTRY_SIZE = 30
QUERIES = 1800  # of the web logs, shared out 5:2:2


class Sets(NamedTuple):
    """Elements [sets, n, dim]; or distinct ones [m, dim], and the `places` [sets, n] of each."""

    elements: Tensor
    places: Tensor | None = None  # −1 pads
    picked: Tensor | None = None  # the set that each pair takes, if pairs share them

    def listed(self) -> list[Array]:
        if self.places is None:
            sets = list(self.elements.numpy())
        else:
            sets = [self.elements[row[row >= 0]].numpy() for row in self.places]
        return sets if self.picked is None else [sets[at] for at in self.picked]


class Pairs(NamedTuple):
    inner: Sets
    outer: Sets
    contained: Tensor


Draw: TypeAlias = Callable[[np.random.Generator, int, int], Pairs]
"""Gives a number of pairs from a fold."""


class Task(NamedTuple):
    draw: Draw
    dim: int
    noise: float


def _normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(int(rng.integers(2**62))))


def _folds(rows: Array) -> list[Array]:
    shuffled = np.random.default_rng(0).permutation(rows)
    return np.split(shuffled, [5 * len(rows) // 9, 7 * len(rows) // 9])


def _subsets_and_foreign(subsets: Tensor, foreign: Tensor, outer: Tensor) -> Pairs:
    """Each T twice: with a subset, and with a set that is none."""
    half = torch.arange(len(outer))
    contained = torch.arange(2 * len(outer)) < len(outer)
    return Pairs(Sets(torch.cat([subsets, foreign])), Sets(outer, None, half.repeat(2)), contained)


def gaussian(inner: int, outer: int) -> Task:
    def draw(rng: np.random.Generator, count: int, fold: int) -> Pairs:
        sets = _normal(rng, count // 2, outer, 4)
        return _subsets_and_foreign(sets[:, :inner], _normal(rng, count // 2, inner, 4), sets)

    return Task(draw, 4, 0)


def shapes(size: int, noise: float = 0.005) -> Task:
    stored = np.load(FOLDER / "shapes/shapes.npz")
    clouds = torch.tensor(stored["points"].astype(np.float32))
    classes = np.unique(stored["coarse_labels"], return_inverse=True)[1]
    folds = _folds(np.arange(len(clouds)))

    def draw(rng: np.random.Generator, count: int, fold: int) -> Pairs:
        chosen = rng.choice(folds[fold], count // 2)
        foreign = chosen.copy()
        while (alike := classes[foreign] == classes[chosen]).any():
            foreign[alike] = rng.choice(folds[fold], alike.sum())
        places = rng.permutation(clouds.shape[1])[:size]  # A cloud's points are in random order.
        parts = [clouds[rows][:, places] for rows in (chosen, foreign)]
        noisy = [part + noise * _normal(rng, *part.shape) for part in parts]
        return _subsets_and_foreign(*noisy, clouds[chosen])

    return Task(draw, 3, noise)


def _embedded(name: str, texts: list[str]) -> Tensor:
    """Frozen and mean-pooled, and not scaled to unit length."""
    path = CACHE / f"{name}.npy"
    if not path.exists():
        from transformers import AutoModel, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(TEXT_MODEL)
        model = AutoModel.from_pretrained(TEXT_MODEL, add_pooling_layer=False)
        tokens = tokenizer(texts, padding=True, return_tensors="pt")
        with torch.no_grad():
            real = tokens["attention_mask"][..., None]
            vectors = (model(**tokens).last_hidden_state * real).sum(dim=1) / real.sum(dim=1)
        CACHE.mkdir(exist_ok=True)
        np.save(path, vectors.numpy())
    return torch.tensor(np.load(path))


def _padded(sets: list[list[int]]) -> Array:
    padded = np.full((len(sets), max(map(len, sets))), -1, np.int16)
    for row, items in zip(padded, sets, strict=True):
        row[: len(items)] = items
    return padded


Items: TypeAlias = Callable[[np.random.Generator, Array, int], tuple[Array, Array]]
"""Gives the padded items of S and of T for some labels, from a fold."""


def _registries(category: str) -> tuple[Tensor, Items]:
    """T has 30 items: all of S or fewer, and then those least like S, as the authors build it."""
    stem = FOLDER / "amazon_baby" / f"1_100_100_100_{category}"
    lines = Path(f"{stem}_item_names.txt").read_text(errors="replace").splitlines()
    vectors = _embedded(category, [line.split(": ", 1)[1] for line in lines])
    rows = [line.split(",") for line in Path(f"{stem}_regs.csv").read_text().split()]
    queries = _padded([[int(item) - 1 for item in row] for row in rows if len(row) > 2])
    real = queries >= 0
    held = np.zeros((len(queries), len(vectors)), np.float32)
    held[np.nonzero(real)[0], queries[real]] = 1
    likeness = held @ (vectors @ torch.nn.functional.normalize(vectors).T).numpy()
    fillers = np.argsort(np.where(held > 0, np.inf, likeness), axis=1)[:, :REGISTRY_SIZE]
    folds = _folds(np.arange(len(queries)))

    def items(rng: np.random.Generator, contained: Array, fold: int) -> tuple[Array, Array]:
        chosen = rng.choice(folds[fold], len(contained))
        outer = []
        for row, whole in zip(chosen, contained, strict=True):
            shuffled = rng.permutation(queries[row, real[row]])
            kept = shuffled if whole else shuffled[: rng.integers(len(shuffled))]
            outer.append(np.concatenate([kept, fillers[row]])[:REGISTRY_SIZE])
        return queries[chosen], np.stack(outer)

    return vectors, items


def _visits(vectors: Tensor, sessions: list[list[int]], most: int) -> tuple[Tensor, Items]:
    """Queries are the first distinct sessions that from 9 to `most` others contain."""
    distinct = _padded(
        [list(seen) for seen in dict.fromkeys(tuple(sorted(seen)) for seen in sessions)]
    )
    counts = np.zeros((len(vectors) + 1, len(distinct)), np.int8)
    np.add.at(counts, (distinct, np.arange(len(distinct))[:, None]), 1)
    holding: dict[int, Array] = {}
    for row in range(len(distinct)):
        held = np.flatnonzero(counts[:-1, row])
        inside = (counts[held] >= counts[held, row, None]).all(axis=0)
        if 9 <= np.count_nonzero(inside) - 1 <= most:
            holding[row] = inside
        if len(holding) == QUERIES:
            break
    queries = np.array(list(holding))
    corpus = np.setdiff1d(np.arange(len(distinct)), queries)
    contains = np.stack([inside[corpus] for inside in holding.values()])
    folds = _folds(np.arange(len(queries)))
    matches = [np.nonzero(contains[fold]) for fold in folds]

    def items(rng: np.random.Generator, contained: Array, fold: int) -> tuple[Array, Array]:
        drawn = rng.integers(len(matches[fold][0]), size=len(contained))
        asked, stored = folds[fold][matches[fold][0][drawn]], matches[fold][1][drawn]
        while (wrong := contains[asked, stored] != contained).any():
            asked[wrong] = rng.choice(folds[fold], wrong.sum())
            stored[wrong] = rng.integers(len(corpus), size=wrong.sum())
        return distinct[queries[asked]], distinct[corpus[stored]]

    return vectors, items


def _msweb() -> tuple[Tensor, Items]:
    titles: dict[str, str] = {}
    users: list[list[str]] = []
    for row in csv.reader((FOLDER / "msweb/anonymous-msweb.data").read_text().splitlines()):
        if row[0] == "A":
            titles[row[1]] = row[3]
        elif row[0] == "C":
            users.append([])
        elif row[0] == "V":
            users[-1].append(row[1])
    place = {page: at for at, page in enumerate(titles)}
    sessions = [[place[page] for page in pages] for pages in users]
    return _visits(_embedded("msweb", list(titles.values())), sessions, 559)


def _msnbc() -> tuple[Tensor, Items]:
    with zipfile.ZipFile(FOLDER / "msnbc/msnbc990928.zip") as archive:
        lines = archive.read("msnbc990928.seq").decode().splitlines()
    rows = (line.split() for line in dict.fromkeys(lines[7:]))
    sessions = [[int(page) - 1 for page in row] for row in rows if 0 < len(row) <= 50]
    return _visits(_embedded("msnbc", lines[2].split()), sessions, 6999)


@cache
def _corpus(name: str) -> tuple[Tensor, Items]:
    logs = {"MSWEB": _msweb, "MSNBC": _msnbc}
    return logs[name]() if name in logs else _registries(name.lower())


def texts(name: str, contained_share: float, noise: float) -> Task:
    vectors, items = _corpus(name)

    def draw(rng: np.random.Generator, count: int, fold: int) -> Pairs:
        contained = np.arange(count) < round(contained_share * count)
        inner, outer = (
            torch.tensor(side[:, (side >= 0).any(axis=0)], dtype=torch.int64)
            for side in items(rng, contained, fold)
        )
        real = inner >= 0
        noisy = vectors[inner[real]] + noise * _normal(rng, int(real.sum()), vectors.shape[1])
        inner[real] = torch.arange(len(noisy))
        return Pairs(Sets(noisy, inner), Sets(vectors, outer), torch.tensor(contained))

    return Task(draw, vectors.shape[1], noise)
