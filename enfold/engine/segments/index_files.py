"""Opening the files of the cache, within the process's limit on descriptors."""

import hashlib
import json
import mmap
import os
import resource
import weakref
from io import BufferedReader
from pathlib import Path

import numpy as np
import xxhash

from enfold.schema.arrays import Array

LEAST_MAPPED_BYTES = 1 << 20  # A smaller file is read into memory, and holds no descriptor.
MAPPED_SHARE = 1 / 8  # of the limit on descriptors; each mapped file holds two
_DTYPES = {
    "I8": "i1",
    "U8": "u1",
    "I32": "<i4",
    "I64": "<i8",
    "U64": "<u8",
    "F32": "<f4",
    "F64": "<f8",
}

_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def checksum(file: BufferedReader) -> str:
    return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _is_worth_mapping(nbytes: int) -> bool:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    has_room = limit == resource.RLIM_INFINITY or len(_maps) < MAPPED_SHARE * limit
    return nbytes >= LEAST_MAPPED_BYTES and has_room


class IndexFile:
    """A file's arrays, checksummed and not copied, as the safetensors library would."""

    def __init__(self, path: Path) -> None:
        self._descriptor: int | None = None
        content: bytes | mmap.mmap
        with path.open("rb") as file:
            if is_mapped := _is_worth_mapping(os.fstat(file.fileno()).st_size):
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)
            self._stamp = self._read_stamp()
            if is_mapped:
                found = checksum(file)
                _maps.add(content := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            else:
                found = xxhash.xxh3_128_hexdigest(content := file.read())
        if found != path.name:
            raise OSError(f"{path} is damaged")
        start = 8 + int.from_bytes(content[:8], "little")
        header = json.loads(content[8:start])
        self.notes: dict[str, str] = header.pop("__metadata__", {})
        self.arrays: dict[str, Array] = {
            key: np.ndarray(
                entry["shape"], _DTYPES[entry["dtype"]], content, start + entry["data_offsets"][0]
            )
            for key, entry in header.items()
        }

    def _read_stamp(self) -> tuple[int, int] | None:
        if self._descriptor is None:
            return None
        status = os.fstat(self._descriptor)
        return status.st_mtime_ns, status.st_size

    def has_changed(self) -> bool:
        """Writing to a mapped file or cutting it short changes the arrays under their readers."""
        return self._read_stamp() != self._stamp
