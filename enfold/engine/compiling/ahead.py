"""Running the rehearsals: when installing, or else in the background at the first need."""

import logging
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout
from numba.core import event

from enfold import children
from enfold.engine.config import Config
from enfold.engine.progress import Progress
from enfold.index.allowance import check_deadline
from enfold.index.kernel_cache import Kernel

_MOST_PROCESSES = 4  # More would only wait for each other's kernels.

log = logging.getLogger("enfold")


def compile_all(progress: Progress) -> None:
    from enfold.engine.compiling.rehearsals import REHEARSALS

    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, spawning, children.exit_with_parent) as pool:
        progress("Compiling", 0, len(REHEARSALS))
        for done, rehearsal in enumerate(as_completed(map(pool.submit, REHEARSALS)), 1):
            rehearsal.result()
            progress("Compiling", done, len(REHEARSALS))


def _compile_the_rest(lock_file: str) -> None:
    with suppress(Timeout), FileLock(lock_file, blocking=False):
        from enfold.engine.compiling.rehearsals import REHEARSALS

        for rehearsal in REHEARSALS:
            rehearsal()


def _compile_in_background() -> None:
    """Until it is done or this process ends. Each kernel is kept as soon as it is compiled."""
    lock_file = Path(cast(Kernel, check_deadline).stats.cache_path, "background.lock")
    silent = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with suppress(OSError), children.running(__name__, lock_file, **silent) as child:
        child.wait()


class _AtFirstCompiling(event.Listener):  # type: ignore[misc]
    has_told = False

    def on_start(self, compiling: Any) -> None:
        kernel = compiling.data["dispatcher"]
        if self.has_told or not isinstance(kernel, Kernel):
            return
        self.has_told = True
        if not kernel.is_kept:
            log.warning(
                "Compiling search kernels. To keep them, set NUMBA_CACHE_DIR to a writable folder."
            )
            return
        log.warning(
            "Compiling search kernels, which happens once after installing. "
            "`enfold compile` does all of them at once."
        )
        threading.Thread(target=_compile_in_background, name="compiling", daemon=True).start()

    def on_end(self, _: object) -> None:
        pass


@cache
def _listen() -> None:
    event.register("numba:compile", _AtFirstCompiling())


def compile_when_needed(config: Config) -> None:
    """If a kernel turns out not to be compiled, says so, and has all the others compiled."""
    if config.compile_ahead:
        _listen()


if __name__ == "__main__":
    _compile_the_rest(sys.argv[1])
