"""What the routes work with: the database, the operator's policy, and threads."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from fastapi import Request, Response

from enfold.engine import access, lookups
from enfold.engine.audit.auditor import Auditor
from enfold.engine.budget import Budget, WriteBudget
from enfold.engine.collection import LocalCollection
from enfold.engine.compiling import rehearsals
from enfold.engine.compiling.ahead import compile_when_needed
from enfold.engine.database import LocalDatabase, refuse_other_settings
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.schema.base import shown
from enfold.schema.collections import Settings
from enfold.schema.errors import Forbidden, InvalidInput, Unavailable
from enfold.service.bodies import Reply, written
from enfold.service.guard.limits import check_judge
from enfold.service.guard.policy import Policy
from enfold.service.metrics.counts import Metrics

WATCH_AFTER_SECONDS = 0.05  # before watching for a disconnect; most searches end sooner

log = logging.getLogger("enfold")


async def _answer_on(threads: ThreadPoolExecutor, work: Callable[[], Reply]) -> Response:
    access.opened.get()  # Raises for work that has come round the guard, and would see all.
    loop, context = asyncio.get_running_loop(), copy_context()
    return await loop.run_in_executor(threads, context.run, lambda: written(work()))


async def _cancel_if_left(request: Request, budget: Budget) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    budget.cancel()


class Runtime:
    """Reads and writes have separate thread pools, so queued writes never block a search."""

    def __init__(self, database: LocalDatabase, policy: Policy) -> None:
        self.database, self.policy = database, policy
        self.metrics = Metrics(database)
        self._auditor = Auditor(database, policy.audit_share, self.metrics.observe_audit)
        database.observers += [self.metrics.observe_search, self._auditor.offer]
        self.warm, self._stopping = False, threading.Event()
        self._readers = ThreadPoolExecutor(32, "read")
        self._writers = ThreadPoolExecutor(8, "write")
        # malloc keeps freed memory for each thread, so all trainings run on the same one.
        self._trainer = ThreadPoolExecutor(1, "train")
        self._warming = threading.Thread(target=self._warm_up, name="warm-up")

    def start(self) -> None:
        lookups.listeners.append(self.metrics.observe_lookups)
        self._warming.start()

    def create(self, name: str, settings: Settings) -> LocalCollection:
        """A request cannot choose what the server loads, unless a collection already uses it."""
        check_judge(self.policy, settings)
        model, revision = settings.completed().text_model, settings.text_revision
        if model and not self.policy.allows_model(model, revision):
            with self.database.store.read() as transaction:
                head = transaction.find(name)
            if head is None:
                entry = f"{model}@{revision}" if revision else model
                raise Forbidden(
                    f"text_model: the operator has not allowed {shown(entry)}; "
                    "add it to ENFOLD_TEXT_MODELS"
                )
            refuse_other_settings(name, head.settings, settings.demands())
            return self.database.collection(name)
        if (settings.dim or 0) > self.policy.max_dim:
            raise InvalidInput(f"dim: must be at most {self.policy.max_dim} (ENFOLD_MAX_DIM)")
        return self.database.create(name, settings)

    def _text_models(self) -> set[TextModel]:
        """Opens every collection on the way, which loads its index."""
        self.database.describe_all()
        with self.database.store.read() as transaction:
            heads = filter(None, map(transaction.find, transaction.names()))
            return {
                TextModel.of(head.settings, head.model_digest, self.database.config.device)
                for head in heads
                if head.model_digest
            }

    def _warm_up(self) -> None:
        try:
            compile_when_needed(self.database.config)
            rehearsals.quick_searches()
            self.database.wait_until_ready(self._stopping)
            for model in self._text_models():
                model.embed(["warm"])
        except Unavailable:
            pass  # It is stopping, or a shard went down, which /readyz tells.
        except Exception:
            log.exception("warming up failed; the first requests will be slow")
        self.warm = True

    def budget(self) -> Budget:
        """For one request that reads. Its time runs from now."""
        return Budget(self.database.config.search_seconds, self.policy.max_work_bytes)

    async def reading(self, work: Callable[[], Reply], request: Request | None = None) -> Response:
        """With `request`, whose body has been read, the work ends when its client leaves."""
        budget, watchers = self.budget(), []

        def within_budget() -> Reply:
            with budget:
                budget.check_time()  # It may have waited for a thread.
                return work()

        def watch() -> None:
            if request:
                watchers.append(asyncio.create_task(_cancel_if_left(request, budget)))

        timer = asyncio.get_running_loop().call_later(WATCH_AFTER_SECONDS, watch)
        try:
            return await _answer_on(self._readers, within_budget)
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()

    async def writing(self, work: Callable[[], Reply]) -> Response:
        return await _answer_on(self._writers, work)

    async def writing_sets(self, work: Callable[[], Reply]) -> Response:
        """Within a budget, whose time runs once the request has a thread."""

        def within_budget() -> Reply:
            with WriteBudget(self.policy.write_seconds, self.policy.max_write_bytes):
                return work()

        return await self.writing(within_budget)

    async def training(self, work: Callable[[], Reply]) -> Response:
        return await _answer_on(self._trainer, work)

    def stop(self) -> None:
        self._stopping.set()
        self._warming.join()
        self._auditor.stop()
        self._readers.shutdown()
        self._writers.shutdown()
        self._trainer.shutdown()
        self.database.close()
        lookups.listeners.remove(self.metrics.observe_lookups)
