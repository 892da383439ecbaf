"""Vectors in one byte a coordinate, and the scan that bounds a query's distance to each set.

Each vector is kept with the length of its rounding error. The products are of integers, and so
exact. By the triangle inequality, a true distance is then at least the rounded one less two errors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from enfold.index.allowance import check_deadline
from enfold.index.jit import frozen, kernel, summing_kernel
from enfold.index.pointers import Bytes, cast, prefetch
from enfold.schema.arrays import Array, Ragged, Rounded

LANES = 16  # coordinates that one instruction multiplies; rows are padded to a multiple
BLOCK = 4  # query points that share one reading of a stored vector
_MARGIN = 1e-9  # relative; far above what float64 loses here
_PREFETCHED, _LINE = 4096, 64  # A mapped file has small pages, where the processor stops guessing.
_ORIGIN_SAMPLE = 1024
NO_GPU_BOUNDS = np.zeros((0, 0))


class Sought(NamedTuple):
    """What a scan looks for."""

    points: Any  # at least one. The kernels get them `Rounded`, and padded to whole blocks.
    radii: Array  # of each: how far away a partner may lie. Under cosine, that is a chord.
    groups: Array  # offsets into the points; one of each group is paired
    max_missing: int = 0  # elements that may have no partner
    gpu_bounds: Array = NO_GPU_BOUNDS  # [points, sets]: at most how far apart they are


def _block_products(_context: Any, codes: Any, _place: Any, points: Any, _first: Any) -> Any:
    """Written out because numba's own loop gets only half of the lanes of `pmaddwd`."""

    def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = target.make_array(codes)(target, builder, arguments[0])
        asked = target.make_array(points)(target, builder, arguments[2])
        dim, word = builder.extract_value(stored.shape, 1), ir.IntType(32)
        halved = ir.VectorType(word, LANES // 2)
        sums = [cgutils.alloca_once_value(builder, halved(None)) for _ in range(BLOCK)]

        def lanes(array: Any, row: Any, axis: Any, bits: int) -> Any:
            start = builder.gep(array.data, [builder.add(builder.mul(row, dim), axis)])
            address = builder.bitcast(start, ir.VectorType(ir.IntType(bits), LANES).as_pointer())
            return builder.sext(builder.load(address, align=1), ir.VectorType(word, LANES))

        with cgutils.for_range_slice(builder, dim.type(0), dim, dim.type(LANES)) as (axis, _):
            code = lanes(stored, arguments[1], axis, 8)
            for step, total in enumerate(sums):
                point = lanes(asked, builder.add(arguments[3], dim.type(step)), axis, 16)
                products = builder.mul(code, point)
                even, odd = (
                    builder.shuffle_vector(products, products, halved([*range(first, LANES, 2)]))
                    for first in (0, 1)
                )
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        add_up = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(word, [halved]),
            f"llvm.vector.reduce.add.v{LANES // 2}i32",
        )
        totals = [builder.call(add_up, [builder.load(total)]) for total in sums]
        return target.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.int32, BLOCK)(codes, types.int64, points, types.int64), emit


block_products: Callable[[Array, int, Array, int], tuple[int, ...]] = intrinsic(_block_products)


@summing_kernel
def _round(points: Array, origin: Array, cosine: bool, most: int, out: Rounded) -> None:
    moved = np.empty(points.shape[1])
    for place in range(len(points)):
        point, code, square = points[place], out.codes[place], 0.0
        for axis in range(len(point)):
            square += np.float64(point[axis]) * np.float64(point[axis])
        scale = 1 / np.sqrt(square) if cosine else 1.0
        for axis in range(len(point)):
            moved[axis] = point[axis] * scale - origin[axis]
        widest = 1e-140  # Any smaller step could vanish when it is squared.
        for axis in range(len(point)):
            widest = max(widest, abs(moved[axis]))
        step, per_step, square, error = widest / most, most / widest, 0.0, 0.0
        for axis in range(len(point)):
            level = np.rint(moved[axis] * per_step)
            code[axis] = np.int32(level)
            square += (level * step) ** 2
            error += (moved[axis] - level * step) ** 2
        out.steps[place], out.squares[place] = step, square * (1 - _MARGIN)
        out.errors[place] = np.sqrt(error) + _MARGIN * (np.sqrt(square) + cosine) + 1e-140


