"""Ruling out most pairs of short vectors by their first three axes."""

import numpy as np

from enfold.index.jit import kernel, lowest_bit
from enfold.schema.arrays import Array

_SLABS = 64
MOST_NEAR = 16


@kernel
def first_axes(points: Array, wanted: bool) -> Array:
    """Three rows of float64, padded with zeros, so that one instruction serves several points."""
    axes = np.zeros((3, len(points) if wanted else 0))
    for axis in range(min(3, points.shape[1])):
        for place in range(axes.shape[1]):
            axes[axis, place] = points[place, axis]
    return axes


@kernel
def _slab(x: float, least: float, scale: float) -> int:
    """It never falls as `x` rises, whatever the rounding."""
    return int(min(max((x - least) * scale, 0.0), _SLABS - 1.0))


@kernel
def in_slabs(axes: Array) -> tuple[Array, Array, Array, float, float]:
    """The points sorted into slabs along the first axis: axes, places, starts, and the slabs."""
    least, starts = axes[0].min(), np.zeros(_SLABS + 2, np.int64)
    scale = _SLABS / max(axes[0].max() - least, 1e-100)
    for x in axes[0]:
        starts[_slab(x, least, scale) + 2] += 1
    starts = np.cumsum(starts)
    moved, places = np.empty_like(axes), np.empty(axes.shape[1], np.int64)
    for place in range(len(places)):
        slab = _slab(axes[0, place], least, scale) + 1
        to, starts[slab] = starts[slab], starts[slab] + 1
        moved[0, to], moved[1, to], moved[2, to] = axes[0, place], axes[1, place], axes[2, place]
        places[to] = place
    return moved, places, starts, least, scale


@kernel
def sift_slabs(
    point: Array, slabs: tuple[Array, Array, Array, float, float], beyond: float, near: Array
) -> int:
    """What `sift` gives, from just the slabs within reach; or -1 if too many are near."""
    axes, places, starts, least, scale = slabs
    x, reach, found = np.float64(point[0]), np.sqrt(beyond) * (1 + 1e-9) + 1e-150, 0
    y = np.float64(point[1]) if len(point) > 1 else 0.0
    z = np.float64(point[2]) if len(point) > 2 else 0.0
    first, last = _slab(x - reach, least, scale), _slab(x + reach, least, scale)
    for at in range(np.uint64(starts[first]), np.uint64(starts[last + 1])):
        a, b, c = x - axes[0, at], y - axes[1, at], z - axes[2, at]
        near[np.uint64(found)] = places[at]
        found += a * a + b * b + c * c <= beyond
    if found > MOST_NEAR:
        return -1
    for end in range(1, found):  # They are put in order, which decides ties.
        for at in range(end, 0, -1):
            near[at - 1], near[at] = min(near[at - 1], near[at]), max(near[at - 1], near[at])
    return found


@kernel
def sift(point: Array, axes: Array, beyond: float, marks: Array, near: Array) -> int:
    """Lists the places that the first three axes leave within `beyond`, a squared distance."""
    x, y, z = axes[0], axes[1], axes[2]
    point_x = np.float64(point[0]) if len(point) > 0 else 0.0
    point_y = np.float64(point[1]) if len(point) > 1 else 0.0
    point_z = np.float64(point[2]) if len(point) > 2 else 0.0
    for place in range(len(x)):
        a, b, c = point_x - x[place], point_y - y[place], point_z - z[place]
        marks[place] = a * a + b * b + c * c <= beyond
    found, words = 0, marks.view(np.uint64)
    for at in range(len(words)):
        word = words[at]
        while word:
            near[found] = 8 * at + (lowest_bit(word) >> 3)
            found += 1
            word &= word - np.uint64(1)
    return found
