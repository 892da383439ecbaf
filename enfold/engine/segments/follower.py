"""Keeps a collection's snapshot up to date with the database, whichever process wrote to it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from enfold.engine import budget, forks
from enfold.engine.protocols import Kind
from enfold.engine.segments.cache import Cache, Pointer
from enfold.engine.segments.generations import Generations
from enfold.engine.segments.segment import Encode, encode_here
from enfold.engine.segments.snapshot import Added, Snapshot
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head, Transaction, Weights
from enfold.schema.errors import Conflict, NotFound


class Follower:
    def __init__(self, store: Store, head: Head, kinds: Generations, folder: Path) -> None:
        self._store, self._kinds = store, kinds
        self._name, self._id = head.name, head.id
        self.folder, self.cache = folder, Cache(folder)
        self.encode: Encode = encode_here
        self._snapshot: Snapshot | None = None
        self._seen: Pointer | None = None
        self._unacknowledged = -1  # the version being written, which searches need not wait for
        self._following = threading.Lock()
        self._writing = threading.Lock()

    def head(self, transaction: Transaction) -> Head:
        head = transaction.head(self._name, self._id)
        self._kinds.at(head)  # A write uses `Generations.newest`, which must fit this head.
        return head

    def kind_at(self, transaction: Transaction, head: Head) -> Kind:
        """The kind that can read the sets in this transaction."""
        kind = self._kinds.at(head)
        kind.vocabulary.follow(transaction, head)
        return kind

    def ready(self, version: int) -> Snapshot | None:
        """The snapshot, if it holds every acknowledged write up to `version`. Never waits."""
        snapshot = self._snapshot
        if snapshot is None:
            return None
        behind = version - snapshot.version
        return (
            snapshot if behind <= 0 or (behind == 1 and version == self._unacknowledged) else None
        )

    def follow(self, known: Added | None = None) -> Snapshot:
        """A snapshot that holds every write committed before this call."""
        with forks.busy, self._following:
            snapshot = None
            while snapshot is None:
                # Read first, so a pointer that is newer than SQL can only mean a restored backup.
                pointer = self.cache.pointer()
                with self._store.read() as transaction:
                    snapshot = self._caught_up(transaction, pointer, known)
            self._snapshot, self._seen = snapshot, pointer
            return snapshot

    def _empty(self, head: Head, kind: Kind, weights: Weights) -> Snapshot:
        return Snapshot(head, kind, kind.coder(weights), weights.trained)

    def _was_undone(self, pointer: Pointer, transaction: Transaction, head: Head) -> bool:
        """Whether the saved index has writes that a restored database lacks."""
        if pointer.position > (head.encoder_version, head.version):
            return True
        if pointer == self._seen or pointer.seen_version is None:
            return False
        return transaction.versions(head).inner(pointer.seen_version) is None

    def _caught_up(
        self, transaction: Transaction, pointer: Pointer | None, known: Added | None
    ) -> Snapshot | None:
        """None if a snapshot was saved that is newer than this transaction."""
        head = self.head(transaction)
        kind = self.kind_at(transaction, head)
        if pointer and self._was_undone(pointer, transaction, head):
            self.cache.clear()
        snapshot = self._snapshot
        if snapshot is None or not snapshot.leads_to(head):
            snapshot = self._empty(head, kind, transaction.encoder(head))
        if snapshot is not self._snapshot or pointer != self._seen:
            snapshot = self.cache.load(snapshot) or snapshot
        if snapshot.version > head.version:
            return None
        if snapshot.lexicon.digest != head.lexicon_digest:
            snapshot = replace(snapshot, lexicon=transaction.lexicon(head))
        if snapshot.version < head.version:
            return snapshot.advanced(transaction, head, self.encode, known)
        return snapshot if snapshot.head == head else replace(snapshot, head=head)

    @contextmanager
    def _writing_turn(self) -> Iterator[None]:
        with forks.busy, self._writing:
            try:
                yield
            finally:
                self._unacknowledged = -1

    @contextmanager
    def _acknowledging(self) -> Iterator[None]:
        """Searches keep the old snapshot until the write inside is indexed, and so never wait."""
        with self._writing_turn():
            yield
            # The write was made, even if its budget is spent or its collection has gone since.
            with budget.Budget(), suppress(NotFound):
                self.follow()

    @contextmanager
    def _commit(self) -> Iterator[tuple[Transaction, Head]]:
        with self._store.write() as transaction:
            head = transaction.next_version(self.head(transaction))
            # Not on a server: if the connection drops, another process can take this version
            # before this one learns that its write failed.
            if self._store.is_local:
                self._unacknowledged = head.version
            try:
                yield transaction, head
                transaction.end_write(head)
            except BaseException:
                self._unacknowledged = -1  # before another process can take that version
                raise
        self._unacknowledged = head.version

    @contextmanager
    def write(self) -> Iterator[tuple[Transaction, Head]]:
        """A transaction at the next version. It is on disk and searchable when it ends."""
        if self._snapshot is None:
            self.follow()
        with self._acknowledging(), self._commit() as opened:
            yield opened

    @contextmanager
    def write_unindexed(self) -> Iterator[tuple[Transaction, Head]]:
        """A write that is left for the next search to index, as another process's would be."""
        with self._writing_turn(), self._commit() as opened:
            yield opened

    def replace_encoder(self, write: Callable[[Transaction, Head], Snapshot]) -> None:
        """`write` stores a new encoder, and returns a snapshot that was encoded with it.

        The cache stays locked from before the commit until the snapshot is saved, so other
        processes wait for these segments and do not build their own.
        """
        with self._acknowledging(), self.cache.locked():
            with self._commit() as (transaction, head):
                snapshot = write(transaction, head)
                if head.generation != snapshot.head.generation:
                    raise Conflict(f"{head.name} reclaimed unused terms meanwhile; try again")
            self._save_after(head, snapshot)

    def _save_after(self, head: Head, snapshot: Snapshot) -> None:
        encoded = head._replace(encoder_version=head.encoder_version + 1)
        self.cache.save(replace(snapshot, head=encoded))

    def compact(self) -> None:
        """Builds merged segments beside the old ones, saves them, and moves over to them."""
        self.cache.save(self.follow().compacted(self.encode))
        self._seen = None
        self.follow()

    @property
    def needs_compaction(self) -> bool:
        return self._snapshot is not None and self._snapshot.needs_compaction
