"""A classifier of pairs of texts in transformers and torch, on the CPU or a GPU."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

from enfold.model.gpu.device import choose_device, working_on
from enfold.model.runners.reference import token_limit, with_all_weights
from enfold.schema.arrays import Array

MOST_TOKENS = 512  # of a pair
_PAIRS_PER_BATCH = {"cpu": 4, "cuda": 64}


class TorchClassifier:
    def __init__(self, folder: Path, device: str) -> None:
        self._device = choose_device(device)
        self.model = with_all_weights(transformers.AutoModelForSequenceClassification, folder)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.limit = min(MOST_TOKENS, token_limit(self.model.base_model, MOST_TOKENS))
        self._tokenizer_lock = threading.Lock()
        with working_on(self._device):
            self.model.to(self._device).eval()

    def is_intact(self) -> bool:
        return True

    def _run(self, pairs: Sequence[tuple[str, str]]) -> Array:
        with self._tokenizer_lock:
            inputs = self.tokenizer(
                *map(list, zip(*pairs, strict=True)),
                split_special_tokens=True,
                truncation=True,
                max_length=self.limit,
                padding=True,
                return_tensors="pt",
            )
        with working_on(self._device), torch.inference_mode():
            return np.asarray(self.model(**inputs.to(self._device)).logits.cpu().numpy())

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Array:
        order = np.argsort([len(premise + hypothesis) for premise, hypothesis in pairs])
        batches = np.array_split(order, -(-len(pairs) // _PAIRS_PER_BATCH[self._device.type]))
        found = [self._run([pairs[place] for place in batch]) for batch in batches]
        return np.concatenate(found)[np.argsort(order)]
