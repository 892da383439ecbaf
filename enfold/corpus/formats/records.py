"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import ijson
import numpy as np
from pydantic_core import from_json

from enfold.corpus.advice import option
from enfold.corpus.formats import pieces
from enfold.corpus.formats.pieces import (
    ABSENT,
    ELEMENTS,
    SAMPLE_BYTES,
    SAMPLE_ROWS,
    Piece,
    Table,
    Tables,
    listed,
)
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import MAX_LINE, FileBlock, blocks, start_of, stretches
from enfold.corpus.reading import Reading
from enfold.corpus.sizes.room import check_size
from enfold.corpus.sizes.trial import CELL_BYTES
from enfold.corpus.values.cells import plain
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

MAX_FIELDS = 2_000
_OPENS_A_DOCUMENT = re.compile(r"\s*(\[ *[\n{]|\{ *\n)")


def parse_lines(block: FileBlock, room: int | None) -> Table:
    """A line is an object, whose fields are the columns, or a bare list of elements."""
    lines, records, faults = [], [], {}
    for line, text in enumerate(block.text.split("\n"), block.line):
        try:
            value = from_json(text)
        except ValueError as error:
            if text.strip():
                faults[line] = f"is not JSON: {str(error).replace('at line 1 ', 'at ')}"
            continue
        if isinstance(value, dict | list):
            lines.append(line)
            records.append(value if isinstance(value, dict) else {ELEMENTS: value})
        else:
            faults[line] = f"a set must be an object or a list, not {shown(value)}"
    names = dict.fromkeys(chain.from_iterable(records))
    if len(names) > MAX_FIELDS:
        raise InvalidInput(f"its objects have over {MAX_FIELDS:,} different fields")
    check_size(CELL_BYTES * len(names) * len(records), room)  # Each gets a cell for each field.
    columns = {name: [record.get(name, ABSENT) for record in records] for name in names}
    return Table(np.array(lines, np.int64), columns, faults)


def _opened(
    description: str, unit: str, sample: FileBlock | None, rest: Any, room: int | None
) -> Tables:
    return Tables(
        description,
        unit,
        parse_lines((sample or FileBlock(1, "", 0)).first(SAMPLE_ROWS), room),
        lambda: (Piece(partial(parse_lines, block, room), block.share) for block in rest()),
    )


def open_lines(source: InputFile, encoding: str, after: int) -> Tables:
    read = partial(blocks, source, encoding, after)
    return _opened("JSON Lines", "line", next(read(SAMPLE_BYTES), None), read, source.room)


class _Utf8:
    """The file as the parser wants it, whatever its encoding."""

    def __init__(self, source: InputFile, encoding: str) -> None:
        self._stretches = stretches(source, encoding, 1 << 16, False)
        self.share = 0.0

    def read(self, size: int) -> bytes:
        if not size or (stretch := next(self._stretches, None)) is None:
            return b""
        self.share = stretch.share
        return stretch.text.encode()


@contextmanager
def _parsing(source: InputFile, encoding: str) -> Iterator[_Utf8]:
    try:
        yield _Utf8(source, encoding)
    except (ijson.JSONError, UnicodeError, RecursionError) as error:
        if source.size <= MAX_LINE:  # The streaming parser does not count lines.
            with suppress(RecursionError):
                try:
                    json.loads(start_of(source, encoding, MAX_LINE))
                except json.JSONDecodeError as exact:
                    place = f"line {exact.lineno}, column {exact.colno}"
                    raise InvalidInput(f"{place}: is not JSON: {exact.msg}") from None
        problem = " ".join(str(error).partition("(right here)")[0].split())  # with an excerpt
        raise InvalidInput(f"is not JSON: {problem}") from None


class _Outline(NamedTuple):
    """Of a document that is an object."""

    starts: dict[str, str]  # the parser's first event for each field, such as "start_array"
    lists: dict[str, set[str]]  # the fields that list objects, each with those objects' fields


def _outline(file: _Utf8) -> _Outline:
    outline, depth, field = _Outline({}, {}), 0, ""
    for event, value in ijson.basic_parse(file):
        if event == "map_key":
            if depth == 1:
                field = value
                if len(outline.starts) > MAX_FIELDS:  # So many are ids.
                    break
            elif depth == 3 and outline.starts[field] == "start_array":
                outline.lists.setdefault(field, set()).add(plain(value))
        elif event in ("end_map", "end_array"):
            depth -= 1
        else:
            if depth == 1:
                outline.starts[field] = event
            depth += event in ("start_map", "start_array")
    return outline


def _path_of_sets(outline: _Outline, reading: Reading) -> str | None:
    """The parser's path to the sets of a document that is an object. None if each field is one."""
    starts, lists = outline
    content = reading.elements or reading.text
    wanted = set(map(plain, [content] if content else reading.headings or [ELEMENTS]))
    fitting = [field for field in lists if wanted & lists[field]]
    names = set(map(plain, starts))
    if not fitting and wanted & names and (content or "id" in names or ELEMENTS not in lists):
        return ""  # The document is one record.
    if starts.get("sets") == "start_array":
        return "sets.item"
    if len(fields := fitting or list(lists)) > 1:
        raise InvalidInput(
            f"any of {listed(fields)} could hold the sets; name the field of their elements with "
            f"{option('elements')}, or save each list as a file"
        )
    if fields:
        return f"{fields[0]}.item"
    kinds = set(starts.values())
    return "" if "start_array" in kinds and kinds & {"string", "number", "boolean"} else None


def _items(
    source: InputFile, encoding: str, path: str | None, size: int = 0
) -> Iterator[FileBlock]:
    """The document's sets, one a line."""
    texts, filled, number = list[str](), 0, 1
    encode = json.JSONEncoder(default=float, separators=(",", ":")).encode
    with _parsing(source, encoding) as file:
        if path is None:
            items = (
                {"id": id} | (value if isinstance(value, dict) else {ELEMENTS: value})
                for id, value in ijson.kvitems(file, "")
            )
        else:
            items = ijson.items(file, path)
        for item in items:
            texts.append(encode(item))
            filled += len(texts[-1])
            if filled >= (size or pieces.PIECE_BYTES):
                yield FileBlock(number, "\n".join(texts), file.share)
                number, texts, filled = number + len(texts), [], 0
    if texts:
        yield FileBlock(number, "\n".join(texts), 1)


def _has_a_value_a_line(start: str) -> bool:
    first, *others = islice(filter(str.strip, start.split("\n")), 2)
    try:
        from_json(first)
    except ValueError:
        return False
    return bool(others)


def open_json(source: InputFile, reading: Reading) -> Tables:
    """The content tells JSON from JSON Lines, and the name does only where both fit."""
    start = start_of(source, reading.encoding)
    by_name = source.format == "jsonl" and not _OPENS_A_DOCUMENT.match(start)
    if by_name or reading.skip_lines or _has_a_value_a_line(start):
        return open_lines(source, reading.encoding, reading.skip_lines or 0)
    path: str | None = "item"
    if start.lstrip().startswith("{"):
        with _parsing(source, reading.encoding) as file:
            path = _path_of_sets(_outline(file), reading)
    under = f", under {shown(path.removesuffix('.item'))}" if path and path != "item" else ""
    read = partial(_items, source, reading.encoding, path)
    return _opened(f"JSON{under}", "item", next(read(SAMPLE_BYTES), None), read, source.room)
