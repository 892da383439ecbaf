"""What `min_recall` costs and saves on SIFT, and `closest` on documents as token embeddings."""

import csv
import tempfile
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

import enfold
from benchmarks.corpora import FOLDER, numbered, sift, subsets
from benchmarks.speed.report import timed
from benchmarks.speed.systems import Entry
from enfold.schema.arrays import Array
from enfold.schema.collections import DEFAULT_TEXT_MODEL

TOLERANCE = 0.2
EXCERPT_WORDS = 6


def _compare(
    search: Any, queries: list[Any], recalls: tuple[float, ...], truth: list[set[str]]
) -> None:
    systems = {str(asked): partial(search, min_recall=asked) for asked in recalls}
    replies = {name: [ask(query) for query in queries] for name, ask in systems.items()}
    seconds = timed({name: Entry(ask, np.asarray) for name, ask in systems.items()}, queries, 1)
    print("| asked | achieved | guarantee | mean | time saved |\n|---|---|---|---|---|")
    for name, answers in replies.items():
        found = [{hit.id for hit in reply.hits} for reply in answers]
        recall = sum(len(a & b) for a, b in zip(found, truth, strict=True)) / sum(map(len, truth))
        assert name != "1" or found == truth
        saved = 1 - seconds[name].mean() / seconds["1"].mean()
        mean = 1000 * seconds[name].mean()
        print(
            f"| {name} | {recall:.3f} | {answers[0].guarantee} | {mean:.1f} ms | {saved:.0%} |",
            flush=True,
        )


def _distances(query: Array, points: Array) -> Array:
    query = query.astype(np.float32).astype(np.float64)
    squared = (query**2).sum(axis=1)[:, None] + (points**2).sum(axis=1) - 2 * query @ points.T
    return np.sqrt(squared.clip(min=0))


def probing(db: enfold.Database) -> None:
    images = sift()
    collection = db.create_collection(
        "sift", kind="vector", max_distance=TOLERANCE, auto_train=False
    )
    collection.insert(numbered(images))
    collection.train()
    # Noise of length 0.17 or so: near the tolerance, where probing fewer cells loses most.
    queries = subsets(images, 300, (16, 16), noise=0.015)
    points = np.concatenate(images).astype(np.float64)
    starts = np.cumsum([0, *map(len, images[:-1])])
    nearest = (np.minimum.reduceat(_distances(query, points), starts, axis=1) for query in queries)
    truth = [
        set(map(str, np.flatnonzero(distances.max(axis=0) <= TOLERANCE))) for distances in nearest
    ]
    print(f"\nSIFT, 16 descriptors, max_distance {TOLERANCE}")
    _compare(
        partial(collection.search, one_to_one=False), queries, (1, 0.98, 0.95, 0.9, 0.5), truth
    )


def _token_vectors(texts: list[str]) -> list[Array]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_TEXT_MODEL)
    model = transformers.AutoModel.from_pretrained(DEFAULT_TEXT_MODEL)
    with torch.inference_mode():
        states = (model(**tokenizer(text, truncation=True, return_tensors="pt")) for text in texts)
        return [state.last_hidden_state[0, 1:-1].numpy() for state in states]


def excerpts(db: enfold.Database) -> None:
    with (FOLDER / "user_files/titles.csv").open(encoding="utf-8", newline="") as file:
        descriptions = [row["description"] for row in csv.DictReader(file)]
    descriptions = [
        text for text in dict.fromkeys(descriptions) if len(text.split()) > EXCERPT_WORDS
    ]
    documents = _token_vectors(descriptions)
    collection = db.create_collection("titles", kind="vector", metric="cosine", auto_train=False)
    collection.insert(numbered(documents))
    collection.train()
    rng = np.random.default_rng(0)
    sources = rng.choice(len(descriptions), 100, replace=False)
    texts = []
    for source in sources:
        words = descriptions[source].split()
        texts.append(
            " ".join(words[rng.integers(len(words) - EXCERPT_WORDS + 1) :][:EXCERPT_WORDS])
        )
    queries = _token_vectors(texts)

    points = np.concatenate(documents).astype(np.float64)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    starts = np.cumsum([0, *map(len, documents[:-1])])
    truth = []
    for query in queries:
        cosines = query / np.linalg.norm(query.astype(np.float64), axis=1, keepdims=True) @ points.T
        totals = (1 - np.maximum.reduceat(cosines, starts, axis=1)).sum(axis=0)
        truth.append(set(map(str, np.argsort(totals)[:5])))

    def finds(**options: Any) -> int:
        replies = (collection.search(query, limit=1, **options) for query in queries)
        return sum(
            [hit.id for hit in reply.hits] == [str(source)]
            for reply, source in zip(replies, sources, strict=True)
        )

    print(f"\n100 excerpts of {EXCERPT_WORDS} words against {len(documents):,} descriptions")
    print(f"source first: {finds()} at cosine 0.8; {finds(closest=True)} with closest; ", end="")
    print(f"{finds(closest=True, min_recall=0.8)} with closest and min_recall 0.8")
    _compare(
        partial(collection.search, closest=True, limit=5, one_to_one=False),
        queries,
        (1, 0.9, 0.7),
        truth,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, enfold.open(folder) as db:
        probing(db)
        excerpts(db)


if __name__ == "__main__":
    main()
