"""Snapshots on disk. They only save time: whatever is lost or damaged is rebuilt from SQL.

Every file is safetensors, named by its checksum. A manifest lists the segments and their live
rows, and `current.json` points to the manifest. One file lock guards the folder.
"""

import errno
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import safetensors.numpy
from filelock import FileLock

from enfold.engine.lookups import looked_up
from enfold.engine.segments.index_files import IndexFile, checksum
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.schema.arrays import Array
from enfold.schema.errors import StorageError
from enfold.schema.files import replacing

FORMAT = 1

_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)

log = logging.getLogger("enfold")


class Pointer(NamedTuple):
    encoder_version: int
    version: int
    manifest: str
    seen_version: int | None = None  # of the last write that it rests on; release 0.1 lacks it

    @property
    def position(self) -> tuple[int, int]:
        """Orders snapshots: a later one compares greater."""
        return self.encoder_version, self.version


class Cache:
    def __init__(self, folder: Path) -> None:
        # Each format has its own folder, so that two releases never read each other's files.
        self._folder = folder / f"format-{FORMAT}"
        self._lock = FileLock(folder / "lock")
        self.times_damaged = 0
        self._files: dict[str, IndexFile] = {}  # replaced whole, so readers need no lock
        self._intact = True

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            turn = self._lock.acquire()
        except OSError as error:
            raise self._failure(error) from error
        with turn:
            yield

    def _failure(self, error: OSError) -> StorageError:
        return StorageError(f"cannot use the index in {self._folder}: {error}")

    def is_intact(self) -> bool:
        """False for good once a mapped file has changed. Loaded snapshots are then invalid."""
        for file in self._files.values():
            if file.has_changed():
                self._intact = False
        return self._intact

    def pointer(self) -> Pointer | None:
        try:
            encoder_version, version, manifest, *seen = json.loads(
                (self._folder / "current.json").read_text()
            )
            return Pointer(int(encoder_version), int(version), str(manifest), *map(int, seen))
        except (OSError, ValueError, TypeError):
            return None

    def _write(self, arrays: dict[str, Array], notes: dict[str, str] | None = None) -> str:
        draft = self._folder / "draft"
        try:
            safetensors.numpy.save_file(arrays, draft, metadata=notes)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
        with draft.open("rb") as file:
            name = checksum(file)
        return draft.replace(self._folder / name).name

    def load(self, like: Snapshot) -> Snapshot | None:
        """The saved snapshot, if it has the encoder of `like`. Reuses `like`'s open segments."""
        with self.locked():
            pointer = self.pointer()
            if pointer is None or pointer.encoder_version != like.head.encoder_version:
                return None
            try:
                return self._load(pointer, like)
            except OSError as error:
                if error.errno in _OUT_OF_RESOURCES:
                    raise self._failure(error) from error
                log.warning("rebuilding the index of %s: %s", like.head.name, error)
                looked_up("segments", 0, 1)
                self.times_damaged += 1
                self.clear()
                return None

    def _load(self, pointer: Pointer, like: Snapshot) -> Snapshot:
        manifest = IndexFile(self._folder / pointer.manifest)
        encoder_version, version, names = json.loads(manifest.notes["manifest"])
        if (encoder_version, version) != pointer.position:
            raise OSError("current.json is damaged")
        known = {part.segment.file: part.segment for part in like.parts}
        files, parts = {}, []
        for place, name in enumerate(names):
            if name in known and name in self._files:
                files[name], segment = self._files[name], known[name]
            else:
                files[name] = IndexFile(self._folder / name)
                coder = like.coder
                segment = Segment.from_arrays(files[name].arrays, coder.layout, name, coder)
                looked_up("segments", 1, 0)
            live = frozen(manifest.arrays[f"live.{place}"].copy())
            parts.append(Part(segment, live, bitmaps.count(live)))
        self._files = files
        frequencies = manifest.arrays["frequencies"].copy()
        return replace(like, parts=tuple(parts), version=version, frequencies=frequencies)

    def save(self, snapshot: Snapshot) -> None:
        """Replaces what is saved, unless that is newer."""
        position = (snapshot.head.encoder_version, snapshot.version)
        with self.locked():
            saved = self.pointer()
            if (saved and saved.position > position) or not self.is_intact():
                return
            try:
                self._save(snapshot, position)
            except OSError as error:
                (self._folder / "draft").unlink(missing_ok=True)
                raise StorageError(f"cannot save an index in {self._folder}: {error}") from error

    def _save(self, snapshot: Snapshot, position: tuple[int, int]) -> None:
        self._folder.mkdir(exist_ok=True)
        names = []
        for segment, _, _ in snapshot.parts:
            kept = segment.file if segment.file and (self._folder / segment.file).exists() else None
            names.append(kept or self._write(segment.arrays()))
        arrays = {f"live.{place}": part.live for place, part in enumerate(snapshot.parts)}
        arrays["frequencies"] = snapshot.frequencies
        manifest = self._write(arrays, {"manifest": json.dumps([*position, names])})
        with replacing(self._folder / "current.json") as file:
            file.write(
                json.dumps(Pointer(*position, manifest, snapshot.head.seen_version)).encode()
            )
        self._remove_all_but({*names, manifest, "current.json"})

    def clear(self) -> None:
        with self.locked():
            self._remove_all_but(set())

    def _remove_all_but(self, names: set[str]) -> None:
        # Processes that have a file mapped keep reading it.
        for path in self._folder.glob("*"):
            if path.name not in names:
                path.unlink(missing_ok=True)
