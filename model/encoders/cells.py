"""The serving form of the encoder for vectors of many dimensions: cells, and their floors."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from enfold.schema.arrays import NO_COORDINATE, Array, Ceiling, Floor, offsets_of

RIVALS = 3  # nearest centres whose bisectors are tested
_CHUNK = 256


class _UnitBall(NamedTuple):
    """The centres, less `origin` and divided by `unit`, which brings them into the unit ball."""

    origin: Array
    unit: float
    centres: Array  # float32
    squares: Array  # of their lengths


@dataclass(frozen=True)
class CellEncoder:
    """φ(x) is 1 at the nearest centre: a hat as wide as its Voronoi cell. Sets pool by maximum."""

    family: ClassVar[str] = "cells"
    summed: ClassVar[bool] = False
    centres: Array  # float64 [width, dim]

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["centres"])

    def arrays(self) -> dict[str, Array]:
        return {"centres": self.centres}

    @property
    def width(self) -> int:
        return len(self.centres)

    @cached_property
    def _frame(self) -> _UnitBall:
        origin = self.centres.mean(axis=0)
        unit = max(float(np.linalg.norm(self.centres - origin, axis=1).max()), 1e-100)
        centres = ((self.centres - origin) / unit).astype(np.float32)
        return _UnitBall(origin, unit, centres, np.einsum("cd,cd->c", centres, centres))

    @property
    def _roundoff(self) -> float:
        """Bounds the error of a float32 product of two vectors, as a share of their lengths."""
        return 2 * (int(self.centres.shape[1]) + 8) * 2.0**-24

    @cached_property
    def _inverse_gaps(self) -> Array:
        """float32 [width, width]: at most 1 / (2 × the distance between two centres)."""
        centres, squares = self._frame.centres, self._frame.squares
        gaps: Array = centres @ (-2 * centres.T)
        gaps += squares
        gaps += squares[:, None] + np.float32(4 * self._roundoff)
        np.sqrt(gaps, out=gaps)
        return np.divide(np.float32(0.4999), gaps, out=gaps)

    def reach(self, points: Array) -> Array:
        """float64 [points, width]: at most the distance from each point to each cell.

        A cell lies wholly behind the bisector between its centre and any other centre, so it is
        no nearer than that plane. Rounding errors are taken off, so the bound stays a bound.
        """
        origin, unit, centres, squares = self._frame
        moved = (points - origin) / unit
        lengths = np.linalg.norm(moved, axis=1)
        far = ~(lengths < 1e15)  # beyond float32: claim nothing
        moved[far], lengths[far] = 0, 0
        scores = squares - (2 * moved.astype(np.float32)) @ centres.T
        error = (2 * self._roundoff * (lengths + 1) ** 2).astype(np.float32)
        reach = np.zeros_like(scores)
        unused, rows = scores.copy(), np.arange(len(points))
        for _ in range(min(RIVALS, self.width)):
            rival = unused.argmin(axis=1)
            unused[rows, rival] = np.inf
            beyond = scores - (scores[rows, rival] + error)[:, None]
            beyond *= self._inverse_gaps[rival]
            np.maximum(reach, beyond, out=reach)
        reach[far] = 0
        return np.asarray(reach, np.float64) * unit

    def _reachable(self, points: Array, tolerances: Array) -> Array:
        reachable = np.empty((len(points), self.width), np.bool_)
        for at in range(0, len(points), _CHUNK):
            chunk = slice(at, at + _CHUNK)
            reachable[chunk] = self.reach(points[chunk]) <= tolerances[chunk, None] + 1e-140
        return reachable

    def floor(self, points: Array, tolerances: Array) -> Floor:
        """A stand-in lies in a cell that the ball around the element reaches."""
        reachable = self._reachable(points, tolerances)
        vacuous = np.count_nonzero(reachable, axis=1) == self.width
        reachable[vacuous, 1:] = False
        clause_of, cells = np.divmod(np.flatnonzero(reachable), self.width)
        cells[vacuous[clause_of]] = NO_COORDINATE
        offsets = offsets_of(np.bincount(clause_of, minlength=len(points)))
        minima = np.ones((len(cells), 1), np.uint8)
        return Floor(offsets, cells.astype(np.int32)[:, None], minima)

    def ceiling(self, points: Array, tolerances: Array) -> Ceiling:
        """A set within the query lights only cells that one of the balls reaches."""
        return Ceiling(np.asarray(self._reachable(points, tolerances).any(axis=0), np.uint8), 1)
