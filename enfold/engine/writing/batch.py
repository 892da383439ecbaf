"""A batch of sets on its way into SQL: checked whole before anything is written."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from enfold.engine.progress import Progress, silent
from enfold.engine.protocols import Packed, Packer, Where
from enfold.engine.segments.segment import Rows, records_of
from enfold.engine.storage.set_columns import SetColumns
from enfold.engine.storage.transaction import Head, Transaction
from enfold.engine.writing.unchanged import only_changed
from enfold.schema.arrays import Ragged
from enfold.schema.base import parse, shown
from enfold.schema.errors import Conflict, InvalidInput
from enfold.schema.sets import InsertReply, NewSet, content_of

_SETS_PER_REPORT, _SETS_PER_PIECE = 1 << 12, 1 << 14


def in_request(place: int) -> str:
    return f"sets[{place}]."


def checked_set(fields: Any) -> tuple[NewSet, str | None]:
    """The set, and its metadata as JSON that is sure to be readable."""
    if not isinstance(fields, dict):
        raise ValueError(f"id: a set is an object with id and elements, not {shown(fields)}")
    new = parse(NewSet, fields)
    if not new.metadata:
        return new, None
    try:
        metadata = to_json(new.metadata)
        from_json(metadata, allow_inf_nan=False)
    except ValueError:
        raise ValueError("metadata: must hold only finite numbers and valid Unicode") from None
    return new, metadata.decode()


class Batch:
    """Checked sets: distinct ids, metadata as JSON, and a packer that holds the elements.

    Single inserts and bulk loads both write these. Making one does all that needs no lock.
    """

    def __init__(
        self,
        ids: Sequence[str],
        metadata: Sequence[str | None],
        packer: Packer,
        where: Where = in_request,
        progress: Progress = silent,
    ) -> None:
        self.ids, self._metadata, self._packer, self._progress = ids, metadata, packer, progress
        packed = packer.prepare(where, progress)
        self._ready = self._pieces(packed) if packed and ids else None

    def __len__(self) -> int:
        return len(self.ids)

    def _pieces(self, packed: Packed) -> list[SetColumns]:
        self._elements, spelt = packed
        self._spellings = list(map(spelt.get, range(len(self)))) if spelt else [None] * len(self)
        offsets, values = self._elements
        stored = Ragged(offsets * values[:1].nbytes, values.reshape(-1).view(np.uint8))
        columns = SetColumns(self.ids, self._metadata, self._spellings, stored)
        return list(columns.pieces(_SETS_PER_PIECE))

    def warm(self, for_sqlite: bool) -> None:
        """Works out now what `write` and `rows` would, so that they are left only the SQL."""
        if self._ready:
            _ = self._records, [piece.for_sqlite for piece in self._ready if for_sqlite]

    def write(
        self,
        transaction: Transaction,
        head: Head,
        overwrite: bool = True,
        skip_unchanged: bool = False,
    ) -> InsertReply:
        stored = updated = 0
        if self._packer.generation != head.generation:
            self._ready = None
            vars(self).pop("_records", None)
        for piece in self._ready or self._pieces(self._packer.pack(transaction, head)):
            transaction.check_writable(head, piece.ids, piece.metadata)
            if skip_unchanged:
                piece = only_changed(piece, transaction.get_sets(head, piece.ids))
            updated += transaction.put_sets(head, piece) if piece.ids else 0
            if updated and not overwrite:
                raise Conflict(
                    f"sets: {head.name} has some of these ids already, and they may not be replaced"
                )
            vars(piece).pop("for_sqlite", None)  # a copy of its elements
            stored += len(piece.ids)
            self._progress("Storing", stored, len(self))
        transaction.has_changes |= stored > 0
        return InsertReply(inserted=stored - updated, updated=updated)

    @cached_property
    def _records(self) -> Ragged:
        return records_of(self.ids, self._metadata, self._spellings)

    def rows(self, seqs: range) -> Rows:
        """What reading the written sets back would give, if they got these numbers."""
        return Rows(np.arange(seqs.start, seqs.stop), self._elements, self._records)


def checked_batch(sets: Iterable[Any], packer: Packer, where: Where, progress: Progress) -> Batch:
    """Of sets as a caller gives them."""
    by_id: dict[str, str | None] = {}
    for place, fields in enumerate(sets):
        try:
            new, metadata = checked_set(fields)
            if new.id in by_id:
                earlier = where(list(by_id).index(new.id)).rstrip(".: ")
                raise ValueError(f"id: {earlier} has {shown(new.id)} too; give each set its own")
            packer.add(content_of(new, packer.field))
        except ValueError as error:
            raise InvalidInput(f"{where(place)}{error}") from None
        by_id[new.id] = metadata
        if place % _SETS_PER_REPORT == 0:
            progress("Checking", place, None)
    progress("Checking", len(by_id), len(by_id))
    return Batch(list(by_id), list(by_id.values()), packer, where, progress)
