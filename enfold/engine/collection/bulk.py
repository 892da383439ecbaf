"""Writing more sets than fit in memory: a transaction a batch, and a segment for many batches."""

import time
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from enfold.engine.collection import LocalCollection
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.progress import Progress
from enfold.engine.segments.segment import MAX_BYTES, MAX_ROWS, Rows
from enfold.engine.segments.snapshot import Added
from enfold.engine.storage.store import Store
from enfold.engine.writing.batch import Batch
from enfold.engine.writing.unchanged import NothingChanged, stored_documents
from enfold.engine.writing.workers import Workers
from enfold.schema.arrays import Ragged, offsets_of
from enfold.schema.sets import InsertReply

LOADING_SECONDS = 24 * 3600  # for which terms wait for the sets of a load that was interrupted


class CleanSets(NamedTuple):
    """Sets that have passed every check that `insert` makes."""

    ids: Sequence[str]
    metadata: Sequence[str | None]  # JSON
    elements: Ragged  # vectors, or places in `spellings`
    spellings: Sequence[str]  # in the order of their first use
    are_texts: bool = False  # Each set is a whole text, which `embedded` has yet to cut.


class Prepared(NamedTuple):
    batch: Batch
    nbytes: int


def store_terms(
    collection: LocalCollection, spellings: Sequence[str], workers: Workers, progress: Progress
) -> None:
    """Stores new tokens or texts before their sets. Raises RefusedKey before storing any.

    A vector depends on its batch. Batches are cut from all the texts and committed whole, so a
    run that was interrupted, or that runs on a cluster, embeds the same batches.
    """
    vocabulary = collection.snapshot().kind.vocabulary
    spelling_of = vocabulary.first_spellings(spellings)
    keys, step = list(spelling_of), vocabulary.terms_per_batch
    cuts = (keys[at : at + step] for at in range(0, len(keys), step))
    batches = [
        new for cut in cuts if (new := [key for key in cut if key not in vocabulary.term_of])
    ]
    described = vocabulary.describe_in_bulk(batches, workers, progress) if batches else ()
    for batch, descriptions in zip(batches, described, strict=True):
        with collection.follower.write() as (transaction, head):
            transaction.update(head, loading_until=time.time() + LOADING_SECONDS)
            by_key = dict(zip(batch, descriptions, strict=True))
            vocabulary.store(transaction, head, by_key, spelling_of)


def _documents_of(sets: CleanSets) -> list[list[str]]:
    """Each is its text, and then `Document.dumped` if it is embedded already."""
    rows = map(sets.elements.row, range(sets.elements.rows))
    return [[sets.spellings[place] for place in row] for row in rows]


def embedded(kind: DocumentKind, dim: int | None, sets: CleanSets) -> CleanSets:
    """Needs no collection, so it may run on another machine."""
    return CleanSets(sets.ids, sets.metadata, *kind.embedded(_documents_of(sets), dim))


class BulkWriter:
    """Each batch is on disk when `write` returns, and any search finds it from then on."""

    def __init__(
        self,
        collection: LocalCollection,
        store: Store,
        overwrites: bool = True,
        resumes: bool = False,
        skips_unchanged: bool = False,
    ) -> None:
        """If it `resumes` a load, its first batch may be stored already."""
        self._overwrites, self._may_repeat = overwrites, resumes
        self._collection, self._for_sqlite = collection, store.is_local
        self._store, self._skips_unchanged = store, skips_unchanged
        self._settings = collection.snapshot().head.settings
        self._sets = self._bytes = 0  # that are not indexed yet
        self._added: dict[int, Rows] = {}  # by version: those of them that need not be read back
        self.version = 0  # of the last write

    def with_stored_vectors(self, sets: CleanSets) -> CleanSets:
        """Of documents. `embedded` then runs the model only for texts that have changed."""
        given = dict(zip(sets.ids, _documents_of(sets), strict=True))
        texts = {id: document[0] for id, document in given.items() if len(document) == 1}
        for id, held in stored_documents(self._store, self._collection.follower, texts).items():
            given[id].append(held.dumped())
        spellings = list(chain.from_iterable(given.values()))
        places = Ragged(offsets_of(list(map(len, given.values()))), np.arange(len(spellings)))
        return sets._replace(elements=places, spellings=spellings)

    def prepared(self, sets: CleanSets) -> Prepared:
        """Needs no transaction, so it may run beside the writing of an earlier batch."""
        packer = self._collection.kind.packer(self._settings)
        packer.fill(sets.elements, sets.spellings)
        nbytes = sets.elements.values.nbytes + sum(map(len, filter(None, sets.metadata)))
        batch = Batch(sets.ids, sets.metadata, packer)
        batch.warm(self._for_sqlite)
        return Prepared(batch, nbytes)

    def write(self, prepared: Prepared) -> InsertReply:
        batch, nbytes = prepared
        if self._sets + len(batch) > MAX_ROWS or self._bytes + nbytes > 0.75 * MAX_BYTES:
            self.index()
        may_repeat, self._may_repeat = self._may_repeat, False
        try:
            with self._collection.follower.write_unindexed() as (transaction, head):
                repeats = may_repeat and len(transaction.get_sets(head, batch.ids)) == len(batch)
                overwrites = self._overwrites or repeats
                reply = batch.write(transaction, head, overwrites, self._skips_unchanged)
                if not transaction.has_changes:
                    raise NothingChanged
                seqs = transaction.seq_span(head)
        except NothingChanged:
            return reply
        # New sets are numbered in their order, and another collection's may come between them.
        if len(seqs) == reply.inserted == len(batch):
            self._added[head.version] = batch.rows(seqs)
        self.version = head.version
        self._sets, self._bytes = self._sets + len(batch), self._bytes + nbytes
        return reply

    def index(self, before_training: bool = False) -> None:
        """Builds a segment of what was written, and moves it from memory to the cache.

        A first training encodes every set again, so before one the segment is left unencoded.
        """
        self._collection.follower.follow(self._take_added(before_training))
        if not before_training:
            self._collection.tidy()
        self._sets = self._bytes = 0

    def finish(self) -> None:
        """The sets are all stored, so a term that none holds may now be reclaimed."""
        with self._store.write() as transaction:
            transaction.update(self._collection.follower.head(transaction), loading_until=0)

    def _take_added(self, before_training: bool) -> Added | None:
        """None if any write is missing between the first and the last."""
        added, self._added = self._added, {}
        if not added or max(added) - min(added) >= len(added):
            return None
        return Added(min(added) - 1, max(added), Rows.merge(list(added.values())), before_training)
