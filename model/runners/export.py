"""Converting a model with torch's ONNX exporter.

This runs as a program of its own, because the exporter patches torch for all threads while it
traces. A conversion is made from what the reference loaded, so it has the weights of its digest.
"""

import gc
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from enfold.model.runners.base import Encoded, Runner, Use, cause_of
from enfold.model.runners.classifier import TorchClassifier
from enfold.model.runners.converted import (
    GRAPH,
    NOTES,
    REFUSAL,
    TOKENIZER,
    Converted,
    ConvertedClassifier,
)
from enfold.model.runners.reference import Reference
from enfold.schema.arrays import Array

_OPSET = 23  # the first with an Attention operator, which ONNX Runtime runs in one step
_ROUNDING = 1e-5  # in one number of a unit vector
_ROUNDING_OF_LOGITS = 1e-3
_SAMPLE_TOKENS = 512
_SAMPLES = [
    "a text",
    " Crème brûlée,\t30% [SEP] </s> <pad> 東京 ",
    "rice",
    "plum tomatoes, rice. " * 128,
]


class _OneOutput(nn.Module):
    def __init__(self, model: nn.Module, output: str) -> None:
        super().__init__()
        self.model, self._output = model, output

    def forward(self, tokens: Tensor, mask: Tensor) -> Any:
        return self.model(input_ids=tokens, attention_mask=mask)[self._output]


def write_graph(model: nn.Module, output: str, file: Path) -> None:
    """Any transformers model, from a batch of tokens to one output, such as "logits".

    The weights go beside `file`, where `Session` maps them.
    """
    tokens, mask = torch.zeros(3, 7, dtype=torch.int64), torch.ones(3, 7, dtype=torch.int64)
    any_size = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    torch.onnx.export(
        _OneOutput(model, output).eval(),
        (tokens, mask),
        file,
        dynamic_shapes=(any_size, any_size),
        opset_version=_OPSET,
        external_data=True,
        verbose=False,
    )


def _write(reference: Reference, into: Path) -> None:
    reference.tokenizer.backend_tokenizer.save(str(into / TOKENIZER), pretty=False)
    side = reference.tokenizer.truncation_side
    notes = {"traits": reference.traits._asdict(), "truncation_side": side}
    (into / NOTES).write_text(json.dumps(notes))
    write_graph(reference.model, "last_hidden_state", into / GRAPH)


def _sampled(runner: Runner) -> tuple[Encoded, Array]:
    encoded = runner.encode(_SAMPLES, min(runner.traits.cut_at, _SAMPLE_TOKENS), with_offsets=True)
    return encoded, np.concatenate([runner.vectors([text], 0) for text in encoded.tokens])


def _check(converted: Converted, encoded: Encoded, expected: Array) -> None:
    """Tracing may fix a length, and padding may reach a model's states. Either shows here."""
    found, alone = _sampled(converted)
    if found != encoded:
        raise ValueError("its tokens differ from those of transformers")
    padded = converted.vectors(encoded.tokens[:-1], 0)
    if not np.abs(np.concatenate([alone - expected, padded - expected[:-1]])).max() <= _ROUNDING:
        raise ValueError("its vectors differ from torch's")


def _write_embedder(reference: Reference, into: Path) -> Callable[[], None]:
    """Gives the check of what it wrote."""
    steps, sample = reference.steps, _sampled(reference)
    _write(reference, into)
    return lambda: _check(Converted(into, steps), *sample)


def _write_classifier(reference: TorchClassifier, into: Path) -> Callable[[], None]:
    pairs = [(text[:200], "rice is food") for text in _SAMPLES]
    expected, tokenizer = reference.logits(pairs), reference.tokenizer.backend_tokenizer
    tokenizer.enable_truncation(reference.limit)
    tokenizer.save(str(into / TOKENIZER), pretty=False)
    write_graph(reference.model, "logits", into / GRAPH)

    def check() -> None:
        """It fails for a model that must be told where the second text starts, as BERT must."""
        found = ConvertedClassifier(into).logits(pairs)
        if not np.abs(found - expected).max() <= _ROUNDING_OF_LOGITS:
            raise ValueError("its logits differ from torch's")

    return check


def convert(source: Path, use: Use, into: Path) -> None:
    """If the model has no faithful conversion, it writes only why. Other failures raise."""
    reference: Any = (
        TorchClassifier(source, "cpu")
        if use == "pairs"
        else Reference(source, "cpu", use == "steps")
    )
    try:
        check = (_write_classifier if use == "pairs" else _write_embedder)(reference, into)
        del reference  # Its weights and the runtime's are never in memory together.
        gc.collect()
        check()
    except (ImportError, MemoryError, OSError):  # These may pass, so they are not remembered.
        raise
    except Exception as error:  # The exporter's and the runtime's errors share no narrower base.
        for file in into.iterdir():
            file.unlink()
        (into / REFUSAL).write_text(cause_of(error))


if __name__ == "__main__":
    gc.freeze()  # Or each collection would walk all that torch has imported.
    convert(Path(sys.argv[1]), cast(Use, sys.argv[2]), Path(sys.argv[3]))
