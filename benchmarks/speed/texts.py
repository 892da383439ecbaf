"""Texts: recipes, beside PostgreSQL with pgvector for stand-ins and GIN for sets."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora
from benchmarks.servers import postgres, search_body
from benchmarks.speed import stages
from benchmarks.speed.ours import NAME, Enfold
from benchmarks.speed.report import Report
from benchmarks.speed.systems import Answer, Entry
from benchmarks.speed.term_peers import Postgres, array_of
from benchmarks.speed.terms import Corpus, Terms
from enfold.engine.matching.words import NEGATED, PLAIN, Words
from enfold.schema.arrays import Array
from enfold.schema.base import clean_token, fold_case

SIMILARITY = 0.8
_TERMS = """
    CREATE EXTENSION vector;
    CREATE TABLE terms (term integer PRIMARY KEY, readable boolean, stems text[], numbers text[],
                        denied text[], negation integer, embedding vector(384));
    ALTER TABLE terms ALTER embedding SET STORAGE PLAIN
"""
# Enfold's default rules. The scan is exact, since an HNSW index would lose matches.
_STAND_INS = f"""
    SELECT array_agg(t.term) FROM terms q, terms t WHERE q.term = ANY(%s::integer[]) AND (
        t.term = q.term OR (
            (q.embedding <=> t.embedding <= {1 - SIMILARITY} AND q.readable AND t.readable
                OR t.stems @> q.stems AND q.stems <> '{{}}')
            AND t.stems @> q.numbers
            AND CASE q.negation
                WHEN {PLAIN} THEN t.negation <> {NEGATED} AND NOT t.denied && q.stems
                ELSE t.negation <> {PLAIN} END))
    GROUP BY q.term
"""


class Meanings:
    """Brute force over the vectors that Enfold stored."""

    def __init__(self, ours: Enfold, corpus: Corpus) -> None:
        vocabulary = ours.collection._backend.kind.vocabulary
        terms = [vocabulary.term_of[spelling] for spelling in corpus.spellings]
        self.vectors, self.readable = vocabulary.vectors[terms], vocabulary.readable[terms]
        self.words, self._corpus = list(map(Words.of, corpus.spellings)), corpus
        self._unit = self.vectors.astype(np.float64)
        self._unit /= np.linalg.norm(self._unit, axis=1, keepdims=True)

    def distances(self, term: int) -> Array:
        """To each stored text; infinite where it is no stand-in."""
        cosines, wanted = self._unit @ self._unit[term], self.words[term]
        similar = (cosines >= SIMILARITY) & self.readable & self.readable[term]
        distances = np.full(len(cosines), np.inf)
        stems, numbers = set(wanted.stems), {stem for stem in wanted.stems if stem[0].isnumeric()}
        for other, held in enumerate(self.words):
            if similar[other] or (stems and stems.issubset(held.stems)):
                plain = held.negation != NEGATED and stems.isdisjoint(held.denied)
                agrees = plain if wanted.negation == PLAIN else held.negation != PLAIN
                if agrees and numbers.issubset(held.stems):
                    distances[other] = round((1 - cosines[other]) * 2**36) / 2**36
        distances[term] = 0
        return distances

    def matches(self, query: Terms) -> Array:
        """In the order of hits."""
        distances = list(map(self.distances, query))
        met = self._corpus.met([np.isfinite(to_terms) for to_terms in distances])
        rows = np.flatnonzero(met == len(query))
        offsets, terms = self._corpus.sets.take(rows)
        totals = sum(np.minimum.reduceat(to_terms[terms], offsets[:-1]) for to_terms in distances)
        return rows[np.argsort(totals, kind="stable")]


def _with_pgvector(server: Postgres, meanings: Meanings) -> dict[str, Entry]:
    server.connection.execute(_TERMS)
    with server.connection.cursor().copy("COPY terms FROM STDIN") as copy:
        for term, (stems, negation, denied) in enumerate(meanings.words):
            numbers = [stem for stem in stems if stem[0].isnumeric()]
            words = (bool(meanings.readable[term]), list(stems), numbers, list(denied), negation)
            copy.write_row((term, *words, str(meanings.vectors[term].tolist())))
    server.connection.execute("VACUUM ANALYZE terms")

    def stand_ins(query: Terms) -> list[str]:
        found = server.connection.execute(_STAND_INS, [array_of(query)]).fetchall()
        return [array_of(terms) for (terms,) in found]

    def holding(lists: list[str]) -> Answer:
        return server.answer(" AND ".join(["terms && %s::integer[]"] * len(lists)), lists)

    return {
        "cached": Entry(holding, stand_ins),
        "not cached": Entry(lambda query: holding(stand_ins(query)), list),
    }


def measure(report: Report, scratch: Path, millions: int) -> None:
    keys = [[fold_case(clean_token(text)) for text in recipe] for recipe in corpora.recipes()]
    corpus = Corpus.of("Recipes", keys).grown(millions)
    report.heading(corpus.name)
    ours = Enfold.of(scratch, corpus, kind="text")
    meanings, queries = Meanings(ours, corpus), corpus.subsets(300 if millions == 1 else 50, 3, 3)
    truths, serial = list(map(meanings.matches, queries)), count(1)

    def afresh(query: Terms) -> list[dict[str, Any]]:
        """A threshold that was never used before is in no cache."""
        least = SIMILARITY + 1e-15 * next(serial)
        return [{"value": text, "min_similarity": least} for text in ours.prepared(query)]

    with postgres() as connection, ours.served() as port:
        server = Postgres(connection, corpus)
        theirs, http = _with_pgvector(server, meanings), ours.over_http(port)
        entries = {
            "Enfold, HTTP, stand-ins cached": http,
            "PostgreSQL, stand-ins cached": theirs["cached"],
            "Enfold, HTTP, not cached": ours.over_http(port)._replace(
                prepared=lambda query: search_body(collection=NAME, elements=afresh(query))
            ),
            "PostgreSQL, not cached": theirs["not cached"],
        }
        seconds = report.race("contains 3 texts of a set", entries, queries, truths, 2)
        served = server.cost()
    if millions == 1:
        report.plotted[f"{corpus.name}, texts: contains"] = seconds
        means = [timings.mean() for timings in seconds.values()]
        report.at_least("texts: PostgreSQL / HTTP, stand-ins cached", means[1] / means[0], 6)
        report.at_least("texts: PostgreSQL / HTTP, not cached", means[3] / means[2], 6)

        def uncached(**options: Any) -> Entry:
            return ours.entry(**options)._replace(prepared=afresh)

        stages.switch_off(report, uncached, queries[:50], truths[:50])
    report.costs({ours.name: ours.cost(queries), server.name: served})
