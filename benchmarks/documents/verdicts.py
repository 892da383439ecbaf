"""Verdicts beside people's labels, with likeness alone and BM25 for comparison."""

import gzip
import json
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import enfold
from benchmarks.corpora import FOLDER
from benchmarks.documents import tasks
from benchmarks.documents.quality import bm25_scores, indexed
from benchmarks.documents.tasks import Task
from enfold.engine.kinds.documents.query import COVERS
from enfold.engine.verdicts.documents import fetched
from enfold.engine.verdicts.evidence import premise_of
from enfold.schema.collections import DEFAULT_JUDGE_MODEL

VERDICTS = ("met", "contradicted", "not_stated")
NAMES = ("Python", "Spark", "AWS", "SQL", "Tableau", "Scala", "Excel", "Java")
PEER_SENTENCES = 5


class Labelled(NamedTuple):
    name: str
    texts: dict[str, str]
    labels: dict[str, dict[str, str]]  # for each point, the verdict of some documents


def _of_rows(name: str, rows: Sequence[Mapping[str, Any]]) -> Labelled:
    labelled = Labelled(name, {}, {})
    for row in rows:
        for verdict in VERDICTS:
            for text in row[verdict]:
                labelled.texts[id := str(len(labelled.texts))] = text
                labelled.labels.setdefault(row["point"], {})[id] = verdict
    return labelled


def short_cases() -> Iterator[Labelled]:
    if (given := FOLDER.parent / "cases/points.json").exists():
        yield _of_rows("cases", json.loads(given.read_bytes())["points"])
    own = json.loads(Path(__file__).with_name("points.json").read_bytes())
    yield from (_of_rows(name, own[name]) for name in ("seen", "unseen"))


def contracts() -> Labelled:
    with gzip.open(FOLDER / "contracts/contracts.json.gz") as file:
        given = json.load(file)
    texts = {document["id"]: document["text"] for document in given["documents"]}
    labels = {
        one["point"]: dict.fromkeys(texts, "not_stated")
        | {id: verdict for verdict in VERDICTS[:2] for id in one[verdict]}
        for one in given["points"]
    }
    return Labelled("contracts", texts, labels)


def cited_abstracts(task: Task) -> Labelled:
    labels = {one.points[0]: one.verdicts for one in task.queries if one.verdicts}
    return Labelled(task.name, task.texts, labels)


def points_of_right_adverts(task: Task) -> Labelled:
    labels: dict[str, dict[str, str]] = {}
    for query in task.queries:
        for point in query.points:
            labels.setdefault(point, {}).update(dict.fromkeys(query.right, "met"))
    return Labelled(task.name, task.texts, labels)


def _collection(db: enfold.Database, name: str, texts: dict[str, str]) -> enfold.Collection:
    return indexed(db, Task(name, texts, [], "nDCG@10"), "phrases")


def _share(flags: Sequence[bool]) -> str:
    return f"{np.mean(flags):.3f}" if len(flags) else "  -  "


def _report(name: str, method: str, true: Sequence[str], given: Sequence[str]) -> None:
    right, said = np.array(true), np.array(given)
    is_met, says_met = right == "met", said == "met"
    print(
        f"{name:14}{method:10}{len(true):5} pairs: right on met {_share(is_met == says_met)}, "
        f"precision {_share(is_met[says_met])}, recall {_share(says_met[is_met])}, opposites "
        f"{says_met[right == 'contradicted'].sum()} of {(right == 'contradicted').sum()}, "
        f"all three {_share(right == said)}",
        flush=True,
    )


