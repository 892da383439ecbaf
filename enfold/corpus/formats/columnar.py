"""Parquet files, and NumPy's arrays."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from enfold.corpus.advice import use
from enfold.corpus.formats import pieces
from enfold.corpus.formats.pieces import (
    ELEMENTS,
    SAMPLE_ROWS,
    Piece,
    Table,
    Tables,
    find_column,
    listed,
    lists_of,
)
from enfold.corpus.formats.sources import DAMAGED, InputFile, check_archive
from enfold.corpus.reading import Reading
from enfold.corpus.sizes.room import check_size, try_reading
from enfold.corpus.sizes.trial import CELL_BYTES
from enfold.corpus.values.cells import plain
from enfold.schema.arrays import Array
from enfold.schema.errors import InvalidInput

_UNNAMED_LEVEL = "__index_level_"


@contextmanager
def _read_as(format: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, *DAMAGED) as error:
        raise InvalidInput(f"cannot be read as {format} ({error})") from None


def _table(start: int, columns: dict[str, Any]) -> Table:
    rows = len(next(iter(columns.values()), ()))
    return Table(np.arange(start + 1, start + 1 + rows), columns, {})


def _opened(description: str, unit: str, read: Any) -> Tables:
    first = next(read(), None)
    columns = first.parse().columns if first else {}
    sample = _table(0, {name: column[:SAMPLE_ROWS] for name, column in columns.items()})
    return Tables(description, unit, sample, read)


def _pandas_index(schema: Any, rows: int) -> dict[str, str | range]:
    """What holds each level of the index, by its name: a column, or a range that only pandas notes.

    An index of texts that has no name holds the ids. One of numbers only counts the rows.
    """
    levels: dict[str, str | range] = {}
    for level in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(level, dict):
            numbers = range(level["start"], level["stop"], level["step"])
            levels |= (
                {str(level["name"]): numbers} if level["name"] and len(numbers) == rows else {}
            )
        elif level == f"{_UNNAMED_LEVEL}0__" and not pa.types.is_integer(schema.field(level).type):
            levels["index" if "id" in map(plain, schema.names) else "id"] = level
    return levels


def open_parquet(source: InputFile, reading: Reading) -> Tables:
    try_reading(source.path, "Parquet", source.room)

    def read() -> Iterator[Piece]:
        with _read_as("Parquet"), pq.ParquetFile(source.path, pre_buffer=False) as file:
            about, start = file.metadata, 0
            size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            rows = min(1 << 17, max(1, pieces.PIECE_BYTES * about.num_rows // max(1, size)))
            index = _pandas_index(file.schema_arrow, about.num_rows)
            for batch in file.iter_batches(rows):
                columns = {
                    name: batch[level]
                    if isinstance(level, str)
                    else pa.array(level[start:][: len(batch)])
                    for name, level in index.items()
                } | {
                    name: column
                    for name, column in zip(batch.schema.names, batch.columns, strict=True)
                    if not name.startswith(_UNNAMED_LEVEL)
                }
                yield Piece(partial(_table, start, columns), (start + len(batch)) / about.num_rows)
                start += len(batch)

    return _opened("Parquet", "row", read)


class _Stored(NamedTuple):
    """An array that is read a few rows at a time. Nothing is ever unpickled."""

    shape: tuple[int, ...]
    dtype: Any
    file: IO[bytes]

    @classmethod
    def open(cls, file: IO[bytes]) -> "_Stored":
        first = np.lib.format.read_magic(file) == (1, 0)
        header = (
            np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        )
        shape, by_column, dtype = header(file)
        if by_column and not dtype.hasobject:  # Its rows are not consecutive.
            whole = np.frombuffer(file.read(), dtype).reshape(shape, order="F")
            return cls(shape, dtype, pa.BufferReader(whole.tobytes()))
        return cls(shape, dtype, file)

    @property
    def row_bytes(self) -> int:
        return int(math.prod(self.shape[1:]) * self.dtype.itemsize)

    @property
    def weight(self) -> int:
        rows, *others = (max(1, length) for length in self.shape or (1,))
        return rows * max(CELL_BYTES, math.prod(others) * max(4, int(self.dtype.itemsize)))

    def read(self, rows: int) -> Array:
        read = np.frombuffer(self.file.read(rows * self.row_bytes), self.dtype)
        native: Array = read.reshape(rows, *self.shape[1:]).astype(self.dtype.newbyteorder("="))
        return native


@contextmanager
def _arrays(source: InputFile) -> Iterator[dict[str, _Stored]]:
    with _read_as("NumPy arrays"), source.path.open("rb") as file:
        alone = file.read(1) == b"\x93"
        file.seek(0)
        if alone:
            arrays = {ELEMENTS: _Stored.open(file)}
        else:
            archive = zipfile.ZipFile(file)
            check_archive(archive, source.room)
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name[:-4]: _Stored.open(archive.open(name)) for name in names}
        if pickled := [name for name, array in arrays.items() if array.dtype.hasobject]:
            raise InvalidInput(
                f"{listed(pickled)} holds Python objects, which are unsafe to read; save numbers "
                "or texts, with `offsets` if the sets differ in size"
            )
        # An array of empty rows, or a header that is untrue, takes no room in the file.
        check_size(sum(array.weight for array in arrays.values()), source.room)
        yield {name: array for name, array in arrays.items() if array.shape}


def _arrow(array: Array) -> Any:
    if array.ndim > 1:
        inner = _arrow(array.reshape(-1, *array.shape[2:]))
        return pa.FixedSizeListArray.from_arrays(inner, array.shape[1])
    wider = {
        "S": "U",
        "f": np.promote_types(array.dtype, "f4") if array.dtype.kind == "f" else None,
    }
    return pa.array(array.astype(wider.get(array.dtype.kind, array.dtype), copy=False))


def _elements_array(arrays: dict[str, _Stored], offsets: Array | None, wanted: str | None) -> str:
    if offsets is None:
        fitting = [name for name, array in arrays.items() if len(array.shape) == 3]
    else:
        fitting = [name for name, array in arrays.items() if array.shape[0] == offsets[-1]]
    if not fitting:
        raise InvalidInput(
            f"among {listed(arrays)} there is neither an array of [sets, elements, numbers], nor "
            "one of all the elements with `offsets` that rise from 0 to its length"
        )
    if wanted is None and len(fitting) > 1:
        raise InvalidInput(f"any of {listed(fitting)} could hold the elements; {use('elements')}")
    return fitting[0] if wanted is None else find_column(wanted, fitting, "elements")


def open_arrays(source: InputFile, reading: Reading) -> Tables:
    with _arrays(source) as arrays:
        stored = arrays.pop("offsets", None)
        offsets = stored.read(stored.shape[0]) if stored else None
        if offsets is not None:
            whole = offsets.ndim == 1 and offsets.dtype.kind in "iu" and len(offsets) > 0
            if not whole or offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
                raise InvalidInput("`offsets` must be whole numbers that rise from 0")
        name = _elements_array(arrays, offsets, reading.elements)
        sets = arrays[name].shape[0] if offsets is None else len(offsets) - 1
        others = [key for key, array in arrays.items() if array.shape == (sets,) and key != name]
    ends = np.arange(sets + 1) if offsets is None else offsets.astype(np.int64)

    def read() -> Iterator[Piece]:
        with _arrays(source) as arrays:
            start, rows = 0, pieces.PIECE_BYTES // max(1, arrays[name].row_bytes)
            while start < sets:
                end = max(start + 1, int(np.searchsorted(ends, ends[start] + rows, "right")) - 1)
                values = _arrow(arrays[name].read(int(ends[end] - ends[start])))
                if offsets is not None:
                    values = lists_of(ends[start : end + 1] - ends[start], values)
                columns = {other: _arrow(arrays[other].read(end - start)) for other in others}
                yield Piece(partial(_table, start, {name: values} | columns), end / sets)
                start = end

    return _opened("NumPy arrays", "set", read)
