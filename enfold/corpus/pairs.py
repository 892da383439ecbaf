"""A table of labelled pairs: the columns `asked`, `stored` and `match`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from enfold.corpus.formats.opening import open_tables
from enfold.corpus.formats.pieces import records_of
from enfold.corpus.formats.sources import InputFile, unpacked
from enfold.corpus.reading import Reading
from enfold.corpus.values.cells import as_written, flag, is_blank, plain
from enfold.engine.audit.agreement import LabelledPair
from enfold.schema.base import clean_token
from enfold.schema.errors import InvalidInput

COLUMNS = ("asked", "stored", "match")
MAX_PAIRS = 100_000


def _pair(asked: object, stored: object, label: object) -> LabelledPair:
    for name, cell in zip(COLUMNS, (asked, stored, label), strict=True):
        if is_blank(cell):
            raise ValueError(f"{name} is blank")
    return LabelledPair(
        clean_token(as_written(asked)), clean_token(as_written(stored)), flag(label)
    )


def _pairs(source: InputFile) -> Iterator[LabelledPair]:
    for place, record in records_of(open_tables(source, Reading(headings=COLUMNS))):
        cells = {plain(name): cell for name, cell in record.items()}
        if not cells.keys() >= set(COLUMNS):
            raise InvalidInput("needs the columns asked, stored and match")
        try:
            yield _pair(*(cells[name] for name in COLUMNS))
        except ValueError as error:
            raise InvalidInput(f"{place}: {error}") from None


def read_pairs(path: Path) -> list[LabelledPair]:
    pairs: list[LabelledPair] = []
    with tempfile.TemporaryDirectory(prefix="enfold-") as scratch:
        for source in unpacked([path], Path(scratch), Reading().most_bytes):
            try:
                for pair in _pairs(source):
                    pairs.append(pair)
                    if len(pairs) > MAX_PAIRS:
                        raise InvalidInput(f"has more than {MAX_PAIRS:,} pairs; take a sample")
            except InvalidInput as error:
                raise InvalidInput(f"{source.name}: {error}") from None
    if not pairs:
        raise InvalidInput(f"{path.name}: has no pairs")
    return pairs
