"""The stored keys that are spelt most like an unknown one, without reading them all."""

import threading
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from enfold.engine import budget
from enfold.schema.arrays import Array

UNSORTED_KEYS = 4096  # scanning so many new keys takes no longer than a search
NEIGHBOURS = 32  # on each side, in each order


class _Orders(NamedTuple):
    forwards: Array  # terms, in the order of their keys
    backwards: Array  # the same, with each key read from its end


class Suggestions:
    """A typo keeps a key's prefix or its suffix, so it sorts near the key in one direction."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys, self._lock = keys, threading.Lock()
        self._orders = _Orders(np.zeros(0, np.int32), np.zeros(0, np.int32))

    def _backwards(self, term: int) -> str:
        return self._keys[term][::-1]

    def _is_outgrown(self, known: int) -> bool:
        done = len(self._orders.forwards)
        return known - done > max(UNSORTED_KEYS, done // 64)

    def _sorted(self, known: int) -> _Orders:
        """The orders of all keys but the newest few."""
        if self._is_outgrown(known):
            with budget.current().paused(), self._lock:  # It serves every request after this one.
                if self._is_outgrown(known):
                    by_start = sorted(range(known), key=self._keys.__getitem__)
                    by_end = sorted(range(known), key=self._backwards)
                    self._orders = _Orders(np.array(by_start, np.int32), np.array(by_end, np.int32))
        return self._orders

    def like(self, key: str, count: int, known: int, least: int) -> list[int]:
        """Terms below `known` whose likeness is `least` or more out of 100, the best first."""
        budget.current().check_time()
        forwards, backwards = self._sorted(known)
        near, unsorted = set[int](), len(forwards)
        for order, place in (
            (forwards, bisect_left(forwards.data, key, key=self._keys.__getitem__)),
            (backwards, bisect_left(backwards.data, key[::-1], key=self._backwards)),
        ):
            reach = max(NEIGHBOURS, count)
            near.update(order[max(0, place - reach) : place + reach].tolist())
        terms = sorted(term for term in near if term < known)
        keys = [*map(self._keys.__getitem__, terms), *self._keys[unsorted:known]]
        found = process.extract(key, keys, scorer=fuzz.ratio, limit=count, score_cutoff=least)
        offset = unsorted - len(terms)
        return [terms[place] if place < len(terms) else offset + place for _, _, place in found]
