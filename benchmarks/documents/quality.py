"""How well each method ranks a task's documents."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import bm25s
import numpy as np

import enfold
from benchmarks.documents.tasks import Task
from enfold.engine.kinds.terms.text_model import load_embedder
from enfold.schema.arrays import Array
from enfold.schema.collections import DEFAULT_TEXT_MODEL

Rankings = list[list[str]]
TOP = 10


def kept(path: Path, compute: Callable[[], Array]) -> Array:
    """Embedding takes most of the time, so a second run in the same folder does none."""
    if not path.exists():
        np.save(path, compute())
    return np.asarray(np.load(path))


def indexed(db: enfold.Database, task: Task, split: str) -> enfold.Collection:
    collection = db.create_collection(
        f"{task.name}-{split}", kind="document", split=split, auto_train=False
    )
    if not collection.info().count:
        collection.insert(
            {"id": id, "text": text, "metadata": {"id": id}} for id, text in task.texts.items()
        )
    return collection


def searched(collection: enfold.Collection, points: list[str], **options: Any) -> list[enfold.Hit]:
    """The first page, however long judging takes."""
    return list(islice(collection.iter_hits(points, page_size=TOP, **options), TOP))


def by_enfold(db: enfold.Database, task: Task, split: str, **options: Any) -> Rankings:
    collection = indexed(db, task, split)
    return [[hit.id for hit in searched(collection, one.points, **options)] for one in task.queries]


def _as_one_text(task: Task) -> list[str]:
    return [", ".join(query.points) for query in task.queries]


def bm25_scores(texts: Sequence[str], queries: Sequence[str]) -> Array:
    """[queries, texts], with English stop words and stemming."""
    from Stemmer import Stemmer

    def words(some: Sequence[str]) -> Any:
        options = {"stopwords": "en", "return_ids": False, "show_progress": False}
        return bm25s.tokenize(list(some), stemmer=Stemmer("english"), **options)

    index = bm25s.BM25()
    index.index(words(texts), show_progress=False)
    known = map(index.get_tokens_ids, words(queries))
    return np.array([index.get_scores_from_ids(ids) for ids in known])


def by_bm25(task: Task) -> Rankings:
    scores = bm25_scores(list(task.texts.values()), _as_one_text(task))
    return list(np.array(list(task.texts))[np.argsort(-scores, kind="stable")[:, :TOP]].tolist())


def _whole(texts: Sequence[str]) -> Array:
    """A text is cut where the model stops reading, as sentence-transformers cuts it."""
    embedder = load_embedder(DEFAULT_TEXT_MODEL, "auto")
    return np.concatenate(embedder.embed_with_spans(texts, [()] * len(texts), lambda done: None))


def by_one_vector(task: Task, folder: Path) -> Rankings:
    stored = kept(folder / f"{task.name}.npy", lambda: _whole(list(task.texts.values())))
    places = np.argsort(-_whole(_as_one_text(task)) @ stored.T, kind="stable")[:, :TOP]
    return list(np.array(list(task.texts))[places].tolist())


def _scores(task: Task, rankings: Rankings) -> Iterator[float]:
    gains = 1 / np.log2(np.arange(2, TOP + 2))
    for query, ranking in zip(task.queries, rankings, strict=True):
        is_right = np.array([id in query.right for id in ranking])
        if task.measure == "recall@2":
            yield is_right[:2].sum() / len(query.right)
        else:
            yield gains[: len(ranking)] @ is_right / gains[: len(query.right)].sum()


def report(task: Task, method: str, rankings: Rankings) -> None:
    scores = np.array(list(_scores(task, rankings)))
    error = scores.std() / np.sqrt(len(scores))
    print(
        f"{task.name:14}{len(scores):5} queries  {task.measure:10}{method:28}"
        f"{scores.mean():.3f} ± {error:.3f}"
        f"   even queries {scores[::2].mean():.3f}, odd {scores[1::2].mean():.3f}",
        flush=True,
    )
