"""Keeps other processes from deleting SQLite's log while this one has the database open.

SQLite shows that it is there by POSIX locks, and a process loses those when it closes any
descriptor of the file, as copying the file does. The next process to close the database then
takes itself for the last, and deletes the log with all that is written to it afterwards. So the
same bytes are also locked in a way that belongs to one descriptor, where the system has one.
"""

import fcntl
import mmap
import os
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The first byte and the length of what each connection locks; see https://sqlite.org/walformat.html
_SIGNS_OF_LIFE = {"": (0x4000_0002, 510), "-shm": (128, 1)}
_SET_DESCRIPTOR_LOCK: int | None = getattr(fcntl, "F_OFD_SETLK", None)


_Identities = tuple[tuple[int, int], ...]  # the device and inode of each file


def _identities(path: Path) -> _Identities:
    statuses = (os.stat(f"{path}{end}") for end in ("", "-shm", "-wal"))  # noqa: PTH116
    return tuple((status.st_dev, status.st_ino) for status in statuses)


@contextmanager
def writing_turn(path: str, seconds: float) -> Iterator[None]:
    """SQLite's own lock for writers is lost if another thread copies the folder meanwhile.

    A `FileLock` would double the time of a small transaction.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    deadline = time.monotonic() + seconds
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"another write has taken over {seconds:g} s") from None
                time.sleep(0.002)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may have the descriptor too.
        os.close(descriptor)


class OpenFiles:
    """One for each database in a process, since closing its descriptors drops SQLite's locks."""

    def __init__(self, path: Path, identities: _Identities) -> None:
        self._path, self._identities = path, identities
        self._holders = 0
        self._descriptors = {end: os.open(f"{path}{end}", os.O_RDONLY) for end in _SIGNS_OF_LIFE}
        # The header of the log's index. Any commit, by any process, changes it before it returns.
        self.log_header = mmap.mmap(self._descriptors["-shm"], 48, access=mmap.ACCESS_READ)
        self._lock(fcntl.F_RDLCK)

    @classmethod
    def hold(cls, path: Path) -> "OpenFiles":
        """The caller has the folder's lock, and a connection that has read."""
        identities = _identities(path)
        with _counting:
            if identities not in _held:
                _held[identities] = cls(path, identities)
            files = _held[identities]
            files._holders += 1
            return files

    def _lock(self, mode: int) -> None:
        if _SET_DESCRIPTOR_LOCK is None:
            return
        for ending, descriptor in self._descriptors.items():
            request = struct.pack("hhqqi0q", mode, os.SEEK_SET, *_SIGNS_OF_LIFE[ending], 0)
            fcntl.fcntl(descriptor, _SET_DESCRIPTOR_LOCK, request)

    def are_in_place(self) -> bool:
        """Once false, what this process writes is seen by no other, and is lost when it ends."""
        try:
            return _identities(self._path) == self._identities
        except FileNotFoundError:
            return False

    @contextmanager
    def letting_go(self) -> Iterator[None]:
        """The holder closes its connections inside. The last of all empties the log."""
        with _counting:
            self._holders -= 1
            if is_last := not self._holders:
                del _held[self._identities]
        # A log that has been replaced is out of date. The locks keep SQLite from applying it.
        if is_last and self.are_in_place():
            self._lock(fcntl.F_UNLCK)
        try:
            yield
        finally:
            if is_last:
                self.log_header.close()
                for descriptor in self._descriptors.values():
                    os.close(descriptor)


_held: dict[_Identities, OpenFiles] = {}
_counting = threading.Lock()
