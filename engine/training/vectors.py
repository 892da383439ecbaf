"""Training the encoders of vectors."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from enfold.engine.kinds.vectors.query import VectorQuery, chord
from enfold.engine.training.study import LEARNING, Entrant, Study
from enfold.index import geometry, neighbours
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.hats import HatEncoder
from enfold.model.gpu.driver import gpu_of
from enfold.schema.arrays import Array, Ragged

DEFAULT_HATS = 256
DEFAULT_CELLS = 4096
FEW_CELLS = 256  # where no number of them would prune
MOST_REACHED = 0.5  # the share of those that a query's point may reach, if more are to be tried
NEARLY_ALL = 0.9
QUERY_SIZE = 16
NOISE = 0.35  # how far a query's points lie from stored ones, as a share of the tolerance
RADII = (0.25, 0.5, 1.0, 2.0)  # of hats, to try, as shares of the spread of the data
POINTS_PER_CENTRE = 32  # that k-means sees
NEGATIVES_PER_QUERY = 32


class _Negatives(NamedTuple):
    queries: Array  # [queries, QUERY_SIZE, dim]; a short one repeats its points
    rows: Ragged  # the sets that nearly pass each query, or pass it, and do not match


class _VectorRecipe:
    def __init__(self, study: Study, device: str) -> None:
        self._study, self._device = study, device
        settings = study.settings
        self._cosine = settings.metric == "cosine"
        self._tolerance = float(
            chord(settings.min_similarity or 0) if self._cosine else settings.max_distance or 0
        )

    @cached_property
    def sets(self) -> Ragged:
        offsets, points = self._study.sets
        return Ragged(offsets, geometry.unit(points) if self._cosine else points)

    def _some_points(self, count: int) -> Array:
        points = self._study.sets.values
        chosen = self._study.rng.choice(len(points), min(count, len(points)), replace=False)
        return geometry.unit(points[chosen]) if self._cosine else points[chosen].astype(np.float64)

    @cached_property
    def spread(self) -> float:
        """The root mean square distance of a point from the mean."""
        return float(np.sqrt(self._some_points(10_000).var(axis=0).sum())) or 1.0

    def centres(self, count: int, or_fewer: bool = False) -> Array:
        """Vectors that repeat count once, so that no centre is spent on a twin of another."""
        points = self._some_points(max(50_000, POINTS_PER_CENTRE * count))
        points = points[list({hash(row.tobytes()): at for at, row in enumerate(points)}.values())]
        count = min(count, max(4, len(points))) if or_fewer else count
        return neighbours.kmeans(points, count, rounds=6, gpu=gpu_of(self._device))

    def draw(self, elements: Array) -> Any:
        rng = self._study.rng
        size = min(QUERY_SIZE, (len(elements) + 1) // 2)
        points = elements[rng.choice(len(elements), size, replace=False)].astype(np.float64)
        points = geometry.unit(points) if self._cosine else points
        noise = NOISE * self._tolerance * geometry.unit(rng.standard_normal(points.shape))
        return (points + noise).clip(-1e15, 1e15)

    def _mine(self, entrant: Entrant, count: int, margin: float) -> _Negatives | None:
        """A set is within the margin of passing just when it passes at a wider tolerance."""
        study = self._study
        queries, rows = [], []
        query: VectorQuery
        for query in study.queries(self.draw, study.sources(LEARNING, count)):
            wider = self._tolerance + margin
            near = study.passing(entrant, query.widened(wider**2 / 2 if self._cosine else wider))
            near = study.rng.permutation(near)[:NEGATIVES_PER_QUERY]
            near = np.setdiff1d(near, study.matching(query, near))
            if len(near := near[self.sets.sizes[near] > 0]):
                queries.append(query.balls[0][np.arange(QUERY_SIZE) % query.size])
                rows.append(near)
        return _Negatives(np.stack(queries), Ragged.of(rows)) if rows else None


class HatRecipe(_VectorRecipe):
    exam_size = 1000
    rounds, queries_per_round, steps_per_round = 12, 1500, 20
    rate, margin = 0.002, 0.05

    def starts(self) -> Iterator[HatEncoder]:
        centres = self.centres(self._study.settings.encoder.width or DEFAULT_HATS)
        for share in RADII:
            yield HatEncoder(centres, np.full(len(centres), share * self.spread + self._tolerance))

    def improve(self, start: Entrant, step_taken: Callable[[], bool]) -> Iterator[Entrant]:
        import torch

        from enfold.model.gpu.device import choose_device
        from enfold.model.nn.descent import Descent
        from enfold.model.nn.local import HatMASNet

        study = self._study
        encoder = HatEncoder.from_arrays(start.coder.encoder.arrays())
        net = HatMASNet(encoder, self.spread).to(choose_device(self._device))
        descent = Descent(net, self.rate, 0.9, step_taken)

        def loss(negatives: _Negatives, nearest: torch.Tensor, step: int) -> torch.Tensor:
            batch = study.rng.permutation(len(negatives.queries))[:256]
            rows = negatives.rows.take(batch)
            floors = net(net.localise(negatives.queries[batch]), self._tolerance / net.scale)
            used, places = np.unique(rows.values, return_inverse=True)
            codes = net.from_nearest(nearest[used])
            floors = floors.index_select(0, torch.tensor(rows.row_of_value, device=floors.device))
            codes = codes.index_select(0, torch.tensor(places, device=codes.device))
            return net.hinge(floors, codes, self.margin).sum()

        entrant = start
        for _ in range(self.rounds):
            negatives = self._mine(entrant, self.queries_per_round, self.margin * self.spread)
            if negatives is None:
                return
            # Centres move little in one round, so each keeps its nearest point in each set.
            used, places = np.unique(negatives.rows.values, return_inverse=True)
            sets = self.sets.take(used)
            nearest = net.localise(sets.values[geometry.closest_points(sets, encoder.centres)[1]])
            negatives = negatives._replace(rows=Ragged(negatives.rows.offsets, places))
            descent.round(partial(loss, negatives, nearest), self.steps_per_round)
            encoder = net.export()
            entrant = study.enter(encoder)
            yield entrant


class CellRecipe(_VectorRecipe):
    exam_size = 500
    rounds, queries_per_round, steps_per_round = 4, 400, 20
    rate, margin = 3e-4, 0.03

    _cannot_prune = False

    def _few_cells_if_hopeless(self) -> CellEncoder | None:
        """A trial in miniature. If a ball reaches most of a few cells, it would of many too."""
        points = self._some_points(POINTS_PER_CENTRE * FEW_CELLS)
        count = min(FEW_CELLS, max(4, len(points) // 4))
        few = CellEncoder(neighbours.kmeans(points, count, rounds=6))
        reached = few.reach(points[:FEW_CELLS]) <= self._tolerance
        # Few points make coarse cells, of which a ball reaches more.
        is_small = len(points) < POINTS_PER_CENTRE * FEW_CELLS
        return few if reached.mean() > (NEARLY_ALL if is_small else MOST_REACHED) else None

    def starts(self) -> Iterator[CellEncoder]:
        fitting = min(DEFAULT_CELLS, max(4, len(self._study.sets.values) // 4))
        width = self._study.settings.encoder.width
        if width is None and (few := self._few_cells_if_hopeless()):
            # Each query of an exam would verify most of the sample, and descent cannot help.
            self._cannot_prune, self.exam_size = True, 8
            yield few
        else:
            yield CellEncoder(self.centres(width or fitting, or_fewer=width is None))

    def improve(self, start: Entrant, step_taken: Callable[[], bool]) -> Iterator[Entrant]:
        if self._cannot_prune:
            return
        import torch

        from enfold.model.gpu.device import choose_device
        from enfold.model.nn.descent import Descent
        from enfold.model.nn.local import CellMASNet

        study = self._study
        encoder = CellEncoder.from_arrays(start.coder.encoder.arrays())
        net = CellMASNet(encoder, self.spread).to(choose_device(self._device))
        descent = Descent(net, self.rate, 0.9, step_taken)

        def loss(negatives: _Negatives, step: int) -> torch.Tensor:
            batch = study.rng.choice(len(negatives.rows.values), 16)
            queries = net.localise(negatives.queries[negatives.rows.row_of_value[batch]])
            sets = self.sets.take(negatives.rows.values[batch])
            with torch.no_grad():
                codes = torch.cat(
                    [net(net.localise(sets.row(at))[None]) for at in range(sets.rows)]
                )
            return net.hinge(queries, codes, self._tolerance / net.scale, self.margin).sum()

        entrant = start
        for _ in range(self.rounds):
            negatives = self._mine(entrant, self.queries_per_round, self.margin * self.spread)
            if negatives is None:
                return
            descent.round(partial(loss, negatives), self.steps_per_round)
            entrant = study.enter(net.export())
            yield entrant
