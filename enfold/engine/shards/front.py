"""A collection as a front has it: its terms, rules and encoder, and none of its segments."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from enfold.engine import budget, forks
from enfold.engine.protocols import Kind
from enfold.engine.segments.follower import Follower
from enfold.engine.segments.generations import Generations
from enfold.engine.segments.segment import Encode, encode_here
from enfold.engine.segments.snapshot import Added, Message, Result, Snapshot
from enfold.engine.shards import wire
from enfold.engine.shards.fleet import Fleet
from enfold.engine.shards.shard import CollectionVersion, Count, Read, Totals
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head, Transaction, Weights
from enfold.engine.swaps import Overtaken
from enfold.schema.errors import Unavailable


@dataclass(frozen=True, kw_only=True)
class FrontSnapshot(Snapshot):
    holds_parts: ClassVar[bool] = False

    fleet: Fleet
    sets: int = 0
    set_bytes: float = 0.0

    @cached_property
    def count(self) -> int:
        return self.sets

    @property
    def nbytes(self) -> float:
        return self.set_bytes

    def across(self, message: Message[Result]) -> list[Result]:
        if not self.version:  # Nothing was ever written, so no shard need be asked.
            return [message.answer(Snapshot(self.head, self.kind, self.coder, self.trained))]
        wanted = CollectionVersion(self.head.name, self.head.id, self.version)
        return self.fleet.ask(Read(wanted, wire.pack(message, wire.shared_by(self)), self.filter))

    def advanced(
        self,
        transaction: Transaction,
        head: Head,
        encode: Encode = encode_here,
        known: Added | None = None,
    ) -> "FrontSnapshot":
        """Has the shards catch up to `head`, and keep that version for a while."""
        wanted, frequencies = CollectionVersion(head.name, head.id, head.version), self.frequencies
        totals: list[Totals] = self.fleet.ask(Count(wanted, self.version), in_turns=False)
        if not all(totals):
            totals, frequencies = self.fleet.ask(Count(wanted, 0), in_turns=False), frequencies[:0]
        frequencies = np.pad(frequencies, (0, head.term_count - len(frequencies)))
        for of_shard in totals:
            frequencies[of_shard.terms] += of_shard.counts
        return replace(
            self,
            head=head,
            version=head.version,
            frequencies=frequencies,
            sets=sum(of_shard.sets for of_shard in totals),
            set_bytes=sum(of_shard.nbytes for of_shard in totals),
        )


class FrontFollower(Follower):
    """A write goes only to SQL. The next search makes the shards catch up."""

    def __init__(
        self, fleet: Fleet, store: Store, head: Head, kinds: Generations, folder: Path
    ) -> None:
        super().__init__(store, head, kinds, folder)
        self._fleet, self._read_at = fleet, -math.inf

    def _empty(self, head: Head, kind: Kind, weights: Weights) -> FrontSnapshot:
        coder = kind.coder(weights)
        return FrontSnapshot(head, kind, coder, weights.trained, fleet=self._fleet)

    def _caught_up_in(self, opened: AbstractContextManager[Transaction]) -> Snapshot:
        began = time.monotonic()
        with opened as transaction:
            snapshot = self._caught_up(transaction, None, None)
        assert snapshot is not None
        self._snapshot, self._read_at = snapshot, began
        return snapshot

    def follow(self, known: Added | None = None) -> Snapshot:
        arrived = time.monotonic()
        with forks.busy, self._following, budget.Budget():
            if self._snapshot and self._read_at > arrived:  # Another thread has read since.
                return self._snapshot
            try:
                return self._caught_up_in(self._store.read())
            except Overtaken:
                pass
            # A shard has applied a later write, and cannot go back. A write transaction keeps
            # writers out while all shards reach one version, which by now takes little time.
            try:
                return self._caught_up_in(self._store.write())
            except Overtaken:
                raise Unavailable("a shard sees another database than the front does") from None

    def write(self) -> AbstractContextManager[tuple[Transaction, Head]]:  # type: ignore[override]
        return self.write_unindexed()

    @contextmanager
    def _acknowledging(self) -> Iterator[None]:
        with self._writing_turn():
            yield

    def compact(self) -> None:
        """Each shard does that by itself."""

    def _save_after(self, head: Head, snapshot: Snapshot) -> None:
        """There are no segments to save."""
