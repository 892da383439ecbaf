"""The elements among which stand-ins are looked for, and an index of their words."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from enfold.engine import budget
from enfold.engine.matching.words import Words


class WordIndex:
    """The terms in which each word occurs. It only grows, so looking things up takes no lock."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys, self._indexed = keys, 0
        self._holding: dict[str, list[int]] = {}
        self._lock = threading.Lock()

    def catch_up(self, known: int) -> None:
        """A request that runs out of time leaves what it has done to the next."""
        while self._indexed < known:
            budget.current().check_time()
            with self._lock:
                for term in range(self._indexed, min(self._indexed + 256, known)):
                    for stem in Words.of(self._keys[term]).stems:
                        self._holding.setdefault(stem, []).append(term)
                    self._indexed = term + 1

    def holding(self, stem: str) -> set[int]:
        return set(self._holding.get(stem, ()))


class Shelf(NamedTuple):
    term_of: Mapping[str, int]
    indexed: Callable[[], WordIndex]  # It is built when a source first needs it.

    def terms(self, keys: Iterable[str]) -> list[int]:
        return [term for term in map(self.term_of.get, keys) if term is not None]
