"""Searches, from their requests to their replies. A single search is a batch of one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import copy_context
from itertools import chain, groupby, islice
from time import perf_counter
from typing import NamedTuple, TypeAlias, TypeVar

from enfold.engine import budget
from enfold.engine.parallel import map_prefetching
from enfold.engine.protocols import Query, Question
from enfold.engine.search import gpu
from enfold.engine.search.answer import Answer, runs_alone
from enfold.engine.search.closest import find_closest
from enfold.engine.search.plan import Plan, plan_search, plans_of
from enfold.engine.search.prepare import Search, prepare
from enfold.engine.search.reply.paging import page_start
from enfold.engine.search.reply.whole import replies_to
from enfold.engine.search.results import Results, blame, merged
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.search.program import COUNTS, HITS
from enfold.model.gpu.driver import names_gpu
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError, TooCostly
from enfold.schema.search import Alike

SEARCHES_PER_PASS = 128  # some milliseconds, which is worth handing to a thread
STAGES = ("stand_ins", "floor", "filter", "dominance", "verification", "reply")

Result = TypeVar("Result")
WrittenSince: TypeAlias = Callable[[Snapshot, int], Array | None]
"""Gives the seqs of the sets written after a version, or None for all."""


class Funnel(NamedTuple):
    """How many sets were left after each stage."""

    sets: int
    prefiltered: int
    dominated: int
    matched: int

    @property
    def leakage(self) -> float:
        return (self.dominated - self.matched) / max(1, self.sets - self.matched)


class Trace(NamedTuple):
    """Searches that were answered by one pass, as their caller, metrics and audits see them."""

    snapshot: Snapshot
    searches: Sequence[Search]
    results: Results
    replies: list[bytes]  # the JSON of each `SearchReply`
    seconds: tuple[float, ...]  # in each of STAGES, for all the searches together

    def funnel(self, number: int) -> Funnel:
        start = COUNTS * number
        return Funnel(self.snapshot.count, *self.results.counts[start : start + HITS])


def search_for(
    plan: Plan, snapshot: Snapshot, written_since: WrittenSince, query: Query | None = None
) -> Search:
    search, request = prepare(plan, snapshot, query), plan.request
    if request.changed_since is not None:
        search.changed = written_since(snapshot, request.changed_since)
    # The cursor of a search of documents also says how far judging has come.
    if request.cursor is not None and snapshot.head.settings.kind != "document":
        search.after = page_start(search, snapshot)
    # Widening texts takes the model, so a front does it. Each shard widens vectors by itself.
    if request.closest and search.query.names and not snapshot.holds_parts:
        search = find_closest(search, snapshot)[0]
        search.is_widened = True
    return search


def run(searches: Sequence[Search], snapshot: Snapshot, preparing: float) -> Trace:
    """`preparing` is the seconds that they have taken so far."""
    started = perf_counter()
    results = merged(snapshot.across(Answer(searches, not snapshot.holds_parts)), searches)
    replies = replies_to(searches, results, snapshot, preparing + perf_counter() - started)
    replying = perf_counter() - started - sum(results.seconds)
    return Trace(snapshot, searches, results, replies, (preparing, *results.seconds, replying))


def _in_passes(searches: Iterable[Search]) -> Iterator[list[Search]]:
    for is_alone, some in groupby(searches, runs_alone):
        while together := list(islice(some, 1 if is_alone else SEARCHES_PER_PASS)):
            yield together


class Batch(NamedTuple):
    """Many searches of one snapshot. They share the work of embedding, and run in passes."""

    snapshot: Snapshot
    written_since: WrittenSince
    seconds: float  # for each search
    device: str
    threads: int

    def _planned(self, runs: Sequence[Alike]) -> Iterable[tuple[Plan, Query | None]]:
        snapshot = self.snapshot
        with suppress(ValueError, TooCostly):
            plans = [plan for alike in runs for plan in plans_of(alike, snapshot)]
            asked = chain.from_iterable(alike.queries for alike in runs)
            # Elements with choices are made into a query when their search is prepared.
            questions = [
                Question((), *plan.question[1:]) if plan.choices else plan.question_for(elements)
                for plan, elements in zip(plans, asked, strict=True)
            ]
            return zip(plans, snapshot.kind.queries(questions, snapshot.frequencies), strict=True)
        # One at a time they may fit, or the search at fault says so in its turn.
        requests = (request for alike in runs for request in alike.requests())
        return ((plan_search(request, snapshot), None) for request in requests)

    def _prepared(self, runs: Sequence[Alike]) -> Iterator[Search]:
        number, search = 0, None
        try:
            for plan, query in self._planned(runs):
                if search and query and plan is search.plan:
                    yield search.asking(query)
                else:
                    budget.current().start_search()
                    yield (search := search_for(plan, self.snapshot, self.written_since, query))
                number += 1
        except EnfoldError as error:
            raise blame(error, number) from None

    def _passes(self, runs: Sequence[Alike]) -> Iterator[tuple[int, list[Search], float]]:
        """Each with the number of its first search, and the seconds that preparing it took."""
        searches = self._prepared(runs)
        if names_gpu(self.device) and self.snapshot.holds_parts:
            searches = gpu.screened(searches, self.snapshot, self.device)
        first, passes = 0, _in_passes(searches)
        while True:
            started = perf_counter()
            with budget.limited(self.seconds):
                if (together := next(passes, None)) is None:
                    return
            yield first, together, perf_counter() - started
            first += len(together)

    def map(
        self, work: Callable[[list[Search], float], Result], runs: Sequence[Alike]
    ) -> Iterator[Result]:
        """What `work` gives for each pass, in order. `at_fault` tells whose an error is."""
        context = copy_context()  # It has the request's budget, which a new thread would lack.

        def within_budget(one: tuple[int, list[Search], float]) -> Result:
            first, searches, preparing = one
            try:
                with budget.limited(self.seconds, len(searches)):
                    return work(searches, preparing)
            except EnfoldError as error:
                raise blame(error, first) from None

        passes, threads = self._passes(runs), self.threads
        if threads == 1 or sum(len(alike.queries) for alike in runs) <= SEARCHES_PER_PASS:
            return map(within_budget, passes)
        return map_prefetching(lambda one: context.copy().run(within_budget, one), passes, threads)
