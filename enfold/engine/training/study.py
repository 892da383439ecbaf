"""A sample of a collection, queries drawn from it, and the leakage of an encoder on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from enfold.engine.protocols import Encoder, Kind, Query, Question, weights_of
from enfold.engine.search.execute import find
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Results
from enfold.engine.search.scope import filtered
from enfold.engine.segments.segment import Rows, Segment
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.search.program import COUNTS, MATCHED_SETS
from enfold.index.verify.pairing import Goal
from enfold.schema.arrays import Array, Ragged

MOST_SETS = 100_000
MOST_BYTES = 1 << 27
MOST_BYTES_PER_AXIS = 1 << 24  # Short vectors cost by their number: this is four million.
QUERIES_PER_PASS = 64
LEAST_QUERIES = 200  # of an exam. Beyond one for each set, more would mostly repeat each other.

# Queries for each purpose come from different sets: a set's row, modulo 10, is one of these.
LEARNING, CHOOSING, REPORTING = range(6), range(6, 8), range(8, 10)


class Recipe(Protocol):
    """How one sort of encoder is trained."""

    exam_size: int

    def draw(self, elements: Array) -> Any:
        """The elements of a typical query that the set contains."""

    def starts(self) -> Iterator[Encoder]:
        """Initial weights, once for each setting that is worth trying; the fastest first."""

    def improve(self, start: "Entrant", step_taken: Callable[[], bool]) -> Iterator["Entrant"]:
        """The encoder after each round of learning from the sets that leak."""


Entrant: TypeAlias = Snapshot
"""An encoder, and the sample as one segment under it."""


class Exam(NamedTuple):
    queries: list[Query]
    matches: Array  # how many sets of the sample contain each


class Study:
    def __init__(self, snapshot: Snapshot, kind: Kind, seed: int) -> None:
        self.snapshot, self.kind = snapshot, kind
        self.settings = snapshot.head.settings
        self.rng = np.random.default_rng(seed)
        most_bytes = min(MOST_BYTES, MOST_BYTES_PER_AXIS * (self.settings.dim or MOST_BYTES))
        self.sets = Ragged(*map(frozen, snapshot.sample(MOST_SETS, most_bytes, self.rng)))
        self._plan = filtered(None, snapshot).plan
        self.goal = Goal(one_to_one=bool(self.settings.one_to_one))

    def enter(self, encoder: Encoder) -> Entrant:
        coder = self.kind.coder(weights_of(encoder, trained=True))
        records = Ragged(np.zeros(self.sets.rows + 1, np.int64), np.zeros(0, np.uint8))
        layout = coder.layout.build(coder.encode(self.sets), self.sets.sizes)
        parts = (Part.whole(Segment(Rows(np.arange(self.sets.rows), self.sets, records), layout)),)
        return Snapshot(self.snapshot.head, self.kind, coder, True, parts)

    def sources(self, purpose: range, count: int) -> Array:
        """Rows from which to draw queries. A tiny sample has too few to keep purposes apart."""
        filled = np.flatnonzero(self.sets.sizes)
        fitting = filled[np.isin(filled % 10, purpose)]
        return self.rng.choice(fitting if len(fitting) else filled, count)

    def queries(self, draw: Callable[[Array], Any], sources: Array) -> list[Any]:
        return self.asking([draw(self.sets.row(row)) for row in sources])

    def asking(self, drawn: list[Any]) -> list[Any]:
        asking = Question((), (), self.settings, within=False, lexicon=self.snapshot.lexicon)
        questions = [asking._replace(elements=elements) for elements in drawn]
        return list(self.kind.queries(questions, self.snapshot.frequencies))

    def _found(self, entrant: Entrant, queries: Sequence[Query], **options: Any) -> Results:
        searches = [Search(self._plan, query, query, self.goal, 0, **options) for query in queries]
        return find(searches, entrant)

    def holders(self, entrant: Entrant, queries: Sequence[Query], verifies: bool) -> list[Array]:
        """For each query, a bitmap of the rows that match; or of those that pass dominance."""
        found = self._found(entrant, queries, verifies=verifies, keeps_matches=True)
        return [tally.matches[0] for tally in found.tallies.values()]

    def passing(self, entrant: Entrant, query: Query) -> Array:
        return bitmaps.to_rows(self.holders(entrant, [query], verifies=False)[0])

    def _counts(self, entrant: Entrant, queries: Sequence[Query], verifies: bool) -> Array:
        groups = (
            queries[at : at + QUERIES_PER_PASS] for at in range(0, len(queries), QUERIES_PER_PASS)
        )
        counts = (self._found(entrant, some, verifies=verifies).counts for some in groups)
        return np.concatenate([some[MATCHED_SETS::COUNTS] for some in counts])

    def matching(self, query: Query, rows: Array) -> Array:
        return query.verify(self.sets, rows, self.goal).rows

    def exam(self, recipe: Recipe, purpose: range, entrant: Entrant, size: int = 0) -> Exam:
        """Any entrant finds the same matches; a good one finds them sooner."""
        size = size or min(recipe.exam_size, max(LEAST_QUERIES, self.sets.rows))
        queries = self.queries(recipe.draw, self.sources(purpose, size))
        return Exam(queries, self._counts(entrant, queries, verifies=True))

    def leakage(self, entrant: Entrant, exam: Exam) -> float:
        """The mean share of the sets that do not match and yet pass dominance."""
        passed = self._counts(entrant, exam.queries, verifies=False)
        return float(
            np.mean((passed - exam.matches) / np.maximum(1, self.sets.rows - exam.matches))
        )
