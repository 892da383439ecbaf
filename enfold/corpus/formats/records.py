"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import ijson
import numpy as np
from pydantic_core import from_json

from enfold.corpus.formats import pieces
from enfold.corpus.formats.pieces import (
    ABSENT,
    ELEMENTS,
    SAMPLE_BYTES,
    SAMPLE_ROWS,
    Piece,
    Table,
    Tables,
)
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import MAX_LINE, Block, blocks, stretches
from enfold.corpus.reading import Reading
from enfold.corpus.sizes.room import check_size
from enfold.corpus.sizes.trial import CELL_BYTES
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput

MAX_FIELDS = 2_000
_OPENS_A_DOCUMENT = re.compile(r"\s*\[ *[\n{]")


def parse_lines(block: Block, room: int | None) -> Table:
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
    description: str, unit: str, sample: Block | None, rest: Any, room: int | None
) -> Tables:
    first = (sample.text if sample else "").split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    return Tables(
        description,
        unit,
        parse_lines(Block(sample.line if sample else 1, "\n".join(first), 0), room),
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


def _list_of_sets(source: InputFile, encoding: str) -> str | None:
    """The path to it: the document itself, or a field. None if each field is a set."""
    events = ijson.parse(_Utf8(source, encoding))
    if next(events)[1] != "start_map":
        return "item"
    field = None
    for path, event, value in events:
        if not path and event == "map_key":
            field = value
        elif path == field and event == "start_array":
            holds_objects = next(events)[1] == "start_map"
            return f"{field}.item" if holds_objects or field == "sets" else None
        elif path == f"{field}.{ELEMENTS}":
            break
    return None


def _items(source: InputFile, encoding: str, size: int = 0) -> Iterator[Block]:
    """The document's sets, one a line."""
    file, texts, filled, number = _Utf8(source, encoding), list[str](), 0, 1
    encode = json.JSONEncoder(default=float, separators=(",", ":")).encode
    try:
        if path := _list_of_sets(source, encoding):
            items = ijson.items(file, path)
        else:
            items = (
                {"id": id} | (value if isinstance(value, dict) else {ELEMENTS: value})
                for id, value in ijson.kvitems(file, "")
            )
        for item in items:
            texts.append(encode(item))
            filled += len(texts[-1])
            if filled >= (size or pieces.PIECE_BYTES):
                yield Block(number, "\n".join(texts), file.share)
                number, texts, filled = number + len(texts), [], 0
    except (ijson.JSONError, UnicodeError, RecursionError) as error:
        place, problem = f"item {number + len(texts)}", str(error).splitlines()[0]
        if source.size <= MAX_LINE:  # The streaming parser does not count lines.
            with suppress(RecursionError):
                try:
                    whole = stretches(source, encoding, MAX_LINE, False)
                    json.loads("".join(block.text for block in whole))
                except json.JSONDecodeError as exact:
                    place, problem = f"line {exact.lineno}, column {exact.colno}", exact.msg
        raise InvalidInput(f"{place}: is not JSON: {problem}") from None
    if texts:
        yield Block(number, "\n".join(texts), 1)


def _has_a_value_a_line(start: str) -> bool:
    first, *others = islice(filter(str.strip, start.split("\n")), 2)
    try:
        value = from_json(first)
    except ValueError:
        return False
    return bool(others) or (isinstance(value, dict) and ELEMENTS in value)


def open_json(source: InputFile, reading: Reading, start: str) -> Tables:
    """`start` is the beginning of the text, which tells JSON Lines under any name."""
    by_name = source.format == "jsonl" and not _OPENS_A_DOCUMENT.match(start)
    if by_name or reading.skip_lines or _has_a_value_a_line(start):
        return open_lines(source, reading.encoding, reading.skip_lines or 0)
    read = partial(_items, source, reading.encoding)
    return _opened("JSON", "item", next(read(SAMPLE_BYTES), None), read, source.room)
