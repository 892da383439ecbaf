"""One pass of a sync: reading what may have changed, and making the collection equal to it.

What a pass has read is noted only once it is stored, and a set that is stored already is not
written again. So after a kill at any point, the next pass neither loses nor repeats a change.
"""

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
import xxhash

from enfold.backend import Backend
from enfold.corpus.load import Announce, BaseLoad, Loaded
from enfold.corpus.modes import Target, delete_all
from enfold.corpus.reading import Reading
from enfold.corpus.shapes import Shape
from enfold.corpus.sync.buckets import Buckets, packed, unpacked
from enfold.corpus.sync.export import Export, id_of
from enfold.corpus.sync.source import Source, SourceView
from enfold.engine.progress import Progress
from enfold.engine.writing.workers import HERE
from enfold.schema.arrays import Array
from enfold.schema.collections import TrainingReport
from enfold.schema.errors import InvalidInput, NotFound
from enfold.schema.loads import LastLoad

IDLE_NOTE_SECONDS = 10  # between two notes of passes that found nothing


class Memory(NamedTuple):
    """What a collection keeps for the next pass, in its `last_load`."""

    key: str  # of all that decides which sets the rows make
    columns: list[str]
    shape: Shape
    checksums: Array | None  # with `--changed`

    def written(self) -> str:
        checksums = None if self.checksums is None else packed(self.checksums)
        return json.dumps([self.key, self.columns, self.shape, checksums])

    @classmethod
    def read(cls, written: str | None, key: str) -> "Memory | None":
        if not (written or "").startswith(f'["{key}"'):
            return None
        _, columns, shape, checksums = json.loads(str(written))
        return cls(key, columns, Shape(*shape), unpacked(checksums) if checksums else None)


class Synced(NamedTuple):
    rows: int = 0  # that were read
    added: int = 0
    replaced: int = 0
    deleted: int = 0
    training: TrainingReport | str | None = None

    def after(self, rows: int, load: Loaded) -> "Synced":
        added, replaced = self.added + load.inserted, self.replaced + load.updated
        return Synced(self.rows + rows, added, replaced, load.pruned, load.training)


class _Read(NamedTuple):
    is_whole: bool
    checksums: Array | None = None
    sets: int = 0  # in the whole source, if it has checksums


