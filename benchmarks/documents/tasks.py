"""The labelled collections, as raw text."""

import ast
import csv
import gzip
import io
import json
import random
import re
import zipfile
from typing import Any, Literal, NamedTuple

from benchmarks.corpora import FOLDER

DOCUMENTS = FOLDER / "documents"
CHECKLISTS = (
    ["visa sponsorship available", "working from home", "5+ years of experience"],
    ["health insurance", "leads a team", "no travel required"],
    ["Python", "a degree in statistics", "presents results to clients"],
)


class Asked(NamedTuple):
    points: list[str]
    right: set[str]
    verdicts: dict[str, str] | None = None  # of the right ones, if they are labelled


class Task(NamedTuple):
    name: str
    texts: dict[str, str]  # by id
    queries: list[Asked]
    measure: Literal["nDCG@10", "recall@2"]
    splits: tuple[str, ...] = ("phrases",)


def adverts() -> Task:
    with gzip.open(DOCUMENTS / "adverts.json.gz") as file:
        given = json.load(file)
    texts = {document["id"]: document["text"] for document in given["documents"]}
    queries = [Asked(query["points"], set(query["right"])) for query in given["queries"]]
    return Task("adverts", texts, queries, "nDCG@10", ("phrases", "sentences"))


def whole_adverts() -> dict[str, str]:
    with gzip.open(DOCUMENTS / "whole-adverts.json.gz") as file:
        return {advert["id"]: advert["text"] for advert in json.load(file)}


def limit() -> Task:
    def lines(name: str) -> list[dict[str, Any]]:
        text = (DOCUMENTS / "limit-small" / f"{name}.jsonl").read_text(encoding="utf-8")
        return list(map(json.loads, text.splitlines()))

    queries = {query["_id"]: Asked([query["text"]], set()) for query in lines("queries")}
    for label in lines("qrels"):
        queries[label["query-id"]].right.add(label["corpus-id"])
    texts = {document["_id"]: document["text"] for document in lines("corpus")}
    return Task("limit", texts, list(queries.values()), "recall@2", ("phrases", "clauses"))


def scifact(most: int | None) -> Task:
    """With `most`, the abstracts that claims cite and random others, up to that many in all."""
    with zipfile.ZipFile(DOCUMENTS / "scifact.zip") as archive:
        claims, corpus = (
            list(csv.DictReader(io.StringIO(archive.read(name).decode())))
            for name in ("claims_validation.csv", "corpus_train.csv")
        )
    queries: dict[str, Asked] = {}
    for claim in claims:
        cited = claim["cited_doc_ids"].strip("[]").replace(",", " ").split()
        unlabelled = dict.fromkeys(cited, "not_stated")
        query = queries.setdefault(claim["id"], Asked([claim["claim"]], set(cited), unlabelled))
        if verdict := {"SUPPORT": "met", "CONTRADICT": "contradicted"}.get(claim["evidence_label"]):
            query.verdicts[claim["evidence_doc_id"]] = verdict
    right = set().union(*(query.right for query in queries.values()))
    random.Random(0).shuffle(corpus)
    corpus.sort(key=lambda row: row["doc_id"] not in right)
    texts = {
        row["doc_id"]: f"{row['title']}\n\n{_joined(row['abstract'])}"
        for row in sorted(corpus[:most], key=lambda row: row["doc_id"])
    }
    return Task(f"scifact-{len(texts)}", texts, list(queries.values()), "nDCG@10")


def _joined(sentences: str) -> str:
    """The export holds a list of strings as Python or NumPy prints it."""
    literals = re.findall(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", sentences)
    return " ".join(ast.literal_eval(literal).strip() for literal in literals)
