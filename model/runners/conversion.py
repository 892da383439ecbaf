"""Choosing what runs a model, and caching its conversion to ONNX between processes.

A cached conversion is used only while the model's files stay as they were, and only if every one
of its own bytes matches its checksum.
"""

import hashlib
import logging
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import xxhash
from filelock import FileLock
from huggingface_hub import constants

from enfold import children
from enfold.model import hub
from enfold.model.gpu.driver import gpu_of
from enfold.model.runners.base import Runner, Use, cause_of
from enfold.model.runners.converted import REFUSAL, Converted
from enfold.model.sentence_steps import SentenceSteps

_FORMAT = 2  # of a conversion. Raising it has every model converted again.
_CHECKSUM, _SOURCE = "checksum", "source.txt"
_MOST_BYTES = 3 << 30  # A larger model gains too little to be worth a second copy on disk.

Loaded = TypeVar("Loaded")

log = logging.getLogger("enfold")


def _hashed(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _place_of(folder: Path, use: Use) -> Path:
    """Named for the model, and then for the state of its files."""
    stats = [(file.name, file.stat()) for file in hub.files_in(folder)]
    state = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    name = f"{_hashed(str(folder.resolve()), use)}-{_hashed(_FORMAT, state)}"
    return Path(constants.HF_ASSETS_CACHE, "enfold", name)


def _checksum(place: Path) -> bytes:
    checksum = xxhash.xxh3_128()
    for path in sorted({*place.iterdir()} - {place / _CHECKSUM}):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: checksum)
    return checksum.digest()


def _is_whole(place: Path) -> bool:
    try:
        return (place / _CHECKSUM).read_bytes() == _checksum(place)
    except OSError:
        return False


def _remove_outdated(place: Path) -> None:
    """Removes this model's conversions, and those of models that are gone."""
    model = place.name.partition("-")[0]
    for other in place.parent.glob("*-*"):
        with suppress(OSError, ValueError):
            if other.name.startswith(model) or not Path((other / _SOURCE).read_text()).exists():
                shutil.rmtree(other)


def _export(source: Path, use: Use, into: Path) -> None:
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        streams = {"stdout": subprocess.DEVNULL, "stderr": errors}
        with children.running(f"{__package__}.export", source, use, into, **streams) as child:
            if status := child.wait():
                errors.seek(0)
                raise OSError(errors.readlines()[-1] if status == 1 else f"exit status {status}")


def _convert(name: str, folder: Path, use: Use, place: Path) -> None:
    """One process converts at a time, and the others then find its result."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(place.with_name("lock")):
        if _is_whole(place):
            return
        log.warning("Preparing the model %s, which happens once.", name)
        _remove_outdated(place)
        shutil.rmtree(draft := place.with_name("draft"), ignore_errors=True)
        draft.mkdir()
        _export(folder.resolve(), use, draft)
        (draft / _SOURCE).write_text(str(folder.resolve()))
        (draft / _CHECKSUM).write_bytes(_checksum(draft))
        draft.rename(place)


def suits_onnx(folder: Path, device: str, subfolder: str = "") -> bool:
    if gpu_of(device) is not None:
        from enfold.model.gpu.device import choose_device

        if choose_device(device).type != "cpu":
            return False
    return (
        hub.has_weights(folder / subfolder)
        and sum(file.stat().st_size for file in hub.files_in(folder)) <= _MOST_BYTES
    )


def _suits_onnx(folder: Path, steps: SentenceSteps, device: str) -> bool:
    is_plain = all(layer.kind in ("Normalize", "Dropout") for layer in steps.layers)
    return is_plain and suits_onnx(folder, device, steps.subfolder)


def converted_or(
    in_torch: Callable[[], Loaded],
    in_onnx: Callable[[Path], Loaded],
    name: str,
    folder: Path,
    use: Use,
) -> Loaded:
    """The model's conversion, which is made if need be; or the model itself, if it has none."""
    failure = None
    try:
        if not _is_whole(place := _place_of(folder, use)):
            _convert(name, folder, use, place)
        if not (refusal := place / REFUSAL).exists():
            return in_onnx(place)
        log.info("%s runs in torch: it does not convert (%s)", name, refusal.read_text())
    except Exception as error:  # The runtime's errors share no narrower base.
        failure = cause_of(error)
    reference = in_torch()  # A model that is unusable raises here.
    if failure:
        log.warning("cannot run %s in ONNX Runtime (%s); torch is slower", name, failure)
    return reference


def runner_for(name: str, folder: Path, device: str, with_steps: bool) -> Runner:
    """ONNX Runtime on the CPU where the model allows, and otherwise the reference."""

    def in_torch() -> Runner:
        from enfold.model.runners.reference import Reference

        return Reference(folder, device, with_steps)

    steps = SentenceSteps.read(folder) if with_steps else SentenceSteps()
    if not _suits_onnx(folder, steps, device):
        return in_torch()
    in_onnx = partial(Converted, steps=steps)
    return converted_or(in_torch, in_onnx, name, folder, "steps" if with_steps else "mean")
