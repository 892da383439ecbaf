"""How kernels are compiled, and the machine instructions that they use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import cgutils, config, types
from numba.extending import intrinsic

from enfold.index.kernel_cache import Kernel
from enfold.schema.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function, **options: Any) -> Function:
    # Serial and without the GIL: requests are the unit of parallel work.
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    if config.DISABLE_JIT:
        return function
    return cast(Function, Kernel(function, targetoptions=options))


def kernel(function: Function) -> Function:
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """A kernel that may add in any order, so that its sums use vector instructions."""
    return _compiled(function, fastmath={"reassoc", "nsz"})


def frozen(array: Array) -> Array:
    """Read-only like a mapped file, so that one compiled kernel serves both."""
    array = np.ascontiguousarray(array).view()
    array.flags.writeable = False
    return array


def _popcount(_context: Any, _word: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


def _lowest_bit(_context: Any, _word: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.uint64), emit


popcount: Callable[[Any], int] = intrinsic(_popcount)
lowest_bit: Callable[[Any], int] = intrinsic(_lowest_bit)
