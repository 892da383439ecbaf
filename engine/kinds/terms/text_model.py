"""The model that embeds the texts of a collection."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from cachetools import LRUCache, cached

from enfold.engine import budget
from enfold.engine.kinds.vocabulary import RefusedKey
from enfold.schema.arrays import Array
from enfold.schema.errors import Conflict

if TYPE_CHECKING:
    from enfold.model.embedder import Embedder


@cached(LRUCache(4), lock=(_loading := threading.Condition()), condition=_loading)
def load_embedder(name: str, device: str) -> "Embedder":
    from enfold.model.embedder import Embedder

    return Embedder(name, device)


class TextModel(NamedTuple):
    """The model that embeds for one collection, on whichever machine this is used."""

    name: str
    digest: str | None
    device: str

    @contextmanager
    def _loaded(self) -> Iterator["Embedder"]:
        with budget.current().paused():
            from enfold.model.embedder import TextTooLong

            embedder = load_embedder(self.name, self.device)
        if embedder.digest != self.digest:
            raise Conflict(
                f"text_model: {self.name!r} no longer has the weights that embedded this "
                "collection; restore them, or index the sets into a new collection"
            )
        try:
            yield embedder
        except TextTooLong as error:
            raise RefusedKey(error.text, str(error)) from None

    def check(self, keys: Sequence[str]) -> None:
        """Raises the RefusedKey that embedding would, at a small part of its cost."""
        with self._loaded() as embedder:
            embedder.tokenize(keys)

    def embed(
        self, keys: Sequence[str], advance: Callable[[int], None] | None = None
    ) -> tuple[Array, Array]:
        with self._loaded() as embedder:
            return embedder.embed(keys, advance)
