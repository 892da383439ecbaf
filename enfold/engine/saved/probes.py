"""The distinct elements of the saved searches, and which of them a new set's elements match.

Each such element, under one set of rules, is called a probe and has a number. `matched` may name
probes that do not match, but leaves out none that do. For tokens it is exact.
"""

import math
from collections.abc import Callable, Hashable
from itertools import count
from typing import NamedTuple, Protocol, cast

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.matching.criteria import Criteria, Purpose, criteria_of, purpose_of
from enfold.engine.matching.stand_ins import Asked, StandIns
from enfold.engine.protocols import Kind, Question
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.vocabulary import RefusedKey, Vocabulary, appended
from enfold.index.geometry import unit
from enfold.schema.arrays import Array

STEPS = 20  # Thresholds are rounded down to a multiple of 1 / STEPS, so that they share a pool.
DRIFT = 1e-4  # by which a cosine may change when a text is embedded in another batch
_NUMBERS_AT_ONCE = 1 << 20


class Probe(NamedTuple):
    number: int
    sameness: Hashable  # equal for elements that a query takes as one


class ProbeMaker(Protocol):
    def of(self, question: Question, snapshot: Snapshot) -> list[Probe]:
        """The probe of each element, and then of each staple."""

    def matched(self, scratch: Snapshot) -> list[set[int]]:
        """For each element of the snapshot's one set, the numbers of the probes that it matches."""


class _TermPool:
    """The keys that are asked for under one set of criteria, as a vocabulary of their own."""

    def __init__(self, criteria: Criteria, threshold: float, vocabulary: Vocabulary) -> None:
        # With the wanted and the had side exchanged, the stand-ins of a set's element are the
        # asked elements that it would satisfy.
        self._criteria = criteria._replace(stored_wants=not criteria.stored_wants)
        self._threshold, self._vocabulary = threshold, vocabulary
        texts = vocabulary if isinstance(vocabulary, TextVocabulary) else None
        self._stand_ins = StandIns(vocabulary, texts)
        self.number_of: dict[str, int] = {}
        self.waiting: dict[str, str] = {}  # new keys, which the next match embeds together

    def matched(self, keys: list[str], lender: Vocabulary) -> list[list[int]]:
        vocabulary = self._vocabulary
        vocabulary.lender = lender
        while self.waiting:
            try:
                with budget.current().paused(), budget.Budget():  # It serves every later match.
                    vocabulary.hold(self.waiting)
                self.waiting = {}
            except RefusedKey as error:  # It was saved under a model that reads longer texts.
                del self.waiting[error.key]
        asked = [Asked(key, self._threshold) for key in keys]
        found = self._stand_ins.of(asked, self._criteria, len(vocabulary.keys))
        return [[self.number_of[vocabulary.keys[term]] for term in at.terms] for at in found]


class TermProbes:
    def __init__(self, new_kind: Callable[[], Kind]) -> None:
        self._new_kind, self._numbers = new_kind, count()
        self._pools: dict[Hashable, _TermPool] = {}

    def of(self, question: Question, snapshot: Snapshot) -> list[Probe]:
        elements, size = cast(TokenKind, snapshot.kind).elements(question)
        probes = []
        purposes: tuple[Purpose, ...] = (purpose_of(question.field), "staples")
        for purpose, listed in zip(purposes, (elements[:size], elements[size:]), strict=True):
            if not listed:
                continue
            criteria = criteria_of(question.rules, question.lexicon, question.within, purpose)
            criteria_key = criteria.key
            for _, key, threshold in listed:
                step = math.floor(threshold * STEPS)
                if (pool := self._pools.get((criteria_key, step))) is None:
                    pool = _TermPool(criteria, step / STEPS - DRIFT, self._new_kind().vocabulary)
                    self._pools[criteria_key, step] = pool
                if key not in pool.number_of:
                    pool.number_of[key], pool.waiting[key] = next(self._numbers), key
                probes.append(Probe(pool.number_of[key], key))
        return probes

    def matched(self, scratch: Snapshot) -> list[set[int]]:
        vocabulary = scratch.kind.vocabulary
        by_term: list[set[int]] = [set() for _ in vocabulary.keys]
        for pool in self._pools.values():
            found = pool.matched(vocabulary.keys, vocabulary.lender or vocabulary)
            for numbers, more in zip(by_term, found, strict=True):
                numbers.update(more)
        return [by_term[term] for term in scratch.parts[0].segment.rows.elements.values.tolist()]


class _Balls:
    """Of one dimension. A row holds a centre, then its radius and its probe's number."""

    def __init__(self) -> None:
        self.rows: Array = np.zeros((0, 0))
        self.number_of: dict[Hashable, int] = {}

    def add(self, key: Hashable, centre: Array, radius: float, number: int) -> None:
        row = np.append(centre, [radius, number])
        self.rows = appended(self.rows, len(self.number_of), row[None])
        self.number_of[key] = number

    def holding(self, points: Array) -> list[set[int]]:
        found: list[set[int]] = [set() for _ in points]
        lengths, step = (points * points).sum(axis=1), max(1, _NUMBERS_AT_ONCE // len(points))
        used, pairs = self.rows[: len(self.number_of)], 0
        for rows in np.split(used, range(step, len(used), step)):
            centres, radii, numbers = rows[:, :-2], rows[:, -2], rows[:, -1].astype(np.int64)
            sizes = lengths[:, None] + np.einsum("ij,ij->i", centres, centres)
            # Expanding the square is one matrix product, and errs by far less than this share.
            near = sizes * (1 - 1e-11) - 2 * points @ centres.T <= radii * radii * (1 + 1e-6)
            budget.current().check_time()
            budget.current().check_pairs(pairs := pairs + int(near.sum()), 64)
            for of_point, is_near in zip(found, near, strict=True):
                of_point.update(numbers[is_near].tolist())
        return found


class VectorProbes:
    def __init__(self) -> None:
        self._numbers = count()
        self._by_dim: dict[int, _Balls] = {}  # Until a set is stored, searches may differ in it.

    def of(self, question: Question, snapshot: Snapshot) -> list[Probe]:
        query, probes = VectorQuery.read(question), []
        for point, centre, radius in zip(query.probes.points, *query.balls, strict=True):
            balls = self._by_dim.setdefault(len(point), _Balls())
            if (key := np.append(centre, radius).tobytes()) not in balls.number_of:
                balls.add(key, centre, radius, next(self._numbers))
            probes.append(Probe(balls.number_of[key], (point + 0.0).tobytes()))
        return probes

    def matched(self, scratch: Snapshot) -> list[set[int]]:
        points, settings = scratch.parts[0].segment.rows.elements.values, scratch.head.settings
        if not len(points) or (balls := self._by_dim.get(points.shape[1])) is None:
            return [set() for _ in points]
        return balls.holding(unit(points) if settings.metric == "cosine" else points.astype(float))


def probes_for(kind: str, new_kind: Callable[[], Kind]) -> ProbeMaker:
    return VectorProbes() if kind == "vector" else TermProbes(new_kind)
