"""Batch work on a Ray cluster, through Ray Data.

Tasks travel through Ray's object store and results come back to this process, which alone reads
the files and writes the database. So the cluster needs Enfold, and no shared disk or SQL access.
"""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from enfold.engine.parallel import Need, Result, Task
from enfold.engine.protocols import Coder
from enfold.engine.shards.cluster import join
from enfold.engine.writing.workers import Workers
from enfold.schema.arrays import Codes, Ragged
from enfold.schema.errors import EnfoldError

import ray  # isort: skip  # `shards.cluster` has said how to install it, if it is missing.
import ray.data  # isort: skip

WINDOW_BYTES = 1 << 29  # of tasks that wait in the object store
ENCODED_BYTES = 1 << 22  # of elements in one task


def _block(value: object) -> Any:
    return pa.table({"pickled": pa.array([pickle.dumps(value, 5)], pa.large_binary())})


def _value(block: Any) -> Any:
    return pickle.loads(block["pickled"][0].as_buffer())


class _Worker:
    def __init__(self, shared: list[Any]) -> None:
        self._work = ray.get(shared[0])

    def __call__(self, block: Any) -> Any:
        try:
            return _block((self._work(_value(block)), None))
        except EnfoldError as error:  # The user's to read, without Ray's tracebacks around it.
            return _block((None, error))


def _work_once(block: Any, shared: list[Any]) -> Any:
    return _Worker(shared)(block)


def _windows(tasks: Iterable[object]) -> Iterator[list[Any]]:
    window, nbytes = [], 0
    for block in map(_block, tasks):
        window.append(ray.put(block))
        nbytes += block.nbytes
        if nbytes >= WINDOW_BYTES:
            yield window
            window, nbytes = [], 0
    if window:
        yield window


class RayWorkers(Workers):
    """Ray runs a task again, on another worker, if its own is lost."""

    def __init__(self, device: str) -> None:
        self._device = device

    def _actors(self, tasks: int, gpu: bool) -> dict[str, Any]:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if gpu and self._device != "cpu" else 0
        most = min(tasks, gpus or max(1, int(resources.get("CPU", 1))))
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=most)
        return {"compute": pool} | ({"num_gpus": 1} if gpus else {"num_cpus": 1})

    def map(
        self, work: Callable[[Task], Result], tasks: Iterable[Task], need: Need = "nothing"
    ) -> Iterator[Result]:
        shared = [ray.put(work)]  # In a list, so that it is fetched and not copied into each call.
        singly = {"batch_size": 1, "batch_format": "pyarrow"}  # A row is a whole task.
        for window in _windows(tasks):
            blocks = ray.data.from_arrow_refs(window)
            if need == "nothing":
                done = blocks.map_batches(_work_once, fn_args=[shared], **singly)
            else:
                actors = self._actors(len(window), need == "device")
                done = blocks.map_batches(_Worker, fn_constructor_args=[shared], **singly, **actors)
            try:
                for block in done.iter_batches(**singly):
                    result, error = _value(block)
                    if error:
                        raise error
                    yield result
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise EnfoldError(f"--ray: the cluster could not do the work: {cause}") from error

    def encode(self, coder: Coder, sets: Ragged) -> Codes:
        count = max(1, -(-sets.values.nbytes // ENCODED_BYTES))
        bounds = np.linspace(0, sets.rows, min(count, max(1, sets.rows)) + 1).astype(np.int64)
        tasks = (sets.take(np.arange(start, end)) for start, end in pairwise(bounds))
        on_gpu = coder.gains_from_gpu and ray.cluster_resources().get("GPU")
        parts = list(self.map(coder.encode, tasks, "device" if on_gpu else "nothing"))
        lit = Ragged.join([Ragged(part.offsets, part.coordinates) for part in parts])
        return Codes(*lit, np.concatenate([part.values for part in parts]), coder.encoder.width)


@contextmanager
def connected(address: str, device: str) -> Iterator[RayWorkers]:
    has_joined = join(address)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    try:
        yield RayWorkers(device)
    finally:
        if has_joined:
            ray.shutdown()
