"""The thread that audits a sample of live searches."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from enfold.engine.audit.recall import Answer, Verdict, audit, is_auditable
from enfold.engine.database import LocalDatabase
from enfold.engine.protocols import Kind
from enfold.engine.search.run import Trace
from enfold.engine.storage.scans import Reclaimed
from enfold.engine.upkeep import Stopped
from enfold.schema.errors import EnfoldError, NotFound

SEARCHES_PER_ROUND = 16
MATCHES_PER_ROUND = 4_000_000  # bounds its memory
GATHER_SECONDS = 0.5
BURST_SECONDS = 0.002  # of work between two rests

Reporter: TypeAlias = Callable[[str, str, Verdict | None], None]
"""Is given a collection's name, the search's guarantee, and the verdict; None if it failed."""

log = logging.getLogger("enfold")


class Shadow:
    """Takes the first searches that come while it is idle. It uses `share` of a core.

    It counts its own processor time: under load it mostly waits, and would rest for ever.
    """

    def __init__(self, database: LocalDatabase, share: float, report: Reporter) -> None:
        self._database, self._share, self._report = database, share, report
        self._gathered: list[tuple[Kind, Callable[[], Answer]]] = []
        self._room = 0  # for matches; searches are taken while there is some
        self._offered, self._stopping = threading.Event(), threading.Event()
        self._working_since = 0.0
        self._thread = threading.Thread(target=self._work, name="audit", daemon=True)

    def offer(self, trace: Trace) -> None:
        for number, search in enumerate(trace.searches):
            if self._room <= 0:
                return
            if is_auditable(search.plan):
                matches = trace.funnel(number).matched
                self._room -= max(matches, MATCHES_PER_ROUND // SEARCHES_PER_ROUND)
                self._gathered.append((trace.snapshot.kind, partial(Answer.of, trace, number)))
                self._offered.set()

    def _pause(self, after: float = BURST_SECONDS) -> None:
        worked = time.thread_time() - self._working_since
        if worked >= after:
            if self._stopping.wait(worked * (1 / self._share - 1)):
                raise Stopped
            self._working_since = time.thread_time()

    def _gather(self) -> dict[Kind, list[Answer]]:
        self._offered.clear()
        self._room = MATCHES_PER_ROUND
        while not (self._offered.wait(GATHER_SECONDS) or self._stopping.is_set()):
            pass
        if self._stopping.wait(GATHER_SECONDS):
            raise Stopped
        self._room, self._working_since = 0, time.thread_time()
        gathered, self._gathered = self._gathered, []
        by_collection: dict[Kind, list[Answer]] = {}
        for kind, answer in gathered:
            with suppress(EnfoldError):  # The shards no longer have that version.
                made = answer()
                by_collection.setdefault(kind, []).append(made)
        return by_collection

    def _audit(self, kind: Kind, answers: list[Answer]) -> None:
        name = answers[0].head.name
        try:
            verdicts = audit(self._database.store, kind, answers, self._pause)
        except (NotFound, Reclaimed):
            return
        except Stopped:
            raise
        except Exception:
            log.exception("an audit of %s failed", name)
            return self._report(name, answers[0].guarantee, None)
        for answer, verdict in zip(answers, verdicts, strict=True):
            if verdict.wrong or (verdict.missed and answer.guarantee == "exact"):
                log.error("a search of %s was wrong, %s; run `enfold check`", name, verdict)
            self._report(name, answer.guarantee, verdict)

    def _work(self) -> None:
        try:
            while True:
                for kind, answers in self._gather().items():
                    self._audit(kind, answers)
                self._pause(after=0)
        except Stopped:
            pass

    def start(self) -> None:
        if self._share:
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._offered.set()
        if self._share:
            self._thread.join()
