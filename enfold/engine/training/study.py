"""A sample of a collection, queries drawn from it, and the leakage of an encoder on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.kinds.vectors.query import chord
from enfold.engine.protocols import Encoder, Query, Question, weights_of
from enfold.engine.search.execute import find
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Results
from enfold.engine.search.scope import filtered
from enfold.engine.segments.segment import Rows, Segment
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import geometry
from enfold.index.jit import frozen
from enfold.index.search.program import COUNTS, MATCHED_SETS
from enfold.index.verify.pairing import Goal
from enfold.schema.arrays import Array, Ragged
from enfold.schema.errors import InvalidInput

MOST_SETS = 100_000
MOST_BYTES = 1 << 27
MOST_BYTES_PER_AXIS = 1 << 24  # Short vectors cost by their number: this is four million.
QUERIES_PER_PASS = 64
TOKENS_PER_QUERY, TEXTS_PER_QUERY = (2, 4), (3, 3)  # the fewest and the most
POINTS_PER_QUERY = 16  # at most
NOISE = 0.35  # how far a query's points lie from stored ones, as a share of the tolerance
LEAST_QUERIES = 200  # of an exam. Beyond one for each set, more would mostly repeat each other.

# Queries for each purpose come from different sets: a set's row, modulo 10, is one of these.
LEARNING, CHOOSING, REPORTING = range(6), range(6, 8), range(8, 10)


Entrant: TypeAlias = Snapshot
"""An encoder that is being tried, with the sample encoded by it as one segment."""


class Exam(NamedTuple):
    queries: list[Query]
    matches: Array  # how many sets of the sample contain each


class Study:
    def __init__(self, snapshot: Snapshot, seed: int) -> None:
        self.snapshot, self.kind, self.rng = snapshot, snapshot.kind, np.random.default_rng(seed)
        self.settings = settings = snapshot.head.settings
        most_bytes = min(MOST_BYTES, MOST_BYTES_PER_AXIS * (settings.dim or MOST_BYTES))
        most_bytes //= 4 if settings.dtype == "int8" else 1  # as many vectors as in float32
        sample = snapshot.sample(MOST_SETS, most_bytes, self.rng) if snapshot.count else None
        if sample is None or not len(sample.values):
            raise InvalidInput(
                f"collection: {snapshot.head.name} has no elements to train on or draw queries from"
            )
        self.sets = Ragged(*map(frozen, sample))
        self._plan = filtered(None, snapshot).plan
        self.goal = Goal(one_to_one=bool(settings.one_to_one))
        self.cosine = settings.metric == "cosine"
        self.tolerance = float(  # of vectors, as a distance between what `as_measured` gives
            chord(settings.min_similarity or 0) if self.cosine else settings.max_distance or 0
        )

    def as_measured(self, points: Array) -> Array:
        return geometry.unit(points) if self.cosine else points.astype(np.float64)

    @property
    def text_vectors(self) -> Array:
        """Of each term, in a collection of texts."""
        return cast(TextVocabulary, self.kind.vocabulary).vectors[: len(self.snapshot.frequencies)]

    def draw(self, elements: Array) -> Any:
        """A typical query that the set contains. Every encoder gets these, so leakages compare."""
        rng = self.rng
        if not self.settings.metric:
            sizes = TEXTS_PER_QUERY if self.settings.kind == "text" else TOKENS_PER_QUERY
            size = rng.integers(*sizes, endpoint=True)
            return self.kind.show(rng.permutation(elements)[:size], "")
        count = min(POINTS_PER_QUERY, (len(elements) + 1) // 2)
        points = self.as_measured(elements[rng.choice(len(elements), count, replace=False)])
        noise = NOISE * self.tolerance * geometry.unit(rng.standard_normal(points.shape))
        return (points + noise).clip(-1e15, 1e15)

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

    def queries(self, sources: Array) -> list[Any]:
        return self.asking([self.draw(self.sets.row(row)) for row in sources])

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

    def _counts(self, entrant: Entrant, queries: Sequence[Query], verifies: bool) -> Array:
        groups = (
            queries[at : at + QUERIES_PER_PASS] for at in range(0, len(queries), QUERIES_PER_PASS)
        )
        counts = (self._found(entrant, some, verifies=verifies).counts for some in groups)
        return np.concatenate([some[MATCHED_SETS::COUNTS] for some in counts])

    def exam(self, recipe: "Recipe", purpose: range, entrant: Entrant, size: int = 0) -> Exam:
        """Any entrant finds the same matches; a good one finds them sooner."""
        size = size or min(recipe.exam_size, max(LEAST_QUERIES, self.sets.rows))
        queries = self.queries(self.sources(purpose, size))
        return Exam(queries, self._counts(entrant, queries, verifies=True))

    def leakage(self, entrant: Entrant, exam: Exam) -> float:
        """The mean share of the sets that do not match and yet pass dominance."""
        passed = self._counts(entrant, exam.queries, verifies=False)
        others = np.maximum(1, self.sets.rows - exam.matches)
        return float(np.mean((passed - exam.matches) / others))


class Recipe(ABC):
    """How one sort of encoder is trained."""

    exam_size = 300

    def __init__(self, study: Study, device: str) -> None:
        self._study, self._device = study, device

    @abstractmethod
    def starts(self) -> Iterator[Encoder]:
        """Initial weights, once for each setting that is worth trying; the fastest first."""

    def improve(self, start: Entrant, step_taken: Callable[[], bool]) -> Iterator[Entrant]:
        """The encoder after each round of learning from the sets that leak, if it can learn."""
        return iter(())
