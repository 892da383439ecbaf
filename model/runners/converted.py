"""Models that were converted to ONNX. They load and run without torch and transformers."""

import json
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from enfold.model.runners import session
from enfold.model.runners.base import Encoded, Traits
from enfold.model.sentence_steps import SentenceSteps
from enfold.schema.arrays import Array

GRAPH, TOKENIZER, NOTES = "model.onnx", "tokenizer.json", "notes.json"
REFUSAL = "refusal.txt"  # in place of those: why the model does not convert
_FEW_TEXTS = 8  # For these, the tokenizer's threads would only get in the way of the model's.


class _Loaded:
    def __init__(self, folder: Path) -> None:
        self._session = session.Session(folder / GRAPH)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.encode_special_tokens = True  # A text that spells "[SEP]" is only a text.
        self._tokenizer.no_padding()

    def is_intact(self) -> bool:
        return self._session.is_intact()


class Converted(_Loaded):
    def __init__(self, folder: Path, steps: SentenceSteps) -> None:
        notes = json.loads((folder / NOTES).read_bytes())
        self.traits, self.steps = Traits(**notes["traits"]), steps
        self._truncation_side = notes["truncation_side"]
        super().__init__(folder)
        self._tokenizer_lock = threading.Lock()

    def encode(self, texts: list[str], cut_at: int | None, with_offsets: bool = False) -> Encoded:
        with self._tokenizer_lock:
            if cut_at is None:
                self._tokenizer.no_truncation()
            else:
                self._tokenizer.enable_truncation(cut_at, direction=self._truncation_side)
            if len(texts) <= _FEW_TEXTS:
                encoded = list(map(self._tokenizer.encode, texts))
            else:
                encoded = self._tokenizer.encode_batch(texts)
        offsets = [text.offsets for text in encoded] if with_offsets else []
        return Encoded([text.ids for text in encoded], offsets)

    def batches(self, lengths: Array) -> Iterator[Array]:
        return session.batches(lengths)

    def vectors(
        self, tokens: list[list[int]], prompt_tokens: int, shares: Sequence[Array] = ()
    ) -> Array:
        pooled = []
        for place, padded in enumerate(self._session.run(tokens)):
            states = padded[: len(tokens[place])]
            pooled.append(self.steps.pooled(np, states[None], prompt_tokens))
            if shares:
                pooled.append(self.steps.pooled(np, (shares[place] @ states)[:, None], 0))
        vectors = np.concatenate(pooled)[:, : self.steps.kept_dim]
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))


class ConvertedClassifier(_Loaded):
    def logits(self, pairs: Sequence[tuple[str, str]]) -> Array:
        tokens = [self._tokenizer.encode(*pair).ids for pair in pairs]
        batches = list(session.batches(np.array([*map(len, tokens)])))
        found = [self._session.run([tokens[place] for place in batch]) for batch in batches]
        return np.concatenate(found)[np.argsort(np.concatenate(batches))]