def _rounded(points: Array, origin: Array, cosine: bool, dtype: type[Any]) -> Rounded:
    width = -(-points.shape[1] // LANES) * LANES
    most = min(np.iinfo(dtype).max, 2**31 // (128 * width))  # so that no product overflows
    out = Rounded(np.zeros((len(points), width), dtype), *np.empty((3, len(points))))
    _round(frozen(points), origin, cosine, most, out)
    return out


@summing_kernel
def _squared_lengths(codes: Array) -> Array:
    squares = np.zeros(len(codes))
    for place in range(len(codes)):
        total: Any = 0
        for axis in range(codes.shape[1]):
            total += np.int32(codes[place, axis]) * np.int32(codes[place, axis])
        squares[place] = total
    return squares


def _as_they_are(codes: Array) -> Rounded:
    """Directions that are stored in int8 need no copy, and have no rounding error."""
    steps = 1 / np.sqrt(_squared_lengths(codes))
    return Rounded(codes, steps, np.full(len(codes), 1 - _MARGIN), np.full(len(codes), 2 * _MARGIN))


@kernel
def _distance(apart: float, cosine: bool) -> float:
    return max(0.0, apart) ** 2 / 2 if cosine else max(0.0, apart)


@kernel
def _apart(rest: float, error: float, points: Rounded, point: int) -> Any:
    """`rest` is the squared distance between the rounded vectors, less the point's square."""
    return np.sqrt(max(0.0, rest + points.squares[point])) - error - points.errors[point]


@kernel
def _block_apart(stored: Rounded, start: int, end: int, points: Rounded, first: int) -> Any:
    """For a block of points, at most the distance from each to the nearest of some vectors."""
    codes, steps, squares, errors = stored
    scale_a, scale_b, scale_c, scale_d = points.steps[first : first + BLOCK]
    a = b = c = d = np.inf
    error = 0.0
    for place in range(np.uint64(start), np.uint64(end)):
        if not first:  # Later blocks find the set in the cache.
            upcoming = np.int64(place) * codes.shape[1] + _PREFETCHED
            for line in range(upcoming, upcoming + codes.shape[1], _LINE):
                prefetch(cast(Bytes, codes.ctypes.data) + line)
        products = block_products(codes, place, points.codes, first)
        square, step, error = squares[place], 2 * steps[place], max(error, errors[place])
        a = min(a, square - step * scale_a * products[0])
        b = min(b, square - step * scale_b * products[1])
        c = min(c, square - step * scale_c * products[2])
        d = min(d, square - step * scale_d * products[3])
    return (
        _apart(a, error, points, first),
        _apart(b, error, points, first + 1),
        _apart(c, error, points, first + 2),
        _apart(d, error, points, first + 3),
    )


@kernel
def _least_totals(
    offsets: Array, stored: Rounded, rows: Array, asked: Sought, cosine: bool, allowance: Array
) -> Array:
    """For sets that contain the query. It leaves a set as soon as too many elements are missing."""
    points, radii, groups, max_missing, gpu_bounds = asked
    totals, block, scanned = np.zeros(len(rows)), (0.0, 0.0, 0.0, 0.0), 0
    for at, row in enumerate(rows):
        start, end, missing = offsets[row], offsets[row + 1], 0
        for group in range(len(groups) - 1):
            least = np.inf
            for value in range(groups[group], groups[group + 1]):
                if not len(gpu_bounds) and value % BLOCK == 0:
                    block = _block_apart(stored, start, end, points, value)
                    scanned += 1 + end - start
                    if scanned > 1 << 14:
                        check_deadline(allowance)
                        scanned = 0
                apart = gpu_bounds[value, row] if len(gpu_bounds) else block[value % BLOCK]
                if apart <= radii[value]:
                    least = min(least, apart)
            totals[at] += _distance(least, cosine) if least < np.inf else 0.0
            missing += least == np.inf
            if missing > max_missing:
                totals[at] = np.inf
                break
    return totals


@kernel
def _least_totals_within(
    offsets: Array, stored: Rounded, rows: Array, asked: Sought, cosine: bool, allowance: Array
) -> Array:
    points, totals, scanned = asked.points, np.zeros(len(rows)), 0
    asked_error, widest = points.errors.max(), asked.radii.max()
    for at, row in enumerate(rows):
        missing = 0
        for place in range(offsets[row], offsets[row + 1]):
            scanned += len(points.codes)
            if scanned > 1 << 16:
                check_deadline(allowance)
                scanned = 0
            step, least = 2 * stored.steps[place], np.inf
            for first in range(0, len(points.codes), BLOCK):
                products = block_products(stored.codes, place, points.codes, first)
                for lane in range(BLOCK):
                    point = np.uint64(first + lane)
                    product = step * points.steps[point] * products[lane]
                    least = min(least, points.squares[point] - product)
            squared = max(0.0, stored.squares[place] + least)
            apart = np.sqrt(squared) - stored.errors[place] - asked_error
            totals[at] += _distance(apart, cosine) if apart <= widest else 0.0
            missing += apart > widest
            if missing > asked.max_missing:
                totals[at] = np.inf
                break
    return totals


class Sketch:
    """Of the sets of one segment. Unless it was saved, it is made when it is first needed."""

    def __init__(self, sets: Ragged, cosine: bool) -> None:
        self.offsets, self.cosine = frozen(sets.offsets), cosine
        self._vectors = sets.values
        self._made: tuple[Array, Rounded] | None = None

    @classmethod
    def saved(cls, sets: Ragged, arrays: dict[str, Array]) -> "Sketch":
        """From what `arrays` gave."""
        sketch = cls(sets, bool(arrays["cosine"][0]))
        if "codes" in arrays:
            stored = Rounded(*(frozen(arrays[name]) for name in Rounded._fields))
            sketch._made = arrays["origin"], stored
        return sketch

    @property
    def _needs_copy(self) -> bool:
        return self._vectors.dtype != np.int8 or self._vectors.shape[1] % LANES > 0

    def arrays(self) -> dict[str, Array]:
        arrays = {"cosine": np.array([self.cosine], np.uint8)}
        if self._needs_copy:
            origin, stored = self.made()
            arrays |= stored._asdict() | {"origin": origin}
        return arrays

    def made(self) -> tuple[Array, Rounded]:
        """The origin, and the stored vectors as they are rounded from it."""
        if self._made is None and not self._needs_copy:
            stored = _as_they_are(frozen(self._vectors))
            self._made = frozen(np.zeros(self._vectors.shape[1])), Rounded(*map(frozen, stored))
        if self._made is None:
            vectors = self._vectors
            sample = vectors[:: len(vectors) // _ORIGIN_SAMPLE + 1].astype(np.float64)
            if self.cosine:
                sample /= np.linalg.norm(sample, axis=1, keepdims=True)
            # Any origin is sound. One amid the vectors leaves the least to round.
            origin = frozen(sample.sum(axis=0) / max(1, len(sample)))
            stored = _rounded(vectors, origin, self.cosine, np.int8)
            self._made = origin, Rounded(*map(frozen, stored))
        return self._made

    def rounded(self, points: Array, dtype: type[Any]) -> Rounded:
        """Query points, from the origin of the stored vectors."""
        return _rounded(points, self.made()[0], self.cosine, dtype)

    def least_totals(self, rows: Array, sought: Sought, within: bool, allowance: Array) -> Array:
        """For each row, infinity if too many elements are sure to have no partner.

        Otherwise it is at most the total distance of any pairing that leaves nothing out. Under
        cosine, a pair's distance is 1 less its cosine.
        """
        points, radii, groups, max_missing, gpu_bounds = sought
        padded = points[np.arange(-(-len(points) // BLOCK) * BLOCK).clip(max=len(points) - 1)]
        rounded = self.rounded(padded, np.int16)
        asked = Sought(rounded, frozen(radii), groups, max_missing, frozen(gpu_bounds))
        scan = _least_totals_within if within else _least_totals
        return scan(self.offsets, self.made()[1], rows, asked, self.cosine, allowance)


class SketchedSets(Ragged):
    """Sets of long vectors. Whoever verifies them can rule out most by the sketch first."""

    sketch: Sketch

    @classmethod
    def of_sketch(cls, sets: Ragged, sketch: Sketch) -> "SketchedSets":
        sketched = cls(*sets)
        sketched.sketch = sketch
        return sketched
