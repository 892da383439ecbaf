"""Training hats: each round draws many candidates, and adds those that stop the most leaks.

A hat stops a leak only if it lies near a point of the query and far from all points of the set.
Gradients cannot carry a hat to such a place, but a candidate can be drawn there.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from enfold.engine.protocols import weights_of
from enfold.engine.training.study import LEARNING, Entrant
from enfold.engine.training.vectors import VectorRecipe
from enfold.index import geometry
from enfold.index.dense.lists import passing_pairs
from enfold.model.encoders.hats import HatEncoder
from enfold.schema.arrays import Array, Ragged

DEFAULT_HATS = 512
# To try, as shares of the spread of the data. A tie goes to the first: `within` skips a list only
# if all its sets light some hat, which narrow hats seldom allow.
RADII = (1.0, 0.5, 2.0, 0.25)
SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # of the width, that is filled after each round
MOST_PAIRS = 30_000  # that one round learns from
MOST_TESTS = 1 << 27  # queries × sets, among which a round looks for them
CANDIDATES = 1024  # in a round
SCATTER = 0.25  # of candidates about a query's point, along each axis; at most, in units of spread


def _joined(first: HatEncoder, second: HatEncoder, places: Array) -> HatEncoder:
    centres = np.concatenate([first.centres, second.centres[places]])
    return HatEncoder(centres, np.concatenate([first.radii, second.radii[places]]))


def _greedy_cover(decides: Array, count: int) -> Array:
    """Picks up to `count` columns of bool [pairs, hats], each covering most of what is left."""
    gains, left = decides.sum(axis=0), np.ones(len(decides), np.bool_)
    chosen: list[int] = []
    while len(chosen) < count and gains.max() > 1:  # A single pair may be chance.
        chosen.append(best := int(gains.argmax()))
        settled = left & decides[:, best]
        gains -= decides[settled].sum(axis=0)
        left &= ~settled
    return np.array(chosen, np.int64)


class HatRecipe(VectorRecipe):
    exam_size, training_queries = 1000, 20_000

    def starts(self) -> Iterator[HatEncoder]:
        centres = self.centres(self._study.settings.encoder.width or DEFAULT_HATS)
        for share in RADII:
            yield HatEncoder(
                centres, np.full(len(centres), share * self.spread + self._study.tolerance)
            )

    @cached_property
    def _queries(self) -> tuple[Array, Ragged]:
        """Rows of the sample, and a query drawn from each."""
        sets = self._study.sets
        count = min(self.training_queries, 20 * sets.rows, MOST_TESTS // sets.rows)
        sources = self._study.sources(LEARNING, count)
        queries = Ragged.of([self._study.draw(sets.row(row)) for row in sources])
        return sources, queries._replace(values=self._study.as_measured(queries.values))

    def _codes(self, hats: HatEncoder, sets: Ragged) -> Array:
        return self._study.kind.coder(weights_of(hats, trained=True)).encode(sets).dense()

    def _floors(self, hats: HatEncoder, queries: Ragged) -> Array:
        squared = geometry.least_squared(queries, hats.centres)
        return hats.least_heights(squared, np.full(queries.rows, self._study.tolerance))

    def _candidates(self, points: Array, radius: float) -> HatEncoder:
        rng = self._study.rng
        centres = points[rng.integers(len(points), size=CANDIDATES)]
        scatter = SCATTER * self.spread * rng.random((CANDIDATES, 1))
        centres = centres + scatter * rng.standard_normal(centres.shape)
        return HatEncoder(centres, np.full(CANDIDATES, radius))

    def _widened(self, hats: HatEncoder, width: int) -> HatEncoder:
        """With up to `width` hats. True matches may be counted as leaks; no hat stops them."""
        (sources, queries), sets, rng = self._queries, self._study.sets, self._study.rng
        order = rng.permutation(queries.rows)
        floors = self._floors(hats, queries)[order]
        places, rows = passing_pairs(floors, self._codes(hats, sets), MOST_PAIRS + len(order)).T
        leaks = rows != sources[order[places]]
        if not leaks.any():
            return hats
        asked, query_of = np.unique(order[places[leaks]], return_inverse=True)
        held, set_of = np.unique(rows[leaks], return_inverse=True)
        leaking = queries.take(asked)
        candidates = self._candidates(leaking.take(query_of).values, hats.radii[0])
        codes, floors = self._codes(candidates, sets.take(held)), self._floors(candidates, leaking)
        chosen = _greedy_cover(codes[set_of] < floors[query_of], width - hats.width)
        return _joined(hats, candidates, chosen)

    def improve(self, start: Entrant, step_taken: Callable[[], bool]) -> Iterator[Entrant]:
        """Keeps a few of the k-means hats, and fills any width that the rounds leave with more."""
        spread_out = HatEncoder.from_arrays(start.coder.encoder.arrays())
        first, *widths = (int(np.ceil(share * spread_out.width)) for share in SHARES)
        hats = HatEncoder(spread_out.centres[:first], spread_out.radii[:first])
        for width in widths:
            hats = self._widened(hats, width)
            if not step_taken():
                break
        yield self._study.enter(_joined(hats, spread_out, np.arange(hats.width, spread_out.width)))
