"""Training cells, and what all encoders of vectors share."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.training.study import LEARNING, POINTS_PER_QUERY, Entrant, Recipe
from enfold.index import bitmaps, neighbours
from enfold.model.encoders.cells import CellEncoder
from enfold.model.gpu.driver import gpu_of
from enfold.schema.arrays import Array, Ragged

DEFAULT_CELLS = 4096
FEW_CELLS = 256  # where no number of them would prune
MOST_REACHED = 0.5  # the share of those that a query's point may reach, if more are to be tried
NEARLY_ALL = 0.9
POINTS_PER_CENTRE = 32  # that k-means sees
NEGATIVES_PER_QUERY = 32


class _Negatives(NamedTuple):
    queries: Array  # [queries, POINTS_PER_QUERY, dim]; a short one repeats its points
    rows: Ragged  # the sets that nearly pass each query, or pass it, and do not match


class VectorRecipe(Recipe):
    def _some_points(self, count: int) -> Array:
        points = self._study.sets.values
        chosen = self._study.rng.choice(len(points), min(count, len(points)), replace=False)
        return self._study.as_measured(points[chosen])

    @cached_property
    def spread(self) -> float:
        """The root mean square distance of a point from the mean."""
        return float(np.sqrt(self._some_points(10_000).var(axis=0).sum())) or 1.0

    def centres(self, count: int, or_fewer: bool = False) -> Array:
        """k-means on distinct vectors, so that no two centres coincide."""
        points = self._some_points(max(50_000, POINTS_PER_CENTRE * count))
        points = points[list({hash(row.tobytes()): at for at, row in enumerate(points)}.values())]
        count = min(count, max(4, len(points))) if or_fewer else count
        return neighbours.kmeans(points, count, rounds=6, gpu=gpu_of(self._device))


class CellRecipe(VectorRecipe):
    exam_size = 500
    rounds, queries_per_round, steps_per_round = 4, 400, 20
    rate, margin = 3e-4, 0.03

    _cannot_prune = False

    def _few_cells_if_hopeless(self) -> CellEncoder | None:
        """Tries a few cells. If a query's ball reaches most of them, more would not prune."""
        points = self._some_points(POINTS_PER_CENTRE * FEW_CELLS)
        count = min(FEW_CELLS, max(4, len(points) // 4))
        few = CellEncoder(neighbours.kmeans(points, count, rounds=6))
        reached = few.reach(points[:FEW_CELLS]) <= self._study.tolerance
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

    def _mine(self, entrant: Entrant, count: int, margin: float) -> _Negatives | None:
        """Hard negatives: sets that do not match, and pass at the tolerance plus `margin`."""
        study = self._study
        queries, rows = [], []
        query: VectorQuery
        for query in study.queries(study.sources(LEARNING, count)):
            wider = self._study.tolerance + margin
            widened = query.widened(wider**2 / 2 if study.cosine else wider)
            near = bitmaps.to_rows(study.holders(entrant, [widened], verifies=False)[0])
            near = study.rng.permutation(near)[:NEGATIVES_PER_QUERY]
            near = np.setdiff1d(near, query.verify(study.sets, near, study.goal).rows)
            if len(near := near[study.sets.sizes[near] > 0]):
                queries.append(query.balls[0][np.arange(POINTS_PER_QUERY) % query.size])
                rows.append(near)
        return _Negatives(np.stack(queries), Ragged.of(rows)) if rows else None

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

        def loss(negatives: _Negatives) -> torch.Tensor:
            batch = study.rng.choice(len(negatives.rows.values), 16)
            queries = net.localise(negatives.queries[negatives.rows.row_of_value[batch]])
            sets = study.sets.take(negatives.rows.values[batch])
            sets = sets._replace(values=self._study.as_measured(sets.values))
            with torch.no_grad():
                codes = torch.cat(
                    [net(net.localise(sets.row(at))[None]) for at in range(sets.rows)]
                )
            return net.hinge(queries, codes, self._study.tolerance / net.scale, self.margin).sum()

        entrant = start
        for _ in range(self.rounds):
            negatives = self._mine(entrant, self.queries_per_round, self.margin * self.spread)
            if negatives is None:
                return
            descent.round(partial(loss, negatives), self.steps_per_round)
            entrant = study.enter(net.export())
            yield entrant
