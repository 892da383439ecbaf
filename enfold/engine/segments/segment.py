"""A segment: some sets and their codes, never changed once built."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from enfold.engine import budget
from enfold.engine.metadata.index import MetadataIndex
from enfold.engine.protocols import Coder, Kind
from enfold.index.dense.sketch import Sketch, SketchedSets
from enfold.index.jit import frozen
from enfold.index.layout import Layout
from enfold.index.pointers import Pinned
from enfold.index.search.program import pinned_segment
from enfold.index.sparse.columns import Columns
from enfold.schema.arrays import Array, Codes, Ragged, offsets_of
from enfold.schema.collections import Settings

MAX_ROWS = 1 << 20  # keeps a search's bitmaps in the second-level cache
MAX_BYTES = 1 << 28
_OF_SKETCH = "sketch."


Encode: TypeAlias = Callable[[Coder, Ragged], Codes]
"""Runs a coder on stored sets, wherever it sees fit."""


def encode_here(coder: Coder, sets: Ragged) -> Codes:
    return coder.encode(sets)


def records_of(
    ids: Sequence[str], metadata: Sequence[str | None], spellings: Sequence[str | None]
) -> Ragged:
    if not any(metadata) and not any(spellings):
        texts = ["\0\0".join([*ids, ""]).encode()]
        ends = np.flatnonzero(np.frombuffer(texts[0], np.uint8) == 0)[1::2] + 1
        offsets = np.append(0, ends)
    else:
        fields = zip(ids, metadata, spellings, strict=True)
        texts = [f"{id}\0{json or ''}\0{spelt or ''}".encode() for id, json, spelt in fields]
        offsets = offsets_of(list(map(len, texts)))
    return Ragged(offsets, np.frombuffer(b"".join(texts), np.uint8))


class Record(NamedTuple):
    """What a set has besides its elements."""

    id: str
    metadata: str  # JSON, or empty
    spellings: str  # JSON, or empty


class Rows(NamedTuple):
    """Sets in the order of insertion, so that a lower row wins a tie."""

    seq: Array  # int64, ascending
    elements: Ragged
    records: Ragged  # UTF-8: id, NUL, metadata as JSON, NUL, spellings as JSON

    @classmethod
    def read(cls, changes: Sequence[Any], kind: Kind, settings: Settings) -> "Rows":
        """From what `Transaction.changes` gives, less the tombstones."""
        seq, ids, metadata, spellings, packed = zip(*changes, strict=True) if changes else [()] * 5
        return cls(
            np.array(seq, np.int64),
            kind.unpack(packed, settings),
            records_of(ids, metadata, spellings),
        )

    @classmethod
    def merge(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            merged = parts[0]
        else:
            merged = cls(
                np.concatenate([part.seq for part in parts]),
                Ragged.join([part.elements for part in parts]),
                Ragged.join([part.records for part in parts]),
            )
        if (merged.seq[1:] > merged.seq[:-1]).all():
            return merged
        return merged.take(np.argsort(merged.seq, kind="stable"))

    def take(self, rows: Array) -> "Rows":
        return Rows(self.seq[rows], self.elements.take(rows), self.records.take(rows))

    @property
    def nbytes(self) -> int:
        return 3 * self.seq.nbytes + self.elements.values.nbytes + self.records.values.nbytes


class Segment:
    def __init__(
        self,
        rows: Rows,
        layout: Layout | Callable[[], Layout],
        file: str | None = None,
        sketch: Sketch | None = None,
    ) -> None:
        elements = Ragged(*map(frozen, rows.elements))
        self.rows = Rows(
            frozen(rows.seq),
            SketchedSets.of_sketch(elements, sketch) if sketch else elements,
            Ragged(*map(frozen, rows.records)),
        )
        self._layout, self.sketch = layout, sketch
        self.file = file  # its name in the cache; None while it is only in memory
        self._for_ceilings: dict[bool, tuple[Any, Any, Any]] = {}
        # Memory views give single values several times faster than arrays do.
        self.seq = self.rows.seq.data
        self._record_offsets = self.rows.records.offsets.data
        self._records = self.rows.records.values.data

    @cached_property
    def layout(self) -> Layout:
        return self._layout() if callable(self._layout) else self._layout

    def __reduce__(self) -> tuple[Any, ...]:
        return Segment.from_arrays, (self.arrays(), type(self.layout), None)

    @classmethod
    def build(cls, rows: Rows, coder: Coder, encode: Encode = encode_here) -> Self:
        layout = coder.layout.build(encode(coder, rows.elements), rows.elements.sizes)
        return cls(rows, layout, sketch=coder.sketch(rows.elements))

    @classmethod
    def postponed(cls, rows: Rows, coder: Coder) -> Self:
        """Encoded when it is first searched or saved, which it may never be."""
        return cls(rows, lambda: cls.build(rows, coder).layout, sketch=coder.sketch(rows.elements))

    @classmethod
    def from_arrays(
        cls,
        arrays: dict[str, Array],
        layout: type[Layout],
        file: str | None,
        coder: Coder | None = None,
    ) -> Self:
        """`coder` makes the sketch, for a file from a release that saved none."""
        rows = Rows(
            arrays.pop("set.seq"),
            Ragged(arrays.pop("set.element_offsets"), arrays.pop("set.elements")),
            Ragged(arrays.pop("set.record_offsets"), arrays.pop("set.records")),
        )
        names = [name for name in arrays if name.startswith(_OF_SKETCH)]
        if saved := {name.removeprefix(_OF_SKETCH): arrays.pop(name) for name in names}:
            return cls(rows, layout(arrays), file, Sketch.saved(rows.elements, saved))
        return cls(rows, layout(arrays), file, coder.sketch(rows.elements) if coder else None)

    def arrays(self) -> dict[str, Array]:
        sketch = self.sketch.arrays() if self.sketch else {}
        return {
            **self.layout.arrays,
            **{_OF_SKETCH + name: array for name, array in sketch.items()},
            "set.seq": self.rows.seq,
            "set.element_offsets": self.rows.elements.offsets,
            "set.elements": self.rows.elements.values,
            "set.record_offsets": self.rows.records.offsets,
            "set.records": self.rows.records.values,
        }

    @cached_property
    def pinned(self) -> Pinned:
        seq, sets, (offsets, records) = self.rows
        fields = {"record_offsets": offsets, "records": records} | self.layout.pinned()
        return pinned_segment(seq, sets, **fields)

    def for_ceiling(self, is_near_miss: bool, table: Pinned | None) -> tuple[Any, Any, Any]:
        """What the pass needs of columns for `within`. Only that has a use for it, so it is made
        when first asked for, and not stored."""
        if not isinstance(layout := self.layout, Columns):
            return None, None, None
        if is_near_miss not in self._for_ceilings:
            with budget.current().paused():
                self._for_ceilings[is_near_miss] = (
                    (None, *layout.sums_below(table.fields["counted"] if table else layout.width))
                    if is_near_miss
                    else (layout.anchors(len(self.seq)), None, None)
                )
        return self._for_ceilings[is_near_miss]

    def rows_of(self, seqs: Array) -> Array:
        """Of those of the sets that it holds, live or not."""
        places = np.searchsorted(self.rows.seq, seqs).clip(max=len(self.seq) - 1)
        return np.asarray(places[self.rows.seq[places] == seqs], np.int32)

    def record(self, row: int) -> Record:
        start, end = self._record_offsets[row], self._record_offsets[row + 1]
        return Record._make(self._records[start:end].tobytes().decode().split("\0"))

    @cached_property
    def metadata(self) -> MetadataIndex:
        return MetadataIndex(self.rows.records)
