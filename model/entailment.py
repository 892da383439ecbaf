"""Whether a premise implies a hypothesis, by a model that was trained for that."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from enfold.model.runners.conversion import converted_or, suits_onnx
from enfold.model.runners.converted import ConvertedClassifier
from enfold.schema.arrays import Array

Pairs = Sequence[tuple[str, str]]


class Classifier(Protocol):
    def is_intact(self) -> bool: ...

    def logits(self, pairs: Pairs) -> Array:
        """float32 [pairs, labels]. A pair that is too long loses the end of its longer text."""


def _in_torch(folder: Path, device: str) -> Classifier:
    from enfold.model.runners.classifier import TorchClassifier

    return TorchClassifier(folder, device)


class Entailment:
    def __init__(self, name: str, folder: Path, device: str) -> None:
        labels = json.loads((folder / "config.json").read_bytes()).get("id2label") or {}
        names = [str(labels[place]).lower() for place in sorted(labels, key=int)]
        # A model with two labels only says whether the premise entails, and never contradicts.
        self._columns = np.array(
            [[name.startswith("entail"), name.startswith("contradict")] for name in names], float
        ).reshape(-1, 2)
        if not self._columns[:, 0].any():
            raise ValueError("it has no label for entailment; choose a model trained on NLI")
        in_torch = partial(_in_torch, folder, device)
        self.classifier: Classifier = (
            converted_or(in_torch, ConvertedClassifier, name, folder, "pairs")
            if suits_onnx(folder, device)
            else in_torch()
        )

    def probabilities(self, pairs: Pairs) -> Array:
        """[pairs, 2]: of entailment and of contradiction."""
        logits = self.classifier.logits(pairs)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True) @ self._columns)
