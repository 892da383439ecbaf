"""Auditing a sample of live searches in the background."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from enfold.engine.audit.recall import Answer, AuditCounts, audit, is_auditable
from enfold.engine.database import LocalDatabase
from enfold.engine.protocols import Kind
from enfold.engine.search.run import Trace
from enfold.engine.storage.scans import Reclaimed
from enfold.engine.upkeep import Stopped, Upkeep
from enfold.schema.errors import EnfoldError, NotFound

SEARCHES_PER_ROUND = 16
MATCHES_PER_ROUND = 4_000_000  # bounds its memory
GATHER_SECONDS = 0.5  # without a new search to audit, before a round starts
BURST_SECONDS = 0.002  # of work between two rests

Reporter: TypeAlias = Callable[[str, str, AuditCounts | None], None]
"""Is given a collection's name, the search's guarantee, and the counts; None on a failure."""

log = logging.getLogger("enfold")


class Auditor:
    """Takes the first searches that come while it is idle. It uses `share` of a core.

    The share is of its own processor time. By the wall clock, load would make it rest for ever.
    """

    def __init__(self, database: LocalDatabase, share: float, report: Reporter) -> None:
        self._database, self._share, self._report = database, share, report
        self._gathered: list[tuple[Kind, Callable[[], Answer]]] = []
        self._room = MATCHES_PER_ROUND if share else 0  # Searches are taken while there is some.
        self._upkeep, self._working_since = Upkeep("audit"), 0.0

    def offer(self, trace: Trace) -> None:
        for number, search in enumerate(trace.searches):
            if self._room <= 0:
                return
            if is_auditable(search.plan):
                matches = trace.funnel(number).matched
                self._room -= max(matches, MATCHES_PER_ROUND // SEARCHES_PER_ROUND)
                self._gathered.append((trace.snapshot.kind, partial(Answer.of, trace, number)))
                self._upkeep.request(self._round, GATHER_SECONDS)

    def _pause(self, after: float = BURST_SECONDS) -> None:
        worked = time.thread_time() - self._working_since
        if worked >= after:
            self._upkeep.rest(worked * (1 / self._share - 1))
            self._working_since = time.thread_time()

    def _answers(self) -> dict[Kind, list[Answer]]:
        """Of the searches gathered so far, by collection."""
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
            counted = audit(self._database.store, kind, answers, self._pause)
        except (NotFound, Reclaimed):
            return
        except Stopped:
            raise
        except Exception:
            log.exception("an audit of %s failed", name)
            return self._report(name, answers[0].guarantee, None)
        for answer, counts in zip(answers, counted, strict=True):
            if counts.wrong or (counts.missed and answer.guarantee == "exact"):
                log.error("a search of %s was wrong, %s; run `enfold check`", name, counts)
            self._report(name, answer.guarantee, counts)

    def _round(self) -> None:
        self._room, self._working_since = 0, time.thread_time()
        try:
            for kind, answers in self._answers().items():
                self._audit(kind, answers)
            self._pause(after=0)
        finally:
            self._room = MATCHES_PER_ROUND

    def stop(self) -> None:
        self._upkeep.stop()
