"""Writing hits as JSON, straight from the stored records."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from enfold.index.jit import kernel
from enfold.index.pointers import Bytes, address, cast, prefetch
from enfold.index.search.structs import MATCHED, MISSING, PART, ROW, UNVERIFIED, Collection, Part
from enfold.index.steps import step
from enfold.schema.arrays import Array

_QUOTE, _BACKSLASH, _COMMA, _BRACKET, _ZERO = map(ord, '"\\,]0')
_MOST_BESIDES_RECORD = 200  # bytes of a hit


def _put(_context: Any, out: Any, text: Any) -> Any:
    def emit(target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        size = ir.IntType(64)(len(text.literal_value))
        constant = target.insert_const_string(builder.module, text.literal_value)
        cgutils.raw_memcpy(builder, values[0], constant, size, 1)
        return builder.gep(values[0], [size])

    return (out(out, text), emit) if isinstance(text, types.StringLiteral) else None


put: Callable[[Bytes, str], Bytes] = intrinsic(prefer_literal=True)(_put)
"""Writes a literal, and gives the place after it."""


@step
def _put_number(out: Bytes, number: int) -> Bytes:
    digits, left = 1, number
    while left >= 10:
        digits, left = digits + 1, left // 10
    for place in range(digits - 1, -1, -1):
        out[place], number = _ZERO + number % 10, number // 10
    return out + digits


@step
def _put_escaped(out: Bytes, byte: int) -> Bytes:
    if byte >= 32:
        out[0], out[1] = _BACKSLASH, byte
        return out + 2
    out = put(out, "\\u00")
    out[0], out[1] = _ZERO + (byte >> 4), (byte & 15) + (_ZERO if byte & 15 < 10 else 87)
    return out + 2


@kernel
def write_hits(collection: int, hits: Array, distances: bytes, start: int, end: int) -> int:
    """Writes a `Hit` for each, ended by a NUL. Gives the number of bytes, or -1 if they do not fit.

    `distances` is a JSON array, since only Python writes a float in the fewest digits.
    """
    parts, out, read = cast(Collection, collection).parts, cast(Bytes, start), 1
    for number in range(len(hits)):
        segment, row = cast(Part, parts[int(hits[number, PART])]).segment, int(hits[number, ROW])
        prefetch(segment.records + segment.record_offsets[row])
        prefetch(segment.offsets + row)
    for number in range(len(hits)):
        segment, row = cast(Part, parts[int(hits[number, PART])]).segment, int(hits[number, ROW])
        record, size = segment.records + segment.record_offsets[row], 0
        for _ in range(2):  # The id and the metadata each end in a NUL.
            while record[size]:
                size += 1
            size += 1
        if address(out) + 6 * size + _MOST_BESIDES_RECORD > end:
            return -1
        out = put(out, '{"id":"')
        while record[0]:
            if record[0] < 32 or record[0] == _QUOTE or record[0] == _BACKSLASH:
                out = _put_escaped(out, record[0])
            else:
                out[0], out = record[0], out + 1
            record += 1
        out = put(out, '","distance":')
        distance = out
        while read < len(distances) and distances[read] != _COMMA and distances[read] != _BRACKET:
            out[0], out, read = distances[read], out + 1, read + 1
        read += 1
        if hits[number, MATCHED] == UNVERIFIED:
            out = put(distance, 'null,"matched":null,"missing":null')
        else:
            out = put(out if len(distances) else put(out, "0.0"), ',"matched":')
            out = put(_put_number(out, int(hits[number, MATCHED])), ',"missing":')
            out = _put_number(out, int(hits[number, MISSING]))
        out = _put_number(put(out, ',"size":'), segment.offsets[row + 1] - segment.offsets[row])
        out, record = put(out, ',"metadata":'), record + 1
        out = out if record[0] else put(out, "{}")
        while record[0]:
            out[0], out, record = record[0], out + 1, record + 1
        out = put(out, "}")
        out[0], out = 0, out + 1
    return address(out) - start
