"""What each stage buys: the same searches, with one stage switched off at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.speed.report import Report, timed, verify
from benchmarks.speed.systems import Entry
from enfold.engine.search import run
from enfold.engine.search.prepare import Search, prepare
from enfold.index import neighbours
from enfold.schema.arrays import Array, Ragged


def _unscreened(*arguments: Any) -> Search:
    return replace(prepare(*arguments), screens=False)


def _every_text(queries: Array, stored: Array, least: float) -> Ragged:
    return Ragged.of([np.arange(len(stored), dtype=np.int32)] * len(queries))


def switch_off(
    report: Report,
    entry: Callable[..., Entry],
    queries: Sequence[Any],
    truths: Sequence[Array],
    of_texts: bool = False,
) -> None:
    entries = {"all stages": entry()}
    if of_texts:
        no_faiss = partial(patch.object, neighbours, "range_search", _every_text)
        entries["no FAISS: the rules judge every stored text"] = entry()._replace(setting=no_faiss)
    no_dominance = partial(patch.object, run, "prepare", _unscreened)
    entries["no prefilter or dominance: all is verified"] = entry()._replace(setting=no_dominance)
    verify(entries, queries, truths)
    entries["no verification: a superset"] = unverified = entry(verify=False)
    for query, truth in zip(queries, truths, strict=True):
        assert unverified.answer(unverified.ask(unverified.prepared(query)))[1] >= len(truth)
    report.relative("with a stage switched off", timed(entries, queries, 1))
