"""Typed pointers and structs for kernels.

A kernel that is given arrays must unbox each one, and counts references whenever it passes one on.
The search pass is given one address, and finds all else through these. Nothing checks a pointer,
so whoever makes an address must keep its array alive; `Pinned` does that.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models, register_default
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    type_callable,
    typeof_impl,
)

from enfold.schema.arrays import Array

Item = TypeVar("Item")
_WORD = ir.IntType(64)


class _PointerType(types.CPointer):  # type: ignore[misc]
    """Enfold's own, so that the operators below change nothing in the user's numba code."""

    @property
    def item_bytes(self) -> int:
        return int(self.dtype.bitwidth // 8)


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields, self.item_bytes = fields, 8 * len(fields)
        super().__init__(name)


register_default(_PointerType)(models.PointerModel)
register_default(_StructType)(
    lambda manager, struct: models.PrimitiveModel(manager, struct, _WORD.as_pointer())
)


class _Declared(type):
    """Of the classes that stand for pointer types in a kernel."""

    numba_type: Any


typeof_impl.register(_Declared)(lambda declared, _: types.TypeRef(declared.numba_type))


class Pointer(Generic[Item], metaclass=_Declared):
    """Takes an index, `+` and a test for null. A negative index does not wrap around."""

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls, of: str) -> None:
        cls.dtype, cls.numba_type = np.dtype(of), _PointerType(getattr(types, of))

    if TYPE_CHECKING:

        def __getitem__(self, place: int) -> Item: ...
        def __setitem__(self, place: int, item: Item) -> None: ...
        def __add__(self, items: int) -> Self: ...


class Bytes(Pointer[int], of="uint8"): ...


class Int32s(Pointer[int], of="int32"): ...


class Int64s(Pointer[int], of="int64"): ...


class Floats(Pointer[float], of="float64"): ...


class Bitmap(Pointer[Any], of="uint64"): ...


class Struct(metaclass=_Declared):
    """A pointer to one word for each annotated field, in order. `+` steps over whole structs."""

    fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.fields, plain = cls.__annotations__, {int: types.int64, float: types.float64}
        typed = {name: plain.get(sort) or sort.numba_type for name, sort in cls.fields.items()}
        cls.numba_type = _StructType(f"{cls.__module__}.{cls.__name__}", typed)

    if TYPE_CHECKING:

        def __add__(self, structs: int) -> Self: ...


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return struct.fields.get(name)


def _field(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    word = builder.gep(value, [_WORD(list(struct.fields).index(name))])
    return builder.bitcast(word, context.get_value_type(struct.fields[name]).as_pointer())


lower_getattr_generic(_StructType)(
    lambda context, builder, *named: builder.load(_field(context, builder, *named))
)


@lower_setattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, values[1], given, struct.fields[name])
    builder.store(value, _field(context, builder, struct, values[0], name))


def _define_operators(sort: type) -> None:
    def advanced(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, integer = signature.args
        items = context.cast(builder, values[1], integer, types.int64)
        start = builder.bitcast(values[0], cgutils.voidptr_t)
        moved = builder.gep(start, [builder.mul(items, _WORD(pointer.item_bytes))])
        return builder.bitcast(moved, values[0].type)

    for add in (operator.add, operator.iadd):
        type_callable(add)(lambda _: lambda left, _by: left if type(left) is sort else None)
        lower_builtin(add, sort, types.Integer)(advanced)
    for test, is_true in ((bool, cgutils.is_not_null), (operator.not_, cgutils.is_null)):
        type_callable(test)(lambda _: lambda one: types.boolean if type(one) is sort else None)
        lower_builtin(test, sort)(lambda _c, builder, _s, values, f=is_true: f(builder, values[0]))


_define_operators(_PointerType)
_define_operators(_StructType)


def _cast(_context: Any, sort: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        convert = builder.inttoptr if isinstance(source, types.Integer) else builder.bitcast
        return convert(values[1], context.get_value_type(sort.instance_type))

    return sort.instance_type(sort, source), emit


def _address(_context: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda _c, builder, _s, values: builder.ptrtoint(values[0], _WORD)


def _item_bytes(_context: Any, sort: Any) -> Any:
    return types.int64(sort), lambda *_: _WORD(sort.instance_type.item_bytes)


def _clear(_context: Any, pointer: Any, _count: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> None:
        cgutils.memset(builder, values[0], builder.mul(values[1], _WORD(pointer.item_bytes)), 0)

    return types.void(pointer, types.int64), emit


def _prefetch(_context: Any, pointer: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> None:
        flag, start = cgutils.int32_t, builder.bitcast(values[0], cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(fetch, [start, flag(0), flag(3), flag(1)])  # read, keep, data

    return types.void(pointer), emit


def _call(_context: Any, _function: Any, _first: Any, _second: Any, _third: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(_WORD, [_WORD] * 3)
        return builder.call(builder.inttoptr(values[0], shape.as_pointer()), values[1:])

    return types.int64(*[types.int64] * 4), emit


cast: Callable[[type[Item], Any], Item] = intrinsic(_cast)
"""An address or another pointer, as a pointer of this type."""
address: Callable[[Any], int] = intrinsic(_address)
item_bytes: Callable[[type], int] = intrinsic(_item_bytes)
clear: Callable[[Any, int], None] = intrinsic(_clear)
"""Sets so many items to zero."""
prefetch: Callable[[Any], None] = intrinsic(_prefetch)
call: Callable[[int, int, int, int], int] = intrinsic(_call)
"""Calls the C function at an address with three integers."""


def address_of(array: Array) -> int:
    assert array.flags.c_contiguous
    return int(array.ctypes.data)


class Pinned:
    """A struct that Python fills. It keeps alive what it points to. Fields left out are zero."""

    def __init__(self, struct: type[Struct], fields: dict[str, Any]) -> None:
        self._struct, self.fields = struct, fields
        self._lists: list[Array] = []
        self._words = np.array([self._word(name) for name in struct.fields], np.int64)
        self.address = address_of(self._words)

    def _word(self, name: str) -> int:
        value = self.fields.get(name)
        if isinstance(value, list):  # of `Pinned`, which becomes an array of their addresses
            self._lists.append(value := np.array([one.address for one in value], np.int64))
        if isinstance(value, np.ndarray):
            assert value.dtype == self._struct.fields[name].dtype, name
            return address_of(value)
        return value.address if isinstance(value, Pinned) else value or 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process."""
        return Pinned, (self._struct, self.fields)
