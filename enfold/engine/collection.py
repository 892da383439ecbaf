"""All that can be done with one collection."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from enfold.engine import budget, forks, replies
from enfold.engine.comparing import compare
from enfold.engine.config import Config
from enfold.engine.kinds.base import Kind, Packer, Where
from enfold.engine.kinds.generations import Generations
from enfold.engine.kinds.terms.text_model import ModelIdentity
from enfold.engine.matching.lexicons import NO_LEXICON, CustomLexicon
from enfold.engine.metadata.plain import satisfies
from enfold.engine.overlap import embed_overlap
from enfold.engine.progress import Progress, silent
from enfold.engine.saved.searches import Percolator, checked_body, id_before, page_of, shown_search
from enfold.engine.search.reply.cursors import Cursor, read_cursor, write_cursor
from enfold.engine.search.reply.warnings import unknown_fields
from enfold.engine.search.run import Trace
from enfold.engine.search.sweep import Sweep
from enfold.engine.segments.follower import Follower
from enfold.engine.segments.reclaiming import reclaim
from enfold.engine.segments.segment import Record
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head, Transaction, no_such_collection
from enfold.engine.swaps import across_swaps
from enfold.engine.training.drift import Drift, record_training
from enfold.engine.upkeep import Upkeep
from enfold.engine.writing.batch import Batch, checked_batch, in_request
from enfold.engine.writing.deletions import Doomed
from enfold.engine.writing.edits import edited_batch
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.changes import SetEdit, UpdateReply, checked_edits
from enfold.schema.collections import CollectionInfo, ElementList, Rules, TrainingReport
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.errors import Conflict, InvalidInput, NotFound, Unavailable
from enfold.schema.filters import fields_in
from enfold.schema.lexicons import Lexicon, LexiconInfo
from enfold.schema.overlap import OverlapReply, OverlapRequest
from enfold.schema.saved import MatchedSearch, MatchReply, MatchRequest, SavedSearch, SearchPage
from enfold.schema.sets import (
    ElementsRequest,
    EmbedReply,
    InsertReply,
    ListRequest,
    SetPage,
    StoredSet,
)

TRAIN_FROM = 256  # sets
RETRAIN_AT_GROWTH = 4
QUIET_SECONDS = 2.0  # without a write, so that training does not chase a bulk load
RECLAIM_SECONDS = 1.0  # between two looks at what can be reclaimed
MAX_EMBEDDED_NUMBERS = 1 << 24


class LocalCollection:
    follower_type: Callable[[Store, Head, Generations, Path], Follower] = Follower

    def __init__(
        self,
        store: Store,
        head: Head,
        kinds: Generations,
        folder: Path,
        config: Config,
        upkeep: tuple[Upkeep, Upkeep],
        by_name: Callable[[str], "LocalCollection"],
    ) -> None:
        self.id, self.name, self._kinds = head.id, head.name, kinds
        self._new_follower = partial(self.follower_type, store, head, kinds, folder)
        self._follower = self._new_follower()
        self._drift = Drift(store)
        self._percolator = Percolator(store, kinds.make)
        self._store, self._config = store, config
        self._compactor, self._trainer = upkeep
        self._training = threading.Lock()
        self._by_name = by_name
        self._may_have_waste, self._next_reclaim = False, 0.0

    @property
    def kind(self) -> Kind:
        """For a write. Whatever reads a snapshot uses `snapshot.kind`, which may be older."""
        return self._kinds.newest

    @property
    def follower(self) -> Follower:
        """A new one takes over when a file has changed under the old one's segments."""
        if not self._follower.cache.is_intact():
            self._follower = self._new_follower()
        return self._follower

    def successor(self) -> "LocalCollection | None":
        """The other collection that now has this one's name. Raises `NotFound` if none has it."""
        named = self._by_name(self.name)
        return None if named.id == self.id else named

    def snapshot(self, version: int | None = None) -> Snapshot:
        """One that holds every acknowledged write. `version` saves asking the database."""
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
        """From SQL. The same weights under a new version make every process drop what it holds."""
        follower = self.follower
        with self._store.read() as transaction:
            head = follower.head(transaction)
            kind = follower.kind_at(transaction, head)
            weights = transaction.encoder(head)
            empty = Snapshot(head, kind, kind.coder(weights), weights.trained)
            fresh = empty.advanced(transaction, head)
        with follower.swap(fresh) as (transaction, now):
            if now.encoder_version != head.encoder_version:
                raise Conflict(f"{head.name} was retrained during the repair; check it again")
            transaction.add_encoder(now, weights)

    def _after_write(self, removed: int) -> None:
        """`removed` sets were deleted or replaced."""
        self._compactor.request(self.tidy)
        if removed:
            self.reclaim_soon()

    def reclaim_soon(self) -> None:
        self._may_have_waste = True
        self._compactor.request(self.reclaim, self._next_reclaim - time.monotonic())

    def reclaim(self) -> None:
        """Does nothing unless this process has removed sets since the last time."""
        if self._may_have_waste:
            self._may_have_waste, self._next_reclaim = False, time.monotonic() + RECLAIM_SECONDS
            try:
                reclaim(self._store, self.follower)
            except (Conflict, Unavailable):
                self._next_reclaim += 10 * RECLAIM_SECONDS
                self.reclaim_soon()

    @across_swaps
    def describe(self) -> CollectionInfo:
        snapshot = self.snapshot()
        state = {"name": self.name, "count": snapshot.count, "encoder": snapshot.encoder}
        if recorded := snapshot.head.model_digest:
            state["text_commit"] = ModelIdentity.read(recorded).commit
        return CollectionInfo.model_validate(snapshot.head.settings.model_dump() | state)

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

    def lexicon(self) -> Lexicon:
        return Lexicon.model_construct(concepts=list(self.snapshot().lexicon.concepts))

    def delete_lexicon(self) -> bool:
        """Whether there was one."""
        with self.follower.write() as (transaction, head):
            transaction.put_lexicon(head, NO_LEXICON)
        return bool(head.lexicon_digest)

    def insert(
        self, sets: Iterable[Any], where: Where = in_request, progress: Progress = silent
    ) -> InsertReply:
        # An iterator cannot be read again for a collection that is swapped in meanwhile.
        insert = (
            across_swaps(LocalCollection._insert)
            if isinstance(sets, list)
            else LocalCollection._insert
        )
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

    def train_soon(self) -> None:
        self._trainer.request(self._train_if_outgrown, QUIET_SECONDS)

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
        snapshot = self.snapshot()
        # Under `ne` or `$not`, a misspelt field would delete every set.
        if snapshot.count and satisfies({}, conditions):
            for unknown in unknown_fields(dict.fromkeys(fields_in(conditions), "filter"), snapshot):
                raise InvalidInput(f"{unknown.message}. Nothing was deleted")
        doomed = Doomed(snapshot, conditions)
        with self.follower.write() as (transaction, head):
            deleted = transaction.delete_sets(head, doomed.ids(transaction, head))
        self._after_write(deleted)
        return deleted

    def delete_one(self, id: str) -> None:
        if not self.delete([id]):
            raise self._no_such_set(id)

    def _no_such_set(self, id: str) -> NotFound:
        return NotFound(f"id: {self.name} has no set {shown(id)}")

    @staticmethod
    def _stored(kind: Kind, record: Record, elements: Array) -> StoredSet:
        id, metadata, spellings = record
        replies.make_room(1)
        shown_elements = replies.elements_of(kind, elements, spellings)
        fields = replies.metadata_of(metadata or "{}")
        text = kind.whole_texts.text_of(spellings) if kind.whole_texts else None
        replies.make_room(0, characters=len(text or ""))
        return StoredSet(id=id, elements=shown_elements, metadata=fields, text=text)

    def _shown(self, kind: Kind, rows: Mapping[str, Any], head: Head) -> dict[str, StoredSet]:
        """Of what `Transaction.get_sets` gave."""
        return {
            id: self._stored(
                kind,
                Record(id, row.metadata or "", row.spellings or ""),
                kind.unpack([row.elements], head.settings).values,
            )
            for id, row in rows.items()
        }

    @across_swaps
    def get(self, id: str) -> StoredSet:
        with self._store.read() as transaction:
            head = self.follower.head(transaction)
            if not (rows := transaction.get_sets(head, [id])):
                raise self._no_such_set(id)
            kind = self.follower.kind_at(transaction, head)
        return self._shown(kind, rows, head)[id]

    @across_swaps
    def list_sets(self, request: ListRequest) -> SetPage:
        snapshot = self.snapshot()
        question = (snapshot.head.uid, "sets")
        after = 0 if request.cursor is None else read_cursor(question, request.cursor).seq
        found = snapshot.sets_after(after, request.limit + 1)
        page = found[: request.limit]
        sets = [self._stored(snapshot.kind, record, elements) for _, record, elements in page]
        if len(found) == len(page):
            return SetPage(sets=sets, next_cursor=None)
        last = Cursor(missing=0, matched=0, distance=0, seq=page[-1].seq, anchor=[])
        return SetPage(sets=sets, next_cursor=write_cursor(question, last))

    @across_swaps
    def compare(self, request: CompareRequest) -> Comparison:
        return compare(request, self.snapshot())

    def list_elements(self, request: ElementsRequest) -> ElementList:
        snapshot = self.snapshot()
        try:
            return ElementList(
                elements=snapshot.kind.like(request.like, request.limit, snapshot.frequencies)
            )
        except InvalidInput:
            raise
        except ValueError as error:
            raise InvalidInput(f"like: {error}") from None

    @across_swaps
    def embed(self, sets: Sequence[Any]) -> EmbedReply:
        snapshot = self.snapshot()
        if len(sets) > (most := MAX_EMBEDDED_NUMBERS // snapshot.coder.encoder.width):
            raise InvalidInput(f"sets: at this width, embed at most {most:,} at a time")
        codes = snapshot.coder.embed(sets, snapshot.head.settings).dense() if sets else ()
        embeddings = [code.tolist() for code in codes]
        return EmbedReply.model_construct(embeddings=embeddings, encoder=snapshot.encoder)

    @across_swaps
    def embed_overlap(self, request: OverlapRequest) -> OverlapReply:
        snapshot = self.snapshot()
        return embed_overlap(request, snapshot.head, snapshot.kind)

    @across_swaps
    def save_search(self, id: str, fields: Mapping[str, Any]) -> SavedSearch:
        with forks.busy, budget.limited(self._config.search_seconds):
            body = checked_body(fields, self.snapshot())
        with self.follower.write() as (transaction, head):
            transaction.searches(head).put({id: body}, head.version)
        return shown_search(id, body)

    def _no_such_search(self, id: str) -> NotFound:
        return NotFound(f"id: {self.name} has no saved search {shown(id)}")

    @across_swaps
    def get_search(self, id: str) -> SavedSearch:
        with self._store.read() as transaction:
            body = transaction.searches(self.follower.head(transaction)).get(id)
        if body is None:
            raise self._no_such_search(id)
        return shown_search(id, body)

    @across_swaps
    def delete_search(self, id: str) -> None:
        with self.follower.write() as (transaction, head):
            if not transaction.searches(head).delete(id, head.version):
                raise self._no_such_search(id)

    @across_swaps
    def list_searches(self, request: ListRequest) -> SearchPage:
        with self._store.read() as transaction:
            rows = transaction.searches(self.follower.head(transaction))
            return page_of(rows.page(id_before(request.cursor), request.limit + 1), request.limit)

    def search_bodies(self) -> dict[str, str]:
        """Of all the saved searches at one moment, by id."""
        with self._store.read() as transaction:
            return transaction.searches(self.follower.head(transaction)).saved_since(0)

    @across_swaps
    def match(self, request: MatchRequest) -> MatchReply:
        snapshot = self.snapshot()
        with forks.busy, budget.limited(self._config.search_seconds):
            found = self._percolator.match(request, snapshot)
        return MatchReply(searches=[MatchedSearch(id=id) for id in found])

    def train(self, progress: Progress = silent, weights: bytes | None = None) -> TrainingReport:
        from enfold.engine.training.run import retrain

        with self._training:
            report = retrain(self._store, self.follower, self._config, progress, weights)
            record_training(self._store, self.snapshot().head, report)
            return report

    @property
    def outgrown(self) -> bool:
        snapshot = self.snapshot()
        enough = max(TRAIN_FROM, RETRAIN_AT_GROWTH * snapshot.head.trained_on)
        crowded = snapshot.count > 0 and snapshot.unowned_terms > snapshot.head.term_count // 8
        return snapshot.head.settings.auto_train and (snapshot.count >= enough or crowded)

    def _train_if_outgrown(self) -> None:
        if self.outgrown and not self._training.locked():
            self.train(self._trainer.checkpoint)

    def watch(self, trace: Trace | Sweep) -> None:
        if self._drift.note(trace) and trace.snapshot.head.settings.auto_train:
            self._trainer.request(self._train_if_drifted)

    def _train_if_drifted(self) -> None:
        snapshot = self.snapshot()
        if self._drift.has_drifted(snapshot.head, snapshot.count) and not self._training.locked():
            self.train(self._trainer.checkpoint)
