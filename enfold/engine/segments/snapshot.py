"""A snapshot: one version of a collection. A search reads one, and takes no lock."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from enfold.engine import budget
from enfold.engine.custom_lexicon import NO_LEXICON, CustomLexicon
from enfold.engine.protocols import Coder, Kind
from enfold.engine.segments.segment import (
    MAX_BYTES,
    MAX_ROWS,
    Encode,
    Record,
    Rows,
    Segment,
    encode_here,
)
from enfold.engine.storage.transaction import Head, Transaction
from enfold.engine.vocabulary import tally
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.index.pointers import Pinned
from enfold.index.search.program import pinned_collection
from enfold.schema.arrays import Array, Ragged
from enfold.schema.collections import EncoderInfo
from enfold.schema.filters import Conditions

GROWTH = 4  # a segment is merged into newer ones unless it is this much larger than they are
MOST_DEAD = 0.2  # the share of replaced or deleted rows at which a segment is rewritten
_ID = 1  # the place of a set's id in a change; it is None in a tombstone
TAIL_BYTES = 1 << 18  # recent writes are merged in passing, and kept off the disk, up to this size

Result = TypeVar("Result", covariant=True)


class Message(Protocol[Result]):
    """A question for whichever process holds the segments. It and its answer are plain data."""

    def answer(self, snapshot: "Snapshot") -> Result: ...


class Part(NamedTuple):
    """A segment, and which of its rows are still current."""

    segment: Segment
    live: Array  # bitmap
    sets: int

    @classmethod
    def whole(cls, segment: Segment) -> "Part":
        sets = len(segment.seq)
        return cls(segment, frozen(bitmaps.from_mask(np.ones(sets, np.bool_))), sets)

    @property
    def alive(self) -> float:
        return self.sets / len(self.segment.seq)

    @property
    def nbytes(self) -> float:
        return self.segment.rows.nbytes * self.alive

    def live_rows(self) -> Rows:
        rows = self.segment.rows
        return rows if self.alive == 1 else rows.take(bitmaps.to_rows(self.live))

    def without(self, seqs: Array) -> tuple["Part", Array]:
        """The part less these sets, and the rows that this took out."""
        if not len(held := self.segment.rows_of(seqs)):
            return self, held
        dying = bitmaps.from_rows(held, len(self.live)) & self.live
        rows = bitmaps.to_rows(dying)
        return Part(self.segment, frozen(self.live ^ dying), self.sets - len(rows)), rows


class Listed(NamedTuple):
    """One set, apart from its segment."""

    seq: int
    record: Record
    elements: Array


class Added(NamedTuple):
    """The rows that a writer has just stored, passed on so that nobody reads them back."""

    since: int
    version: int
    rows: Rows
    to_be_reencoded: bool  # Codes under the present encoder would be wasted.


def _merge_runs(parts: Sequence[Part], most_bytes: float) -> list[list[Part]]:
    """Neighbouring parts that belong in one segment. Leaves a logarithmic number of runs."""
    runs: list[list[Part]] = []
    for part in parts:
        runs.append([part])
        while len(runs) > 1:
            older, newer = (sum(member.nbytes for member in run) for run in runs[-2:])
            sets = sum(member.sets for run in runs[-2:] for member in run)
            if older > GROWTH * newer or older + newer > most_bytes or sets > MAX_ROWS:
                break
            runs[-2:] = [runs[-2] + runs[-1]]
    return runs


def _rebuilt(run: Sequence[Part], coder: Coder, encode: Encode = encode_here) -> Part:
    rows = Rows.merge([part.live_rows() for part in run])
    return Part.whole(Segment.build(rows, coder, encode))


def _is_tidy(run: Sequence[Part]) -> bool:
    return len(run) == 1 and run[0].alive >= 1 - MOST_DEAD


@dataclass(frozen=True)
class Snapshot:
    holds_parts: ClassVar[bool] = True  # False in a front, whose shards hold them

    head: Head
    kind: Kind  # knows the terms by the numbers that they have in this snapshot
    coder: Coder
    trained: bool
    parts: tuple[Part, ...] = ()
    version: int = 0  # of the last write that it holds
    # How many live sets hold each term.
    frequencies: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    lexicon: CustomLexicon = NO_LEXICON
    filter: Conditions | None = None  # of a view, in which only the sets that pass it are live

    @cached_property
    def count(self) -> int:
        return sum(part.sets for part in self.parts)

    @property
    def nbytes(self) -> float:
        """Of the live sets, without their codes."""
        return sum(part.nbytes for part in self.parts)

    @cached_property
    def table(self) -> Pinned | None:
        return self.coder.table()

    @cached_property
    def pinned(self) -> Pinned:
        """All that the search pass reads of it."""
        budget.current().check_may_wait()
        parts = [(segment.pinned, live, sets) for segment, live, sets in self.parts]
        return pinned_collection(parts, self.table)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """For what searches work out once for each snapshot."""
        return {}

    def across(self, message: Message[Result]) -> list[Result]:
        """Its answer wherever the parts are: here, or in each shard. A front has no parts."""
        return [message.answer(self)]

    def has_field(self, name: str) -> bool:
        """In the metadata of a live set."""
        if ("field", name) not in self.memo and any(self.across(HasField(name))):
            self.memo["field", name] = True
        return ("field", name) in self.memo

    def field_names(self) -> list[str]:
        """The top-level ones of the live sets."""
        if "fields" not in self.memo:
            self.memo["fields"] = dict.fromkeys(chain.from_iterable(self.across(FieldNames())))
        return list(self.memo["fields"])

    def sets_after(self, seq: int, limit: int) -> list[Listed]:
        """The next live sets, in the order of insertion."""
        listed = chain.from_iterable(self.across(SetsAfter(seq, limit)))
        return sorted(listed, key=attrgetter("seq"))[:limit]

    @property
    def unowned_terms(self) -> int:
        """How many terms a one-hot encoder has no coordinate for yet."""
        if self.head.settings.encoder.name != "onehot":
            return 0
        return self.head.term_count - len(self.coder.encoder.arrays()["table"])

    @property
    def encoder(self) -> EncoderInfo:
        return EncoderInfo(
            name=self.head.settings.encoder.name,
            version=self.head.encoder_version,
            width=self.coder.encoder.width,
            pooling="sum" if self.coder.encoder.summed else "max",
            trained=self.trained,
        )

    def sample(self, most_sets: int, most_bytes: int, rng: np.random.Generator) -> Ragged:
        """The elements of a uniform sample of the live sets. There must be at least one."""
        share = min(1, most_sets / self.count, most_bytes / self.nbytes)
        drawn = self.across(Sample(share, rng))
        return Ragged.join(list(chain.from_iterable(drawn)))

    def leads_to(self, head: Head) -> bool:
        return self.head.encoder_version == head.encoder_version and self.version <= head.version

    def _deleted(self, transaction: Transaction, head: Head) -> tuple[Array, Rows]:
        """The sets that SQL no longer has, for when their tombstones are already gone."""
        held = np.concatenate([part.segment.rows.seq for part in self.parts])
        gone = np.setdiff1d(held, transaction.live_seqs(head))
        return gone, Rows.read([], self.kind, head.settings)

    def advanced(
        self,
        transaction: Transaction,
        head: Head,
        encode: Encode = encode_here,
        known: Added | None = None,
    ) -> "Snapshot":
        """With the writes up to `head` applied."""
        parts, added = list(self.parts), []
        frequencies = np.zeros(head.term_count, np.int64)
        frequencies[: len(self.frequencies)] = self.frequencies
        build: Callable[[Rows, Coder], Segment] = partial(Segment.build, encode=encode)
        if known and (known.since, known.version) == (self.version, head.version):
            batches = iter([(known.rows.seq, known.rows)])
            build = Segment.postponed if known.to_be_reencoded else build
        else:
            batches = _batches(transaction.changes(head, self.version), self.kind, head)
            if self.parts and self.version < head.reclaimed_version:
                batches = chain([self._deleted(transaction, head)], batches)
        for seqs, rows in batches:
            for place, part in enumerate(parts):
                parts[place], gone = part.without(seqs)
                if len(gone) and head.term_count:  # Vectors have no terms, and are large to copy.
                    frequencies -= tally(part.segment.rows.elements.take(gone), head)
            if len(rows.seq):
                frequencies += tally(rows.elements, head)
                added.append(Part.whole(build(rows, self.coder)))
        runs = _merge_runs([part for part in parts + added if part.sets], TAIL_BYTES)
        merged = tuple(run[0] if len(run) == 1 else _rebuilt(run, self.coder) for run in runs)
        return replace(self, head=head, parts=merged, version=head.version, frequencies=frequencies)

    @property
    def needs_compaction(self) -> bool:
        unsaved = sum(part.nbytes for part in self.parts if part.segment.file is None)
        large = [part for part in self.parts if part.segment.rows.nbytes > TAIL_BYTES]
        return unsaved > TAIL_BYTES or not all(map(_is_tidy, _merge_runs(large, MAX_BYTES)))

    def compacted(self, encode: Encode = encode_here) -> "Snapshot":
        runs = _merge_runs(self.parts, MAX_BYTES)
        parts = tuple(
            run[0] if _is_tidy(run) else _rebuilt(run, self.coder, encode) for run in runs
        )
        return replace(self, parts=parts)

    def reencoded(self, coder: Coder, encode: Encode = encode_here) -> "Snapshot":
        parts = tuple(_rebuilt(run, coder, encode) for run in _merge_runs(self.parts, MAX_BYTES))
        return replace(self, coder=coder, trained=True, parts=parts)


class Sizes(NamedTuple):
    """Gives the bytes and the number of the segments."""

    def answer(self, snapshot: Snapshot) -> tuple[int, int]:
        arrays = (array for part in snapshot.parts for array in part.segment.arrays().values())
        return sum(array.nbytes for array in arrays), len(snapshot.parts)


class HasField(NamedTuple):
    name: str

    def answer(self, snapshot: Snapshot) -> bool:
        fields = ((part.segment.metadata.field(self.name), part.live) for part in snapshot.parts)
        return any((field.present & live).any() for field, live in fields)


class FieldNames(NamedTuple):
    def answer(self, snapshot: Snapshot) -> list[str]:
        return [
            name
            for part in snapshot.parts
            for name in part.segment.metadata.top_level_names(part.live if part.alive < 1 else None)
        ]


class SetsAfter(NamedTuple):
    seq: int
    limit: int

    def answer(self, snapshot: Snapshot) -> list[Listed]:
        found = []
        for segment, live, _ in snapshot.parts:
            rows = bitmaps.first_rows(live, bisect_right(segment.seq, self.seq), self.limit)
            found += [(segment.seq[row], row, segment) for row in rows.tolist()]
        return [
            Listed(number, segment.record(row), segment.rows.elements.row(row))
            for number, row, segment in sorted(found)[: self.limit]
        ]


class Sample(NamedTuple):
    share: float
    rng: np.random.Generator

    def answer(self, snapshot: Snapshot) -> list[Ragged]:
        chosen = []
        for segment, live, sets in snapshot.parts:
            rows = self.rng.permutation(bitmaps.to_rows(live))[: int(np.ceil(self.share * sets))]
            chosen.append(segment.rows.elements.take(np.sort(rows)))
        return chosen


def _batches(
    changes: Iterator[Sequence[Any]], kind: Kind, head: Head
) -> Iterator[tuple[Array, Rows]]:
    """The sets that changed and what they now hold, a segment's worth at a time."""
    seqs: list[int] = []
    pieces: list[Rows] = []
    nbytes = 0
    for run in changes:
        seqs += [seq for seq, _, _, _, _ in run]
        present = [change for change in run if change[_ID] is not None]
        pieces.append(Rows.read(present, kind, head.settings))
        nbytes += pieces[-1].nbytes
        if len(seqs) >= MAX_ROWS or nbytes >= MAX_BYTES:
            yield np.array(seqs), Rows.merge(pieces)
            seqs, pieces, nbytes = [], [], 0
    if seqs:
        yield np.array(seqs), Rows.merge(pieces)
