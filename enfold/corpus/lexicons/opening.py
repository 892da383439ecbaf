"""Telling what sort of lexicon a file holds, and reading it."""

import re
import tempfile
from pathlib import Path, PurePath
from typing import Any

from pydantic_core import from_json
from pyoxigraph import RdfFormat

from enfold.corpus.formats.sources import InputFile, unpacked
from enfold.corpus.formats.text import stretches
from enfold.corpus.lexicons.food_facts import is_food_facts, read_food_facts
from enfold.corpus.lexicons.options import FileConcepts, Imported, LexiconReading
from enfold.corpus.lexicons.skos import read_skos
from enfold.corpus.lexicons.table import read_table
from enfold.corpus.lexicons.tidying import tidied
from enfold.schema.base import parse
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import ConceptList

MAX_JSON_BYTES = 1 << 28  # A JSON document is parsed whole.
_START = 1 << 16  # characters that tell the syntax

_RDF_BY_SUFFIX = {
    ".ttl": RdfFormat.TURTLE,
    ".nt": RdfFormat.N_TRIPLES,
    ".nq": RdfFormat.N_QUADS,
    ".trig": RdfFormat.TRIG,
    ".n3": RdfFormat.N3,
    ".rdf": RdfFormat.RDF_XML,
    ".jsonld": RdfFormat.JSON_LD,
}
_RDF_BY_START = {
    re.compile(r"\s*<(\?xml|!|(\w+:)?RDF\b)"): RdfFormat.RDF_XML,
    re.compile(r"(\s*#.*\n)*+\s*(@prefix |@base |PREFIX |BASE |<\w+:\S*>\s)"): RdfFormat.TURTLE,
    re.compile(r'[\s\[]*\{\s*"@(context|graph|id|type)"'): RdfFormat.JSON_LD,
}


def _json_object(source: InputFile, encoding: str) -> dict[str, Any] | None:
    """None for JSON Lines, and for broken JSON, where the table's reader names the place."""
    if source.size > MAX_JSON_BYTES:
        raise InvalidInput(f"is JSON of more than {MAX_JSON_BYTES >> 20} MiB; leave out some of it")
    text = "".join(block.text for block in stretches(source, encoding, MAX_JSON_BYTES, False))
    try:
        document: dict[str, Any] = from_json(text)
    except ValueError:
        return None
    return document


def _found(source: InputFile, reading: LexiconReading) -> FileConcepts:
    if source.format not in (None, "json", "jsonl"):
        return read_table(source, reading)
    for suffix in PurePath(source.name.lower()).suffixes[-2:]:
        if suffix in _RDF_BY_SUFFIX:
            return read_skos(source, _RDF_BY_SUFFIX[suffix], reading.language)
    first = next(stretches(source, reading.table.encoding, _START, False), None)
    start = first.text if first else ""
    for pattern, syntax in _RDF_BY_START.items():
        if pattern.match(start):
            return read_skos(source, syntax, reading.language)
    if start.lstrip().startswith("{") and (
        document := _json_object(source, reading.table.encoding)
    ):
        if "concepts" in document:
            return FileConcepts(
                "JSON as the API takes it", parse(ConceptList, document).concepts, []
            )
        if is_food_facts(document):
            return read_food_facts(document, reading.language)
        if "@context" in document:
            return read_skos(source, RdfFormat.JSON_LD, reading.language)
        if isinstance(document.get("name"), str) and "\n" not in start.strip():
            source = source._replace(format="jsonl")  # of one line
    return read_table(source, reading)


def read_lexicon(path: Path, reading: LexiconReading) -> Imported:
    """The file may be compressed, or `-` for standard input. An archive may hold several."""
    parts = []
    with tempfile.TemporaryDirectory() as scratch:
        for source in unpacked([path], Path(scratch), reading.table.most_bytes):
            try:
                parts.append(_found(source, reading))
            except InvalidInput as error:
                raise InvalidInput(f"{source.name}: {error}") from None
    whole = FileConcepts(
        " and ".join(dict.fromkeys(part.description for part in parts)),
        [concept for part in parts for concept in part.concepts],
        [note for part in parts for note in part.notes],
    )
    try:
        return tidied(whole, reading.cut_cycles)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
