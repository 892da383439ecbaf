"""Texts: recipes, beside PostgreSQL with pgvector for stand-ins and GIN for sets."""

import time
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from benchmarks import corpora
from benchmarks.servers import postgres
from benchmarks.speed import stages
from benchmarks.speed.ours import Enfold
from benchmarks.speed.report import Report, figure, timed
from benchmarks.speed.systems import Answer, Entry
from benchmarks.speed.term_peers import Postgres, array_of
from benchmarks.speed.terms import Corpus, Terms
from enfold.engine.custom_lexicon import NO_LEXICON
from enfold.engine.matching.criteria import criteria_of
from enfold.engine.matching.rulebook import Likeness, judge
from enfold.schema.arrays import Array
from enfold.schema.base import clean_token, fold_case

SIMILARITY = 0.8
FRIDGE, MAX_MISSING = 30, 2
_TERMS = """
    CREATE EXTENSION vector;
    CREATE TABLE terms (term integer PRIMARY KEY, stems text[], flipped integer[],
                        embedding vector(384));
    ALTER TABLE terms ALTER embedding SET STORAGE PLAIN
"""
# The scan is exact, since an HNSW index would lose matches. It finds similar texts and shared
# words. Typos and vetoes are beyond SQL, so PostgreSQL is told where they flip that answer.
_STAND_INS = f"""
    SELECT array_agg(t.term) FROM terms q, terms t WHERE q.term = ANY(%s::integer[])
        AND (q.embedding <=> t.embedding <= {1 - SIMILARITY} OR t.stems @> q.stems)
            <> (t.term = ANY(q.flipped))
    GROUP BY q.term
"""


class Meanings:
    """Brute force over the vectors that Enfold stored: every pair is judged."""

    def __init__(self, ours: Enfold, corpus: Corpus, within: bool = False) -> None:
        stored = ours.collection._backend
        vocabulary = stored.kind.vocabulary
        terms = [vocabulary.term_of[spelling] for spelling in corpus.spellings]
        self.vectors, self._readable = vocabulary.vectors[terms], vocabulary.readable[terms]
        self._criteria = criteria_of(stored.snapshot().head.settings, NO_LEXICON, within, "search")
        self.stems = [set(self._criteria.reader.read(key).stems) for key in corpus.spellings]
        self._corpus, self._unit = corpus, self.vectors.astype(np.float64)
        self._unit /= np.linalg.norm(self._unit, axis=1, keepdims=True)
        self._asked: dict[int, Array] = {}

    def distances(self, term: int) -> Array:
        """To each stored text; infinite where it is no stand-in."""
        if term not in self._asked:
            cosines, keys = self._unit @ self._unit[term], self._corpus.spellings
            similar = (cosines >= SIMILARITY) & self._readable & self._readable[term]
            likenesses = map(Likeness, cosines.tolist(), similar.tolist())
            rulings = (
                judge(keys[term], key, self._criteria, likeness)
                for key, likeness in zip(keys, likenesses, strict=True)
            )
            self._asked[term] = np.array([at.distance if at.matches else np.inf for at in rulings])
        return self._asked[term]

    def flipped(self, term: int) -> list[int]:
        """The terms on which the rules differ from cosine and words, if this one was asked for."""
        if term not in self._asked:
            return []
        by_words = [self.stems[term] <= stems for stems in self.stems]
        plain = (self._unit @ self._unit[term] >= SIMILARITY) | by_words
        flipped: list[int] = np.flatnonzero(plain != np.isfinite(self._asked[term])).tolist()
        return flipped

    def matches(self, query: Terms) -> Array:
        """In the order of hits."""
        distances = list(map(self.distances, query))
        met = self._corpus.met([np.isfinite(to_terms) for to_terms in distances])
        rows = np.flatnonzero(met == len(query))
        offsets, terms = self._corpus.sets.take(rows)
        totals = sum(np.minimum.reduceat(to_terms[terms], offsets[:-1]) for to_terms in distances)
        return rows[np.argsort(totals, kind="stable")]

    def closest(self, query: Terms) -> Array:
        """For each stored text, its distance to the closest element of the query."""
        closest: Array = np.min(list(map(self.distances, query)), axis=0)
        return closest

    def nearly_within(self, query: Terms) -> Array:
        """The sets with some element in the query and few outside it, in the order of hits."""
        closest, sets = self.closest(query), self._corpus.sets
        paired = self._corpus.met([np.isfinite(closest)], within=True)
        missing = sets.sizes - paired
        rows = np.flatnonzero((missing <= MAX_MISSING) & (paired > 0))
        offsets, terms = sets.take(rows)
        totals = np.add.reduceat(np.nan_to_num(closest, posinf=0)[terms], offsets[:-1])
        return rows[np.lexsort((totals, -paired[rows], missing[rows]))]


