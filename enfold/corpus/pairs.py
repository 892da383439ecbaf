"""A table of labelled pairs: the columns `asked`, `stored` and `match`."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from enfold.corpus.advice import blaming
from enfold.corpus.formats.opening import open_tables
from enfold.corpus.formats.pieces import records_of
from enfold.corpus.formats.sources import InputFile, read_each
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
        with blaming(place, ValueError):
            yield _pair(*(cells[name] for name in COLUMNS))


def read_pairs(path: Path) -> list[LabelledPair]:
    files = read_each(path, lambda source: list(islice(_pairs(source), MAX_PAIRS + 1)))
    pairs = list(chain.from_iterable(files))
    if len(pairs) > MAX_PAIRS:
        raise InvalidInput(f"{path}: has more than {MAX_PAIRS:,} pairs; take a sample")
    if not pairs:
        raise InvalidInput(f"{path.name}: has no pairs")
    return pairs
