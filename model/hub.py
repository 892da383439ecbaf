"""Finding a text model's files. What is in the cache is used as it is, without asking the hub."""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path

import huggingface_hub  # It loads its client, which takes 0.2 s, only when that is used.
import huggingface_hub.constants

from enfold.schema.errors import InvalidInput

MODULES = "modules.json"  # lists a model's sentence-transformers layers
ASKING_SECONDS = 5  # for the hub's first answer; its downloads would retry for minutes
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that transformers prefers
_COMMIT = re.compile("[0-9a-f]{40}")
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_WANTED = re.compile(
    r"[^/]+\.(json|txt|model|codes)|model(-\d+-of-\d+)?\.safetensors"
    r"|pytorch_model(-\d+-of-\d+)?\.bin|[^/]+/(config\.json|model\.safetensors)"
)

log = logging.getLogger("enfold")


def has_weights(folder: Path) -> bool:
    for name in _WEIGHTS:
        if (folder / name).exists():
            return True
        if (index := folder / f"{name}.index.json").exists():
            shards = json.loads(index.read_bytes())["weight_map"].values()
            return all((folder / shard).exists() for shard in shards)
    return False


def files_in(folder: Path) -> list[Path]:
    """Those that a model is loaded from."""
    found = [*folder.glob("*"), *folder.glob("*_*/*")]
    return sorted(file for file in found if _WANTED.fullmatch(file.name) and file.is_file())


def _in_cache(name: str, file: str, revision: str | None) -> object:
    """Its path; or None, if the cache does not even know that there is no such file."""
    return huggingface_hub.try_to_load_from_cache(name, file, revision=revision)


def _cached(name: str, revision: str | None) -> Path | None:
    """The snapshot in the cache, if it has the weights and the vocabulary."""
    if revision and _COMMIT.fullmatch(revision):  # as a collection records it
        repository = "--".join(["models", *name.split("/")])
        folder = Path(huggingface_hub.constants.HF_HUB_CACHE, repository, "snapshots", revision)
    elif isinstance(config := _in_cache(name, "config.json", revision), str):
        folder = Path(config).parent
    else:
        return None
    if not (folder / "config.json").exists() or not has_weights(folder):
        return None
    return folder if any(any(folder.glob(like)) for like in _VOCABULARIES) else None


def _download(name: str, revision: str | None) -> Path:
    info = huggingface_hub.HfApi().model_info(name, revision=revision, timeout=ASKING_SECONDS)
    files = [file.rfilename for file in info.siblings or () if _WANTED.fullmatch(file.rfilename)]
    if any(file.startswith(_WEIGHTS[0]) for file in files):
        files = [file for file in files if not file.startswith("pytorch_model")]
    # In this order, a download that is cut short never looks whole.
    last = (".safetensors", ".bin")
    for file in sorted(files, key=lambda file: (file == MODULES, file.endswith(last))):
        huggingface_hub.hf_hub_download(name, file, revision=info.sha)
    # Asked for by the revision's name, so that the cache learns which commit that is.
    folder = Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision)).parent
    if MODULES not in files:  # The cache's own mark for a file that a commit lacks.
        absent = folder.parents[1] / ".no_exist" / folder.name
        with suppress(OSError):
            absent.mkdir(parents=True, exist_ok=True)
            (absent / MODULES).touch()
    return folder


def folder_of(name: str, revision: str | None, with_modules: bool) -> Path:
    """`name` itself if it is a folder. Otherwise a snapshot, whose name is its commit."""
    if Path(name).is_dir():
        if revision:
            raise InvalidInput("text_revision: applies to a model on the hub, and not to a folder")
        return Path(name)
    if (folder := _cached(name, revision)) is None:
        return _download(name, revision)
    if not with_modules or (folder / MODULES).exists() or _in_cache(name, MODULES, folder.name):
        return folder
    try:  # transformers alone fills the cache without them, and so did earlier releases.
        return _download(name, folder.name)
    except Exception as error:  # The hub client's errors share no narrower base.
        log.warning(
            "cannot ask the hub for the sentence-transformers files of %s (%s); "
            "a new collection takes the mean of its last layer",
            name,
            type(error).__name__,
        )
        return folder
