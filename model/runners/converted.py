"""A model in ONNX Runtime, on the CPU. It loads and runs without torch and transformers."""

import ctypes
import json
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
from tokenizers import Tokenizer

from enfold.model.runners.base import Encoded, Traits
from enfold.model.sentence_steps import SentenceSteps
from enfold.schema.arrays import Array

GRAPH, TOKENIZER, NOTES = "model.onnx", "tokenizer.json", "notes.json"
# Attention costs the square of this, and each pass reads all the weights.
_TOKENS_PER_PASS = 128
_FEW_TEXTS = 8  # For these, the tokenizer's threads would only get in the way of the model's.


class Notes(NamedTuple):
    """What the reference found out about the model."""

    source: str
    traits: Traits
    cuts_at: str  # the left or the right
    padding_position: int | None  # RoBERTa counts positions from there
    sample_tokens: list[int]
    sample_vector: list[float]


def _threads() -> int:
    """As many as torch would take."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(chosen):
        return int(chosen)
    import psutil

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, psutil.cpu_count(logical=False) or allowed or 1)


class _Session:
    """ONNX Runtime's, made safe to fork: a child has none of the threads that it would wait for."""

    def __init__(self, graph: Path) -> None:
        self._graph, self._threads = graph, _threads()
        self._session: Any = self._start()
        _sessions.add(self)

    def _start(self) -> Any:
        # Its official builds would report to Microsoft. It reads this when it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # It would keep a plan for each number of tokens.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])

    def after_fork_in_child(self) -> None:
        if self._threads > 1:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))  # never to be freed
            self._session, self._threads = None, 1

    def run(self, inputs: dict[str, Array]) -> Array:
        self._session = self._session or self._start()
        return np.asarray(self._session.run(None, inputs)[0])


def _after_fork_in_child() -> None:
    for session in _sessions:
        session.after_fork_in_child()


_sessions: WeakSet[_Session] = WeakSet()
os.register_at_fork(after_in_child=_after_fork_in_child)


class Converted:
    def __init__(self, folder: Path, steps: SentenceSteps) -> None:
        self.notes = Notes(**json.loads((folder / NOTES).read_bytes()))
        self.traits, self.steps = Traits(*self.notes.traits), steps
        self._session = _Session(folder / GRAPH)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._tokenizer_lock = threading.Lock()

    def encode(self, texts: list[str], cut_at: int | None, with_offsets: bool = False) -> Encoded:
        with self._tokenizer_lock:
            if cut_at is None:
                self._tokenizer.no_truncation()
            else:
                self._tokenizer.enable_truncation(cut_at, direction=self.notes.cuts_at)
            if len(texts) <= _FEW_TEXTS:
                encoded = list(map(self._tokenizer.encode, texts))
            else:
                encoded = self._tokenizer.encode_batch(texts)
        offsets = [text.offsets for text in encoded] if with_offsets else []
        return Encoded([text.ids for text in encoded], offsets)

    def batches(self, lengths: Array) -> Iterator[Array]:
        first = held = 0
        for place, length in enumerate(lengths.tolist()):
            if held and held + length > _TOKENS_PER_PASS:
                yield np.arange(first, place)
                first, held = place, 0
            held += length
        if first < len(lengths):
            yield np.arange(first, len(lengths))

    def _positions(self, tokens: Array) -> Array:
        if (padding := self.notes.padding_position) is None:
            return np.arange(len(tokens))
        return np.asarray(np.cumsum(tokens != padding) * (tokens != padding) + padding)

    def _states(self, tokens: list[list[int]]) -> list[Array]:
        """The last layer, [tokens, dim] for each text."""
        texts, lengths = [np.array(text, np.int64) for text in tokens], [*map(len, tokens)]
        text_of_token = np.repeat(np.arange(len(texts)), lengths)
        apart = np.where(text_of_token[:, None] == text_of_token, np.float32(0), np.float32(-1e30))
        inputs = {
            "tokens": np.concatenate(texts)[None],
            "positions": np.concatenate([*map(self._positions, texts)])[None],
            "places": np.concatenate([*map(np.arange, lengths)])[None],
            "apart": apart[None, None],
        }
        return np.split(self._session.run(inputs)[0], np.cumsum(lengths)[:-1])

    def vectors(
        self, tokens: list[list[int]], prompt_tokens: int, shares: Sequence[Array] = ()
    ) -> Array:
        pooled = []
        for place, states in enumerate(self._states(tokens)):
            pooled.append(self.steps.pooled(np, states[None], prompt_tokens))
            if shares:
                pooled.append(self.steps.pooled(np, (shares[place] @ states)[:, None], 0))
        vectors = np.concatenate(pooled)[:, : self.steps.kept_dim]
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))
