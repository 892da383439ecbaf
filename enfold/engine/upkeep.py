"""A background thread, for compaction, training or audits."""

import logging
import threading
import time
from collections.abc import Callable

from enfold.engine import forks
from enfold.schema.errors import Conflict, NotFound, Unavailable

log = logging.getLogger("enfold")


class Stopped(Exception):
    """The database is closing, and the work under way is not worth waiting for."""


class Upkeep:
    """Runs jobs one at a time. Requesting a job that is still queued only reschedules it."""

    def __init__(self, name: str) -> None:
        self._due: dict[Callable[[], None], float] = {}
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)

    def request(self, job: Callable[[], None], delay: float = 0) -> None:
        with self._changed:
            self._due[job] = time.monotonic() + delay
            if self._thread.ident is None and not self._stopping:
                self._thread.start()
            self._changed.notify()

    def rest(self, seconds: float) -> None:
        """For a job: lets a waiting fork happen, and sleeps. Raises Stopped once it should stop."""
        forks.busy.yield_to_fork()
        with self._changed:
            if self._changed.wait_for(lambda: self._stopping, seconds):
                raise Stopped

    def checkpoint(self, task: str, done: float, total: float | None) -> None:
        """A `Progress` that rests for no time."""
        self.rest(0)

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            while not self._stopping:
                job = min(self._due, key=self._due.__getitem__, default=None)
                wait = self._due[job] - time.monotonic() if job else None
                if job and wait is not None and wait <= 0:
                    del self._due[job]
                    return job
                self._changed.wait(wait)
        return None

    def _work(self) -> None:
        while job := self._next():
            try:
                with forks.busy:
                    job()
            except (Stopped, Conflict, NotFound, Unavailable):
                pass  # Closing, or another process has the job, or its data is gone.
            except Exception:
                if not self._stopping:
                    log.exception("%s failed; searches stay correct", self._thread.name)

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        if self._thread.ident is not None:
            self._thread.join()
