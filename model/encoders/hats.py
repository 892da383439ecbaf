"""The serving form of the encoder for vectors of few dimensions: hats, and their floors."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from enfold.model.encoders.dense import floor_of
from enfold.schema.arrays import SATURATED, Array, Ceiling, Codes, Floor

_SLACK = 1e-9  # far above the relative error of a float64 distance
_UNDERFLOW = 1e-150  # squares of smaller gaps vanish


@dataclass(frozen=True)
class HatEncoder:
    """φ(x) falls from 255 at each centre to 0 at its radius. Sets pool by maximum.

    So a code depends only on the distance from each centre to the set. The methods take those
    distances squared, as float64 [sets, width].
    """

    family: ClassVar[str] = "hats"
    summed: ClassVar[bool] = False
    centres: Array  # float64 [width, dim]
    radii: Array  # float64 [width], above 0

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["centres"], arrays["radii"])

    def arrays(self) -> dict[str, Array]:
        return {"centres": self.centres, "radii": self.radii}

    @property
    def width(self) -> int:
        return len(self.centres)

    def _height(self, distances: Array) -> Array:
        """Never rises with distance, rounding included. Floors and ceilings rest on that."""
        reached = np.minimum(np.maximum(distances, 0), self.radii)
        heights: Array = (SATURATED * (1 - reached / self.radii)).astype(np.uint8)
        return heights

    @property
    def beyond(self) -> Array:
        """For each hat, a squared distance from which on it is 0."""
        return np.square(self.radii * (1 + _SLACK) + _UNDERFLOW)

    def codes(self, squared: Array) -> Codes:
        return Codes.from_dense(self._height(np.sqrt(squared)))

    def least_heights(self, squared: Array, tolerances: Array) -> Array:
        """A stand-in lies at most the tolerance further from a centre than the element does."""
        return self._height((np.sqrt(squared) + tolerances[:, None]) * (1 + _SLACK) + _UNDERFLOW)

    def floor(self, squared: Array, tolerances: Array) -> Floor:
        """One clause for each row of distances, its highest hats first."""
        return floor_of(np.arange(len(squared) + 1), self.least_heights(squared, tolerances))

    def ceiling(self, squared: Array, tolerance: float) -> Ceiling:
        """From the distances [width] to the whole query.

        A stand-in lies at most the tolerance nearer to a centre than the element does.
        """
        widened = min(tolerance, 1e300) * (1 + _SLACK) + _UNDERFLOW
        nearest = np.sqrt(squared) * (1 - _SLACK) - widened
        return Ceiling(self._height(nearest), SATURATED * self.width)
