"""Snapshots on disk. They only save time: whatever is lost or damaged is rebuilt from SQL.

Every file is safetensors, named by its checksum. A manifest lists the segments and their live
rows, and `current.json` points to the manifest. One file lock guards the folder.
"""

import hashlib
import json
import logging
import mmap
import os
import weakref
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import xxhash
from filelock import FileLock

from enfold.engine.lookups import looked_up
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.schema.arrays import Array
from enfold.schema.errors import StorageError

FORMAT = 1
_DTYPES = {"U8": "u1", "I32": "<i4", "I64": "<i8", "U64": "<u8", "F32": "<f4", "F64": "<f8"}

log = logging.getLogger("enfold")


class Pointer(NamedTuple):
    encoder_version: int
    version: int
    manifest: str

    @property
    def position(self) -> tuple[int, int]:
        """A later snapshot has a greater one."""
        return self.encoder_version, self.version


def _checksum(file: BufferedReader) -> str:
    return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


class _Mapped:
    """A checked file's arrays and notes. The safetensors library would copy the arrays."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
            self._stamp = self._read_stamp()
            if _checksum(file) != path.name:
                raise OSError(f"{path} is damaged")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(mapped[:8], "little")
        header = json.loads(mapped[8:start])
        self.notes: dict[str, str] = header.pop("__metadata__", {})
        self.arrays: dict[str, Array] = {
            key: np.ndarray(
                entry["shape"], _DTYPES[entry["dtype"]], mapped, start + entry["data_offsets"][0]
            )
            for key, entry in header.items()
        }

    def _read_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_mtime_ns, status.st_size

    def has_changed(self) -> bool:
        """Writing to the file or cutting it short would change the arrays under their readers."""
        return self._read_stamp() != self._stamp


class Cache:
    def __init__(self, folder: Path) -> None:
        # Each format has its own folder, so that two releases never read each other's files.
        self._folder = folder / f"format-{FORMAT}"
        self.lock = FileLock(folder / "lock")
        self.losses = 0  # times that it was found damaged
        self._mapped: dict[str, _Mapped] = {}  # the segments last loaded; replaced, never changed
        self._intact = True

    def is_intact(self) -> bool:
        """Once false, no snapshot that came from here is to be trusted."""
        for file in self._mapped.values():
            if file.has_changed():
                self._intact = False
        return self._intact

    def pointer(self) -> Pointer | None:
        try:
            encoder_version, version, manifest = json.loads(
                (self._folder / "current.json").read_text()
            )
            return Pointer(int(encoder_version), int(version), str(manifest))
        except (OSError, ValueError, TypeError):
            return None

    def _write(self, arrays: dict[str, Array], notes: dict[str, str] | None = None) -> str:
        draft = self._folder / "draft"
        try:
            safetensors.numpy.save_file(arrays, draft, metadata=notes)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
        with draft.open("rb") as file:
            name = _checksum(file)
        return draft.replace(self._folder / name).name

    def load(self, like: Snapshot) -> Snapshot | None:
        """What is saved, if it has the encoder of `like`, whose open segments it shares."""
        with self.lock:
            pointer = self.pointer()
            if pointer is None or pointer.encoder_version != like.head.encoder_version:
                return None
            try:
                return self._load(pointer, like)
            except OSError as error:
                log.warning("rebuilding the index of %s: %s", like.head.name, error)
                looked_up("segments", 0, 1)
                self.losses += 1
                self.clear()
                return None

    def _load(self, pointer: Pointer, like: Snapshot) -> Snapshot:
        manifest = _Mapped(self._folder / pointer.manifest)
        encoder_version, version, names = json.loads(manifest.notes["manifest"])
        if (encoder_version, version) != pointer.position:
            raise OSError("current.json is damaged")
        known = {part.segment.file: part.segment for part in like.parts}
        files, parts = {}, []
        for place, name in enumerate(names):
            if name in known and name in self._mapped:
                files[name], segment = self._mapped[name], known[name]
            else:
                files[name] = _Mapped(self._folder / name)
                segment = Segment.from_arrays(files[name].arrays, like.coder.layout, name)
                looked_up("segments", 1, 0)
            live = frozen(manifest.arrays[f"live.{place}"].copy())
            parts.append(Part(segment, live, bitmaps.count(live)))
        self._mapped = files
        frequencies = manifest.arrays["frequencies"].copy()
        return replace(like, parts=tuple(parts), version=version, frequencies=frequencies)

    def save(self, snapshot: Snapshot) -> None:
        """Replaces what is saved, unless that is newer."""
        position = (snapshot.head.encoder_version, snapshot.version)
        with self.lock:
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
        draft = self._folder / "draft"
        draft.write_text(json.dumps(Pointer(*position, manifest)))
        draft.replace(self._folder / "current.json")
        self._remove_all_but({*names, manifest, "current.json"})

    def clear(self) -> None:
        with self.lock:
            self._remove_all_but(set())

    def _remove_all_but(self, names: set[str]) -> None:
        # Processes that have a file mapped keep reading it.
        for path in self._folder.glob("*"):
            if path.name not in names:
                path.unlink()
