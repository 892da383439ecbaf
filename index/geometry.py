"""Distances in float64, added in a fixed order so that batch and device never change them."""

import numpy as np

from enfold.index.jit import frozen, kernel, summing_kernel
from enfold.schema.arrays import Array, Ragged

_POINTS_PER_CELL = 110  # about, of a set that lies on a surface


@kernel
def _squared_distances(point: Array, centres_by_axis: Array, out: Array) -> None:
    out[:] = 0.0
    for axis in range(len(point)):
        value = point[axis]
        along = centres_by_axis[axis]
        for centre in range(len(out)):
            gap = value - along[centre]
            out[centre] += gap * gap


@kernel
def nearest_exactly(points: Array, centres_by_axis: Array) -> Array:
    """The place of each point's nearest centre; of several, the first."""
    found = np.empty(len(points), np.int32)
    squared = np.empty(centres_by_axis.shape[1])
    for place in range(len(points)):
        _squared_distances(points[place], centres_by_axis, squared)
        found[place] = np.argmin(squared)
    return found


@kernel
def _lower(points: Array, by_axis: Array, least: Array, squared: Array) -> None:
    """Lowers `least` to each point's squared distance from the first so many centres."""
    for point in range(len(points)):
        if points.shape[1] == 3:  # the usual case, in one pass and to the same bits
            x, y, z = points[point, 0], points[point, 1], points[point, 2]
            for centre in range(len(least)):
                a, b, c = x - by_axis[0, centre], y - by_axis[1, centre], z - by_axis[2, centre]
                least[centre] = min(least[centre], a * a + b * b + c * c)
        else:
            _squared_distances(points[point], by_axis, squared[: len(least)])
            for centre in range(len(least)):
                least[centre] = min(least[centre], squared[centre])


@kernel
def _box(points: Array, corners: Array) -> None:
    for axis in range(points.shape[1]):
        low = high = points[0, axis]
        for point in range(len(points)):
            low, high = min(low, points[point, axis]), max(high, points[point, axis])
        corners[0, axis], corners[1, axis] = low, high


@kernel
def _in_cells(points: Array, corners: Array) -> tuple[Array, Array]:
    """The points by their cell in a grid over the first axes, and where each cell starts."""
    axes, side = min(3, points.shape[1]), min(16, int(np.sqrt(len(points) / _POINTS_PER_CELL)))
    scale = side / max((corners[1, :axes] - corners[0, :axes]).max(), 1e-300)
    cells, starts = np.zeros(len(points), np.int64), np.zeros(side**axes + 2, np.int64)
    for point in range(len(points)):
        for axis in range(axes):
            along = int(scale * (points[point, axis] - corners[0, axis]))
            cells[point] = side * cells[point] + min(max(along, 0), side - 1)
        starts[cells[point] + 2] += 1
    starts, ordered = np.cumsum(starts), np.empty_like(points)
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            ordered[starts[cells[point] + 1], axis] = points[point, axis]
        starts[cells[point] + 1] += 1
    return ordered, starts[:-1]


@kernel
def _lower_by_cells(points: Array, by_axis: Array, least: Array, squared: Array) -> None:
    """As `_lower`, but a centre skips each cell whose box is no nearer than a point that it has.

    Rounding is monotone, so a box never comes out further than a point inside it.
    """
    corners = np.empty((2, points.shape[1]))
    _box(points, corners)
    ordered, starts = _in_cells(points, corners)
    _lower(ordered[::32].copy(), by_axis, least, squared)
    near, axes, lowered = np.empty(len(least), np.uint32), by_axis.copy(), least.copy()
    for cell in range(len(starts) - 1):
        inside = ordered[starts[cell] : starts[cell + 1]]
        if not len(inside):
            continue
        _box(inside, corners)
        squared[:] = 0.0
        for axis in range(len(by_axis)):
            low, high, along = corners[0, axis], corners[1, axis], by_axis[axis]
            for centre in range(len(least)):
                gap = min(max(along[centre], low), high) - along[centre]
                squared[centre] += gap * gap
        count = 0
        for centre in range(len(least)):
            near[count] = centre
            count += squared[centre] < least[centre]
        for at in range(count):
            lowered[at] = least[near[at]]
            for axis in range(len(by_axis)):
                axes[axis, at] = by_axis[axis, near[at]]
        _lower(inside, axes, lowered[:count], squared)
        for at in range(count):
            least[near[at]] = lowered[at]


@kernel
def _least_squared(offsets: Array, points: Array, centres: Array, most: Array) -> Array:
    by_axis, squared = np.ascontiguousarray(centres.T), np.empty(len(centres))
    least = np.empty((len(offsets) - 1, len(centres)))
    for row in range(len(least)):
        least[row] = most
        held = points[offsets[row] : offsets[row + 1]].copy()
        if len(held) < 4 * _POINTS_PER_CELL:
            _lower(held, by_axis, least[row], squared)
        else:
            _lower_by_cells(held, by_axis, least[row], squared)
    return least


def least_squared(sets: Ragged, centres: Array, most: Array | None = None) -> Array:
    """[sets, centres]: the squared distance to each set's nearest point, infinite if it has none.

    With `most`, no centre's is greater than its entry there, which saves time.
    """
    points = frozen(sets.values.astype(np.float64, copy=False))
    most = np.full(len(centres), np.inf) if most is None else most
    return _least_squared(frozen(sets.offsets), points, frozen(centres), frozen(most))


@kernel
def _unit(points: Array) -> Array:
    scaled = np.empty(points.shape)
    for place in range(len(points)):
        squared = 0.0
        for axis in range(points.shape[1]):
            squared += points[place, axis] * points[place, axis]
        for axis in range(points.shape[1]):
            scaled[place, axis] = points[place, axis] / np.sqrt(squared)
    return scaled


def unit(points: Array) -> Array:
    """The points at length 1, in float64."""
    return _unit(frozen(points.astype(np.float64, copy=False)))


@summing_kernel
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for axis in range(len(left)):
        total += np.float64(left[axis]) * np.float64(right[axis])
    return total


@kernel
def _cosines(query: Array, vectors: Array, places: Array) -> Array:
    found = np.empty(len(places))
    squared = dot(query, query)
    for at in range(len(places)):
        vector = vectors[places[at]]
        found[at] = min(1.0, max(-1.0, dot(query, vector) / np.sqrt(squared * dot(vector, vector))))
    return found


def cosines(query: Array, vectors: Array, places: Array) -> Array:
    """The cosine, in float64, between `query` and each of `vectors[places]`."""
    return _cosines(frozen(query), frozen(vectors), places.astype(np.int64))
