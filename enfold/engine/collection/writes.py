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
from enfold.engine.verdicts.judging import judge_for
from enfold.engine.writing.batch import Batch, checked_batch, in_request
from enfold.engine.writing.deletions import Doomed
from enfold.engine.writing.edits import edited_sets, rows_to_edit
from enfold.engine.writing.merging import Merger
from enfold.engine.writing.unchanged import NothingChanged, with_stored_vectors
from enfold.schema.base import shown
from enfold.schema.changes import SetEdit, UpdateReply, checked_edits
from enfold.schema.collections import CollectionInfo, Rules
from enfold.schema.errors import Conflict, InvalidInput, NotFound
from enfold.schema.lexicons import Lexicon, LexiconInfo
from enfold.schema.loads import LastLoad, LoadState
from enfold.schema.sets import InsertReply, NewSet

Chosen = Callable[[Transaction, Head], Sequence[str]]


class Writes(Maintenance, Reads):
    @across_swaps
    def change_rules(self, rules: Rules) -> CollectionInfo:
        judge_for(rules.judge_model, self._config)  # Refuses one that the operator has not set up.
        with self.follower.write() as (transaction, head):
            transaction.update(head, settings=head.settings.changed_by(rules))
        return self.describe()

    @across_swaps
    def set_lexicon(self, lexicon: Lexicon) -> LexiconInfo:
        """Stand-ins are found at each search, so nothing is indexed again."""
        custom = CustomLexicon.of(lexicon)
        with self.follower.write() as (transaction, head):
            if head.settings.kind == "vector":
                raise InvalidInput("concepts: vectors have no names, so they take no lexicon")
            transaction.put_lexicon(head, custom)
        return LexiconInfo.of(lexicon)

    @across_swaps
    def delete_lexicon(self) -> bool:
        """Whether there was one."""
        with self.follower.write() as (transaction, head):
            transaction.put_lexicon(head, NO_LEXICON)
        return bool(head.lexicon_digest)

    def insert(
        self,
        sets: Iterable[Any],
        where: Where = in_request,
        progress: Progress = silent,
        overwrite: bool = True,
        skip_unchanged: bool = False,
    ) -> InsertReply:
        def insert(into: Writes) -> InsertReply:
            batch = into.batch_of(sets, where, progress)
            return into.write(batch, progress, overwrite, skip_unchanged=skip_unchanged)

        # An iterator cannot be read again for a collection that is swapped in meanwhile.
        return across_swaps(insert)(self) if isinstance(sets, list) else insert(self)

    def batch_of(
        self, sets: Iterable[Any], where: Where = in_request, progress: Progress = silent
    ) -> Batch:
        """Checked and embedded. A document whose text is stored already keeps its vectors."""
        if (packer := self.packer()).field == "text":
            sets = with_stored_vectors(self._store, self.follower, sets)
        return checked_batch(sets, packer, where, progress)

    def packer(self) -> Packer:
        snapshot = self.whole_snapshot()
        return snapshot.kind.packer(snapshot.head.settings)

    def write(
        self,
        batch: Batch,
        progress: Progress = silent,
        overwrite: bool = True,
        begin: Callable[[Transaction, Head], None] | None = None,
        skip_unchanged: bool = False,
    ) -> InsertReply:
        """`begin` runs in the same transaction, before the batch. If it raises, nothing is kept."""
        if not len(batch):
            return InsertReply(inserted=0, updated=0)
        try:
            with self.follower.write() as (transaction, head):
                if begin:
                    begin(transaction, head)
                reply = batch.write(transaction, head, overwrite, skip_unchanged)
                if not transaction.has_changes:
                    raise NothingChanged
                progress("Encoding", 0, None)
        except NothingChanged:
            return reply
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
            rows, read_at = (
                rows_to_edit(transaction, head, edits),
                transaction.set_versions(head, ids),
            )
            kind = self.follower.kind_at(transaction, head)
        edited = edited_sets(edits, rows, kind, head.settings)
        del rows  # A long document is large, and so each copy goes as soon as it can.
        if not len(edited):
            return 0
        with self.follower.write() as (transaction, head):
            if transaction.set_versions(head, ids) != read_at or self.kind is not kind:
                kind = self.follower.kind_at(transaction, head)
                edited = edited_sets(
                    edits, rows_to_edit(transaction, head, edits), kind, head.settings
                )
            edited.write(transaction, head)
            count = len(edited)
            del edited
        self._after_write(count)
        self.train_soon()
        return count

    @across_swaps
    def change_set(self, old: NewSet | None, new: NewSet | None) -> None:
        """Changes what differs between the two, and never what someone else has changed since."""
        [id] = ids = list({one.id for one in (old, new) if one})
        with self._store.read() as transaction:
            head = self.follower.head(transaction)
            read_at = transaction.set_versions(head, ids)
            merger = Merger(self.follower.kind_at(transaction, head), head.settings)
        try:
            stored = self.get(id)
        except NotFound:
            stored = None
        merged = merger.merged(stored, old, new)
        batch = self.batch_of([merged]) if merged else None  # Embeds before it locks.
        with self.follower.write() as (transaction, head):
            if transaction.set_versions(head, ids) != read_at:
                raise Conflict(f"Someone has changed the set {shown(id)} meanwhile.")
            if batch:
                removed = batch.write(transaction, head, skip_unchanged=True).updated
            else:
                removed = transaction.delete_sets(head, ids)
        self._after_write(removed)

    def _delete(self, chosen: Chosen, unchanged_since: int | None) -> int:
        with self.follower.write() as (transaction, head):
            deleted = transaction.delete_sets(head, chosen(transaction, head), unchanged_since)
        self._after_write(deleted)
        return deleted

    @across_swaps
    def delete(self, ids: Sequence[str], unchanged_since: int | None = None) -> int:
        return self._delete(lambda *_: ids, unchanged_since)

    @across_swaps
    def delete_where(self, conditions: dict[str, Any], unchanged_since: int | None = None) -> int:
        return self._delete(Doomed(self.snapshot(), conditions).ids, unchanged_since)

    def delete_one(self, id: str) -> None:
        if not self.delete([id]):
            raise self._no_such_set(id)

    @across_swaps
    def load_state(self) -> LoadState:
        with self._store.read() as transaction:
            head = self.follower.head(transaction)
            last_load = transaction.last_load(head)
        settings = head.settings.model_dump()
        return LoadState(version=head.seen_version, settings=settings, last_load=last_load)

    def note_load(self, load: LastLoad) -> LoadState:
        with self._store.write() as transaction:
            transaction.note_load(self.follower.head(transaction), load)
        return self.load_state()
