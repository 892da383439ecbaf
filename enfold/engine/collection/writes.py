"""Changing a collection's rules, lexicon and sets."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from enfold.engine.collection.maintenance import Maintenance
from enfold.engine.collection.reads import Reads
from enfold.engine.custom_lexicon import NO_LEXICON, CustomLexicon
from enfold.engine.progress import Progress, silent
from enfold.engine.protocols import Packer, Where
from enfold.engine.storage.transaction import Head, Transaction
from enfold.engine.swaps import across_swaps
from enfold.engine.writing.batch import Batch, checked_batch, in_request
from enfold.engine.writing.deletions import Doomed
from enfold.engine.writing.edits import edited_batch
from enfold.schema.changes import SetEdit, UpdateReply, checked_edits
from enfold.schema.collections import CollectionInfo, Rules
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import Lexicon, LexiconInfo
from enfold.schema.sets import (
    InsertReply,
)


class Writes(Maintenance, Reads):
    @across_swaps
    def change_rules(self, rules: Rules) -> CollectionInfo:
        with self.follower.write() as (transaction, head):
            transaction.update(head, settings=head.settings.with_rules(rules))
        return self.describe()

    def set_lexicon(self, lexicon: Lexicon) -> LexiconInfo:
        """Stand-ins are found at each search, so nothing is indexed again."""
        custom = CustomLexicon.of(lexicon)
        with self.follower.write() as (transaction, head):
            if head.settings.metric:
                raise InvalidInput(
                    f"concepts: {head.settings.kind}s have no names, so they take no lexicon"
                )
            transaction.put_lexicon(head, custom)
        return LexiconInfo.of(lexicon)

    def delete_lexicon(self) -> bool:
        """Whether there was one."""
        with self.follower.write() as (transaction, head):
            transaction.put_lexicon(head, NO_LEXICON)
        return bool(head.lexicon_digest)

    def insert(
        self, sets: Iterable[Any], where: Where = in_request, progress: Progress = silent
    ) -> InsertReply:
        # An iterator cannot be read again for a collection that is swapped in meanwhile.
        insert = across_swaps(Writes._insert) if isinstance(sets, list) else Writes._insert
        return insert(self, sets, where, progress)

    def _insert(self, sets: Iterable[Any], where: Where, progress: Progress) -> InsertReply:
        return self.write(checked_batch(sets, self.packer(), where, progress), progress)

    def packer(self) -> Packer:
        snapshot = self.snapshot()
        return snapshot.kind.packer(snapshot.head.settings)

    def write(
        self,
        batch: Batch,
        progress: Progress = silent,
        settle: Callable[[Transaction, Head, InsertReply], None] | None = None,
    ) -> InsertReply:
        """`settle` runs in the same transaction, after the batch. If it raises, nothing is kept."""
        if not len(batch):
            return InsertReply(inserted=0, updated=0)
        with self.follower.write() as (transaction, head):
            reply = batch.write(transaction, head)
            if settle:
                settle(transaction, head, reply)
            progress("Encoding", 0, None)
        progress("Encoding", 1, 1)
        self._after_write(reply.updated)
        self.train_soon()
        return reply

    def _after_write(self, removed: int) -> None:
        """`removed` sets were deleted or replaced."""
        self._compactor.request(self.tidy)
        if removed:
            self.reclaim_soon()

    def update_sets(self, edits: Iterable[Any]) -> UpdateReply:
        return UpdateReply(updated=self._edit(checked_edits(edits)))

    @across_swaps
    def _edit(self, edits: Sequence[SetEdit]) -> int:
        """Embeds before it locks. If the sets change meanwhile, it edits them anew, locked."""
        ids = [edit.id for edit in edits]
        with self._store.read() as transaction:
            head = self.follower.head(transaction)
            rows = transaction.get_sets(head, ids)
            kind = self.follower.kind_at(transaction, head)
        batch = edited_batch(edits, rows, kind, head.settings)
        if not len(batch):
            return 0
        with self.follower.write() as (transaction, head):
            latest = transaction.get_sets(head, ids)
            if latest != rows or self.kind is not kind:
                kind = self.follower.kind_at(transaction, head)
                batch = edited_batch(edits, latest, kind, head.settings)
            if len(batch):
                batch.write(transaction, head)
        self._after_write(len(batch))
        self.train_soon()
        return len(batch)

    @across_swaps
    def delete(self, ids: Sequence[str]) -> int:
        with self.follower.write() as (transaction, head):
            deleted = transaction.delete_sets(head, ids)
        self._after_write(deleted)
        return deleted

    @across_swaps
    def delete_where(self, conditions: dict[str, Any]) -> int:
        doomed = Doomed(self.snapshot(), conditions)
        with self.follower.write() as (transaction, head):
            deleted = transaction.delete_sets(head, doomed.ids(transaction, head))
        self._after_write(deleted)
        return deleted

    def delete_one(self, id: str) -> None:
        if not self.delete([id]):
            raise self._no_such_set(id)
