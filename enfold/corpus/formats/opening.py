"""Opening a file with the reader that it needs, or saying what else it is."""

import pkgutil
import re

import puremagic

from enfold.corpus.advice import use
from enfold.corpus.formats.pieces import Tables
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import start_of
from enfold.corpus.known_formats import FORMATS, TITLES
from enfold.corpus.reading import Reading
from enfold.schema.errors import InvalidInput

_READ = f"sets are read from {TITLES}"
_CONTROL = re.compile(rb"[\0-\x08]|^%PDF-")
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")  # of UTF-16 and UTF-32
_MARKUP = re.compile(r"\s*(<\?xml |<!doctype |<(html|svg|table)[\s>]|\{\\rtf)", re.IGNORECASE)
_LIKE_JSON = re.compile(r"""\s*(\{\s*["'}]|\[\s*["'\[\]{\d-])""")


def _refuse_binary(source: InputFile) -> None:
    """A picture, say, would otherwise be blamed on its encoding."""
    with source.path.open("rb") as file:
        head = file.read(4096)
    if not _CONTROL.search(head) or head.startswith(_WIDE_MARKS):
        return
    try:
        kinds = puremagic.magic_string(head)
    except puremagic.PureError:
        return
    for kind in kinds:
        # A signature of two bytes also starts many a text, as BM starts BMW.
        if kind.offset >= 0 and (len(kind.byte_match.strip(b"\0")) > 2 or b"\0\0" in head):
            what = "a picture" if kind.mime_type.startswith("image/") else "not text"
            raise InvalidInput(f"is {what} ({kind.name}); {_READ}")


def open_tables(source: InputFile, reading: Reading) -> Tables:
    name = reading.format or source.format
    if name is None or not FORMATS[name].magic:
        _refuse_binary(source)
        if not (start := start_of(source, reading.encoding)).strip():
            raise InvalidInput("is empty")
        if reading.format is None and _MARKUP.match(start):
            raise InvalidInput(
                f"is markup, such as HTML or XML; {_READ}. "
                f"If these are plain lines, {use('format', 'lines')}"
            )
        name = name or ("json" if _LIKE_JSON.match(start) else "lines")
    reader = pkgutil.resolve_name(f"{__package__}.{FORMATS[name].reader}")
    tables: Tables = reader(source._replace(format=name), reading)
    return tables
