"""Precision and recall on labelled queries, beside cosine alone and fuzzy matching.

The even queries are the development half, on which the rules were worked out and on which each
baseline gets its best threshold. The odd ones are held out.
"""

from collections.abc import Sequence
from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz import fuzz, process, utils

import enfold
from benchmarks.matching.shelves import found, read, shelf
from enfold.schema.arrays import Array

NAMES = ("typos", "food-synonyms", "tags", "skills")
DEVELOPMENT, HELD_OUT, ALL = slice(0, None, 2), slice(1, None, 2), slice(None)
THRESHOLDS = [hundredths / 100 for hundredths in range(60, 100)]


class Score(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return float(harmonic_mean(self))


def score(queries: Sequence[dict[str, Any]], hits: Sequence[set[str]]) -> Score:
    """Means over the queries that return something not neutral, and that have a right answer."""
    precisions, recalls = [], []
    for query, given in zip(queries, hits, strict=True):
        right = set(query["right"])
        if judged := given - (set(query["neutral"]) - right):
            precisions.append(len(judged & right) / len(judged))
        if right:
            recalls.append(len(given & right) / len(right))
    return Score(fmean(precisions or [0]), fmean(recalls))


def _above(likeness: Array, stored: Sequence[str], threshold: float) -> list[set[str]]:
    return [{stored[place] for place in np.flatnonzero(row >= threshold)} for row in likeness]


def _at_best(likeness: Array, labelled: dict[str, Any]) -> tuple[float, list[set[str]]]:
    def f1(threshold: float) -> float:
        hits = _above(likeness[DEVELOPMENT], labelled["stored"], threshold)
        return score(labelled["queries"][DEVELOPMENT], hits).f1

    best = max(THRESHOLDS, key=f1)
    return best, _above(likeness, labelled["stored"], best)


def _cosines(collection: Any, asked: Sequence[str], stored: Sequence[str]) -> Array:
    vocabulary = collection._backend.snapshot().kind.vocabulary
    left, right = (
        np.stack([one.vector for one in vocabulary.meanings(list(map(vocabulary.key_of, texts)))])
        for texts in (asked, stored)
    )
    cosines: Array = left @ right.T
    return cosines


def measure(db: enfold.Database) -> None:
    print("| labels | matcher | precision | recall | F1 | F1, development | F1, held out |")
    print("|---" * 7 + "|")
    for name in NAMES:
        labelled = read(f"matching/{name}.json.gz")
        queries, stored = labelled["queries"], labelled["stored"]
        asked = [query["asked"] for query in queries]
        collection = shelf(db, name, stored, labelled["preset"])
        cosines = _cosines(collection, asked, stored)
        fuzzy = process.cdist(
            asked, stored, scorer=fuzz.token_sort_ratio, processor=utils.default_process
        )
        matchers = {"Enfold": [found(collection, [text]) for text in asked]}
        for baseline, likeness in (("cosine", cosines), ("fuzzy", fuzzy / 100)):
            threshold, hits = _at_best(likeness, labelled)
            matchers[f"{baseline} ≥ {threshold:.2f}"] = hits
        for matcher, hits in matchers.items():
            whole, *halves = (score(queries[at], hits[at]) for at in (ALL, DEVELOPMENT, HELD_OUT))
            figures = [*whole, whole.f1, *(half.f1 for half in halves)]
            print(
                f"| {name} | {matcher} | {' | '.join(f'{at:.3f}' for at in figures)} |", flush=True
            )
