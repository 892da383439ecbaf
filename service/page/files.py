"""Saving what an upload's body holds, for the readers.

The body is the file; or, for several, a line of JSON with their names and sizes, then their bytes.
"""

import zipfile
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError

from enfold.corpus.known_formats import DOCUMENT_SUFFIXES
from enfold.schema.base import Token
from enfold.schema.errors import InvalidInput

LONGEST_NAME = 60  # characters, which is within any file system's limit in bytes
MOST_FILES = 100  # that are not documents

_LISTING = TypeAdapter(list[tuple[Annotated[Token, Field(max_length=1000)], NonNegativeInt]])


def _file_name(given: str) -> str:
    """The reader goes by the name's ending, and quotes the name in its messages."""
    name = Path(given).name[-LONGEST_NAME:]
    return name if name.strip(".") else "upload"


def _parts(content: bytes) -> dict[str, memoryview]:
    end = content.find(b"\n") + 1
    try:
        listed = dict(_LISTING.validate_json(content[:end]))
    except ValidationError:
        listed = {}
    if not listed or end + sum(listed.values()) != len(content):
        raise InvalidInput("several: the body must list distinct names with sizes, and hold those")
    return {name: memoryview(content)[end : (end := end + size)] for name, size in listed.items()}


def save(content: bytes, filename: str, several: bool, folder: Path) -> list[Path]:
    """Documents go into one archive, so that their ids never become paths on this machine."""
    parts = _parts(content) if several else {filename: memoryview(content)}
    endings = {PurePath(name).suffix.lower() for name in parts}
    if several and endings & {*DOCUMENT_SUFFIXES, ".doc"}:
        path = folder / _file_name(filename).replace(".", "_")  # It is no .pdf.
        with zipfile.ZipFile(path, "w") as archive:
            for name, part in parts.items():
                archive.writestr(name, part)
        return [path]
    if len(parts) > MOST_FILES:
        raise InvalidInput(f"These are over {MOST_FILES} files; load them with `enfold index`")
    paths = list[Path]()
    for number, (name, part) in enumerate(parts.items(), 1):
        path = folder / _file_name(name)
        while path.exists():  # Files of one name come from different folders.
            path = path.with_name(f"{number}-{path.name}")
        path.write_bytes(part)
        paths.append(path)
    return paths
