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
from enfold.schema.arrays import Array, Ragged

LANES = 16  # coordinates that one instruction multiplies; rows are padded to a multiple
BLOCK = 4  # query points that share one reading of a stored vector
_MARGIN = 1e-9  # relative; far above what float64 loses here
_ORIGIN_SAMPLE = 1024


class Rounded(NamedTuple):
    """Vectors less an origin, each as `step * code`."""

    codes: Array  # int8 or int16 [vectors, dim padded]
    steps: Array  # float64
    squares: Array  # float64: a little under the squared length of `step * code`
    errors: Array  # float64: at least the distance from that to the vector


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


@kernel
def _at_least(squared: float, error: float, cosine: bool) -> float:
    apart = max(0.0, np.sqrt(max(0.0, squared)) - error)
    return apart * apart / 2 if cosine else apart


@kernel
def _least_totals(
    offsets: Array,
    stored: Rounded,
    rows: Array,
    asked: Rounded,
    groups: Array,
    within: bool,
    cosine: bool,
    allowance: Array,
) -> Array:
    totals, nearest = np.zeros(len(rows)), np.empty(len(asked.codes))
    codes, points, twice, squares = stored.codes, asked.codes, 2 * asked.steps, asked.squares
    asked_error, scanned = asked.errors.max(), 0
    for at, row in enumerate(rows):
        nearest[:], error = np.inf, 0.0
        for place in range(offsets[row], offsets[row + 1]):
            if (scanned := scanned + len(points)) > 1 << 16:
                check_deadline(allowance)
                scanned = 0
            step, square, least = stored.steps[place], stored.squares[place], np.inf
            for first in range(0, len(points), BLOCK):
                products = block_products(codes, place, points, first)
                for lane in range(BLOCK):
                    point = np.uint64(first + lane)
                    squared = square + squares[point] - twice[point] * step * products[lane]
                    nearest[point], least = min(nearest[point], squared), min(least, squared)
            error = max(error, stored.errors[place])
            if within:
                totals[at] += _at_least(least, stored.errors[place] + asked_error, cosine)
        for group in range(0 if within else len(groups) - 1):
            least = np.inf
            for value in range(groups[group], groups[group + 1]):
                least = min(least, nearest[value])
            totals[at] += _at_least(least, error + asked_error, cosine)
    return totals


class Sketch:
    """Of the sets of one segment."""

    def __init__(self, sets: Ragged, cosine: bool) -> None:
        self._offsets, self._cosine = frozen(sets.offsets), cosine
        sample = sets.values[:: len(sets.values) // _ORIGIN_SAMPLE + 1].astype(np.float64)
        if cosine:
            sample /= np.linalg.norm(sample, axis=1, keepdims=True)
        # Any origin is sound. One amid the vectors leaves the least to round.
        self._origin = sample.sum(axis=0) / max(1, len(sample))
        self._stored = _rounded(sets.values, self._origin, cosine, np.int8)

    def least_totals(
        self, rows: Array, points: Array, groups: Array, within: bool, allowance: Array
    ) -> Array:
        """For each row, at most its total distance under any pairing that leaves nothing out.

        `groups` are offsets into `points`, which must not be empty; one of each group is paired.
        Under cosine, a pair's distance is 1 less its cosine.
        """
        padded = points[np.arange(-(-len(points) // BLOCK) * BLOCK).clip(max=len(points) - 1)]
        asked = _rounded(padded, self._origin, self._cosine, np.int16)
        return _least_totals(
            self._offsets, self._stored, rows, asked, groups, within, self._cosine, allowance
        )
