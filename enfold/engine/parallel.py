"""Running tasks on this process's threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal, TypeAlias, TypeVar

THREADS = 2  # Arrow releases the GIL for about half of the time that parsing takes.

Task = TypeVar("Task")
Result = TypeVar("Result")

Need: TypeAlias = Literal["nothing", "shared", "state", "device"]
"""What a cluster should give the work. "state": a process that lasts between tasks. "device": that,
and a GPU. "shared": that, and all its cores, for threads that share state and release the GIL."""


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_prefetching(
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """Like `map`, but each thread works on a later task while the caller uses a result."""
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Result]] = deque()
        for task in tasks:
            started.append(pool.submit(work, task))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


class Mapper:
    def map(
        self, work: Callable[[Task], Result], tasks: Iterable[Task], need: Need = "nothing"
    ) -> Iterator[Result]:
        """The results, in order. `work` may run twice for a task, and elsewhere, so it is pure."""
        if need == "shared":
            return map_prefetching(work, tasks, cores())
        return map_prefetching(work, tasks, THREADS) if need == "nothing" else map(work, tasks)
