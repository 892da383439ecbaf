"""Bringing together the rows that share an id, through files, so that memory stays bounded."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enfold.corpus.formats.pieces import flattened, lists_of
from enfold.corpus.rows import FIELD
from enfold.schema.arrays import Array, offsets_of

PIECES_PER_BUCKET = 16
MOST_BUCKETS = 200  # open files


def buckets_for(pieces: int) -> int:
    return min(MOST_BUCKETS, max(1, -(-pieces // PIECES_PER_BUCKET)))


def _dealt(
    tables: Iterable[Any], bucket_of: Callable[[Any], Array], buckets: int, folder: Path
) -> Iterator[Any]:
    """The rows of each bucket in turn, in the order in which they came."""
    folder.mkdir(exist_ok=True)
    writers: dict[int, Any] = {}
    with ExitStack() as files:
        for table in filter(len, tables):
            numbers = bucket_of(table)
            ends = offsets_of(np.bincount(numbers, minlength=buckets))
            ordered = table.take(np.argsort(numbers, kind="stable"))
            for bucket in np.flatnonzero(np.diff(ends)).tolist():
                if bucket not in writers:
                    file = files.enter_context(pa.OSFile(str(folder / str(bucket)), "wb"))
                    writers[bucket] = files.enter_context(pa.ipc.new_stream(file, table.schema))
                writers[bucket].write_table(ordered[ends[bucket] : ends[bucket + 1]])
    for bucket in sorted(writers):
        with pa.OSFile(str(folder / str(bucket))) as file:
            table = pa.ipc.open_stream(file).read_all().combine_chunks()
        (folder / str(bucket)).unlink()
        yield table


def _by_id(tables: Iterable[Any], buckets: int, folder: Path) -> Iterator[tuple[Any, Array]]:
    """Rows whose ids are in no other bucket, and those ids numbered by first appearance."""

    def bucket_of(table: Any) -> Array:
        if buckets == 1:
            return np.zeros(len(table), np.uint8)
        ids = table["id"].combine_chunks().dictionary_encode()
        hashes = np.fromiter(map(hash, ids.dictionary.to_pylist()), np.int64)
        numbers: Array = (hashes % buckets).astype(np.uint8)[ids.indices.to_numpy()]
        return numbers

    for table in _dealt(tables, bucket_of, buckets, folder / "by-id"):
        yield table, table["id"].combine_chunks().dictionary_encode().indices.to_numpy()


class Repeat(NamedTuple):
    place: int
    earlier: int  # the place of the first row with this id
    id: str


def first_repeat(tables: Iterable[Any], buckets: int, folder: Path) -> Repeat | None:
    found = []
    ids = (table.select(["place", "id"]) for table in tables)
    for table, numbers in _by_id(ids, buckets, folder):
        places = table["place"].to_numpy()
        for row in np.flatnonzero(numbers != np.arange(len(numbers)))[:1].tolist():
            found.append(Repeat(int(places[row]), int(places[numbers[row]]), str(table["id"][row])))
    return min(found, default=None)


def _as_lists(field: str, cells: Any, offsets: Array) -> Any:
    """One cell for each run of `cells`, with the list of their values."""
    start = f",{json.dumps(field.removeprefix(FIELD), ensure_ascii=False)}:"
    # A column that holds the whole of the metadata has its objects' fields, without its own name.
    objects = pc.binary_join_element_wise("{", pc.utf8_slice_codeunits(cells, 1), "}", "")
    values = pc.if_else(
        pc.starts_with(cells, start), pc.utf8_slice_codeunits(cells, len(start)), objects
    )
    joined = pc.binary_join(lists_of(offsets, values.fill_null("null")), ",")
    return pc.binary_join_element_wise(f"{start}[", joined, "]", "")


class Grouper:
    def __init__(self, fields: Sequence[str], buckets: int, folder: Path) -> None:
        self._fields, self._buckets, self._folder = fields, buckets, folder

    def _alike(self, table: Any) -> Any:
        """With the columns and types that all pieces have in common."""
        elements = flattened(table["elements"].combine_chunks())
        values = elements.values
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode().cast(pa.large_string())
        columns = {"place": table["place"], "id": table["id"]}
        columns["elements"] = lists_of(elements.offsets, values)
        absent = pa.nulls(len(table), pa.string())
        fields = {
            name: table[name] if name in table.column_names else absent for name in self._fields
        }
        return pa.table(columns | fields)

    def _merged(self, table: Any, numbers: Array) -> Any:
        order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)
        ends = offsets_of(sizes)
        elements = flattened(table["elements"].combine_chunks().take(order))
        columns = {name: table[name].take(order[ends[:-1]]) for name in ("place", "id")}
        columns["elements"] = lists_of(elements.offsets[ends], elements.values)
        for name in self._fields:
            values = table[name].combine_chunks().dictionary_encode()
            # An empty cell agrees with any other. As -1 it is never the greatest, and unsigned
            # it is never the least.
            codes = values.indices.fill_null(-1).to_numpy()[order]
            greatest = np.maximum.reduceat(codes, ends[:-1])
            varies = (
                np.minimum.reduceat(codes.view(np.uint32), ends[:-1]).view(np.int32) != greatest
            )
            columns[name] = values.dictionary.take(pa.array(greatest, mask=greatest < 0))
            if (varies := varies & (greatest >= 0)).any():
                cells = table[name].combine_chunks().take(order[np.repeat(varies, sizes)])
                lists = _as_lists(name, cells, offsets_of(sizes[varies]))
                columns[name] = pc.replace_with_mask(columns[name], pa.array(varies), lists)
        return pa.table(columns)

    def sets(self, tables: Iterable[Any]) -> Iterator[Any]:
        """One row for each id, in the order of the ids' first rows."""
        bounds: list[Array] = []

        def bucket_of(table: Any) -> Array:
            places = table["place"].to_numpy()
            if not bounds:  # Any bucket of ids is a fair sample of them all.
                bounds.append(places[len(places) * np.arange(1, self._buckets) // self._buckets])
            numbers: Array = np.searchsorted(bounds[0], places, "right")
            return numbers

        groups = _by_id(map(self._alike, tables), self._buckets, self._folder)
        merged = (self._merged(*group) for group in groups)
        for table in _dealt(merged, bucket_of, self._buckets, self._folder / "by-place"):
            yield table.take(np.argsort(table["place"].to_numpy()))


def field_names(table: Any) -> list[str]:
    return [name for name in table.column_names if name.startswith(FIELD)]
