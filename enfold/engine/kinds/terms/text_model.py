"""The model that embeds the texts of a collection."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from cachetools import LRUCache, cached

from enfold.engine import budget, forks
from enfold.engine.vocabulary import RefusedKey
from enfold.schema.arrays import Array
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict

if TYPE_CHECKING:
    from enfold.model.embedder import Embedder


_WITH_STEPS = "2:"


class ModelIdentity(NamedTuple):
    """What a collection records of its model, as the text `[2:]DIGEST[@COMMIT]`."""

    digest: str
    with_steps: bool  # Otherwise a vector is the mean of the last layer, whatever the files say.
    commit: str | None  # on the hub

    @classmethod
    def read(cls, stored: str) -> Self:
        digest, _, commit = stored.removeprefix(_WITH_STEPS).partition("@")
        return cls(digest, stored.startswith(_WITH_STEPS), commit or None)

    def __str__(self) -> str:
        commit = f"@{self.commit}" if self.commit else ""
        return f"{_WITH_STEPS if self.with_steps else ''}{self.digest}{commit}"


@cached(LRUCache(256), lock=(_locating := threading.Condition()), condition=_locating)
def _folder(name: str, revision: str | None, with_steps: bool) -> Path:
    from enfold.model.embedder import locate

    return locate(name, revision, with_steps)


_embedders: LRUCache[object, "Embedder"] = LRUCache(4)


@cached(_embedders, lock=(_loading := threading.Condition()), condition=_loading)
def _embedder(name: str, folder: Path, device: str, with_steps: bool) -> "Embedder":
    from enfold.model.embedder import Embedder

    return Embedder(name, folder, device, with_steps)


def load_embedder(
    name: str, device: str, revision: str | None = None, with_steps: bool = True
) -> "Embedder":
    """Revisions that are one commit share one copy of the weights."""
    key = (name, _folder(name, revision, with_steps), device, with_steps)
    if (embedder := _embedder(*key)).runner.is_intact():
        return embedder
    with _loading:
        _embedders.pop(key, None)
    return _embedder(*key)


def is_default_revision(name: str, revision: str) -> bool:
    """Whether it is what the model's name alone gives."""
    return revision in ("main", _folder(name, None, True).name)


class TextModel(NamedTuple):
    """The model that embeds for one collection, on whichever machine this is used."""

    name: str
    digest: str | None  # a ModelIdentity; None until the collection exists
    device: str
    revision: str | None = None
    prompt: str | None = None

    @classmethod
    def of(cls, settings: Settings, digest: str | None, device: str) -> Self:
        name = str(settings.text_model)
        return cls(name, digest, device, settings.text_revision, settings.text_prompt)

    def identify(self) -> str:
        """What a new collection records. One that comes from a dump has a digest to agree with."""
        with self.loaded() as embedder:
            return str(ModelIdentity(embedder.digest, not embedder.is_plain, embedder.commit))

    def _recorded(self, identity: ModelIdentity) -> "Embedder":
        revision = identity.commit or self.revision
        embedder = load_embedder(self.name, self.device, revision, identity.with_steps)
        if embedder.digest != identity.digest:
            raise Conflict(
                f"text_model: {self.name!r} has other weights or sentence-transformers files here "
                "than those that embedded these texts. Restore those, give a dump a folder that "
                "has them with --text-model, or index the sets into a new collection"
            )
        return embedder

    @contextmanager
    def loaded(self) -> Iterator["Embedder"]:
        with forks.busy, budget.current().paused():
            from enfold.model.embedder import TextTooLong

            if self.digest is None:
                embedder = load_embedder(self.name, self.device, self.revision)
            else:
                embedder = self._recorded(ModelIdentity.read(self.digest))
        try:
            with forks.busy:  # A child shares the embedder, and so its tokenizer's lock.
                yield embedder.prompted(self.prompt)
        except TextTooLong as error:
            raise RefusedKey(error.text, str(error)) from None

    def check(self, keys: Sequence[str]) -> None:
        """Raises the RefusedKey that embedding would, at a small part of its cost."""
        with self.loaded() as embedder:
            embedder.tokenize(keys)

    def embed(
        self, keys: Sequence[str], advance: Callable[[int], None] | None = None
    ) -> tuple[Array, Array]:
        with self.loaded() as embedder:
            return embedder.embed(keys, advance)