def _with_scipy(corpus: Corpus, meanings: Meanings) -> Entry:
    """Counts what each set holds of the stand-ins, which it is given, by one sparse product."""
    offsets, terms = corpus.sets
    by_term = csc_array(csr_array((np.ones(len(terms), np.int16), terms, offsets)))
    least = np.maximum(1, corpus.sets.sizes - MAX_MISSING).astype(np.int16)

    def ask(stand_ins: Array) -> Answer:
        rows = np.flatnonzero(by_term[:, stand_ins] @ np.ones(len(stand_ins), np.int16) >= least)
        return rows[:10], len(rows)

    return Entry(ask, lambda query: np.flatnonzero(np.isfinite(meanings.closest(query))))


def _with_pgvector(server: Postgres, meanings: Meanings) -> dict[str, Entry]:
    server.connection.execute(_TERMS)
    with server.connection.cursor().copy("COPY terms FROM STDIN") as copy:
        for term, (stems, vector) in enumerate(zip(meanings.stems, meanings.vectors, strict=True)):
            copy.write_row((term, list(stems), meanings.flipped(term), str(vector.tolist())))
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


def recipes() -> Corpus:
    keys = [[fold_case(clean_token(text)) for text in recipe] for recipe in corpora.recipes()]
    return Corpus.of("Recipes", keys)


def _gains(
    report: Report, ours: Enfold, corpus: Corpus, meanings: Meanings, queries: list[Terms]
) -> None:
    options = {"relation": "within", "max_missing": MAX_MISSING, "facets": {"gains": 5}}
    started = time.perf_counter()
    reply = ours.collection.search(corpus.spelt(queries[0]), **options)
    first = time.perf_counter() - started
    for gain in reply.facets.gains:
        added = [*queries[0], corpus.spellings.index(gain.value)]
        assert len(meanings.nearly_within(added)) == reply.total + gain.count
    [later] = timed({"": ours.entry(**options)}, queries, 1).values()
    header = [f"the same with `gains`; {len(corpus.spellings):,} distinct texts", "ms"]
    rows = [["the first search", figure(1000 * first)], ["later ones", figure(1000 * later.mean())]]
    report.table(header, rows)


def fridges(report: Report, scratch: Path) -> None:
    """What can be cooked with at most two more ingredients."""
    real = recipes()
    report.heading("Recipes: nearly within a fridge")
    queries = real.unions(30, FRIDGE)
    for corpus, bound in ((real, 1.5), (real.grown(1), 0.5)):
        ours = Enfold.of(scratch, corpus, kind="text")
        meanings, count = Meanings(ours, corpus, within=True), f"{corpus.sets.rows:,} recipes"
        entries = {
            "Enfold, `Collection.search`": ours.entry(relation="within", max_missing=MAX_MISSING),
            "SciPy, given the stand-ins": _with_scipy(corpus, meanings),
        }
        title = f"within {FRIDGE} texts, `max_missing: {MAX_MISSING}`, {count}"
        truths = list(map(meanings.nearly_within, queries))
        ours_took, theirs = report.race(title, entries, queries, truths).values()
        ratio = ours_took.mean() / theirs.mean()
        report.at_most(f"a fridge, {count}: `Collection.search` / SciPy", ratio, bound)
        _gains(report, ours, corpus, meanings, queries)
        ours.close()


def measure(report: Report, scratch: Path, millions: int) -> None:
    corpus = recipes().grown(millions)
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
            "Enfold, HTTP, not cached": http._replace(prepared=afresh),
            "PostgreSQL, not cached": theirs["not cached"],
        }
        server.tune(theirs["cached"], queries[:30])
        seconds = report.race("contains 3 texts of a set", entries, queries, truths, 2)
        served = server.cost()
    if millions == 1:
        report.plotted[f"{corpus.name}, texts: contains"] = seconds
        means = [timings.mean() for timings in seconds.values()]
        report.at_least("texts: PostgreSQL / HTTP, stand-ins cached", means[1] / means[0], 15)
        report.at_least("texts: PostgreSQL / HTTP, not cached", means[3] / means[2], 6)

        def uncached(**options: Any) -> Entry:
            return ours.entry(**options)._replace(prepared=afresh)

        stages.switch_off(report, uncached, queries[:50], truths[:50], of_texts=True)
    report.costs({ours.name: ours.cost(queries), server.name: served})
