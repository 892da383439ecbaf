"""The serving form of a MASNet over vectors: whole numbers throughout, and interval bounds.

Inputs have 24 bits, weights 16, and a layer at most 2¹³ inputs, so a float64 product of them is
exact in any order. A code then depends on no batch or machine, and bounds need no allowance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from enfold.model.encoders import dense
from enfold.schema.arrays import SATURATED, Array, Ceiling, Floor

LARGEST_INPUT = 2.0**23
USUAL_INPUT = 2.0**19  # for the largest of a sample: leaves room for elements 16 times as far out
LARGEST_WEIGHT = 2.0**15
MOST_INPUTS = 1 << 13
BINS = 512  # of the activation's table
_FINITE = 1e200


class Layer(NamedTuple):
    """⌊gain · (inputs @ weights) + bias⌋, cut to a range from 0 up."""

    weights: Array  # whole float64 [inputs, outputs]
    gain: Array  # float64 [outputs], at least 0
    bias: Array

    @classmethod
    def nearest(cls, weights: Array, bias: Array) -> Self:
        """To `inputs @ weights + bias`."""
        weights, bias = (np.nan_to_num(array).clip(-_FINITE, _FINITE) for array in (weights, bias))
        gain = np.abs(weights).max(axis=0, initial=1 / _FINITE) / LARGEST_WEIGHT
        return cls(np.rint(weights / gain), gain, bias)

    def outputs(self, products: Array, top: float) -> Array:
        """Never falls as a product rises, rounding included. Overwrites `products`."""
        products *= self.gain
        products += self.bias
        return np.floor(np.clip(products, 0, top, out=products), out=products)


class _Extremes:
    """The least or the greatest of any run in each row of a table, by two look-ups."""

    def __init__(self, table: Array, join: np.ufunc) -> None:
        self._join, self._runs = join, np.repeat(table[None], BINS.bit_length(), axis=0)
        for level in range(1, len(self._runs)):
            shorter, half = self._runs[level - 1], 1 << (level - 1)
            self._runs[level, :, :-half] = join(shorter[:, :-half], shorter[:, half:])

    def between(self, low: Array, high: Array) -> Array:
        level = np.frexp(high - low + 1)[1] - 1
        rows = np.arange(low.shape[1])
        found: Array = self._join(
            self._runs[level, rows, low], self._runs[level, rows, high + 1 - (1 << level)]
        )
        return found


@dataclass(frozen=True)
class NetworkEncoder:
    """Hidden layers are cut at 0, which is their ReLU. The last picks a bin of `heights`."""

    family: ClassVar[str] = "network"
    origin: Array  # float64 [dim]
    scale: float
    layers: tuple[Layer, ...]
    heights: Array  # uint8 [width, BINS]
    summed: bool

    @classmethod
    def untrained(cls, dim: int, width: int, radius: float, hats: bool, summed: bool) -> Self:
        """Random hats, or ramps, along random directions through a ball about the origin."""
        rng = np.random.default_rng(0)
        directions = rng.standard_normal((dim, width))
        directions /= np.linalg.norm(directions, axis=0)
        shifts, spans = rng.uniform(-1, 1, width), 2 * (1 - rng.random(width))
        layer = Layer.nearest(BINS * directions / spans / USUAL_INPUT, BINS * shifts / spans)
        rising = np.linspace(0, 1, BINS)
        shape = (15 if summed else SATURATED) * (1 - np.abs(2 * rising - 1) if hats else rising)
        heights = np.tile(np.rint(shape).astype(np.uint8), (width, 1))
        return cls(np.zeros(dim), USUAL_INPUT / radius, (layer,), heights, summed)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        scale, depth, summed = arrays["shape"].tolist()
        layers = (
            Layer(*(arrays[f"{name}{at}"] for name in Layer._fields)) for at in range(int(depth))
        )
        return cls(arrays["origin"], scale, tuple(layers), arrays["heights"], bool(summed))

    def arrays(self) -> dict[str, Array]:
        shape = np.array([self.scale, len(self.layers), self.summed])
        return {"origin": self.origin, "heights": self.heights, "shape": shape} | {
            f"{name}{at}": np.ascontiguousarray(array)
            for at, layer in enumerate(self.layers)
            for name, array in layer._asdict().items()
        }

    @property
    def width(self) -> int:
        return len(self.heights)

    def _inputs(self, points: Array) -> Array:
        # Until a collection has a dim, its origin has no axes, and any query fits.
        if not (len(self.origin) and len(points)):
            return np.zeros((len(points), len(self.origin)))
        inputs: Array = np.rint((points - self.origin) * self.scale)
        return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT)

    def phi(self, points: Array) -> Array:
        """uint8 [points, width]"""
        values, (*hidden, last) = self._inputs(points), self.layers
        for layer in hidden:
            values = layer.outputs(values @ layer.weights, LARGEST_INPUT)
        bins = last.outputs(values @ last.weights, BINS - 1).astype(np.intp)
        bins += BINS * np.arange(self.width)
        return self.heights.take(bins)

    @cached_property
    def _slopes(self) -> list[Array]:
        """How far each output moves: by the length of a move at first, and by each input later."""
        first, *others = (layer.weights for layer in self.layers)
        return [np.linalg.norm(first, axis=0), *map(np.abs, others)]

    def _bins(self, points: Array, tolerances: Array) -> tuple[Array, Array]:
        """The first and the last bin that a point within the tolerance can pick.

        Cutting the inputs to their range brings no two further apart, and rounding them adds at
        most 1 along each axis.
        """
        moves = np.minimum(tolerances, 1e100) * self.scale + len(self.origin) ** 0.5
        reach = np.ceil(1.000001 * np.minimum(moves, 2.0**31)[:, None] * self._slopes[0])
        middle = self._inputs(points) @ self.layers[0].weights
        for depth, layer in enumerate(self.layers[:-1], 1):
            low, high = (
                layer.outputs(end, LARGEST_INPUT) for end in (middle - reach, middle + reach)
            )
            middle = (high + low) / 2 @ self.layers[depth].weights
            reach = (high - low) / 2 @ self._slopes[depth]
        first, last = (
            self.layers[-1].outputs(end, BINS - 1) for end in (middle - reach, middle + reach)
        )
        return first.astype(np.intp), last.astype(np.intp)

    @cached_property
    def _least(self) -> _Extremes:
        return _Extremes(self.heights, np.minimum)

    @cached_property
    def _greatest(self) -> _Extremes:
        return _Extremes(self.heights, np.maximum)

    def _bounds(self, extremes: _Extremes, points: Array, tolerances: Array) -> Array:
        bounds = np.empty((len(points), self.width), np.uint8)
        step = dense.NUMBERS_AT_ONCE // self.width
        for at in range(0, len(points), step):
            piece = slice(at, at + step)
            bounds[piece] = extremes.between(*self._bins(points[piece], tolerances[piece]))
        return bounds

    def floor(self, points: Array, tolerances: Array, whole: bool, one_to_one: bool) -> Floor:
        """A stand-in picks a bin between the bounds, so it adds at least the lowest of those."""
        rows = self._bounds(self._least, points, tolerances)
        if whole:
            rows = dense.merged(rows, self.summed and one_to_one)[None]
        return dense.floor_of(np.arange(len(rows) + 1), rows)

    def ceiling(self, points: Array, tolerances: Array, once: int) -> Ceiling:
        """Likewise it adds at most the highest. The first `once` points pair only once."""
        rows = self._bounds(self._greatest, points, tolerances)
        maxima = dense.maxima_of(rows[:once], rows[once:], self.summed)
        return Ceiling(maxima, int(self.heights.max(axis=1).sum()))
