"""Whether what a user names holds documents, and which files those are."""

import io
import os
import re
import tarfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, NamedTuple

from enfold.corpus.advice import blaming
from enfold.corpus.formats.pieces import listed
from enfold.corpus.formats.sources import DAMAGED, MEMBER_BYTES, check_archive
from enfold.corpus.known_formats import (
    DOCUMENT_SUFFIXES,
    FORMATS,
    OTHER_DOCUMENT_SUFFIXES,
    PDF,
    ZIP,
)
from enfold.corpus.sizes.room import check_size, room_for
from enfold.schema.errors import InvalidInput

_TAKEN = (*DOCUMENT_SUFFIXES, ".doc")  # An old .doc is a bad row, so that none goes unnoticed.
_TABLES = {".xlsx", ".parquet"}.union(*(format.suffixes for format in FORMATS.values()))
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

_OPENING_BYTES = 1 << 13  # of a text file, which show whether it is prose
_SENTENCE_END = re.compile(r""" [^\W\d_]{3,}[.!?]["')\u201d\u2019]?(?!\S)""")
_BETWEEN_CELLS = re.compile(r"\S\t|\||[,;](?![\s\d])")


class File(NamedTuple):
    name: PurePath  # which becomes its id
    place: PurePath  # its absolute path, through its archive if it is in one
    shown: str  # in messages
    open: Callable[[], IO[bytes] | None]


@dataclass
class Found:
    files: list[File] = field(default_factory=list)
    others: list[PurePath] = field(default_factory=list)  # names of all else that was there
    warnings: list[str] = field(default_factory=list)
    roots: set[str] = field(default_factory=set)  # under which the files have their names

    @property
    def unread(self) -> frozenset[str]:
        """The other names, without their last ending."""
        return frozenset((name.parent / name.stem).as_posix() for name in self.others)

    @property
    def looks_like_documents(self) -> bool:
        """False if they may be only the README files beside some tables."""
        tables = sum(name.suffix.lower() in _TABLES for name in self.others)
        return len(self.files) > tables


def _is_hidden(name: PurePath) -> bool:
    """Word keeps a file of `~$` beside one that is open."""
    return any(part.startswith((".", "~$", "__MACOSX")) and part != ".." for part in name.parts)


def _is_taken(name: PurePath) -> bool:
    return name.suffix.lower() in _TAKEN and not _is_hidden(name)


def _in_folder(folder: Path) -> Iterator[tuple[Path, bool]]:
    """At any depth, with whether each is to be read. A link to a folder is not followed."""
    try:
        for path in sorted(folder.iterdir()):
            if path.is_dir() and not (path.is_symlink() or _is_hidden(PurePath(path.name))):
                yield from _in_folder(path)
            else:  # A link to a file that is gone has to fail, or `--prune` would delete its text.
                yield path, _is_taken(PurePath(path.name)) and (path.is_file() or not path.exists())
    except OSError as error:
        raise InvalidInput(f"{error.filename}: {error.strerror}") from None


def _members(
    path: Path, room: int | None, opened: ExitStack
) -> list[tuple[str, Callable[[], IO[bytes] | None]]] | None:
    """None if it is no archive. Nothing is unpacked to the disk."""
    if path.name.lower().endswith(_TARS):
        tar, members, size = opened.enter_context(tarfile.open(path)), [], 0  # noqa: SIM115
        for member in tar:
            check_size(size := size + member.size + MEMBER_BYTES, room)
            members += [(member.name, partial(tar.extractfile, member))] * member.isfile()
        return list(members)
    if not _starts_with(path, ZIP):
        return None
    archive = opened.enter_context(zipfile.ZipFile(path))
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        return None
    check_archive(archive, room)
    files = sorted((one for one in archive.infolist() if not one.is_dir()), key=_name_in_zip)
    return [(_name_in_zip(one), partial(archive.open, one)) for one in files]


