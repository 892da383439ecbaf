"""Verdicts that have been reached: in this process's memory, and in SQL for all replicas."""

import logging
import threading
from collections.abc import Mapping, Sequence

from cachetools import LRUCache
from pydantic_core import from_json, to_json

from enfold.engine.config import Config
from enfold.engine.storage.store import Store
from enfold.engine.verdicts.deciding import Finding
from enfold.schema.errors import StorageError

IN_MEMORY = 100_000
PATIENCE = 0.25  # seconds for which a search waits on a writer, before it leaves saving for later

log = logging.getLogger("enfold")


class KeptVerdicts:
    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        self._recent: LRUCache[bytes, Finding] = LRUCache(IN_MEMORY)
        self._unsaved: LRUCache[bytes, Finding] = LRUCache(IN_MEMORY)
        self._lock = threading.Lock()

    def recent(self, key: bytes) -> Finding | None:
        with self._lock:
            return self._recent.get(key)

    def remember(self, findings: Mapping[bytes, Finding]) -> None:
        with self._lock:
            self._recent.update(findings)

    def stored(self, keys: Sequence[bytes]) -> dict[bytes, Finding]:
        with self.store.read() as transaction:
            bodies = transaction.verdicts().get(keys)
        self.remember(found := {key: Finding(*from_json(body)) for key, body in bodies.items()})
        return found

    def keep(self, findings: Mapping[bytes, Finding]) -> dict[bytes, Finding]:
        """Gives them as they are stored: where another replica was first, its verdict holds."""
        with self._lock:
            self._unsaved.update(findings)
            unsaved = dict(self._unsaved)
            self._unsaved.clear()
        kept = dict(findings)
        try:
            with self.store.write(PATIENCE) as transaction:
                rows = transaction.verdicts()
                earlier = rows.get(list(findings))
                kept.update({key: Finding(*from_json(body)) for key, body in earlier.items()})
                bodies = {key: to_json(tuple(one)).decode() for key, one in unsaved.items()}
                rows.keep(bodies, self.config.kept_verdicts)
        except StorageError as error:  # A search goes on beside a long write, or on a full disk.
            log.info("verdicts are not saved yet: %s", error)
            with self._lock:
                self._unsaved.update(unsaved)
        self.remember(kept)
        return kept
