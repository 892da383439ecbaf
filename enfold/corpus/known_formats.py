"""The formats that Enfold reads. The readers, the command line, the page and messages all use this.

It imports no reader, so that the command line starts quickly.
"""

from typing import NamedTuple

OLE, PDF, ZIP = b"\xd0\xcf\x11", b"%PDF-", b"PK\x03\x04"  # first bytes


class Format(NamedTuple):
    title: str
    reader: str  # a function in `formats/`, from an `InputFile` and a `Reading` to `Tables`
    suffixes: tuple[str, ...] = ()
    magic: tuple[bytes, ...] = ()  # A binary format is known by its first bytes, not by its name.


FORMATS = {
    "csv": Format("CSV", "delimited:open_delimited", (".csv",)),
    "tsv": Format("TSV", "delimited:open_delimited", (".tsv", ".tab")),
    "lines": Format("plain lines", "delimited:open_delimited"),
    "json": Format("JSON", "records:open_json", (".json",)),
    "jsonl": Format("JSON Lines", "records:open_json", (".jsonl", ".ndjson")),
    "xlsx": Format("xlsx", "workbooks:open_workbook", magic=(OLE,)),
    "parquet": Format("Parquet", "columnar:open_parquet", magic=(b"PAR1",)),
    "npz": Format("npz", "columnar:open_arrays", magic=(b"\x93NUMPY",)),
}
TITLES = ", ".join(format.title for format in FORMATS.values())
DOCUMENT_SUFFIXES = (".pdf", ".docx", ".html", ".htm", ".xhtml", ".md", ".markdown", ".txt")
OTHER_DOCUMENT_SUFFIXES = (".odt", ".rtf", ".pages")  # refused as documents, and not as tables


def format_of(start: bytes, suffix: str) -> str | None:
    """Of a file that is no archive. None for text whose name does not tell."""
    by_magic = [name for name, format in FORMATS.items() if start.startswith(format.magic)]
    by_suffix = [name for name, format in FORMATS.items() if suffix.lower() in format.suffixes]
    return next(iter(by_magic + by_suffix), None)
