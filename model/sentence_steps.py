"""How a model's sentence-transformers files say that a text becomes one vector."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor, nn

from enfold.model.hub import MODULES


def _by_position(states: Tensor, skipped: int) -> Tensor:
    weights = torch.arange(states.shape[1]).to(states) + skipped + 1
    return (states * weights[:, None]).sum(dim=1) / weights.sum()


# Of states [texts, tokens, dim], after `skipped` tokens of a prompt.
_POOLINGS: dict[str, Callable[[Tensor, int], Tensor]] = {
    "cls": lambda states, _: states[:, 0],
    "max": lambda states, _: states.amax(dim=1),
    "mean": lambda states, _: states.mean(dim=1),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(dim=1) / states.shape[1] ** 0.5,
    "weightedmean": _by_position,
    "lasttoken": lambda states, _: states[:, -1],
}
# Older files have a switch for each. Their poolings are joined in this order.
_SWITCHES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_OPTIONS = ("model", "config", "tokenizer", "processor", "processing")


class Unusable(ValueError):
    """The model is there, but Enfold cannot embed with it. The message follows its name."""


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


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


class _LayerNorm(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config["dimension"])

    def forward(self, vectors: Tensor) -> Tensor:
        normed: Tensor = self.norm(vectors)
        return normed


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


def _layer(kind: str, folder: Path) -> nn.Module:
    if kind in ("Normalize", "Dropout"):
        return _Normalize() if kind == "Normalize" else nn.Identity()
    if kind not in ("Dense", "LayerNorm"):
        raise Unusable(f"has a layer that Enfold does not run: {kind}")
    if not (weights := folder / "model.safetensors").exists():
        raise Unusable(f"has no {folder.name}/model.safetensors; Enfold reads no other weights")
    config = _read(folder / "config.json")
    layer = _Dense(config) if kind == "Dense" else _LayerNorm(config)
    layer.load_state_dict(safetensors.torch.load_file(weights))
    return layer


def _poolings(config: dict[str, Any]) -> tuple[str, ...]:
    switched = [name for name, switch in _SWITCHES.items() if config.get(switch)]
    named = config.get("pooling_mode") or switched or "mean"
    names = (named,) if isinstance(named, str) else tuple(named)
    if unknown := set(names) - _POOLINGS.keys():
        raise Unusable(f"has a pooling that Enfold does not run: {', '.join(sorted(unknown))}")
    return names


def _prompt(config: dict[str, Any]) -> str:
    """A text has one vector, whether it is asked for or stored. So a model that always expects a
    prompt gets its query prompt on both sides."""
    prompts = config.get("prompts") or {}
    if default := config.get("default_prompt_name"):
        return prompts.get(default) or ""
    stored_have_one = any(prompts.get(name) for name in ("document", "passage", "corpus"))
    return (stored_have_one and prompts.get("query")) or ""


@dataclass(frozen=True)
class SentenceSteps:
    """With no arguments: the mean of the last layer, which is all that format 1 knew."""

    subfolder: str = ""  # of the transformer
    poolings: tuple[str, ...] = ("mean",)
    pools_prompt: bool = True
    layers: tuple[nn.Module, ...] = ()
    prompt: str = ""
    lower_case: bool = False
    most_tokens: int | None = None  # after which a text is cut
    kept_dim: int | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (modules := _read(folder / MODULES)):
            config = _read(folder / "config.json")
            causal = (config.get("architectures") or [""])[0].endswith("ForCausalLM")
            return (
                cls(poolings=("lasttoken",)) if causal and config.get("is_causal", True) else cls()
            )
        kinds = [
            kind.rpartition(".")[2] if kind.startswith("sentence_transformers.") else kind
            for kind in (module["type"] for module in modules)
        ]
        if kinds[:2] != ["Transformer", "Pooling"]:
            raise Unusable(f"is made of {', '.join(kinds)}, and not of a Transformer and a Pooling")
        transformer, pooling, *others = (folder / module["path"] for module in modules)
        reading = next(map(_read, sorted(transformer.glob("sentence_*_config.json"))), None) or {}
        for key in (f"{part}_{ending}" for part in _OPTIONS for ending in ("args", "kwargs")):
            if reading.get(key):
                raise Unusable(f"sets {key}, which Enfold does not apply")
        if "message" in reading.get("modality_config", ()):
            raise Unusable("reads texts through a chat template, which Enfold does not apply")
        pooled = _read(pooling / "config.json")
        general = _read(folder / "config_sentence_transformers.json")
        return cls(
            subfolder=modules[0]["path"],
            poolings=_poolings(pooled),
            pools_prompt=pooled.get("include_prompt", True),
            layers=tuple(map(_layer, kinds[2:], others)),
            prompt=_prompt(general),
            lower_case=bool(reading.get("do_lower_case")),
            most_tokens=reading.get("max_seq_length"),
            kept_dim=general.get("truncate_dim"),
        )

    def fingerprint(self) -> bytes:
        """Differs whenever the vectors would. Stored digests hold it, so it must never change."""
        activations = [getattr(layer, "activation_function", None) for layer in self.layers]
        kinds = [
            [type(activation).__name__, isinstance(layer, _Normalize)]
            for layer, activation in zip(self.layers, activations, strict=True)
        ]
        reading = [self.prompt, self.lower_case, self.most_tokens]
        described = json.dumps([self.poolings, self.pools_prompt, kinds, reading, self.kept_dim])
        weights = (array for layer in self.layers for array in layer.state_dict().values())
        return described.encode() + b"".join(array.numpy().tobytes() for array in weights)

    def vectors(self, states: Tensor, prompt_tokens: int) -> Tensor:
        """Unit vectors of the last layer's states [texts, tokens, dim], which have no padding."""
        skipped = 0 if self.pools_prompt else min(prompt_tokens, states.shape[1] - 1)
        pooled = [_POOLINGS[name](states[:, skipped:], skipped) for name in self.poolings]
        vectors = torch.cat(pooled, dim=1)
        for layer in self.layers:
            vectors = layer(vectors)
        return nn.functional.normalize(vectors[:, : self.kept_dim])
