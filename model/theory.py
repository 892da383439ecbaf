"""The paper's bounds on the width of an exact encoder, and its distance Δ. Needs no torch."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from enfold.schema.errors import InvalidInput


class WidthBounds(NamedTuple):
    """The narrowest encoder with F(S) ≤ F(T) just when S ⊆ T lies between these. inf: none does."""

    least: float
    most: float


def projection_width(ground_size: int, set_size: int) -> int:
    """Theorem 2: a width at which some non-negative projection is exact."""
    if ground_size < 1 or set_size < 1:
        raise InvalidInput("ground_size, set_size: must be at least 1")
    above, below = math.log(ground_size).as_integer_ratio()  # The power outgrows a float.
    power: int = (set_size + 2) ** (set_size + 2)
    return max(1, -(-power * above // below))


def width_bounds(ground_size: float, set_size: float = math.inf) -> WidthBounds:
    """Table 1, for multisets of at most `set_size` elements. Either size may be `math.inf`."""
    if not all(
        size == math.inf or (size >= 1 and size % 1 == 0) for size in (ground_size, set_size)
    ):
        raise InvalidInput("ground_size, set_size: must be whole numbers from 1, or math.inf")
    if set_size == 1:
        return WidthBounds(min(2, ground_size), min(2, ground_size))
    if set_size >= ground_size - 1 or ground_size == math.inf:
        return WidthBounds(ground_size, ground_size)  # Theorem 1's proof needs only n − 1 elements.
    n, k = int(ground_size), int(set_size)
    least = max(min(2 * k, n - 1), math.ceil(math.log2(math.log(n, 3))))
    return WidthBounds(least, n if k > n.bit_length() else min(n, projection_width(n, k)))


def containment_distance(inner: ArrayLike, outer: ArrayLike) -> float:
    """Δ(S, T) of Equation 4: the least total distance that moves S [n, dim] into T [m, dim].

    It is 0 just when T contains S, and infinite when S is the larger.
    """
    from scipy.optimize import linear_sum_assignment

    moved, targets = np.asarray(inner, np.float64), np.asarray(outer, np.float64)
    for name, points in (("inner", moved), ("outer", targets)):
        if points.shape != (0,) and (points.ndim != 2 or not np.isfinite(points).all()):
            raise InvalidInput(f"{name}: must be a list of vectors of finite numbers")
    if not 0 < len(moved) <= len(targets):
        return math.inf if len(moved) else 0.0
    if moved.shape[1] != targets.shape[1]:
        raise InvalidInput("inner, outer: their vectors must have the same length")
    costs = np.stack([np.linalg.norm(targets - point, axis=1) for point in moved])
    return float(costs[linear_sum_assignment(costs)].sum())
