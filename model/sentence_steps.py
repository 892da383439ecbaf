"""How a model's sentence-transformers files say that a text becomes one vector."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from enfold.model.hub import MODULES


def _by_position(library: Any, states: Any, skipped: int) -> Any:
    weights = library.arange(states.shape[1], dtype=states.dtype, device=states.device)
    weights = weights + skipped + 1
    return (states * weights[:, None]).sum(1) / weights.sum()


# With numpy or torch, of states [texts, tokens, dim], after `skipped` tokens of a prompt.
_POOLINGS: dict[str, Callable[[Any, Any, int], Any]] = {
    "cls": lambda _, states, __: states[:, 0],
    "max": lambda library, states, _: library.amax(states, 1),
    "mean": lambda _, states, __: states.mean(1),
    "mean_sqrt_len_tokens": lambda _, states, __: states.sum(1) / states.shape[1] ** 0.5,
    "weightedmean": _by_position,
    "lasttoken": lambda _, states, __: states[:, -1],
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


class Layer(NamedTuple):
    """One that follows the pooling."""

    kind: str
    folder: Path

    @property
    def config(self) -> Any:
        return _read(self.folder / "config.json")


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
    layers: tuple[Layer, ...] = ()
    prompt: str = ""
    lower_case: bool = False
    most_tokens: int | None = None  # after which a text is cut. Newer files tell the tokenizer.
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
            layers=tuple(map(Layer, kinds[2:], others)),
            prompt=_prompt(general),
            lower_case=bool(reading.get("do_lower_case")),
            most_tokens=reading.get("max_seq_length"),
            kept_dim=general.get("truncate_dim"),
        )

    def pooled(self, library: Any, states: Any, prompt_tokens: int) -> Any:
        """Of the last layer's states [texts, tokens, dim], which have no padding.

        `library` is numpy or torch, whichever they are of.
        """
        skipped = 0 if self.pools_prompt else min(prompt_tokens, states.shape[1] - 1)
        pooled = [_POOLINGS[name](library, states[:, skipped:], skipped) for name in self.poolings]
        return library.concatenate(pooled, 1)
