"""Many searches of one snapshot, with the work that they share done ahead of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat

from enfold.engine import budget
from enfold.engine.kinds.base import Query
from enfold.engine.search import gpu
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan, plan_search
from enfold.engine.search.run import Trace, run
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.model.gpu.driver import names_gpu
from enfold.schema.errors import TooCostly
from enfold.schema.search import SearchRequest


def _ahead(
    requests: Sequence[SearchRequest], snapshot: Snapshot, device: str
) -> Iterator[tuple[Plan | None, Query | Matcher | None]]:
    """For each request, as much as could be done for all at once."""
    with suppress(ValueError, TooCostly):  # The search at fault will say so itself, in its turn.
        plans = [plan_search(request, snapshot) for request in requests]
        # Elements with choices are made into a query when their search runs.
        questions = [
            plan.question._replace(elements=()) if plan.choices else plan.question for plan in plans
        ]
        queries = snapshot.kind.queries(questions, snapshot.frequencies)
        if names_gpu(device):
            return zip(plans, gpu.screened(plans, queries, snapshot, device), strict=True)
        return zip(plans, queries, strict=True)
    return repeat((None, None))


def run_batch(
    requests: Sequence[SearchRequest],
    snapshot: Snapshot,
    seconds: float,
    device: str,
    store: Store | None = None,
) -> Iterator[Trace]:
    """Embeds at once. Each search runs when its trace is asked for, and fails only then."""

    def run_one(request: SearchRequest, made: tuple[Plan | None, Query | Matcher | None]) -> Trace:
        plan, ahead = made
        with budget.limited(seconds):
            return run(plan or plan_search(request, snapshot), snapshot, store, ahead)

    return map(run_one, requests, _ahead(requests, snapshot, device))
