"""Bitmaps in lines of 512 rows. A line is one line of the cache, and one vector for LLVM, which
compiles it to the widest instructions that the processor has."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models, register_default
from numba.extending import intrinsic, lower_builtin, type_callable
from numpy.lib.array_utils import byte_bounds

from enfold.index.pointers import Bitmap
from enfold.schema.arrays import Array

LINE_WORDS, LINE_ROWS = 8, 512
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LINE_WORDS)


class Line:
    """In a kernel. It takes `&`, `|`, `^` and `~`, and is true if any bit is set."""

    if TYPE_CHECKING:

        def __and__(self, other: Self) -> Self: ...
        def __or__(self, other: Self) -> Self: ...
        def __xor__(self, other: Self) -> Self: ...
        def __invert__(self) -> Self: ...


class _LineType(types.Type):  # type: ignore[misc]
    pass


_LINE = _LineType("enfold.Line")
register_default(_LineType)(lambda manager, line: models.PrimitiveModel(manager, line, _VECTOR))


def _llvm(builder: Any, name: str, result: Any, line: Any) -> Any:
    shape = ir.FunctionType(result, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v8i64")
    return builder.call(function, [line])


def _define(operation: Any, operands: int, result: Any, emit: Callable[..., Any]) -> None:
    typers = (
        lambda one: result if one == _LINE else None,
        lambda one, other: result if one == other == _LINE else None,
    )
    type_callable(operation)(lambda _: typers[operands - 1])
    lower_builtin(operation, *[_LineType] * operands)(lambda _c, into, _s, of: emit(into, *of))


def _any(builder: Any, line: Any) -> Any:
    return builder.icmp_unsigned("!=", _llvm(builder, "vector.reduce.or", _WORD, line), _WORD(0))


for _name in ("and_", "or_", "xor"):
    for _operation in (_name, f"i{_name.strip('_')}"):
        _define(getattr(operator, _operation), 2, _LINE, getattr(ir.IRBuilder, _name))
_define(operator.invert, 1, _LINE, lambda builder, line: builder.xor(line, _VECTOR([-1] * 8)))
_define(bool, 1, types.boolean, _any)
_define(operator.not_, 1, types.boolean, lambda builder, line: builder.not_(_any(builder, line)))


def _place(builder: Any, bitmap: Any, line: Any) -> Any:
    start = builder.gep(bitmap, [builder.mul(line, _WORD(LINE_WORDS))])
    return builder.bitcast(start, _VECTOR.as_pointer())


def _load(_context: Any, bitmap: Any, _line: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_place(builder, *values), align=8)

    return _LINE(bitmap, types.int64), emit


def _store(_context: Any, bitmap: Any, _line: Any, _bits: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], _place(builder, *values[:2]), align=8)

    return types.void(bitmap, types.int64, _LINE), emit


def _filled(_context: Any, _bit: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(values[0], _VECTOR([-1] * 8), _VECTOR([0] * 8))

    return _LINE(types.boolean), emit


def _tally(_context: Any, _counts: Any, _bits: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.add(values[0], _llvm(builder, "ctpop", _VECTOR, values[1]))

    return _LINE(_LINE, _LINE), emit


def _total(_context: Any, _counts: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _llvm(builder, "vector.reduce.add", _WORD, values[0])

    return types.int64(_LINE), emit


def _filled_words(_context: Any, _bits: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        flags = builder.icmp_unsigned("!=", values[0], _VECTOR([0] * 8))
        return builder.zext(builder.bitcast(flags, ir.IntType(LINE_WORDS)), _WORD)

    return types.uint64(_LINE), emit


load: Callable[[Bitmap, int], Line] = intrinsic(_load)
store: Callable[[Bitmap, int, Line], None] = intrinsic(_store)
filled: Callable[[Any], Line] = intrinsic(_filled)
"""A line in which every bit has this truth value."""
tally: Callable[[Line, Line], Line] = intrinsic(_tally)
"""Adds the number of bits in each word of the second line to that word of the first."""
total: Callable[[Line], int] = intrinsic(_total)
filled_words: Callable[[Line], Any] = intrinsic(_filled_words)
"""A bit for each word of the line that is not zero."""


def padded_words(rows: int) -> int:
    """Of a bitmap that ends with a whole line."""
    return -(-rows // LINE_ROWS) * LINE_WORDS


def padded(words: Array) -> Array:
    """A bitmap, or several, with zeros up to the end of the last line."""
    whole = np.zeros((*words.shape[:-1], padded_words(64 * words.shape[-1])), np.uint64)
    whole[..., : words.shape[-1]] = words
    return whole


def readable_past_end(words: Array) -> Array:
    """The same array where a line that starts in it may run past its end; else a copy where it may.

    Bitmaps are stored without padding. In a mapped file, other arrays follow them.
    """
    owner: Any = words
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    memory = owner if isinstance(owner, np.ndarray) else np.frombuffer(owner, np.uint8)
    if byte_bounds(words)[1] + 8 * LINE_WORDS <= byte_bounds(memory)[1]:
        return words
    return np.append(words, np.zeros(LINE_WORDS, np.uint64))[: words.size].reshape(words.shape)
