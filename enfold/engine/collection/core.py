"""An open collection: its newest snapshot, and the index behind it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

from enfold.engine import access, budget
from enfold.engine.config import Config
from enfold.engine.protocols import Kind
from enfold.engine.search.views import view_of
from enfold.engine.segments.follower import Follower
from enfold.engine.segments.generations import Generations
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head, Transaction, no_such_collection
from enfold.engine.upkeep import Upkeep
from enfold.engine.verdicts.keeping import KeptVerdicts
from enfold.schema.errors import Conflict


class OpenCollection:
    follower_type: Callable[[Store, Head, Generations, Path], Follower] = Follower

    def __init__(
        self,
        store: Store,
        head: Head,
        kinds: Generations,
        folder: Path,
        config: Config,
        upkeep: tuple[Upkeep, Upkeep],
        by_name: Callable[[str], Self],
        verdicts: KeptVerdicts,
    ) -> None:
        self.id, self.name, self._kinds = head.id, head.name, kinds
        self._new_follower = partial(self.follower_type, store, head, kinds, folder)
        self._follower = self._new_follower()
        self._store, self._config, self._verdicts = store, config, verdicts
        self._compactor, self._trainer = upkeep
        self._by_name: Callable[[str], Any] = by_name

    @property
    def kind(self) -> Kind:
        """The newest kind, for writes. Readers use `snapshot.kind`, which may be older."""
        return self._kinds.newest

    @property
    def follower(self) -> Follower:
        """Replaced when an index file that it has mapped was changed on disk."""
        if not self._follower.cache.is_intact():
            self._follower = self._new_follower()
        return self._follower

    def successor(self) -> Self | None:
        """The other collection that now has this one's name. Raises `NotFound` if none has it."""
        named: Self = self._by_name(self.name)
        return None if named.id == self.id else named

    def snapshot(self, version: int | None = None) -> Snapshot:
        """The sets that the caller sees, with every acknowledged write."""
        return view_of(self.whole_snapshot(version), access.current().filter)

    def whole_snapshot(self, version: int | None = None) -> Snapshot:
        """No reply may show its sets. `version` saves asking the database."""
        if version is None:
            latest = self._store.latest(self.name)
            if latest.id != self.id:
                raise no_such_collection(self.name)
            version = latest.version
        if snapshot := self.follower.ready(version):
            return snapshot
        with budget.current().paused():  # Catching up serves every request after this one too.
            snapshot = self.follower.follow()
        self._compactor.request(self.tidy)
        return snapshot

    def tidy(self) -> None:
        if self.follower.needs_compaction:
            self.follower.compact()

    def rebuild(self) -> None:
        """Indexes again from SQL. A new encoder version makes other processes reload too."""
        follower = self.follower
        with self._store.read() as transaction:
            head = follower.head(transaction)
            kind = follower.kind_at(transaction, head)
            weights = transaction.encoder(head)
            empty = Snapshot(head, kind, kind.coder(weights), weights.trained)
            fresh = empty.advanced(transaction, head)

        def store(transaction: Transaction, now: Head) -> Snapshot:
            if now.encoder_version != head.encoder_version:
                raise Conflict(f"{head.name} was retrained during the repair; check it again")
            transaction.add_encoder(now, weights)
            return fresh

        follower.replace_encoder(store)
