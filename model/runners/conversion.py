"""Choosing what runs a model, and keeping its conversion to ONNX between processes.

A conversion is made from what the reference loaded, so its weights are those of its digest. It is
kept only if it gives the reference's tokens and vectors, and used only while the model's files
stay as they were.
"""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from huggingface_hub import constants

from enfold.model import hub
from enfold.model.gpu.driver import gpu_of
from enfold.model.runners.base import Runner, cause_of
from enfold.model.runners.converted import GRAPH, NOTES, TOKENIZER, Converted, Notes
from enfold.model.sentence_steps import SentenceSteps
from enfold.schema.arrays import Array

if TYPE_CHECKING:
    from enfold.model.runners.reference import Reference

_FORMAT = 1  # of a conversion. Raising it has every model converted again.
_ROUNDING = 1e-5  # in one number of a unit vector
_SAMPLES = [
    "a text",
    " Crème brûlée,\t30% [SEP] </s> <pad> 東京 ",
    "",
    "plum tomatoes, rice. " * 40,
]

log = logging.getLogger("enfold")


def _hashed(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _place_of(folder: Path, with_steps: bool) -> Path:
    """Named for the model, and then for the state of its files."""
    stats = [(file.name, file.stat()) for file in hub.files_in(folder)]
    state = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    name = f"{_hashed(str(folder.resolve()), with_steps)}-{_hashed(_FORMAT, state)}"
    return Path(constants.HF_ASSETS_CACHE, "enfold", name)


def _check(found: Array, expected: Array) -> None:
    if not np.abs(found - expected).max() <= _ROUNDING:
        raise ValueError("its vectors differ from torch's")


def _opened(place: Path, steps: SentenceSteps) -> Converted:
    converted = Converted(place, steps)
    notes = converted.notes
    _check(converted.vectors([notes.sample_tokens], 0), np.array(notes.sample_vector))
    return converted


def _write(reference: "Reference", source: Path, into: Path) -> None:
    from enfold.model.runners import graph

    graph.write(reference.model, into / GRAPH)
    reference.tokenizer.backend_tokenizer.save(str(into / TOKENIZER), pretty=False)
    most = min(reference.steps.most_tokens or reference.traits.limit, 160)
    encoded = reference.encode(_SAMPLES, most, with_offsets=True)
    vectors = np.concatenate([reference.vectors([text], 0) for text in encoded.tokens])
    notes = Notes(
        source=str(source.resolve()),
        traits=reference.traits,
        cuts_at=reference.tokenizer.truncation_side,
        padding_position=reference.model.embeddings.position_embeddings.padding_idx,
        sample_tokens=encoded.tokens[0],
        sample_vector=vectors[0].tolist(),
    )
    (into / NOTES).write_text(json.dumps(notes._asdict()))
    converted = Converted(into, reference.steps)
    if converted.encode(_SAMPLES, most, with_offsets=True) != encoded:
        raise ValueError("its tokens differ from those of transformers")
    _check(converted.vectors(encoded.tokens, 0), vectors)


def _sweep(place: Path) -> None:
    """Removes the conversions of files that have changed or are gone."""
    model = place.name.partition("-")[0]
    for other in place.parent.glob("*-*"):
        with suppress(OSError, ValueError, KeyError):
            is_outdated = other != place and other.name.startswith(model)
            if is_outdated or not Path(json.loads((other / NOTES).read_bytes())["source"]).exists():
                shutil.rmtree(other)


def _convert(reference: "Reference", source: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    _sweep(place)
    with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        _write(reference, source, draft)
        with suppress(OSError):  # Another process was sooner.
            draft.rename(place)


def _is_convertible(reference: "Reference", folder: Path) -> bool:
    if reference.device.type != "cpu":
        return False
    from enfold.model.runners import graph

    return (
        graph.can_build(reference.model.config)
        and reference.tokenizer.is_fast
        and all(layer.kind in ("Normalize", "Dropout") for layer in reference.steps.layers)
        and hub.has_weights(folder / reference.steps.subfolder)
    )


def runner_for(name: str, folder: Path, device: str, with_steps: bool) -> Runner:
    """ONNX Runtime on the CPU where the model allows, and otherwise the reference."""
    place = _place_of(folder, with_steps)
    if gpu_of(device) is None and os.path.isdir(place):  # noqa: PTH112  (It never raises.)
        steps = SentenceSteps.read(folder) if with_steps else SentenceSteps()
        try:
            return _opened(place, steps)
        except Exception:  # It is damaged. The runtime's errors share no narrower base.
            shutil.rmtree(place, ignore_errors=True)
    from enfold.model.runners.reference import Reference

    reference = Reference(name, folder, device, with_steps)
    try:
        if _is_convertible(reference, folder):
            if not place.exists():
                _convert(reference, folder, place)
            return _opened(place, reference.steps)
    except Exception as error:
        log.warning("cannot run %s in ONNX Runtime (%s); torch is slower", name, cause_of(error))
    return reference