def _name_in_zip(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and some programs on Windows write backslashes."""
    name = member.filename.replace("\\", "/")
    try:
        return name if member.flag_bits & 0x800 else name.encode("cp437").decode()
    except UnicodeError:
        return name


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _is_prose(file: File) -> bool:
    """It has sentences, and neither a table's cells nor a list's many commas."""
    try:
        with file.open() or io.BytesIO() as stream:
            text = stream.read(_OPENING_BYTES).replace(b"\0", b"").decode(errors="ignore")  # UTF-16
    except (*DAMAGED, OSError, RuntimeError):  # The reader of tables names the cause.
        return False
    lines, words = [line for line in text.splitlines() if line.strip()], len(text.split())
    return (
        0 < words <= 60 * len(_SENTENCE_END.findall(text))
        and 4 * (text.count(",") + text.count(";")) < words
        and 4 * sum(bool(_BETWEEN_CELLS.search(line)) for line in lines) < len(lines)
    )


def _entries(
    given: Path, has_company: bool, most_bytes: int | None, opened: ExitStack
) -> list[tuple[File, bool]] | None:
    """None if it holds no documents. A name is a path under the folder, or in the archive."""
    place, suffix = Path(os.path.abspath(given)), given.suffix.lower()  # noqa: PTH100
    if given.is_dir():
        own = PurePath(given.name if has_company else "")
        return [
            (File(own / name, place / name, str(path), _opener(path)), is_taken)
            for path, is_taken in _in_folder(given)
            for name in [path.relative_to(given)]
        ]
    is_pdf = suffix not in _TABLES and given.is_file() and _starts_with(given, PDF)
    if is_pdf or suffix in (*_TAKEN, *OTHER_DOCUMENT_SUFFIXES):
        return [(File(PurePath(given.name), place, str(given), _opener(given)), True)]
    room = most_bytes and given.is_file() and min(most_bytes, room_for(given.stat().st_size))
    if not given.is_file() or (members := _members(given, room or None, opened)) is None:
        return None
    return [
        (File(name, place / name, f"{given}: {name}", open), _is_taken(name))
        for written, open in members
        for name in [PurePosixPath(written.lstrip("/"))]
    ]


def _told_apart(files: list[File]) -> list[File]:
    """Files of one name get their paths from the folder that they share."""
    by_name = defaultdict[PurePath, list[PurePath]](list)
    distinct = {file.place: file for file in files}.values()
    for file in distinct:
        by_name[file.name].append(file.place)
    shared = {name: os.path.commonpath(places) for name, places in by_name.items() if places[1:]}
    return [
        file._replace(name=file.place.relative_to(shared[file.name]))
        if file.name in shared
        else file
        for file in distinct
    ]


def find(
    paths: Sequence[Path], kind: str | None, most_bytes: int | None, opened: ExitStack
) -> Found | None:
    """None unless the paths are documents: by `kind`, or else by their looks.

    The files of archives can be read until `opened` is closed.
    """
    found, is_evident = Found(), False
    for given in paths:
        try:
            with blaming(given) if given.is_file() else ExitStack():
                entries = _entries(given, len(paths) > 1, most_bytes, opened)
        except (*DAMAGED, tarfile.TarError) as error:
            raise InvalidInput(f"{given}: is damaged or cut short ({error})") from None
        except OSError as error:
            raise InvalidInput(f"{given}: {error.strerror or error}") from None
        files = [file for file, is_taken in entries or () if is_taken]
        if not files and kind == "document" and given.is_dir():
            raise InvalidInput(
                f"{given}: holds no files that end in {', '.join(DOCUMENT_SUFFIXES)}"
            )
        if not (entries and files):
            return None
        others = [file.name for file, is_taken in entries if not is_taken]
        if others:
            endings = Counter(name.suffix.lower() or "other" for name in others).most_common(8)
            found.warnings.append(
                f"Only files that end in {', '.join(DOCUMENT_SUFFIXES)} are read, and no hidden "
                f"ones. Left out are {', '.join(f'{count:,} {end}' for end, count in endings)}: "
                f"{listed((name.as_posix() for name in others), 5)}."
            )
        found.files += files
        found.others += others
        is_named = len(paths) > 1 if given.is_dir() else files[0].shown == str(given)
        found.roots.add(str((given.parent if is_named else given).resolve()))
        # A .txt is as often a set on each line, so only its sentences tell.
        is_evident |= given.is_dir() or any(one.name.suffix.lower() != ".txt" for one in files)
        is_evident = is_evident or _is_prose(files[0])
    found.files = _told_apart(found.files)
    return found if kind == "document" or (is_evident and found.looks_like_documents) else None
