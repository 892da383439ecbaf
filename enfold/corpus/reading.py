"""What a user may say about files, and what Enfold says back."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, Field, NonNegativeInt, field_validator

from enfold.corpus.known_formats import FORMATS
from enfold.schema.base import Request, Token
from enfold.schema.collections import KindName
from enfold.schema.options import option

ShapeName: TypeAlias = Literal["long", "list", "rows", "one-hot"]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
_Names = Annotated[tuple[str, ...], Field(strict=False)]
_Tokens = Annotated[tuple[Token, ...], Field(strict=False)]

_NAMED = {"tab": "\t", "space": " ", "newline": "\n", "comma": ",", "semicolon": ";", "bar": "|"}


class Reading(Request):
    """The flags of `enfold index` that bear on reading. What is left out, the file decides."""

    id: _Names = option((), "Holds a set's id. Several are joined with /.", metavar="COLUMN")
    elements: str | None = option(None, "Holds the elements.", metavar="COLUMN")
    text: str | None = option(None, "Holds the text of a document.", metavar="COLUMN")
    shape: ShapeName | None = option(
        None, "An element a row, a list in a cell, an element a cell, or 0/1 columns."
    )
    delimiter: str | None = option(
        None, "Between columns: a character, comma, semicolon, bar, tab or space."
    )
    separator: str | None = option(None, "Between list items: a character, tab, space or newline.")
    skip: _Tokens = option((), "Leave it out, such as NONE.", metavar="ELEMENT")
    encoding: str = option("utf-8", "Of text: cp1252, utf-16, ...")
    format: str | None = option(None, f"If name and content do not tell: {', '.join(FORMATS)}.")
    sheet: str | None = option(None, "Of a workbook.")
    header: bool = option(True, "Columns go by their numbers, from 1.", flag="--no-header")
    skip_lines: NonNegativeInt | None = option(None, "Pass over this many lines at the top.")
    skip_bad_rows: bool = option(False, "Go on without them. The exit status is still 1.")
    element_field: str | None = option(
        None, "Of elements that are objects, such as food.name.", metavar="FIELD"
    )
    decimal: Literal["point", "comma"] | None = option(
        None, "The decimal mark, where 1,234 leaves it open."
    )
    dates: DateOrder | None = option(None, "Their order, where 01/02/2024 leaves it open.")
    as_text: _Names = option((), "Do not read numbers, dates or booleans in it.", metavar="COLUMN")
    most_bytes: int | None = None  # that the files may unpack to
    phrases: bool = False  # elements are likely to hold spaces
    headings: tuple[str, ...] = ()  # It is a table, and its header has some of these.

    @field_validator("format")
    @classmethod
    def _known(cls, given: str | None) -> str | None:
        if given is not None and given not in FORMATS:
            raise ValueError(f"must be one of {', '.join(FORMATS)}")
        return given

    @field_validator("delimiter", "separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        separator = given and (_NAMED | {"\\t": "\t", "\\n": "\n"}).get(given, given)
        if separator is not None and (len(separator) != 1 or separator in '"\r\0'):
            raise ValueError("must be one character other than a quote, or tab, space or newline")
        return separator

    @property
    def named(self) -> tuple[str, ...]:
        """The columns that the file must have."""
        return (*self.id, *(name for name in (self.elements, self.text) if name is not None))

    @property
    def is_of_table(self) -> bool:
        """It says how a file holds many sets, so the file is not one document."""
        return bool(self.named or self.format or self.shape or self.delimiter or self.separator)

    @property
    def wanted(self) -> tuple[str, ...]:
        """The names by which the header is found."""
        return self.named + self.headings


def spelt(separator: str) -> str:
    """A separator as `--separator` takes it."""
    return next((name for name, mark in _NAMED.items() if mark == separator), repr(separator))


class Understood(BaseModel):
    """How one file holds its sets."""

    file: str
    description: str
    columns: list[str]
    id: list[str]
    elements: str | None
    shape: ShapeName
    separator: str | None


class ShownSet(BaseModel):
    id: str
    size: int
    elements: list[Any]  # the first few
    metadata: dict[str, Any]


class Preview(BaseModel):
    """How files were understood, once they have been read to the end."""

    files: list[Understood]
    kind: KindName
    sets: int
    first: list[ShownSet]
    warnings: list[str]
    bad_rows: int  # left out; above 0 only with `skip_bad_rows`
    faults: list[str]  # the first few of those
    # What was chosen for a new collection of texts, since they are plainly foods or skills:
    preset: str | None = None
    language: str | None = None  # if that was not given, and is not English
