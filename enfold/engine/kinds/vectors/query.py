"""A query over vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
import xxhash

from enfold.engine import budget
from enfold.engine.kinds.vectors.packer import equal_groups, read_points
from enfold.engine.protocols import Explanation, Question, Sameness, value_and_threshold
from enfold.index.dense.sketch import NO_GPU_BOUNDS, Sketch, SketchedSets, Sought
from enfold.index.geometry import unit
from enfold.index.jit import frozen
from enfold.index.verify.pairing import Goal, Groups, Matches
from enfold.index.verify.vectors import Probes, pair, verify_vectors
from enfold.schema.arrays import Array, Ragged
from enfold.schema.errors import InvalidInput
from enfold.schema.search_reply import Match

LEAST_SCANNED = 256  # vectors; fewer are verified sooner than a scan starts
TRIAL_ROWS = 32
MOST_LEFT = 0.7  # A scan takes about 0.3 of the time of verifying, so it must rule out that share.

_singles = lru_cache(64)(Groups.singles)  # shared by all queries of a size; nothing writes to them


def chord(similarity: Array | float) -> Array:
    """The distance between unit vectors at this cosine, widened past rounding errors."""
    return np.asarray(np.sqrt(2 - 2 * similarity + 1e-11))


class Pairing(NamedTuple):
    asked: int  # the place of an element of the query
    stored: int
    distance: float


@dataclass(frozen=True)
class VectorQuery:
    names: ClassVar[None] = None
    words: ClassVar[None] = None
    probes: Probes
    positions: Array  # of the elements, in the caller's list
    one_to_one: bool
    reach: float = 1.0  # the share of each tolerance that floors cover; below 1 loses matches
    gpu_bounds: Mapping[Sketch, Array] | None = None  # as `Sought` takes them

    @classmethod
    def read(cls, question: Question) -> "VectorQuery":
        rules, size = question.rules, len(question.elements)
        cosine = rules.metric == "cosine"
        rule = "min_similarity" if cosine else "max_distance"
        thresholds = np.full(size + len(question.staples), getattr(rules, rule), np.float64)
        values = question.elements
        if len(question.staples) or not hasattr(values, "dtype"):
            values = [*values, *question.staples]
            for place, value in enumerate(values):
                if type(value) is dict:
                    try:
                        values[place], given = value_and_threshold(value, rule)
                    except ValueError as error:
                        raise InvalidInput(f"{question.label(place)}: {error}") from None
                    thresholds[place] = thresholds[place] if given is None else given
        points = read_points(values, rules, rules.dim, question.label)
        positions = np.arange(size)
        if size and not rules.multiset:
            positions, group = equal_groups(points[:size])
            strictest = np.maximum if cosine else np.minimum
            strictest.at(thresholds, positions[group], thresholds[:size].copy())
            kept = np.concatenate([positions, np.arange(size, len(points))])
            points, thresholds = points[kept], thresholds[kept]
        probes = Probes(frozen(points), thresholds, len(positions), cosine)
        return cls(probes, positions, bool(rules.one_to_one))

    @property
    def size(self) -> int:
        return self.probes.size

    @property
    def dim(self) -> int:
        return int(self.probes.points.shape[1])

    @property
    def staples(self) -> int:
        return len(self.probes.points) - self.size

    @property
    def identity(self) -> object:
        points, thresholds, size, _ = self.probes
        return xxhash.xxh3_64_hexdigest(points.tobytes() + thresholds.tobytes()), size

    @property
    def pairs_once(self) -> bool:
        return self.one_to_one and self.size == len(self.probes.points)

    @property
    def tolerance(self) -> float:
        asked = self.probes.thresholds[: self.size]
        return float((1 - asked if self.probes.cosine else asked).max(initial=0))

    @cached_property
    def balls(self) -> tuple[Array, Array]:
        """Where stand-ins lie, in the encoder's space: float64 centres and radii."""
        points, thresholds, _, cosine = self.probes
        if cosine:
            return unit(points), self.reach * chord(thresholds)
        return points.astype(np.float64), self.reach * thresholds

    def widened(self, tolerance: float) -> "VectorQuery":
        thresholds = self.probes.thresholds.copy()
        thresholds[: self.size] = max(-1, 1 - tolerance) if self.probes.cosine else tolerance
        return replace(self, probes=self.probes._replace(thresholds=thresholds))

    @property
    def sameness(self) -> list[Sameness]:
        points, thresholds, size, cosine = self.probes
        strictness = (thresholds if cosine else -thresholds).tolist()
        return [((points[at] + 0.0).tobytes(), strictness[at]) for at in range(size)]

    def least_totals(self, sketch: Sketch, rows: Array, goal: Goal, groups: Groups) -> Array:
        """As `Sketch.least_totals`: infinity for the rows that cannot meet the goal."""
        (points, thresholds, size, cosine), spent = self.probes, budget.current()
        with spent.paused():
            sketch.made()
        missing, gpu_bounds = goal.max_missing, (self.gpu_bounds or {}).get(sketch, NO_GPU_BOUNDS)
        if not goal.within:
            points, missing = points[:size], min(missing, max(0, groups.size - goal.min_overlap))
        radii = chord(thresholds) if cosine else thresholds
        sought = Sought(points, radii, groups.offsets, missing, gpu_bounds)
        return sketch.least_totals(rows, sought, goal.within, spent.allowance)

    def _left_by_scan(self, sets: SketchedSets, rows: Array, goal: Goal, groups: Groups) -> Array:
        """Dominance has left these rows. A trial on a few shows whether a scan of all would pay."""
        if not self.size or (sets.offsets[rows + 1] - sets.offsets[rows]).sum() < LEAST_SCANNED:
            return rows
        if self.probes.cosine and self.probes.thresholds.max() <= -1:  # Any vector is a partner.
            return rows

        def is_left(some: Array) -> Array:
            return np.asarray(self.least_totals(sets.sketch, some, goal, groups) < np.inf)

        step = len(rows) // TRIAL_ROWS
        if step > 1 and is_left(rows[::step].copy()).mean() > MOST_LEFT:
            return rows
        return np.asarray(rows[is_left(rows)])

    def verify(
        self, sets: Ragged, rows: Array, goal: Goal, groups: Groups | None = None
    ) -> Matches:
        groups = groups or _singles(self.size)
        if isinstance(sets, SketchedSets):
            rows = self._left_by_scan(sets, rows, goal, groups)
        asked, allowance = (self.probes, groups, goal), budget.current().allowance
        return Matches(*verify_vectors(sets.offsets, sets.values, rows, *asked, allowance))

    def pairs(self, elements: Array, goal: Goal, groups: Groups) -> tuple[list[Pairing], list[int]]:
        """With one stored set. Also the places of the contained side's unpaired elements."""
        partners, distances = pair(elements, self.probes, groups, goal, budget.current().allowance)
        pairs = []
        for place in np.flatnonzero(partners >= 0).tolist():
            partner = int(partners[place])
            asked, stored = (partner, place) if goal.within else (place, partner)
            pairs.append(Pairing(asked, stored, float(distances[place])))
        return pairs, np.flatnonzero(partners == -1).tolist()

    def explain(
        self, elements: Array, spellings: str, goal: Goal, groups: Groups | None = None
    ) -> Explanation:
        groups = groups or _singles(self.size)
        pairs, unpaired = self.pairs(elements, goal, groups)
        values, matches = Ragged(groups.offsets, self.probes.points), []
        for asked, stored, distance in pairs:
            equal = (values.row(asked) == elements[stored]).all(axis=1).any()
            matches.append(
                Match(
                    query=int(self.positions[asked]),
                    stored=stored,
                    distance=distance,
                    by="equal" if equal else "similarity" if self.probes.cosine else "distance",
                )
            )
        places = unpaired if goal.within else self.positions[unpaired]
        return Explanation(matches, list(map(int, places)))
