"""An exported transformer in ONNX Runtime, on the CPU. It needs neither torch nor transformers."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakSet, finalize

import numpy as np

from enfold.schema.arrays import Array

_TOKENS_PER_BATCH = 512
_MOST_PADDING = 10  # tokens that one more text may add. Another pass costs about as much.


def batches(lengths: Array) -> Iterator[Array]:
    """The places of the texts that go through the model together: those of similar length."""
    order = np.argsort(lengths, kind="stable")
    first = longest = 0
    for at, length in enumerate(lengths[order].tolist()):
        held = at - first
        if held * (length - longest) > _MOST_PADDING or held * length >= _TOKENS_PER_BATCH:
            yield order[first:at]
            first = at
        longest = length
    if len(order):
        yield order[first:]


def _threads() -> int:
    """As many as torch would take."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(chosen):
        return int(chosen)
    import psutil

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, psutil.cpu_count(logical=False) or allowed or 1)


class Session:
    """Runs what `export.write_graph` wrote. It is safe to fork."""

    def __init__(self, graph: Path) -> None:
        self._graph, self._threads = graph, _threads()
        self._weights = os.open(f"{graph}.data", os.O_RDONLY)
        finalize(self, os.close, self._weights)
        self._written_at = os.fstat(self._weights).st_mtime_ns
        self._session: Any = self._start()
        _sessions.add(self)

    def _start(self) -> Any:
        # Its official builds would report to Microsoft. It reads this when it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 4
        options.enable_mem_pattern = False  # It would keep a plan for each shape of a batch.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])

    def is_intact(self) -> bool:
        """The weights are memory-mapped, so a write to their file changes this session's too."""
        return os.fstat(self._weights).st_mtime_ns == self._written_at

    def after_fork_in_child(self) -> None:
        """A child has none of the threads that the session would wait for, even to close."""
        if self._threads > 1:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))  # never to be freed
            self._session, self._threads = None, 1

    def run(self, tokens: Sequence[Sequence[int]]) -> Array:
        """The graph's output for texts that are padded on the right to one length."""
        lengths = np.array([*map(len, tokens)])
        mask = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = [token for text in tokens for token in text]
        self._session = self._session or self._start()
        inputs = {"tokens": padded, "mask": mask.astype(np.int64)}
        return np.asarray(self._session.run(None, inputs)[0])


def _after_fork_in_child() -> None:
    for session in _sessions:
        session.after_fork_in_child()


_sessions: WeakSet[Session] = WeakSet()
os.register_at_fork(after_in_child=_after_fork_in_child)
