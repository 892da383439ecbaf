"""Child processes that never outlive their parent, however it ends.

A child's standard input is a pipe that only its parent holds open. The system closes it when the
parent dies, even by SIGKILL, and the child then exits.
"""

import atexit
import os
import runpy
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_running: set["subprocess.Popen[bytes]"] = set()


def _exit_after(wait: Callable[[], object]) -> None:
    """Ends this process as soon as `wait` returns."""

    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def exit_with_parent() -> None:
    """For a worker of `multiprocessing`, which would otherwise outlive a killed parent."""
    from multiprocessing import parent_process

    if parent := parent_process():
        _exit_after(parent.join)


@contextmanager
def running(module: str, *arguments: object, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Like `python -m module`, and killed when the block ends. `options` go to Popen."""
    if getattr(sys, "frozen", False):  # There, sys.executable is the user's program.
        raise OSError("a frozen program cannot start Python")
    command = [sys.executable, "-P", "-m", __name__, module, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **options) as process:
        _running.add(process)
        try:
            yield process
        finally:
            _running.discard(process)
            process.kill()


@atexit.register
def _end_all() -> None:
    """Ends the children that daemon threads started, since their blocks never end."""
    for process in [*_running]:
        process.kill()
        process.wait()


os.register_at_fork(after_in_child=_running.clear)


if __name__ == "__main__":
    _exit_after(lambda: os.read(0, 1))
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
