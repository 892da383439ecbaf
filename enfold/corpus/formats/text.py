"""Text files, in blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator
from typing import NamedTuple

from enfold.corpus.advice import use
from enfold.corpus.formats import pieces
from enfold.corpus.formats.sources import InputFile
from enfold.schema.errors import InvalidInput

MAX_LINE = 1 << 26  # characters


class FileBlock(NamedTuple):
    line: int  # the number of its first
    text: str  # every line end is \n
    share: float  # of the file, up to here

    def first(self, lines: int) -> "FileBlock":
        return self._replace(text="\n".join(self.text.split("\n", lines)[:lines]))

    def after(self, line: int) -> "FileBlock":
        """Without the lines up to this one."""
        if line < self.line:
            return self
        *passed, rest = self.text.split("\n", line - self.line + 1)
        return FileBlock(line + 1, rest if len(passed) > line - self.line else "", self.share)


def _wrong_encoding(cause: str) -> InvalidInput:
    return InvalidInput(f"{cause}; {use('encoding')}, such as cp1252 or utf-16")


def stretches(
    source: InputFile, encoding: str, size: int, whole_lines: bool
) -> Iterator[FileBlock]:
    line, total = 1, max(1, source.size)
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        # Bytes that do not decode are let through, so that their line can be named.
        with source.path.open("rb") as raw:
            file = io.TextIOWrapper(raw, codec, "surrogateescape")
            while text := file.read(size):
                rest = file.readline(MAX_LINE) if whole_lines else ""
                text = (text.removeprefix("\ufeff") if line == 1 else text) + rest
                try:
                    text.encode()
                except UnicodeEncodeError as error:
                    line += text.count("\n", 0, error.start)
                    raise
                if "\0" in text and text.count("\0") > len(text) // 4:
                    raise UnicodeError
                yield FileBlock(line, text, raw.tell() / total)
                line += text.count("\n")
                if len(rest) == MAX_LINE:
                    raise InvalidInput(f"line {line}: is longer than {MAX_LINE:,} characters")
    except UnicodeError:
        raise _wrong_encoding(f"line {line}: is not {encoding} text") from None
    except LookupError:
        raise _wrong_encoding(f"{encoding!r} is no encoding of text") from None


def start_of(source: InputFile, encoding: str, size: int = pieces.SAMPLE_BYTES) -> str:
    return next(stretches(source, encoding, size, False), FileBlock(1, "", 1)).text


def blocks(source: InputFile, encoding: str, after: int = 0, size: int = 0) -> Iterator[FileBlock]:
    """Of the lines that follow line `after`."""
    for block in stretches(source, encoding, size or pieces.PIECE_BYTES, True):
        if (rest := block.after(after)).text:
            yield rest
