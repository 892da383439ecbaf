"""Many searches of one snapshot, with the work that they share done ahead of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.parallel import cores, map_prefetching
from enfold.engine.protocols import Query
from enfold.engine.search import gpu
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan, plan_search
from enfold.engine.search.run import Trace, run
from enfold.engine.search.sweep import Sweep, plain_terms, sweep_anywhere
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.model.gpu.driver import names_gpu
from enfold.schema.arrays import Ragged, offsets_of
from enfold.schema.errors import TooCostly
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchReply

QUERIES_PER_SWEEP = 256  # some milliseconds, which is worth handing to a thread


def made_ahead(
    requests: Sequence[SearchRequest], snapshot: Snapshot, device: str = "cpu"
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
        plan, early = made
        with budget.limited(seconds):
            return run(plan or plan_search(request, snapshot), snapshot, store, early)

    return map(run_one, requests, made_ahead(requests, snapshot, device))


class _Share(NamedTuple):
    """Plain searches that one thread sweeps."""

    places: list[int]  # in the batch
    terms: list[list[int]]
    limit: int


def _shares(requests: Mapping[int, SearchRequest], snapshot: Snapshot) -> list[_Share]:
    shares: list[_Share] = []
    filling: dict[int, _Share] = {}
    for place, request in requests.items():
        if terms := plain_terms(request, snapshot):
            share = filling.get(request.limit)
            if share is None or len(share.places) == QUERIES_PER_SWEEP:
                share = filling[request.limit] = _Share([], [], request.limit)
                shares.append(share)
            share.places.append(place)
            share.terms.append(terms)
    return shares


def sweep_batch(
    requests: Mapping[int, SearchRequest], snapshot: Snapshot, seconds: float, device: str
) -> Iterator[tuple[Sweep, dict[int, SearchReply]]]:
    """Answers those that are plain, on all cores. They and their replies go by their places."""
    shares = [] if names_gpu(device) else _shares(requests, snapshot)
    context = copy_context()  # It has the request's budget, which a new thread would lack.

    def swept(share: _Share) -> Sweep:
        terms = np.fromiter(chain.from_iterable(share.terms), np.int32)
        queries = Ragged(offsets_of(list(map(len, share.terms))), terms)
        try:
            with budget.limited(seconds * queries.rows):
                return sweep_anywhere(queries, share.limit, snapshot)
        except TooCostly as error:
            raise TooCostly(f"searches[{share.places[0]}]: {error}") from None

    if len(requests) > QUERIES_PER_SWEEP:
        sweeps = map_prefetching(lambda share: context.copy().run(swept, share), shares, cores())
    else:
        sweeps = map(swept, shares)
    for (places, terms, _), done in zip(shares, sweeps, strict=True):
        yield done, dict(zip(places, map(done.reply, range(len(terms)), terms), strict=True))
