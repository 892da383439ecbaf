"""The distinct tokens or texts of a collection. Each has a number for good: its term."""

import threading
from typing import Any

import numpy as np
from pydantic_core import from_json

from enfold.engine.storage.transaction import Head, Transaction
from enfold.schema.arrays import Array
from enfold.schema.base import clean_token, fold_case


def appended(buffer: Array, used: int, rows: Array) -> Array:
    """A buffer with `rows` after its first `used`. Readers of those first rows need no lock."""
    if used + len(rows) > len(buffer):
        larger = np.zeros((used + len(rows) + used // 2, *rows.shape[1:]), rows.dtype)
        if used:
            larger[:used] = buffer[:used]
        buffer = larger
    buffer[used : used + len(rows)] = rows
    return buffer


class Vocabulary:
    """Only grows, so every snapshot shares it and reads as many terms as its version had."""

    def __init__(self, ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        self.keys: list[str] = []
        self.spellings: list[str] = []
        self.term_of: dict[str, int] = {}
        self.vectors: Array = np.zeros((0, 0), np.float32)  # of texts; has spare rows at its end
        self.readable: Array = np.zeros(0, np.bool_)
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            known = len(self.keys)
            lists = {"keys": self.keys[:], "spellings": self.spellings[:]}
            arrays = {"vectors": self.vectors[:known], "readable": self.readable[:known]}
        return {"_ignore_case": self._ignore_case} | lists | arrays

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.term_of = {key: term for term, key in enumerate(self.keys)}
        self._lock = threading.Lock()

    def key(self, token: str) -> str:
        return fold_case(token) if self._ignore_case else token

    def key_of(self, value: object) -> str:
        return self.key(clean_token(value))

    def follow(self, transaction: Transaction, head: Head) -> None:
        with self._lock:
            known = len(self.keys)
            if head.term_count <= known:
                return
            keys, spellings, readable, vectors = zip(*transaction.terms(head, known), strict=True)
            if vectors[0] is not None:
                rows = np.frombuffer(b"".join(vectors), "<f4").reshape(len(keys), -1)
                self.vectors = appended(self.vectors, known, rows)
                self.readable = appended(self.readable, known, np.array(readable))
            self.spellings += spellings
            self.keys += keys
            self.term_of.update(zip(keys, range(known, len(self.keys)), strict=True))

    def show(self, terms: Array, spellings: str) -> list[str]:
        """A stored set's elements, spelt as they were in that set."""
        shown = [self.spellings[term] for term in terms.tolist()]
        for place, spelling in from_json(spellings) if spellings else ():
            shown[place] = spelling
        return shown
