"""Texts to unit vectors, through a transformers model."""

import hashlib
import threading
from collections.abc import Callable, Sequence

import numpy as np
import torch
import transformers

from enfold.model.gpu.device import choose_device, working_on
from enfold.schema.arrays import Array
from enfold.schema.errors import ModelUnavailable

_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}
_MAX_CHARACTERS_PER_TOKEN = 100  # lets a huge text be refused without reading it


class TextTooLong(ValueError):
    def __init__(self, text: str, limit: int) -> None:
        super().__init__(f"is longer than the {limit} tokens that the text model reads; split it")
        self.text = text


class Embedder:
    """Mean pooling of the last layer, in float32."""

    def __init__(self, name: str, device: str) -> None:
        self._device = choose_device(device)
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._model = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, trust_remote_code=False
            )
        except Exception as error:  # The hub client and the loaders share no narrower base.
            cause = (str(error).splitlines() or [type(error).__name__])[0]
            raise ModelUnavailable(
                f"text_model: cannot load {name!r} ({cause}). To work offline, run "
                "`hf download NAME --local-dir FOLDER` where there is a connection, "
                "and give that folder as text_model (--text-model FOLDER)"
            ) from error
        digest = hashlib.sha256()
        for key, weights in sorted(self._model.state_dict().items()):
            if not key.startswith("pooler."):  # unused, and random when a checkpoint lacks it
                digest.update(weights.contiguous().numpy().data)
        self.digest = digest.hexdigest()
        with working_on(self._device):
            self._model.to(self._device).eval()
        positions = getattr(self._model.config, "max_position_embeddings", 512)
        self._limit = int(min(self._tokenizer.model_max_length, positions))
        self._tokenizer_lock = threading.Lock()
        self.dim = int(self._model.config.hidden_size)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        for text in texts:
            if len(text) > _MAX_CHARACTERS_PER_TOKEN * self._limit:
                raise TextTooLong(text, self._limit)
        tokens: list[list[int]] = []
        for at in range(0, len(texts), 1024):
            with self._tokenizer_lock:
                # A text that spells "[SEP]" is only a text.
                tokens += self._tokenizer(
                    list(texts[at : at + 1024]), split_special_tokens=True, verbose=False
                )["input_ids"]
        for text, ids in zip(texts, tokens, strict=True):
            if len(ids) > self._limit:
                raise TextTooLong(text, self._limit)
        return tokens

    def _pooled(self, tokens: list[list[int]]) -> Array:
        """Of equally long texts. A batch that does not fit the device's memory is halved."""
        try:
            with torch.inference_mode():
                ids = torch.tensor(tokens, device=self._device)
                pooled = self._model(input_ids=ids).last_hidden_state.mean(dim=1)
                return torch.nn.functional.normalize(pooled).cpu().numpy()
        except torch.OutOfMemoryError:
            if len(tokens) == 1:
                raise
        # Outside the handler, whose traceback holds the failed batch's tensors.
        half = len(tokens) // 2
        return np.concatenate([self._pooled(tokens[:half]), self._pooled(tokens[half:])])

    def embed(
        self, texts: Sequence[str], advance: Callable[[int], None] | None = None
    ) -> tuple[Array, Array]:
        """float32 [texts, dim], and whether the model could read all of each text."""
        tokens = self.tokenize(texts)
        framing = self._tokenizer.num_special_tokens_to_add()
        unknown = self._tokenizer.unk_token_id
        readable = np.array([len(ids) > framing and unknown not in ids for ids in tokens], bool)
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.empty((len(texts), self.dim), np.float32)
        done = 0
        for length in np.unique(lengths):  # Equal lengths need no padding.
            alike = np.flatnonzero(lengths == length)
            step = max(1, _TOKENS_PER_BATCH[self._device.type] // length)
            for batch in np.array_split(alike, -(-len(alike) // step)):
                with working_on(self._device):
                    vectors[batch] = self._pooled([tokens[place] for place in batch])
                done += len(batch)
                if advance:
                    advance(done)
        return vectors, readable
