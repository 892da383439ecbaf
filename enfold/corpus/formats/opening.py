"""Opening a file with the reader that it needs."""

import re

from enfold.corpus.formats.columnar import open_arrays, open_parquet
from enfold.corpus.formats.delimited import open_delimited
from enfold.corpus.formats.foreign import refuse_binary, refuse_markup
from enfold.corpus.formats.pieces import SAMPLE_BYTES, Tables
from enfold.corpus.formats.records import open_json
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import stretches
from enfold.corpus.formats.workbooks import open_workbook
from enfold.corpus.reading import Reading
from enfold.schema.errors import InvalidInput

_LIKE_JSON = re.compile(r"""\s*(\{\s*["'}]|\[\s*["'\[\]{\d-])""")


def open_tables(source: InputFile, reading: Reading, texts: bool) -> Tables:
    """With `texts`, elements are likely to hold spaces."""
    source = source._replace(format=reading.format or source.format)
    if source.format == "parquet":
        return open_parquet(source)
    if source.format == "npz":
        return open_arrays(source, reading)
    if source.format == "xlsx":
        return open_workbook(source, reading)
    refuse_binary(source)
    start = next(stretches(source, reading.encoding, SAMPLE_BYTES, False), None)
    if start is None or not start.text.strip():
        raise InvalidInput("is empty")
    if reading.format is None:
        refuse_markup(start.text)
    if source.format in ("json", "jsonl") or (not source.format and _LIKE_JSON.match(start.text)):
        return open_json(source, reading, start.text)
    return open_delimited(source, reading, texts)
