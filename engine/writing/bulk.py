"""Writing more sets than fit in memory: a transaction a batch, and a segment for many batches."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from enfold.engine.collection import Collection
from enfold.engine.kinds.terms.texts import TextKind, text_columns
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.progress import Progress, silent
from enfold.engine.segments.segment import MAX_BYTES, MAX_ROWS, Rows
from enfold.engine.segments.snapshot import Added
from enfold.engine.storage.store import Store
from enfold.engine.writing.batch import CheckedBatch, in_request
from enfold.engine.writing.workers import Workers
from enfold.schema.arrays import Ragged
from enfold.schema.sets import InsertReply

TEXTS_PER_BATCH, TOKENS_PER_BATCH = 2048, 1 << 16


class CleanSets(NamedTuple):
    """Sets that have passed every check that `insert` makes."""

    ids: Sequence[str]
    metadata: Sequence[str | None]  # JSON
    elements: Ragged  # vectors, or places in `spellings`
    spellings: Sequence[str]  # in the order of their first use


class Prepared(NamedTuple):
    batch: CheckedBatch
    nbytes: int


def _embedded(
    kind: TextKind, batches: list[list[str]], workers: Workers, progress: Progress
) -> Iterator[list[dict[str, Any]]]:
    for batch in batches:
        kind.model.check(batch)
    done, total = 0, sum(map(len, batches))
    progress("Embedding", 0, total)
    for embedded in workers.map(kind.model.embed, batches, "device"):
        columns = list(map(text_columns, *embedded))
        yield columns
        done += len(columns)
        progress("Embedding", done, total)


def store_terms(
    collection: Collection, spellings: Sequence[str], workers: Workers, progress: Progress
) -> None:
    """Stores new tokens or texts ahead of their sets. Raises RefusedKey before storing any.

    A vector depends on its batch. Batches are cut from all the texts and committed whole, so a
    run that was interrupted, or that runs on a cluster, embeds the same batches.
    """
    kind = collection.kind
    if not isinstance(kind, TokenKind):
        return
    collection.snapshot()
    vocabulary, spelling_of = kind.vocabulary, dict[str, str]()
    for spelling in spellings:
        spelling_of.setdefault(vocabulary.key(spelling), spelling)
    keys, step = (
        list(spelling_of),
        TEXTS_PER_BATCH if isinstance(kind, TextKind) else TOKENS_PER_BATCH,
    )
    cuts = (keys[at : at + step] for at in range(0, len(keys), step))
    batches = [
        new for cut in cuts if (new := [key for key in cut if key not in vocabulary.term_of])
    ]
    further: Iterable[list[dict[str, Any]]] = ([{}] * len(batch) for batch in batches)
    if batches and isinstance(kind, TextKind):
        further = _embedded(kind, batches, workers, progress)
    for batch, columns in zip(batches, further, strict=True):
        with collection.follower.write() as (transaction, head):
            vocabulary.follow(transaction, head)
            rows = [
                {"key": key, "spelling": spelling_of[key]} | own
                for key, own in zip(batch, columns, strict=True)
                if key not in vocabulary.term_of
            ]
            transaction.add_terms(head, rows)


class BulkWriter:
    """Each batch is on disk when `write` returns, and any search finds it from then on."""

    def __init__(self, collection: Collection, store: Store) -> None:
        self._collection, self._for_sqlite = collection, store.is_local
        self._settings = collection.snapshot().head.settings
        self._sets = self._bytes = 0  # that are not indexed yet
        self._added: dict[int, Rows] = {}  # by version: those of them that need not be read back
        self.version = 0  # of the last write

    def prepared(self, sets: CleanSets) -> Prepared:
        """Needs no transaction, so it may run beside the writing of an earlier batch."""
        packer = self._collection.kind.packer(self._settings)
        packer.fill(sets.elements, sets.spellings)
        packer.prepare(in_request, silent)
        nbytes = sets.elements.values.nbytes + sum(map(len, filter(None, sets.metadata)))
        batch = CheckedBatch(sets.ids, sets.metadata, packer, silent)
        batch.pack_ahead(self._for_sqlite)
        return Prepared(batch, nbytes)

    def write(self, prepared: Prepared) -> InsertReply:
        batch, nbytes = prepared
        if self._sets + len(batch) > MAX_ROWS or self._bytes + nbytes > 0.75 * MAX_BYTES:
            self.index()
        with self._collection.follower.write_unindexed() as (transaction, head):
            reply = batch.write(transaction, head)
            seqs = transaction.seq_span(head)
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

    def _take_added(self, before_training: bool) -> Added | None:
        """None if any write is missing between the first and the last."""
        added, self._added = self._added, {}
        if not added or max(added) - min(added) >= len(added):
            return None
        return Added(min(added) - 1, max(added), Rows.merge(list(added.values())), before_training)
