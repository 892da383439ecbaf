"""Telling what sort of lexicon a file holds, and reading it."""

import re
from pathlib import Path, PurePath
from typing import Any

from pydantic_core import from_json
from pyoxigraph import RdfFormat

from enfold.corpus.advice import blaming
from enfold.corpus.formats.sources import InputFile, read_each
from enfold.corpus.formats.text import start_of
from enfold.corpus.lexicons.food_facts import is_food_facts, read_food_facts
from enfold.corpus.lexicons.options import FileConcepts, Imported, LexiconReading
from enfold.corpus.lexicons.paths import has_paths, read_paths
from enfold.corpus.lexicons.skos import declared_encoding, read_skos
from enfold.corpus.lexicons.table import headings, read_table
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
    text = start_of(source, encoding, MAX_JSON_BYTES)
    try:
        document: dict[str, Any] = from_json(text)
    except ValueError:
        return None
    return document


def _found(source: InputFile, reading: LexiconReading) -> FileConcepts:
    if source.format not in (None, "json", "jsonl"):
        return read_table(source, reading)
    encoding = declared_encoding(source) or reading.table.encoding
    start = start_of(source, encoding, _START)
    syntaxes = [
        _RDF_BY_SUFFIX.get(suffix) for suffix in PurePath(source.name.lower()).suffixes[-2:]
    ]
    syntaxes += [syntax for pattern, syntax in _RDF_BY_START.items() if pattern.match(start)]
    if syntax := next(filter(None, syntaxes), None):
        return read_skos(source, syntax, reading.language, encoding)
    if start.lstrip().startswith(("{", "[")):
        document = _json_object(source, encoding) if start.lstrip()[0] == "{" else None
        if document and "concepts" in document:
            concepts = parse(ConceptList, document).concepts
            return FileConcepts("JSON as the API takes it", concepts, [])
        if document and is_food_facts(document):
            return read_food_facts(document, reading.language)
        if document and "@context" in document:
            return read_skos(source, RdfFormat.JSON_LD, reading.language, encoding)
    elif has_paths(start, headings(reading)):
        return read_paths(source, encoding)
    return read_table(source, reading)


def read_lexicon(path: Path, reading: LexiconReading) -> Imported:
    """The file may be compressed, or `-` for standard input. An archive may hold several."""
    parts = read_each(path, lambda source: _found(source, reading), reading.table.most_bytes)
    whole = FileConcepts(
        " and ".join(dict.fromkeys(part.description for part in parts)),
        [concept for part in parts for concept in part.concepts],
        [note for part in parts for note in part.notes],
    )
    with blaming(path):
        return tidied(whole, reading.cut_cycles)
