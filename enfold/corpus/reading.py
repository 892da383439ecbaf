"""What a user may say about files, and what Enfold says back."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, Field, field_validator

from enfold.corpus.known_formats import FORMATS
from enfold.schema.base import Request, Token
from enfold.schema.collections import KindName

ShapeName: TypeAlias = Literal["long", "list", "rows", "one-hot"]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

_NAMED = {"tab": "\t", "space": " ", "newline": "\n", "comma": ",", "semicolon": ";", "bar": "|"}


class Reading(Request):
    """The flags of `enfold index` that bear on reading. What is left out, the file decides."""

    id: Annotated[tuple[str, ...], Field(strict=False)] = ()
    elements: str | None = None
    text: str | None = None  # the column of a table that holds documents
    shape: ShapeName | None = None
    delimiter: str | None = None  # between the cells of a row
    separator: str | None = None  # between elements
    skip: Annotated[tuple[Token, ...], Field(strict=False)] = ()
    encoding: str = "utf-8"
    format: str | None = None
    sheet: str | None = None
    header: bool = True
    skip_lines: Annotated[int, Field(ge=0)] | None = None
    skip_bad_rows: bool = False
    element_field: str | None = None  # of elements that are objects
    decimal: Literal["point", "comma"] | None = None
    dates: DateOrder | None = None
    as_text: Annotated[tuple[str, ...], Field(strict=False)] = ()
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
