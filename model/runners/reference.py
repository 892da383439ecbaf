"""A model in transformers and torch: any architecture, on the CPU or a GPU."""

import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from enfold.model import hub
from enfold.model.gpu.device import choose_device, working_on
from enfold.model.runners.base import Encoded, Traits, cause_of
from enfold.model.sentence_steps import Layer, SentenceSteps, Unusable
from enfold.schema.arrays import Array

_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}
_NO_LIMIT = 1_000_000  # A tokenizer that states no limit has a huge one.


class _Dense(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        sizes = config["in_features"], config["out_features"]
        path = config.get("activation_function", "torch.nn.Tanh")
        if not path.startswith("torch."):
            raise Unusable(f"needs the activation {path}, and Enfold runs no code of a model's")
        self.activation_function = getattr(nn, path.rpartition(".")[2])()
        self.linear = nn.Linear(*sizes, bias=config.get("bias", True))
        self.residual: nn.Module | None = None
        if config.get("use_residual"):
            self.residual = nn.Identity() if len(set(sizes)) == 1 else nn.Linear(*sizes, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        mapped: Tensor = self.activation_function(self.linear(vectors))
        return mapped if self.residual is None else mapped + self.residual(vectors)


def _layer_norm(config: dict[str, Any]) -> nn.Module:
    return nn.Sequential(OrderedDict(norm=nn.LayerNorm(config["dimension"])))


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


def _layer(described: Layer) -> nn.Module:
    kind, folder = described
    if kind in ("Normalize", "Dropout"):
        return _Normalize() if kind == "Normalize" else nn.Identity()
    if kind not in ("Dense", "LayerNorm"):
        raise Unusable(f"has a layer that Enfold does not run: {kind}")
    if not (weights := folder / "model.safetensors").exists():
        raise Unusable(f"has no {folder.name}/model.safetensors; Enfold reads no other weights")
    layer = (_Dense if kind == "Dense" else _layer_norm)(described.config)
    layer.load_state_dict(safetensors.torch.load_file(weights))
    return layer


def with_all_weights(loader: Any, source: Path) -> Any:
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    model, report = loader.from_pretrained(
        source,
        dtype=torch.float32,
        weights_only=True,  # With no safetensors it reads a .bin file, and runs no code of it.
        trust_remote_code=False,
        output_loading_info=True,
    )
    if lacking := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise Unusable(f"lacks weights, such as {lacking[0]}, which would be drawn at random")
    return model


def _transformer(source: Path, only_encoder: bool) -> Any:
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    if only_encoder and config.model_type in ("t5", "mt5", "umt5"):
        return with_all_weights(transformers.AutoModelForTextEncoding, source)
    return with_all_weights(transformers.AutoModel, source)


def token_limit(model: Any, asked: int) -> int:
    """The most that the transformer can read. Its files ask it to read `asked` tokens."""
    positions: int = getattr(model.config, "max_position_embeddings", -1)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if isinstance(table, nn.Embedding):  # RoBERTa's positions start after that of its padding.
        return positions if table.padding_idx is None else positions - table.padding_idx - 1
    return max(positions if positions > 0 else 512, asked if asked < _NO_LIMIT else 0)


def _fingerprint(steps: SentenceSteps, layers: Sequence[nn.Module]) -> bytes:
    """Differs whenever the vectors would. Stored digests hold it, so it must never change."""
    activations = [getattr(layer, "activation_function", None) for layer in layers]
    kinds = [
        [type(activation).__name__, isinstance(layer, _Normalize)]
        for layer, activation in zip(layers, activations, strict=True)
    ]
    reading = [steps.prompt, steps.lower_case, steps.most_tokens]
    described = json.dumps([steps.poolings, steps.pools_prompt, kinds, reading, steps.kept_dim])
    weights = (array for layer in layers for array in layer.state_dict().values())
    return described.encode() + b"".join(array.numpy().tobytes() for array in weights)


def _digest(model: nn.Module, fingerprint: bytes) -> str:
    digest = hashlib.sha256()
    for key, weights in sorted(model.state_dict().items()):
        if not key.startswith("pooler."):  # unused, and random when a checkpoint lacks it
            digest.update(weights.contiguous().numpy().data)
    digest.update(fingerprint)
    return digest.hexdigest()


class Reference:
    def __init__(self, folder: Path, device: str, with_steps: bool) -> None:
        self.device = choose_device(device)
        self.steps = steps = SentenceSteps.read(folder) if with_steps else SentenceSteps()
        self._layers = [*map(_layer, steps.layers)]
        files = folder / steps.subfolder
        has_modules = with_steps and (folder / hub.MODULES).exists()
        # Given a name and not a folder, transformers would choose the commit and ask the hub.
        self.model = _transformer(files, has_modules)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(files, trust_remote_code=False)
        self._tokenizer_lock = threading.Lock()
        is_plain = not has_modules and steps == SentenceSteps()
        digest = _digest(self.model, b"" if is_plain else _fingerprint(steps, self._layers))
        with working_on(self.device):
            for module in (self.model, *self._layers):
                module.to(self.device).eval()
        asked = steps.most_tokens or self.tokenizer.model_max_length
        limit = token_limit(self.model, asked)
        self.traits = Traits(
            digest=digest,
            is_plain=is_plain,
            dim=self._tried_dim(),
            limit=limit,
            cut_at=min(asked, limit),
            unknown_token=self.tokenizer.unk_token_id,
            special_tokens=self.tokenizer.all_special_ids,
        )

    def is_intact(self) -> bool:
        return True

    def _tried_dim(self) -> int:
        try:
            return int(self.vectors(self.encode(["a text"], None).tokens, 0).shape[1])
        except (ValueError, TypeError, AttributeError) as error:
            if self.model.config.is_encoder_decoder:
                raise Unusable("is an encoder-decoder: it writes texts, not vectors") from None
            raise Unusable(f"does not turn a text into a vector ({cause_of(error)})") from None

    def encode(self, texts: list[str], cut_at: int | None, with_offsets: bool = False) -> Encoded:
        with self._tokenizer_lock:
            encoded = self.tokenizer(
                texts,
                split_special_tokens=True,
                truncation=cut_at is not None,
                max_length=cut_at,
                verbose=False,
                return_offsets_mapping=with_offsets,
            )
        return Encoded(encoded["input_ids"], encoded["offset_mapping"] if with_offsets else [])

    def batches(self, lengths: Array) -> Iterator[Array]:
        """Texts of equal length, which need no padding."""
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            step = max(1, _TOKENS_PER_BATCH[self.device.type] // length)
            yield from np.array_split(alike, -(-len(alike) // step))

    def vectors(
        self, tokens: list[list[int]], prompt_tokens: int, shares: Sequence[Array] = ()
    ) -> Array:
        with working_on(self.device):
            return self._halving(tokens, prompt_tokens, shares)

    def _halving(self, tokens: list[list[int]], skipped: int, shares: Sequence[Array]) -> Array:
        """A batch that does not fit the device's memory is halved."""
        try:
            with torch.inference_mode():
                ids = torch.tensor(tokens, device=self.device)
                states = self.model(input_ids=ids).last_hidden_state
                vectors = self._finished(states, skipped)
                if shares:
                    vectors = torch.cat([*map(self._with_means, vectors, states, shares)])
                return vectors.cpu().numpy()
        except torch.OutOfMemoryError:
            if len(tokens) == 1:
                raise
        # Outside the handler, whose traceback holds the failed batch's tensors.
        half = len(tokens) // 2
        halves = (slice(half), slice(half, None))
        return np.concatenate([self._halving(tokens[at], skipped, shares[at]) for at in halves])

    def _finished(self, states: Tensor, prompt_tokens: int) -> Tensor:
        vectors = self.steps.pooled(torch, states, prompt_tokens)
        for layer in self._layers:
            vectors = layer(vectors)
        return nn.functional.normalize(vectors[:, : self.steps.kept_dim])

    def _with_means(self, vector: Tensor, states: Tensor, shares: Array) -> Tensor:
        means = torch.from_numpy(shares).to(states) @ states
        return torch.cat([vector[None], self._finished(means[:, None], 0)])
