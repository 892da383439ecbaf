"""Documents as judging reads them, and the messages that fetch them from the segments."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash

from enfold.engine import budget
from enfold.engine.kinds.documents.passages import Passages
from enfold.engine.segments.segment import Record, Segment
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.verdicts.prose import Sentence, sentences_of, stems_in
from enfold.index import bitmaps
from enfold.index.geometry import unit
from enfold.schema.arrays import Array

VECTORS_AT_ONCE = 4096


def text_digest(text: str) -> str:
    return xxhash.xxh3_128_hexdigest(text.encode())


class Document:
    """It is parsed only as far as is needed, which for a kept verdict is not at all."""

    def __init__(self, seq: int, record: Record) -> None:
        self.seq, self.id, self.record = seq, record.id, record
        self.likeness: dict[object, Array] = {}  # by point: its cosine with each passage

    @cached_property
    def digest(self) -> bytes:
        """Of its text and its passages."""
        return xxhash.xxh3_128_digest(self.record.spellings.encode())

    @cached_property
    def passages(self) -> Passages:
        return Passages.read(self.record.spellings)

    @cached_property
    def stems(self) -> set[str]:
        return stems_in(self.passages.text)

    @cached_property
    def sentences(self) -> list[Sentence]:
        return sentences_of(self.passages)


def _live_rows(seqs: Array, snapshot: Snapshot) -> Iterator[tuple[Segment, int]]:
    for segment, live, _ in snapshot.parts:
        rows = segment.rows_of(seqs)
        yield from ((segment, row) for row in rows[bitmaps.holds(live, rows)].tolist())


class Records(NamedTuple):
    seqs: Array

    def answer(self, snapshot: Snapshot) -> dict[int, Record]:
        return {at.seq[row]: at.record(row) for at, row in _live_rows(self.seqs, snapshot)}


class Cosines(NamedTuple):
    """Gives float64 [points, passages] for each document."""

    seqs: Array
    points: Array

    def answer(self, snapshot: Snapshot) -> dict[int, Array]:
        found, points = {}, unit(self.points)
        for segment, row in _live_rows(self.seqs, snapshot):
            vectors, parts = segment.rows.elements.row(row), [np.zeros((len(points), 0))]
            for start in range(0, len(vectors), VECTORS_AT_ONCE):
                budget.current().check_time()
                parts.append(points @ unit(vectors[start : start + VECTORS_AT_ONCE]).T)
            found[segment.seq[row]] = np.hstack(parts)
        return found


def fetched(seqs: Sequence[int], snapshot: Snapshot) -> list[Document]:
    """In this order, without those that are gone."""
    records: dict[int, Record] = {}
    for some in snapshot.across(Records(np.array(seqs, np.int64))) if seqs else ():
        records |= some
    return [Document(seq, records[seq]) for seq in seqs if seq in records]
