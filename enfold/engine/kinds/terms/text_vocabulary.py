"""The distinct texts of a collection, each with its vector."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.engine.lookups import looked_up
from enfold.engine.parallel import Mapper
from enfold.engine.progress import Progress, silent
from enfold.engine.vocabulary import Description, Vocabulary, appended
from enfold.schema.arrays import Array

CACHED_VECTORS = 20_000


class Meaning(NamedTuple):
    vector: Array  # float32, of unit length
    readable: bool  # The model knew every piece of the text.


def _description(vector: Array, readable: bool) -> Description:
    return {"readable": bool(readable), "vector": vector.astype("<f4").tobytes()}


class TextVocabulary(Vocabulary):
    runs_model: ClassVar[bool] = True
    terms_per_batch: ClassVar[int] = 2048

    def __init__(self, ignore_case: bool, model: TextModel) -> None:
        super().__init__(ignore_case)
        self.model = model
        self.vectors: Array = np.zeros((0, 0), np.float32)  # has spare rows at its end
        self.readable: Array = np.zeros(0, np.bool_)
        self._start_cache()

    def _start_cache(self) -> None:
        self._unstored: LRUCache[str, Meaning] = LRUCache(CACHED_VECTORS)
        self._cache_lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        known = len((state := super().__getstate__())["keys"])
        arrays = {"vectors": self.vectors[:known], "readable": self.readable[:known]}
        return state | arrays | {"model": self.model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._start_cache()

    def _extend(self, rows: Sequence[Any]) -> None:
        # Vectors come first, so that whoever finds a key also finds its vector.
        vectors = np.frombuffer(b"".join(row.vector for row in rows), "<f4").reshape(len(rows), -1)
        self.vectors = appended(self.vectors, len(self.keys), vectors)
        readable = np.array([row.readable for row in rows])
        self.readable = appended(self.readable, len(self.keys), readable)
        super()._extend(rows)

    def meanings(self, keys: Sequence[str], progress: Progress = silent) -> list[Meaning]:
        """The model runs only on keys that are neither stored nor cached."""
        if isinstance(self.lender, TextVocabulary):
            return self.lender.meanings(keys, progress)
        found: dict[str, Meaning] = {}
        with self._cache_lock:
            for key in keys:
                if (term := self.term_of.get(key)) is not None:
                    found[key] = Meaning(self.vectors[term], self.readable[term])
                elif key in self._unstored:
                    found[key] = self._unstored[key]
        new = [key for key in dict.fromkeys(keys) if key not in found]
        looked_up("text_vectors", len(found), len(new))

        def advance(done: int) -> None:
            budget.current().check_time()
            progress("Embedding", done, len(keys))

        if new:
            vectors, readable = self.model.embed(new, advance)
            with self._cache_lock:
                for key, vector, read in zip(new, vectors, readable, strict=True):
                    found[key] = self._unstored[key] = Meaning(vector.copy(), bool(read))
        return [found[key] for key in keys]

    def describe(self, keys: Sequence[str], progress: Progress) -> list[Description]:
        return [_description(*meaning) for meaning in self.meanings(keys, progress)]

    def describe_in_bulk(
        self, batches: Sequence[Sequence[str]], workers: Mapper, progress: Progress
    ) -> Iterator[list[Description]]:
        """Without the cache, so that a vector depends on its batch alone."""
        for batch in batches:
            self.model.check(batch)
        done, total = 0, sum(map(len, batches))
        progress("Embedding", 0, total)
        for embedded in workers.map(self.model.embed, batches, "device"):
            described = list(map(_description, *embedded))
            yield described
            done += len(described)
            progress("Embedding", done, total)

    def description(self, term: int) -> Description:
        return _description(self.vectors[term], self.readable[term])
