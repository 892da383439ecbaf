"""Embedding a collection's texts again, and replacing the stored vectors that differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from enfold.engine.collection import LocalCollection
from enfold.engine.kinds.documents.embedding import embed_documents
from enfold.engine.kinds.documents.passages import EmbeddedDocument, Passages, as_stored
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.engine.progress import Progress
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage import scans
from enfold.engine.storage.store import Store
from enfold.engine.writing.batch import Batch
from enfold.schema.arrays import Array

ROUNDING = 1e-4  # distance. Another batch or runtime moves a unit vector by about 1e-6.
MOST_TIPPED = 4


def _agree(stored: Array, fresh: Array) -> bool:
    if fresh.dtype == np.int8:  # Those last digits can tip the rounding of a few coordinates.
        gaps = np.abs(stored.astype(np.int16) - fresh)
        return bool(gaps.max(initial=0) <= 1 and gaps.sum(axis=1).max(initial=0) <= MOST_TIPPED)
    with np.errstate(all="ignore"):  # Damaged numbers may overflow. NaN agrees with nothing.
        return stored.shape == fresh.shape and bool(
            (np.linalg.norm(stored - fresh, axis=-1) <= ROUNDING).all()
        )


def _mend_terms(
    store: Store, collection: LocalCollection, was: Snapshot, model: TextModel, progress: Progress
) -> int:
    mended: dict[int, bytes] = {}
    for page in scans.term_pages(store, was.head):
        for row, vector in zip(page, model.embed([row.key for row in page])[0], strict=True):
            if not _agree(np.frombuffer(row.vector, "<f4"), vector):
                mended[row.term] = vector.astype("<f4").tobytes()
        progress("Embedding", page[-1].term + 1, was.head.term_count)
    if mended:
        with collection.follower.write() as (transaction, head):
            if head.generation != was.head.generation:
                raise scans.Reclaimed(f"{head.name} renumbered its terms meanwhile; try again")
            transaction.replace_vectors(head, mended)
            # A new version of the encoder makes every process drop its snapshot.
            transaction.add_encoder(head, transaction.encoder(head))
    return len(mended)


def _spans(passages: Passages) -> Array:
    """One number for each passage's start and end."""
    starts, ends = np.array([passages.starts, passages.ends], np.int64)
    return np.asarray(starts << 32 | ends)


def _is_wrong(row: Any, fresh: EmbeddedDocument) -> bool:
    """Only passages that both have are compared, since another release may cut elsewhere."""
    stored = Passages.read(row.spellings)
    vectors = np.frombuffer(row.elements, fresh.vectors.dtype).reshape(-1, fresh.vectors.shape[1])
    if len(vectors) != len(stored.starts):
        return True
    _, of_stored, of_fresh = np.intersect1d(
        _spans(stored), _spans(fresh.passages), return_indices=True
    )
    return not _agree(vectors[of_stored], fresh.vectors[of_fresh])


def _replace(collection: LocalCollection, wrong: Sequence[tuple[Any, EmbeddedDocument]]) -> None:
    """Keeps what was written since they were read: new metadata, a new text or a deletion."""
    with collection.follower.write() as (transaction, head):
        latest = transaction.get_sets(head, [row.set_id for row, _ in wrong])
        fresh = {
            row.set_id: document
            for row, document in wrong
            if row.set_id in latest and latest[row.set_id].spellings == row.spellings
        }
        if fresh:
            packer = collection.kind.packer(head.settings)
            packer.fill(*as_stored(list(fresh.values())))
            Batch([*fresh], [latest[id].metadata for id in fresh], packer).write(transaction, head)


def _mend_documents(
    store: Store, collection: LocalCollection, was: Snapshot, model: TextModel, progress: Progress
) -> int:
    done = mended = 0
    for page in scans.set_pages(store, was.head):
        texts = [Passages.read(row.spellings).text for row in page]
        pairs = zip(page, embed_documents(model, was.head.settings, texts), strict=True)
        if wrong := [pair for pair in pairs if _is_wrong(*pair)]:
            _replace(collection, wrong)
        done, mended = done + len(page), mended + len(wrong)
        progress("Embedding", done, was.count)
    return mended


def mend_vectors(
    store: Store, collection: LocalCollection, device: str, progress: Progress
) -> dict[str, int]:
    """Names and counts what was wrong. Writes may go on meanwhile."""
    was = collection.snapshot()
    if not was.head.settings.text_model:
        return {}
    model = TextModel.of(was.head.settings, was.head.model_digest, device)
    mend = _mend_documents if was.head.settings.kind == "document" else _mend_terms
    if not (count := mend(store, collection, was, model, progress)):
        return {}
    collection.tidy()
    return {f"{was.head.settings.holds} with wrong vectors": count}
