"""What a user may say about a lexicon's file, and what Enfold says back."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from enfold.corpus.reading import Reading
from enfold.schema.base import Request, Token, shown
from enfold.schema.lexicons import Concept, Lexicon
from enfold.schema.options import option


class Columns(Request):
    """Of a table, by the field that each holds. Those left out are found by their headings."""

    name: str | None = option(None, "Holds a concept's name.", metavar="COLUMN")
    synonyms: str | None = option(None, "Its other names.", metavar="COLUMN")
    broader: str | None = option(None, "What it is a kind of.", metavar="COLUMN")
    made_from: str | None = option(None, "What it contains.", metavar="COLUMN")
    counts_as: str | None = option(None, "What it passes for.", metavar="COLUMN")
    id: str | None = option(None, "Its id, if links go by ids.", metavar="COLUMN")

    @property
    def given(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)


class LexiconReading(Request):
    """The flags of `enfold lexicon` that bear on reading."""

    language: Token = option("en", "Of the names in SKOS or Open Food Facts.")
    cut_cycles: bool = option(False, "Drop a link of each cycle, and do not refuse the file.")
    columns: Columns = option(Columns(), "Which column holds what.")
    table: Reading = Reading()


class FileConcepts(NamedTuple):
    """The concepts of a file, before they are checked as a whole."""

    description: str
    concepts: list[Concept]
    notes: list[str]


class Imported(NamedTuple):
    description: str
    lexicon: Lexicon
    notes: list[str]  # on what was left out, joined or cut


def noted(what: str, examples: Collection[str], count: int = 0) -> list[str]:
    """One note with a count and the first few examples, or none."""
    count = count or len(examples)
    first = ", ".join(map(shown, islice(examples, 3))) + (", ..." if count > 3 else "")
    return [f"{what} ({count:,}): {first}"] if count else []
