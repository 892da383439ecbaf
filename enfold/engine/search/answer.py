"""The part of a search that happens where the segments are: in this process, or in each shard."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.vectors import shortcuts
from enfold.engine.search.closest import find_closest
from enfold.engine.search.execute import find, matching_rows
from enfold.engine.search.prepare import Search
from enfold.engine.search.reply.hits import show_hits
from enfold.engine.search.results import Results
from enfold.engine.segments.snapshot import Snapshot
from enfold.schema.arrays import Array


def runs_alone(search: Search) -> bool:
    """It takes several passes, has large arrays of its own, or has vectors to verify."""
    request = search.plan.request
    return bool(request.closest or request.facets or not search.query.names)


def _narrowed(search: Search, snapshot: Snapshot) -> Search | None:
    """With a floor that fewer sets pass, if `min_recall` allows one."""
    plan = search.plan
    if plan.request.min_recall == 1 or not search.verifies or plan.choices or snapshot.filter:
        return None
    query = shortcuts.narrowed(search.query, snapshot, search.goal, plan.request.min_recall)
    return replace(search, query=query) if query else None


def results_of(searches: Sequence[Search], snapshot: Snapshot) -> Results:
    """Of one search that `runs_alone`, or of any number of others."""
    first = searches[0]
    if first.plan.request.closest and not first.is_widened:
        widened, results = find_closest(first, snapshot)
        first.query = widened.query
    elif narrowed := _narrowed(first, snapshot):
        results = find([narrowed], snapshot)
        results.guarantee = "measured"
    else:
        results = find(searches, snapshot)
    return results


class Answer(NamedTuple):
    searches: Sequence[Search]
    is_share: bool  # Other shards answer too, so any of these hits may end a page.

    def answer(self, snapshot: Snapshot) -> Results:
        results = results_of(self.searches, snapshot)
        show_hits(self.searches, results, snapshot, self.is_share)
        return results


class AllMatches(NamedTuple):
    """Gives their seqs."""

    search: Search

    def answer(self, snapshot: Snapshot) -> Array:
        search = replace(self.search, limit=0, keeps_matches=True)
        rows = matching_rows(_narrowed(search, snapshot) or search, snapshot)
        seqs = (
            part.segment.rows.seq[some] for part, some in zip(snapshot.parts, rows, strict=True)
        )
        return np.concatenate([np.zeros(0, np.int64), *seqs])
