"""Files of other kinds, which would be read as nonsense or blamed on their encoding."""

import re

import puremagic

from enfold.corpus.advice import use
from enfold.corpus.formats.sources import InputFile
from enfold.schema.errors import InvalidInput

_READ = "sets are read from CSV, TSV, xlsx, Parquet, JSON, JSON Lines, npz or plain lines"
_CONTROL = re.compile(rb"[\0-\x08]|^%PDF-")
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")  # of UTF-16 and UTF-32
_MARKUP = re.compile(r"\s*(<\?xml |<!doctype |<(html|svg|table)[\s>]|\{\\rtf)", re.IGNORECASE)
_HEAD_BYTES = 4096


def refuse_binary(source: InputFile) -> None:
    with source.path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not _CONTROL.search(head) or head.startswith(_WIDE_MARKS):
        return
    try:
        kinds = puremagic.magic_string(head)
    except puremagic.PureError:
        return
    # A signature of two bytes also starts many a text, as BM starts BMW.
    texty = b"\0\0" not in head
    for kind in kinds:
        if kind.offset >= 0 and (len(kind.byte_match.strip(b"\0")) > 2 or not texty):
            what = "a picture" if kind.mime_type.startswith("image/") else "not text"
            raise InvalidInput(f"is {what} ({kind.name}); {_READ}")


def refuse_markup(start: str) -> None:
    if _MARKUP.match(start):
        raise InvalidInput(
            f"is markup, such as HTML or XML; {_READ}. "
            f"If these are plain lines, {use('format', 'lines')}"
        )
