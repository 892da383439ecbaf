"""Folders and archives of text and Markdown files, each of which is one document."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from enfold.corpus.advice import option
from enfold.corpus.formats.pieces import listed
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.known_formats import DOCUMENT_SUFFIXES
from enfold.engine.kinds.documents.passages import MAX_CHARACTERS, checked_text
from enfold.schema.base import clean_id
from enfold.schema.errors import InvalidInput

_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")


class TextFile(NamedTuple):
    path: Path
    name: PurePath  # which becomes its id
    shown: str  # in messages


def holds_documents(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in DOCUMENT_SUFFIXES


def _files_in(folder: Path, unread: list[Path]) -> Iterator[Path]:
    """At any depth. What is hidden, a link to a folder, or no text file is added to `unread`."""
    try:
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                unread.append(path)
            elif path.is_dir() and not path.is_symlink():
                yield from _files_in(path, unread)
            # A link to a text that is gone has to fail, or `--prune` would delete its document.
            elif path.suffix.lower() in DOCUMENT_SUFFIXES and (path.is_file() or not path.exists()):
                yield path
            else:
                unread.append(path)
    except OSError as error:
        raise InvalidInput(f"{error.filename}: {error.strerror}") from None


def _text_of(path: Path, encoding: str) -> str:
    with path.open("rb") as file:
        content = file.read(4 * MAX_CHARACTERS + 8)
        if file.read(1):
            raise ValueError(f"is longer than {MAX_CHARACTERS:,} characters; store its parts")
    try:
        text = content.decode("utf-16" if content.startswith(_WIDE_MARKS) else encoding)
    except (UnicodeError, LookupError):
        raise ValueError(
            f"is not {encoding}; name its encoding with {option('encoding')}"
        ) from None
    return checked_text(text.removeprefix("\ufeff"))


def root_of(given: Path, paths: Sequence[Path]) -> Path:
    """A file's name is its path under its folder or archive; with several folders, theirs too."""
    return given.parent if holds_documents(given) and (paths[1:] or not given.is_dir()) else given


def in_folders(paths: Sequence[Path]) -> tuple[list[TextFile], list[str], frozenset[str]]:
    """Also all else that the folders hold: in warnings, and as names without their last ending."""
    stems = set[str]()
    texts, warnings, suffixes = list[TextFile](), list[str](), ", ".join(DOCUMENT_SUFFIXES)
    for given in paths:
        root = root_of(given, paths)
        unread: list[Path] = []
        files = list(_files_in(given, unread)) if given.is_dir() else [given]
        if not files:
            raise InvalidInput(f"{given}: holds no files that end in {suffixes}")
        if unread:
            endings = Counter(path.suffix.lower() or "other" for path in unread).most_common(8)
            warnings.append(
                f"Only files that end in {suffixes} are read, and no hidden ones. Left out are "
                + ", ".join(f"{count:,} {ending}" for ending, count in endings)
                + f": {listed((path.relative_to(given).as_posix() for path in unread), 5)}."
            )
        texts += (TextFile(path, path.relative_to(root), str(path)) for path in files)
        stems.update(path.relative_to(root).with_suffix("").as_posix() for path in unread)
    return texts, warnings, frozenset(stems)


def in_archives(sources: Sequence[InputFile]) -> list[TextFile]:
    """Empty unless all were unpacked from text files. A name is the path in the archive."""
    texts = [TextFile(one.path, one.member, one.name) for one in sources if one.member]
    are_all = sum(text.name.suffix.lower() in DOCUMENT_SUFFIXES for text in texts) == len(sources)
    return texts if are_all else []


def gathered(
    texts: Iterable[TextFile], paths: Sequence[Path], encoding: str, scratch: Path
) -> InputFile:
    """As JSON Lines, with their names as ids. `paths` are what the user gave."""
    target, seen = scratch / "documents", dict[str, str]()
    with target.open("w", encoding="utf-8") as lines:
        for path, name, shown in texts:
            try:
                id = clean_id(name.as_posix())
                if id in seen:
                    raise ValueError(f"has the name of {seen[id]}; index their common folder")
                fields = {"id": id, "text": _text_of(path, encoding)}
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                raise InvalidInput(f"{shown}: {cause}") from None
            seen[id] = shown
            metadata = {"folder": name.parent.as_posix()}
            lines.write(json.dumps(fields | {"metadata": metadata}) + "\n")
    return InputFile(", ".join(map(str, paths[:3])) + ", ..." * (len(paths) > 3), target, "jsonl")
