"""Sets on their way into SQL, and the forms in which SQLite takes many at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple, cast

from pydantic_core import to_json

from enfold.schema.arrays import Array, Ragged

MOST_BYTES = 1 << 23  # of the elements in a piece that holds several sets
_SETS_PER_VALUES = 512

_FROM_JSON = """
    SELECT ?, ?, key, NULL, NULL, substr(?, value >> 32, value & 0xffffffff)
    FROM json_each(?) WHERE true
"""


class BoundRows(NamedTuple):
    sql: str  # gives rows of `sets`
    runs: list[Sequence[Any]]  # for each run of it, the arguments after the collection and version


@dataclass
class SetColumns:
    """Sets as they are stored. Their ids are distinct."""

    ids: Sequence[str]
    metadata: Sequence[str | None]
    spellings: Sequence[str | None]
    elements: Ragged  # of bytes

    def pieces(self, step: int) -> Iterator["SetColumns"]:
        """Of at most `step` sets."""
        for start in range(0, len(self.ids), step):
            some = slice(start, start + step)
            offsets = self.elements.offsets[start : some.stop + 1]
            elements = Ragged(offsets - offsets[0], self.elements.values[offsets[0] : offsets[-1]])
            piece = SetColumns(self.ids[some], self.metadata[some], self.spellings[some], elements)
            if len(piece.ids) > 1 and len(elements.values) > MOST_BYTES:
                yield from piece.pieces(-(-len(piece.ids) // 2))
            else:
                yield piece

    def take(self, rows: Array) -> "SetColumns":
        ids, metadata, spellings = (
            [column[row] for row in rows.tolist()]
            for column in (self.ids, self.metadata, self.spellings)
        )
        return SetColumns(cast(list[str], ids), metadata, spellings, self.elements.take(rows))

    def blobs(self) -> list[bytearray]:
        packed = bytearray(self.elements.values.data)
        return [packed[start:end] for start, end in pairwise(self.elements.offsets.tolist())]

    def _as_json(self) -> BoundRows:
        """One blob, and each id's place in it. SQLite stores these without the interpreter."""
        places = (self.elements.offsets[:-1] + 1) << 32 | self.elements.sizes
        blob = self.elements.values.tobytes() or b"\0"  # Any part of an empty blob is null.
        by_id = to_json(dict(zip(self.ids, places.tolist(), strict=True)))
        return BoundRows(_FROM_JSON, [(blob, by_id.decode())])

    def _as_values(self) -> Iterator[BoundRows]:
        """The driver binds texts and bytearrays several times faster than None and bytes."""
        optional = (self.metadata, self.spellings)
        marks = ", ".join("NULLIF(?, '')" if any(column) else "NULL" for column in optional)
        texts = ([text or "" for text in column] for column in optional if any(column))
        width = len(bound := [self.ids, *texts, self.blobs()])
        values: list[Any] = [None] * (width * len(self.ids))
        for place, column in enumerate(bound):
            values[place::width] = column
        step = width * _SETS_PER_VALUES
        runs = (values[at : at + step] for at in range(0, len(values), step))
        for length, alike in groupby(runs, len):
            rows = ",".join([f"(?1, ?2, ?, {marks}, ?)"] * (length // width))
            yield BoundRows(f"VALUES {rows}", [*alike])

    @cached_property
    def for_sqlite(self) -> list[BoundRows]:
        # Metadata would take several times as long through JSON.
        bare = not (any(self.metadata) or any(self.spellings))
        return [self._as_json()] if bare else list(self._as_values())
