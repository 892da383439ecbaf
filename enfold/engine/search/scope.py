"""The sets that a search may see: live ones that pass its filter and `changed_since`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.search.execute import find_anywhere, matching_rows
from enfold.engine.search.plan import plan_search
from enfold.engine.search.prepare import Search, prepare
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.index.search.program import MATCHED_SETS
from enfold.schema.arrays import Array
from enfold.schema.filters import Conditions
from enfold.schema.search import FacetRequest, SearchRequest


def version_of(snapshot: Snapshot) -> int:
    """As replies give it, and as `changed_since` takes it."""
    return snapshot.head.version_offset + snapshot.version


def written_since(store: Store, snapshot: Snapshot, version: int) -> Array | None:
    """The seqs of those sets, or None for all."""
    budget.current().check_may_wait()
    runs = [np.zeros(0, np.int64)]
    with store.read() as transaction:
        if not (since := transaction.version_seen_as(snapshot.head, version)):
            return None
        for run in transaction.written_between(snapshot.head, since, snapshot.version):
            budget.current().check_time()
            runs.append(np.array(run, np.int64))
    return np.concatenate(runs)


def filtered(
    conditions: Conditions | None, snapshot: Snapshot, facets: FacetRequest | None = None
) -> Search:
    """The search for no elements, which every set that passes the filter matches."""
    request = SearchRequest.model_construct(elements=(), filter=conditions, facets=facets, limit=0)
    return prepare(plan_search(request, snapshot), snapshot)


def count_passing(conditions: Conditions, snapshot: Snapshot) -> int:
    return find_anywhere(filtered(conditions, snapshot), snapshot).counts[MATCHED_SETS]


def visible_frequencies(search: Search, snapshot: Snapshot) -> Array:
    """How many of the sets that a search may see hold each term."""
    counting = filtered(search.plan.request.filter, snapshot, FacetRequest(elements=0))
    counting.changed = search.changed
    return np.asarray(find_anywhere(counting, snapshot).tallies[0].terms)


class PassingIds(NamedTuple):
    conditions: Conditions

    def answer(self, snapshot: Snapshot) -> set[str]:
        search = replace(filtered(self.conditions, snapshot), keeps_matches=True)
        ids: set[str] = set()
        for part, rows in zip(snapshot.parts, matching_rows(search, snapshot), strict=True):
            ids.update(part.segment.record(row).id for row in rows.tolist())
            budget.current().check_time()
        return ids
