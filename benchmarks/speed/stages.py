"""What each stage buys: the same searches, with one stage switched off at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.speed.report import Report, timed, verify
from benchmarks.speed.systems import Entry
from enfold.index import neighbours
from enfold.index.bitmaps import NO_PLANES
from enfold.index.dense import lists
from enfold.index.jit import frozen
from enfold.index.layout import Candidates
from enfold.index.sparse import counts as column_counts
from enfold.index.sparse.columns import Columns
from enfold.schema.arrays import Array, Floor, Ragged


def _scan_columns(layout: Columns, floor: Floor, need: int, allowed: Array) -> Candidates:
    counted = column_counts.count_clauses(
        layout.stored, *floor, need, 0, frozen(NO_PLANES), allowed
    )
    return Candidates.split(allowed, *counted)


def _scan_lists(layout: lists.Lists, floor: Floor, need: int, allowed: Array) -> Candidates:
    bounds = (frozen(np.full_like(layout.arrays["maxima"], 255)), layout.arrays["sizes"])
    passed, read = lists._above(
        *layout._rows,
        *bounds,
        floor.offsets,
        floor.coordinates,
        floor.minima,
        need,
        2**31 - 1,
        allowed,
    )
    return Candidates.unproven(read, passed)


def _every_text(queries: Array, stored: Array, least: float) -> Ragged:
    return Ragged.of([np.arange(len(stored), dtype=np.int32)] * len(queries))


def _no_sweeps() -> Any:
    """A sweep has all the stages in one kernel, so none could be switched off."""
    return patch("enfold.engine.search.sweep.can_sweep", lambda *_: False)


@contextmanager
def _no_prefilter() -> Iterator[None]:
    with (
        _no_sweeps(),
        patch.object(Columns, "above", _scan_columns),
        patch.object(lists.Lists, "above", _scan_lists),
        patch.object(neighbours, "range_search", _every_text),
    ):
        yield


@contextmanager
def _no_dominance() -> Iterator[None]:
    def everything(layout: object, floor: Floor, need: int, allowed: Array) -> Candidates:
        return Candidates.unproven(0, allowed)

    with (
        _no_sweeps(),
        patch.object(Columns, "above", everything),
        patch.object(lists.Lists, "above", everything),
    ):
        yield


def switch_off(
    report: Report, entry: Callable[..., Entry], queries: Sequence[Any], truths: Sequence[Array]
) -> None:
    entries = {
        "all stages": entry()._replace(setting=_no_sweeps),
        "no prefilter": entry()._replace(setting=_no_prefilter),
        "no prefilter or dominance: all is verified": entry()._replace(setting=_no_dominance),
    }
    verify(entries, queries, truths)
    entries["no verification: a superset"] = unverified = entry(verify=False)
    for query, truth in zip(queries, truths, strict=True):
        assert unverified.answer(unverified.ask(unverified.prepared(query)))[1] >= len(truth)
    report.times(
        f"`Collection.search` by stage; {len(queries)} queries", timed(entries, queries, 1)
    )
