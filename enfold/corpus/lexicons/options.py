"""What a user may say about a lexicon's file, and what Enfold says back."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from pydantic import Field

from enfold.corpus.reading import Reading
from enfold.schema.base import Request, Token, shown
from enfold.schema.lexicons import Concept, Lexicon


class LexiconReading(Request):
    """The flags of `enfold lexicon` that bear on reading."""

    language: Token = "en"
    cut_cycles: bool = False
    columns: dict[str, str] = Field(default_factory=dict)  # by field of `Concept`, or "id"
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