@dataclass
class Sync:
    database: Backend
    name: str
    source: Source
    reading: Reading
    changed: str | None
    given: dict[str, Any]  # the settings of a new collection, which one that exists must agree with
    load_type: Callable[..., BaseLoad[Any]]
    train: bool = True

    def __post_init__(self) -> None:
        asked = [version("enfold"), self.source.definition, self.reading.model_dump(), self.changed]
        self._key = xxhash.xxh3_64_hexdigest(json.dumps(asked).encode())
        self._has_run = False
        self._stored: set[str] = set()  # the collection's ids, as far as they are known

    def _ids(self, view: SourceView) -> list[sa.ColumnClause[Any]]:
        return [view.column(name, "id") for name in self.reading.id or ["id"]]

    def last_load(self) -> LastLoad | None:
        """None if there is no such collection yet."""
        try:
            return self.database.collection(self.name).load_state().last_load
        except NotFound:
            return None

    def _count(self) -> int:
        return self.database.collection(self.name).describe().count

    def run(self, progress: Progress, announce: Announce, force: bool = False) -> Synced:
        """With `force`, it also forgets what earlier passes have noted."""
        began, last = time.time(), self.last_load()
        memory = Memory.read(last.sync_state, self._key) if last and not force else None
        # The collection's rules may be changed while a sync keeps running.
        given = {} if last and self._has_run else self.given
        target = Target(self.database, self.name, given)
        stored, last_began = (self._count(), last.synced_at) if last else (0, None)

        def store(export: Export, read: _Read) -> Loaded:
            mode = "prune" if read.is_whole else None
            load = self.load_type(
                self.database, self.name, given, HERE, progress, mode, force, is_sync=True
            )
            kept: dict[str, Any] = {"synced_at": last_began}
            if last and not read.is_whole:
                kept["sync_state"] = last.sync_state  # It stays true, whatever the load gets to.
            try:
                return load.run_on(partial(export.opened, kept), announce, self.train)
            except InvalidInput as error:
                raise InvalidInput(export.in_own_terms(str(error))) from None

        synced = Synced()
        with tempfile.TemporaryDirectory(prefix="enfold-") as folder:
            while True:
                export = Export(self.source.name, Path(folder, "rows.jsonl"), self.reading)
                read = self._read(export, memory, stored, progress)
                if export.ids:
                    synced = synced.after(len(export.ids), store(export, read))
                if read.is_whole or (stored := self._count()) >= read.sets:
                    break
                assert memory  # Someone has deleted sets whose rows are unchanged.
                memory = memory._replace(checksums=None)
        if read.is_whole and not export.ids and stored:
            raise InvalidInput(
                f"{self.source.name} has no rows; to delete all {stored:,} sets of {self.name}, "
                "drop the collection"
            )
        if read.is_whole:
            self._stored = set(export.ids if self.changed else ())
        else:
            self._stored.update(export.ids if self._stored else ())
            if stored > read.sets:
                synced = synced._replace(deleted=self._delete_stale(target, stored))
        if export.shape:
            state = Memory(self._key, export.columns, export.shape, read.checksums).written()
            self._note(last_began, began, state)
        self._has_run = True
        return synced

    def _read(
        self,
        export: Export,
        memory: Memory | None,
        stored: int,
        progress: Progress,
        second_ago: Array | None = None,
    ) -> _Read:
        """Fills `export`. The checksums are of the same moment as its rows."""
        with self.source.view() as view:
            ids = self._ids(view)
            names, rows = [id.name for id in ids], view.stream(view.select().order_by(*ids))
            known = None
            if memory and memory.columns == view.names:
                export.shape, known = memory.shape, memory.checksums
            if self.changed is None:
                export.write(view.names, names, rows, progress)
                return _Read(is_whole=True)
            buckets = Buckets(view, ids, self.changed, bool(export.shape and export.shape.grouped))
            differ = buckets.checksums != (0 if known is None else known)
            if second_ago is not None or not buckets.may_change_unseen(differ):
                sets = int(buckets.sizes.sum())
                # Where most has changed or gone, the guards of a whole load have to see it.
                is_whole = (
                    known is None or 2 * buckets.sizes[differ].sum() > sets or 2 * sets < stored
                )
                rows = rows if is_whole else buckets.rows_in(differ)
                export.write(view.names, names, rows, progress)
                # A bucket that changed within the second gets a wrong checksum, to be read again.
                unsettled = False if second_ago is None else second_ago != buckets.checksums
                return _Read(bool(is_whole), buckets.checksums + np.uint32(unsettled), sets)
        time.sleep(1)
        return self._read(export, memory, stored, progress, buckets.checksums)

    def _delete_stale(self, target: Target, count: int) -> int:
        """`count` is how many sets the collection has."""
        if len(self._stored) != count:
            self._stored = target.stored_ids()
        with self.source.view() as view:
            stale = self._stored.difference(map(id_of, view.stream(view.select(*self._ids(view)))))
        if 2 * len(stale) > count:
            raise InvalidInput(f"{self.source.name} lost most of its rows while it was being read")
        self._stored -= stale
        return delete_all(self.database.collection(self.name), sorted(stale), target.version)

    def _note(self, last_began: float | None, began: float, state: str) -> None:
        collection = self.database.collection(self.name)
        noted = collection.load_state().last_load
        if state == noted.sync_state and 0 <= began - (noted.synced_at or 0) < IDLE_NOTE_SECONDS:
            return
        # If another sync has run meanwhile, its older rows may have replaced this one's.
        is_alone = noted.synced_at == last_began
        changes = {"synced_at": began, "sync_state": state if is_alone else None}
        collection.note_load(noted.model_copy(update=changes))
