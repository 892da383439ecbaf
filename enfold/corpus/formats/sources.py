"""From what a user names (files, archives, standard input) to plain files of a known format."""

import bz2
import gzip
import hashlib
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple, TypeVar

import xxhash

from enfold.corpus.advice import blaming, use
from enfold.corpus.formats.pieces import listed
from enfold.corpus.known_formats import ZIP, format_of
from enfold.corpus.sizes.room import check_size, room_for
from enfold.corpus.sizes.trial import CELL_BYTES
from enfold.schema.errors import InvalidInput

STANDARD_INPUT = Path("-")
Read = TypeVar("Read")

_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&SY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile)
_MOST_NESTED = 3
MEMBER_BYTES = 1 << 14  # that each file of an archive counts for, however short
_MOST_TRIED = 4  # Parquet files or workbooks in an archive, where each has to be tried first
_SEPARATORS = b",;|\t\n\r [{"  # Each starts a cell or an item.


class InputFile(NamedTuple):
    name: str  # for messages
    path: Path
    format: str | None  # None for text whose name does not tell
    room: int | None = None  # bytes that its cells may unpack to, if that is limited

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def check_archive(archive: zipfile.ZipFile, room: int | None) -> None:
    """The stated sizes hold, since no more than that of a deflated member is ever unpacked."""
    if room is not None:
        check_size(sum(member.file_size for member in archive.infolist()), room)
        ways = {member.compress_type for member in archive.infolist()}
        if not ways <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InvalidInput("is zipped in an unusual way; unpack it first")


class _Unpacker:
    def __init__(self, scratch: Path, most_bytes: int | None, given: int) -> None:
        self._targets = (scratch / str(number) for number in count())
        self._most_weight = room_for(given)
        self.room = None if most_bytes is None else min(most_bytes, self._most_weight)
        self._written = self._weight = 0

    def copy(self, stream: IO[bytes]) -> Path:
        target = next(self._targets)
        with target.open("wb") as file:
            while block := stream.read(1 << 20):
                self._written += file.write(block)
                if self.room is not None:
                    cells = len(block) - len(block.translate(None, _SEPARATORS))
                    self._weight += len(block) + CELL_BYTES * cells
                    check_size(self._written, self.room)
                    check_size(self._weight, self._most_weight)
        return target

    def unpack(
        self, name: str, called: PurePath, path: Path, depth: int = 0
    ) -> Iterator[InputFile]:
        """`called` is the name whose ending may tell the format."""
        with path.open("rb") as file:
            start = file.read(16)
        opener = next(
            (_COMPRESSED[magic] for magic in _COMPRESSED if start.startswith(magic)), None
        )
        if depth > _MOST_NESTED:
            raise InvalidInput("holds archives within archives; unpack it")
        if opener:
            with opener(path) as stream:
                packed = called.suffix.lower() in (".gz", ".bz2", ".xz")
                inner = PurePath(called.stem) if packed else called
                yield from self.unpack(name, inner, self.copy(stream), depth + 1)
        elif start.startswith(ZIP):
            yield from self._members(name, path, depth)
        else:
            yield InputFile(name, path, format_of(start, called.suffix))

    def _members(self, name: str, path: Path, depth: int) -> Iterator[InputFile]:
        with zipfile.ZipFile(path) as archive:
            check_archive(archive, self.room)
            members = [
                member
                for member in sorted(archive.namelist())
                if not member.endswith("/") and not PurePath(member).name.startswith(".")
            ]
            endings = {PurePath(member).suffix.lower() for member in members}
            if "word/document.xml" in members:
                raise InvalidInput(
                    f"is a Word document; {use('kind', 'document')} in a collection of its own"
                )
            if {"[Content_Types].xml", "content.xml"} & set(members) or endings == {".npy"}:
                yield InputFile(name, path, "npz" if endings == {".npy"} else "xlsx")
                return
            if len(endings) != 1:
                raise InvalidInput(
                    f"holds {listed(members) or 'no files'}; unpack it and name the files to read"
                )
            for member in members:
                try:
                    stream = archive.open(member)
                except RuntimeError as error:  # a password, or an unknown compression
                    raise InvalidInput(f"{error}; unpack it first") from None
                self._weight += MEMBER_BYTES
                with stream:
                    copy = self.copy(stream)
                yield from self.unpack(f"{name}: {member}", PurePath(member), copy, depth + 1)


def read_each(
    path: Path, read: Callable[[InputFile], Read], most_bytes: int | None = None
) -> list[Read]:
    """The file, or each that it holds. An error gets the name of the one at fault."""
    results = []
    with TemporaryDirectory(prefix="enfold-") as scratch:
        for source in unpacked([path], Path(scratch), most_bytes):
            with blaming(source.name):
                results.append(read(source))
    return results


def unpacked(paths: Sequence[Path], scratch: Path, most_bytes: int | None) -> list[InputFile]:
    """What cannot be read twice as it lies is copied into `scratch`. An archive has one ending."""
    given = sum(path.stat().st_size for path in paths if path.is_file())
    unpacker, sources = _Unpacker(scratch, most_bytes, given), list[InputFile]()
    for path in paths:
        name = "standard input" if path == STANDARD_INPUT else str(path)
        try:
            if path == STANDARD_INPUT:
                plain = unpacker.copy(sys.stdin.buffer)
            elif path.is_dir():
                raise InvalidInput(
                    f"is a folder; name the files in it, or {use('kind', 'document')} if each "
                    "is a text to search"
                )
            else:
                with path.open("rb") as file:
                    plain = path if path.is_file() else unpacker.copy(file)
            sources += unpacker.unpack(name, path, plain)
        except DAMAGED as error:
            raise InvalidInput(f"{name}: is damaged or cut short ({error})") from None
        except (OSError, InvalidInput) as error:
            raise InvalidInput(f"{name}: {getattr(error, 'strerror', None) or error}") from None
    if unpacker.room is None:
        return sources
    if sum(source.format in ("parquet", "xlsx") for source in sources) > _MOST_TRIED:
        raise InvalidInput(f"{paths[0]}: holds many files; load it with `enfold index`")
    total = sum(source.size for source in sources) or 1
    return [source._replace(room=unpacker.room * source.size // total) for source in sources]