def measure(db: enfold.Database, labelled: Labelled) -> None:
    """Likeness takes a cosine of 0.5 for met. BM25 takes any score above the point's median."""
    collection, places = (
        _collection(db, *labelled[:2]),
        {id: at for at, id in enumerate(labelled.texts)},
    )
    scores = bm25_scores(list(labelled.texts.values()), list(labelled.labels))
    true, given = list[str](), {"verdicts": list[str](), "likeness": [], "BM25": []}
    for (point, labels), of_point in zip(labelled.labels.items(), scores, strict=True):
        chosen = {"id": {"in": list(labels)}}
        rows = {row.id: row.points[0] for row in collection.iter_review([point], filter=chosen)}
        near = {
            hit.id: hit.distance for hit in collection.iter_hits([point], filter=chosen, judge=0)
        }
        for id, verdict in labels.items():
            true.append(verdict)
            given["verdicts"].append(rows[id].verdict)
            given["likeness"].append("met" if 1 - near[id] >= COVERS else "not_stated")
            is_high = of_point[places[id]] > np.median(of_point)
            given["BM25"].append("met" if is_high else "not_stated")
    for method, said in given.items():
        _report(labelled.name, method, true, said)


def names(db: enfold.Database) -> None:
    """Beside the adverts that have the word in any letter case. Not all of those affirm it."""
    texts = tasks.whole_adverts()
    collection, ids = _collection(db, "whole-adverts", texts), np.array(list(texts))
    for name, scores in zip(NAMES, bm25_scores(list(texts.values()), NAMES), strict=True):
        word = re.compile(rf"(?i)(?<![a-z]){name}(?![a-z])")
        having = {id for id, text in texts.items() if word.search(text)}
        required = collection.iter_hits([{"value": name, "required": True}], judge=0)
        near = (hit for hit in collection.iter_hits([name], judge=0) if 1 - hit.distance >= COVERS)
        found = {"verdicts": {hit.id for hit in required}, "likeness": {hit.id for hit in near}}
        counts = (
            f"{method} {len(some & having)} and {len(some - having)} others"
            for method, some in (found | {"BM25": set(ids[scores > 0])}).items()
        )
        print(f"{name:8} is in {len(having):3} adverts: {', '.join(counts)}", flush=True)


def _peer_pairs(collection: enfold.Collection, points: list[str]) -> list[tuple[str, str]]:
    """The five sentences nearest to each point, in each of the 20 nearest documents."""
    snapshot, pairs = collection._backend.snapshot(), []
    nearest = {hit.id for hit in collection.search(points, judge=0, limit=20).hits}
    vectors = snapshot.kind.passage_vectors(points, "points")
    for seq, record, elements in snapshot.sets_after(0, snapshot.count):
        for document in fetched([seq], snapshot) if record.id in nearest else ():
            for point, vector in zip(points, vectors, strict=True):
                cosines = np.asarray(elements, float) @ vector
                ranked = sorted(document.sentences, key=lambda one: -cosines[one.passages].max())
                pairs += [(premise_of(one), point) for one in ranked[:PEER_SENTENCES]]
    return pairs


def speed(db: enfold.Database) -> None:
    """In turns, by the clock. The points must be new to the data folder, or nothing is judged."""
    from sentence_transformers import CrossEncoder

    collection = _collection(db, "whole-adverts", tasks.whole_adverts())
    peer, seconds = CrossEncoder(DEFAULT_JUDGE_MODEL, model_kwargs={"dtype": "float32"}), Counter()
    peer.predict(_peer_pairs(collection, ["loads the models"])[:2])
    collection.search(["loads the models"], judge=1)

    def timed(what: str, work: Any, *arguments: Any, times: int = 1, **options: Any) -> None:
        started = time.perf_counter()
        for _ in range(times):
            work(*arguments, **options)
        seconds[what] += (time.perf_counter() - started) / times

    for points in tasks.CHECKLISTS:
        timed("first search", collection.search, points)
        timed(
            "CrossEncoder", peer.predict, _peer_pairs(collection, points), show_progress_bar=False
        )
        for _ in range(10):
            timed("asked again", collection.search, points, times=2)
            timed("judge 0", collection.search, points, judge=0, times=2)
    for what, total in seconds.items():
        turns = len(tasks.CHECKLISTS) * (1 if what in ("first search", "CrossEncoder") else 10)
        print(f"{what:14}{1000 * total / turns:10,.1f} ms")
