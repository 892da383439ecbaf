"""Folders and archives of text and Markdown files, each of which is one document."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from enfold.corpus.advice import option
from enfold.corpus.formats.sources import InputFile
from enfold.engine.kinds.documents.passages import MAX_CHARACTERS, checked_text
from enfold.schema.base import clean_id
from enfold.schema.errors import InvalidInput

SUFFIXES = (".txt", ".md", ".markdown")
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")


class TextFile(NamedTuple):
    path: Path
    name: PurePath  # which becomes its id
    shown: str  # in messages


def holds_documents(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def _files_in(folder: Path) -> Iterator[Path]:
    """At any depth, without those that are hidden or in hidden folders."""
    for path in sorted(folder.rglob("*")):
        is_hidden = any(name.startswith(".") for name in path.relative_to(folder).parts)
        if path.suffix.lower() in SUFFIXES and path.is_file() and not is_hidden:
            yield path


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


def in_folders(paths: Sequence[Path]) -> Iterator[TextFile]:
    """A file's name is its path under its folder; with several folders, the folder's too."""
    for given in paths:
        root = given if given.is_dir() and len(paths) == 1 else given.parent
        files = list(_files_in(given)) if given.is_dir() else [given]
        if not files:
            raise InvalidInput(f"{given}: holds no files that end in {', '.join(SUFFIXES)}")
        yield from (TextFile(path, path.relative_to(root), str(path)) for path in files)


def in_archives(sources: Sequence[InputFile]) -> list[TextFile]:
    """Empty unless all were unpacked from text files. A name is the path in the archive."""
    texts = [TextFile(one.path, one.member, one.name) for one in sources if one.member]
    are_all = sum(text.name.suffix.lower() in SUFFIXES for text in texts) == len(sources)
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
