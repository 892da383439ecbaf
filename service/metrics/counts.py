"""Prometheus metrics. Every label has a bounded set of values.

Counts are summed over the workers. What describes a collection is read when Prometheus asks, so
it is the same from every worker and outlives none.
"""

import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)
from prometheus_client.metrics_core import Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from enfold.engine.audit.recall import AuditCounts
from enfold.engine.database import LocalDatabase
from enfold.engine.search.run import STAGES, Funnel, Trace
from enfold.engine.shards.database import Front
from enfold.schema.overlap import OverlapReply
from enfold.service.metrics import gauges
from enfold.service.metrics.tally import TalliedHistogram

MOST_COLLECTIONS = 100  # that a process names in labels
COUNTED_TOGETHER = 32
_BUCKETS = (25e-6, 5e-5, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)
_METHODS = frozenset({"GET", "PUT", "POST", "PATCH", "DELETE"})
_GRAM_FIGURES = {
    "forbidden_similarity": "Largest |K| of two sets that share fewer than s elements",
    "allowed_magnitude": "Smallest |K| of two sets that share s elements or more",
    "effective_rank": "Numerical rank of the embeddings",
}


class _Collected(NamedTuple):
    families: Sequence[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


class Metrics:
    def __init__(self, database: LocalDatabase) -> None:
        self._database, self._registry = database, CollectorRegistry()
        self._latency = Histogram(
            "enfold_request_seconds",
            "Time to answer a request",
            ["route", "method"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._errors = self._counter("errors", "Requests refused or failed", "route", "status")
        self._by_stage = TalliedHistogram(
            "enfold_search_stage_seconds",
            "Time that a search spent in a stage",
            "stage",
            _BUCKETS,
            self._registry,
        )
        self._candidates = self._counter(
            "candidates", "Sets left after each stage of a search", "collection", "stage"
        )
        self._audits = self._counter("audits", "Searches audited", "collection", "outcome")
        self._audited = self._counter(
            "audit_matches", "Matches of audited searches", "collection", "guarantee", "outcome"
        )
        self._lookups = self._counter("cache_lookups", "Lookups in a cache", "cache", "outcome")
        self._gram = {
            figure: Gauge(
                f"enfold_gram_{figure}",
                f"{help}, in the last /overlap/embed that measured it",
                ["collection"],
                registry=self._registry,
                multiprocess_mode="mostrecent",
            )
            for figure, help in _GRAM_FIGURES.items()
        }
        self._stages = {stage: self._by_stage.tally(stage) for stage in STAGES}
        self._latency_at = cache(self._latency.labels)
        self._candidates_at = cache(self._candidates.labels)
        self._uncounted: deque[tuple[str, tuple[float, ...], list[Funnel | None]]] = deque()
        self._is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        self._named: set[str] = set()
        self._naming, self._counting = threading.Lock(), threading.Lock()

    def _counter(self, name: str, help: str, *labels: str) -> Counter:
        return Counter(f"enfold_{name}", help, labels, registry=self._registry)

    def _label(self, collection: str) -> str:
        if collection not in self._named:
            with self._naming:
                if len(self._named) >= MOST_COLLECTIONS:
                    return gauges.OTHERS
                self._named.add(collection)
        return collection

    def observe_search(self, trace: Trace) -> None:
        funnels = [
            trace.funnel(number) if search.plan.shows_leakage else None
            for number, search in enumerate(trace.searches)
        ]
        self._uncounted.append((trace.snapshot.head.name, trace.seconds, funnels))

    def _count_searches(self) -> None:
        """All that were observed since the last call, with one write to each counter."""
        times: dict[str, list[float]] = defaultdict(list)
        funnels: dict[str, list[Funnel]] = defaultdict(list)
        with self._counting:
            while self._uncounted:
                name, seconds, of_each = self._uncounted.popleft()
                for stage, spent in zip(STAGES, seconds, strict=True):
                    times[stage] += [spent / len(of_each)] * len(of_each) if spent else ()
                funnels[name] += filter(None, of_each)
        for stage, each in times.items():
            self._stages[stage].observe_all(each)
        for name, of_name in funnels.items():
            for stage, left in zip(Funnel._fields, zip(*of_name, strict=True), strict=False):
                self._candidates_at(self._label(name), stage).inc(sum(left))

    def observe_audit(self, collection: str, guarantee: str, counts: AuditCounts | None) -> None:
        label = self._label(collection)
        for outcome, matches in counts._asdict().items() if counts else ():
            self._audited.labels(label, guarantee, outcome).inc(matches)
        self._audits.labels(label, "done" if counts else "failed").inc()

    def observe_overlap(self, collection: str, reply: OverlapReply) -> None:
        for figure, gauge in self._gram.items():
            if (value := getattr(reply, figure)) is not None:
                gauge.labels(self._label(collection)).set(value)

    def observe_lookups(self, cache: str, hits: int, misses: int) -> None:
        self._lookups.labels(cache, "hit").inc(hits)
        self._lookups.labels(cache, "miss").inc(misses)

    def observe_request(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path_format", "other")
        # Counting many searches at once costs less, but another worker may get the next scrape.
        if len(self._uncounted) >= (1 if self._is_shared else COUNTED_TOGETHER):
            self._count_searches()
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._latency_at(route, method).observe(seconds)
        if status >= 400:
            self._errors.labels(route, status).inc()

    def text(self, warm: bool) -> bytes:
        """Until the service is `warm`, describing a collection would wait for its index."""
        self._count_searches()
        registry = self._registry
        if self._is_shared:
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        counts = list(map(self._by_stage.restated, registry.collect()))
        states = gauges.of_collections(self._database, self._label) if warm else []
        if isinstance(self._database, Front):
            states += gauges.of_shards(self._database, self._label)
        gauges.forget_dropped(counts, states)
        return generate_latest(_Collected([*counts, *gauges.ratios(counts), *states]))


class Timed:
    """Middleware that times each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        def noting_status(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            self._metrics.observe_request(scope, status, time.perf_counter() - started)
