"""Ranking beside one float32 product of the query with all the stored vectors."""

import csv
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import enfold
from benchmarks.corpora import FOLDER
from benchmarks.documents.quality import TOP, indexed
from benchmarks.documents.tasks import adverts
from benchmarks.vectors import EXCERPT_WORDS
from enfold.engine.kinds.documents.passages import EmbeddedDocument, Passages
from enfold.engine.kinds.terms.text_model import load_embedder
from enfold.engine.kinds.vectors.shortlists import LEAST_SEARCHES
from enfold.schema.arrays import Array, Ragged
from enfold.schema.collections import DEFAULT_TEXT_MODEL

TIMED = 40  # queries
NOISE = 0.5  # the length of the random vector that is added to each copy of a unit vector
SENTENCES = 10  # of a grown document
DOCUMENTS_PER_INSERT = 500


def _stored(collection: enfold.Collection) -> tuple[list[str], Ragged]:
    segments = [part.segment for part in collection._backend.snapshot().parts]
    ids = [segment.record(row).id for segment in segments for row in range(len(segment.seq))]
    sets = Ragged.join([segment.rows.elements for segment in segments])
    sets = sets._replace(values=sets.values.astype(np.float32, copy=False))
    for start in range(0, len(sets.values), 1 << 16):
        some = sets.values[start : start + (1 << 16)]
        some /= np.linalg.norm(some, axis=1, keepdims=True)
    return ids, sets


@threadpool_limits.wrap(limits=1)
def _race(
    collection: enfold.Collection, queries: Sequence[Array], recalls: Sequence[float], **fixed: Any
) -> None:
    """In turns, on one thread each, by processor time. The product also gives the true hits."""
    ids, sets = _stored(collection)
    print(f"{collection.name}: {len(sets.values):,} vectors in {sets.rows:,} sets", flush=True)
    for min_recall in recalls:  # builds what the searches keep, and lets `min_recall` learn
        started = time.thread_time()
        for query in queries[: LEAST_SEARCHES if min_recall < 1 else 1]:
            collection.search(query, min_recall=min_recall, **fixed)
        print(f"  warming up for min_recall {min_recall}: {time.thread_time() - started:.1f} s")
    seconds, found = np.zeros((TIMED, 1 + len(recalls))), np.zeros((TIMED, 1 + len(recalls)))
    for turn, query in enumerate(queries[LEAST_SEARCHES:][:TIMED]):
        started = time.thread_time()
        products = sets.values @ query.T
        seconds[turn, 0] = time.thread_time() - started
        totals = np.maximum.reduceat(products, sets.offsets[:-1]).sum(axis=1)
        # float32 cannot order sets that are closer than this.
        right = {ids[row] for row in np.flatnonzero(totals >= np.sort(totals)[-TOP] - 1e-5)}
        for column, min_recall in enumerate(recalls, 1):
            started = time.thread_time()
            hits = collection.search(query, min_recall=min_recall, **fixed).hits
            seconds[turn, column] = time.thread_time() - started
            found[turn, column] = len(right & {hit.id for hit in hits}) / TOP
    product, *searches = 1000 * seconds.mean(axis=0)
    print(f"  NumPy product   {product:7.1f} ms")
    for min_recall, mean, recall in zip(recalls, searches, found.mean(axis=0)[1:], strict=True):
        print(
            f"  min_recall {min_recall:<5}{mean:7.1f} ms, {product / mean:.1f}× as fast, "
            f"recall {recall:.3f}",
            flush=True,
        )
        assert min_recall < 1 or recall == 1, "an exact search missed a hit"


def _trained(collection: enfold.Collection) -> None:
    if not collection.info().encoder.trained:
        started = time.thread_time()
        width = collection.train().encoder.width
        print(f"{collection.name}: trained {width} cells in {time.thread_time() - started:.1f} s")


def _token_vectors(texts: list[str]) -> list[Array]:
    embedder = load_embedder(DEFAULT_TEXT_MODEL, "auto")
    offsets = embedder.runner.encode(texts, 256, with_offsets=True).offsets
    spans = [of_text[1:-1] for of_text in offsets]
    return [vectors[1:] for vectors in embedder.embed_with_spans(texts, spans, lambda done: None)]


def titles(db: enfold.Database, most: int | None) -> None:
    """Sets of vectors: a description's tokens, searched with those of an excerpt."""
    with (FOLDER / "user_files/titles.csv").open(encoding="utf-8", newline="") as file:
        distinct = dict.fromkeys(row["description"] for row in csv.DictReader(file))
    texts = [text for text in distinct if len(text.split()) > EXCERPT_WORDS][:most]
    collection = db.create_collection(
        f"titles-{len(texts)}", kind="vector", metric="cosine", auto_train=False
    )
    if not collection.info().count:
        sets = enumerate(_token_vectors(texts))
        collection.insert({"id": id, "elements": vectors} for id, vectors in sets)
    _trained(collection)
    rng, excerpts = np.random.default_rng(0), []
    for source in rng.choice(len(texts), LEAST_SEARCHES + TIMED, replace=False):
        words = texts[source].split()
        start = rng.integers(len(words) - EXCERPT_WORDS + 1)
        excerpts.append(" ".join(words[start : start + EXCERPT_WORDS]))
    _race(collection, _token_vectors(excerpts), [1], closest=True, one_to_one=False)


def _sentences(collection: enfold.Collection) -> list[EmbeddedDocument]:
    """Each distinct one, with its phrases."""
    found: dict[str, EmbeddedDocument] = {}
    for part in collection._backend.snapshot().parts:
        for row in range(len(part.segment.seq)):
            whole = Passages.read(part.segment.record(row).spellings)
            around = np.array(list(map(whole.around, range(len(whole.starts)))))
            spans = np.array([whole.starts, whole.ends])
            for first in np.unique(around):
                starts, ends = (spans[:, around == first] - whole.starts[first]).tolist()
                vectors = part.segment.rows.elements.row(row)[around == first]
                found[whole.at(first)] = EmbeddedDocument(
                    Passages(whole.at(first), starts, ends), vectors
                )
    return list(found.values())


def _grown(sentences: Sequence[EmbeddedDocument], passages: int) -> Iterator[EmbeddedDocument]:
    rng = np.random.default_rng(0)
    while passages > 0:
        chosen = [sentences[place] for place in rng.choice(len(sentences), SENTENCES)]
        text, starts, ends = "", list[int](), list[int]()
        for sentence, _ in chosen:
            starts += [len(text) + start for start in sentence.starts]
            ends += [len(text) + end for end in sentence.ends]
            text += f"{sentence.text}\n\n"
        vectors = np.concatenate([sentence.vectors for sentence in chosen], dtype=np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors += NOISE / vectors.shape[1] ** 0.5 * rng.standard_normal(vectors.shape, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        passages -= len(vectors)
        yield EmbeddedDocument(Passages(text, starts, ends), vectors)


def million(db: enfold.Database) -> None:
    """Documents of random sentences of the adverts, with noise added to every passage's vector."""
    task = adverts()
    collection = db.create_collection("million", kind="document", auto_train=False)
    if not collection.info().count:
        grown = enumerate(_grown(_sentences(indexed(db, task, "phrases")), 1_000_000))
        while some := list(islice(grown, DOCUMENTS_PER_INSERT)):
            collection.insert({"id": id, "text": document} for id, document in some)
        collection._backend.tidy()
    embedder = load_embedder(DEFAULT_TEXT_MODEL, "auto")
    queries = [embedder.embed(query.points)[0] for query in task.queries[: LEAST_SEARCHES + TIMED]]
    _race(collection, queries, [1, 0.95])
