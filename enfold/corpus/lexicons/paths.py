"""A taxonomy with a path on each line, as shops have them: Food > Nuts > Almonds."""

import re
from collections.abc import Iterable

from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import blocks
from enfold.corpus.lexicons.options import FileConcepts
from enfold.corpus.lexicons.taxonomy import TaxonomyEntry, concepts_of
from enfold.corpus.values.cells import plain

_ID = re.compile(r"^(\d+ +-|\w+://\S+ +:) ")  # as Google and Shopify start a line


def has_paths(start: str, headings: Iterable[str]) -> bool:
    """A table may have paths in its cells, but it has some of the `headings` above them."""
    above, arrow, _ = start.partition(">")
    cells = re.split(r'[\n\t|;,"]', above.rpartition("\n")[0])
    return bool(arrow) and set(map(plain, headings)).isdisjoint(map(plain, cells))


def read_paths(source: InputFile, encoding: str) -> FileConcepts:
    entries = {}
    for block in blocks(source, encoding):
        for line in block.text.split("\n"):
            names = [] if line.startswith("# ") else _ID.sub("", line.strip()).split(">")
            path = [name.strip() for name in names if name.strip()]
            for depth, name in enumerate(path):
                parents = [" > ".join(path[:depth])] if depth else []
                entries[" > ".join([*parents, name])] = TaxonomyEntry([name], parents)
    return concepts_of(entries, "a path on each line")
