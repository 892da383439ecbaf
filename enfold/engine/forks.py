"""Makes `os.fork` safe, so that a child may open a database or go on with its parent's.

A child has only the thread that forked. A lock that another thread held stays held for ever, and
a connection would be shared with the parent. So a fork waits until no thread is inside `busy`,
and all connections are closed before it. Both processes connect again when they next need to.
"""

import concurrent.futures.thread  # noqa: F401  (see the end of this file)
import os
import sys
import threading
import time
from weakref import WeakSet

import filelock  # noqa: F401

from enfold.schema.errors import StorageError

FORK_WAITS_SECONDS = 60.0
# After this, new work stops waiting for a fork, since the running work may depend on it.
WORK_WAITS_SECONDS = 5.0


class Inherited:
    """What a child gets from its parent. Add it to `inherited`."""

    def before_fork(self) -> None:
        """Called when no thread is inside `busy`. It closes connections, until their next use."""

    def after_fork_in_child(self) -> None:
        """Replaces the locks and threads that the parent had."""


class _Busy:
    """A reentrant section that many threads may be in at once. Entering takes no lock."""

    def __init__(self) -> None:
        self.interrupted = False  # This process was forked while a thread was inside.
        self._reset()

    def _reset(self) -> None:
        self._depths: dict[int, int] = {}
        self._forker: int | None = None
        self._one_fork, self._sealed = threading.RLock(), threading.Lock()
        self._forked = threading.Event()
        self._was_quiet = False

    def __enter__(self) -> None:
        if self.interrupted:
            raise StorageError(
                "this process was forked while Enfold was in the middle of other work, so it "
                "cannot use a database; fork between calls, or start it with the method 'spawn'"
            )
        thread = threading.get_ident()
        self._depths[thread] = depth = self._depths.get(thread, 0) + 1
        if self._forker is not None and depth == 1:
            self.yield_to_fork()

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        if (depth := self._depths.get(thread, 1)) > 1:
            self._depths[thread] = depth - 1
        else:
            self._depths.pop(thread, None)

    def yield_to_fork(self) -> None:
        """Lets a waiting fork happen. The caller must hold no transaction and no global lock."""
        thread = threading.get_ident()
        if self._forker not in (None, thread) and (depth := self._depths.pop(thread, 0)):
            self._forked.wait(WORK_WAITS_SECONDS)
            with self._sealed:
                self._depths[thread] = depth

    def before_fork(self) -> None:
        self._one_fork.acquire()
        self._forked.clear()
        self._forker, self._was_quiet = threading.get_ident(), False
        deadline = time.monotonic() + (0 if self._forker in self._depths else FORK_WAITS_SECONDS)
        self._sealed.acquire()
        while self._depths:
            if time.monotonic() >= deadline:
                return
            self._sealed.release()
            try:
                time.sleep(0.001)
            finally:
                self._sealed.acquire()
        if not self.interrupted:
            for member in list(inherited):
                member.before_fork()
            self._was_quiet = True

    def after_fork_in_parent(self) -> None:
        self._forker = None
        self._forked.set()
        self._sealed.release()
        self._one_fork.release()

    def after_fork_in_child(self) -> None:
        self.interrupted = not self._was_quiet
        self._reset()
        _without_openmp_threads()
        for member in list(inherited):
            member.after_fork_in_child()


def _without_openmp_threads() -> None:
    """OpenMP would wait for ever for the parent's pool of threads."""
    if faiss := sys.modules.get("faiss"):
        faiss.omp_set_num_threads(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


busy = _Busy()
inherited: WeakSet[Inherited] = WeakSet()

# The hook registered last runs first. Those of the two modules imported above take locks that
# busy threads need in order to finish.
os.register_at_fork(
    before=busy.before_fork,
    after_in_parent=busy.after_fork_in_parent,
    after_in_child=busy.after_fork_in_child,
)
