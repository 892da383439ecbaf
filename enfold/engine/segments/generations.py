"""Reclaiming renumbers the terms and starts a new generation, which needs a new `Kind`."""

import threading
from collections.abc import Callable

from enfold.engine.protocols import Kind
from enfold.engine.storage.transaction import Head


class Generations:
    def __init__(self, make: Callable[[], Kind], head: Head) -> None:
        self.make = make
        self._lock = threading.Lock()
        self.newest = self._made_for(head)

    def _made_for(self, head: Head) -> Kind:
        kind = self.make()
        kind.vocabulary.generation = head.generation
        return kind

    def at(self, head: Head) -> Kind:
        """The kind for that head's terms. Its vocabulary may not have read them all yet."""
        with self._lock:
            if head.generation == self.newest.vocabulary.generation:
                return self.newest
            kind = self._made_for(head)
            # An older one is wanted only by a transaction that began before the renumbering.
            if head.generation > self.newest.vocabulary.generation:
                self.newest = kind
            return kind
