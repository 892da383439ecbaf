"""What the commands that read files of sets share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from enfold.cli.options import given
from enfold.cli.terminal import complain, message_for
from enfold.corpus.known_formats import FORMATS
from enfold.schema.errors import EnfoldError, InvalidInput

if TYPE_CHECKING:
    from enfold.corpus.reading import Preview, Reading
    from enfold.engine.writing.workers import Workers


def _flag(*names: str, help: str, **more: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Reading", show_default=False, **more)


Id = Annotated[
    list[str] | None, _flag(metavar="COLUMN", help="Holds a set's id. Several are joined with /.")
]
Elements = Annotated[str | None, _flag(metavar="COLUMN", help="Holds the elements.")]
Text = Annotated[str | None, _flag(metavar="COLUMN", help="Holds the text of a document.")]
Shape = Annotated[
    Literal["long", "list", "rows", "one-hot"] | None,
    _flag(help="An element a row, a list in a cell, an element a cell, or 0/1 columns."),
]
Delimiter = Annotated[
    str | None, _flag(help="Between columns: a character, comma, semicolon, bar, tab or space.")
]
Separator = Annotated[str | None, _flag(help="Between elements: a character, tab or space.")]
Skip = Annotated[list[str] | None, _flag(metavar="ELEMENT", help="Leave it out, such as NONE.")]
Encoding = Annotated[str | None, _flag(help="Of text, if not UTF-8: cp1252, utf-16, ...")]
Format = Annotated[
    str | None, _flag(help=f"If the name and the content do not tell: {', '.join(FORMATS)}.")
]
Sheet = Annotated[str | None, _flag(help="Of a workbook.")]
NoHeader = Annotated[bool, _flag("--no-header", help="Columns go by their numbers, from 1.")]
SkipLines = Annotated[int | None, _flag(min=0, help="Pass over this many lines at the top.")]
SkipBadRows = Annotated[
    bool, _flag("--skip-bad-rows", help="Go on without them. The exit status is still 1.")
]
ElementField = Annotated[
    str | None, _flag(metavar="FIELD", help="Of elements that are objects, such as food.name.")
]
DecimalMark = Annotated[
    Literal["point", "comma"] | None, _flag(help="The decimal mark, where 1,234 leaves it open.")
]
Dates = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, _flag(help="Their order, where 01/02/2024 leaves it open.")
]
AsText = Annotated[
    list[str] | None, _flag(metavar="COLUMN", help="Do not read numbers, dates or booleans in it.")
]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT or auto.")
]


def reading_of(arguments: dict[str, Any]) -> "Reading":
    """From a command's arguments, which have the names of its fields."""
    from enfold.corpus.reading import Reading
    from enfold.schema.base import parse

    fields = given(**{name: arguments.get(name) for name in Reading.model_fields})
    try:
        return parse(Reading, fields | {"header": not arguments["no_header"]})
    except InvalidInput as error:
        raise InvalidInput(f"--{error}") from None


def or_standard_input(paths: list[Path] | None) -> list[Path]:
    if not paths and sys.stdin.isatty():
        raise InvalidInput("name a file, or pipe one in")
    return paths or [Path("-")]


@contextmanager
def workers_at(address: str | None) -> Iterator["Workers"]:
    from enfold.engine.config import load_config
    from enfold.engine.writing.workers import HERE

    if address is None:
        yield HERE
        return
    from enfold.corpus.cluster import connected

    with connected(address, load_config().device) as workers:
        yield workers


def _brief(value: object, most: int = 40) -> str:
    if isinstance(value, list) and all(isinstance(number, float) for number in value):
        return f"({', '.join(f'{number:.3g}' for number in value[:3])}{', ...' * (len(value) > 3)})"
    text = repr(value)
    return text if len(text) <= most else f"{text[: most - 4]}...{text[-1]}"


def show(preview: "Preview", tell: Callable[[str], None], noun: str = "sets") -> None:
    for file in preview.files:
        tell(f"{file.file}: {file.description}")
    held = "documents" if preview.kind == "document" else f"{noun} of {preview.kind}s"
    tell(f"{preview.sets:,} {held}{', starting with:' if preview.first else '.'}")
    for first in preview.first:
        elements = first.elements[:2] if preview.kind == "vector" else first.elements
        more = f" and {first.size - len(elements):,} more" * (first.size > len(elements))
        tell(f"  {first.id}: {', '.join(map(_brief, elements)) or '(empty)'}{more}")
        if first.metadata:
            fields = (f"{key}={_brief(value)}" for key, value in first.metadata.items())
            tell(f"      {', '.join(fields)}")
    for warning in preview.warnings:
        complain(f"warning: {warning}")
    for fault in preview.faults:
        complain(fault)


def fail_for_bad_rows(preview: "Preview", outcome: str) -> None:
    if bad := preview.bad_rows:
        raise InvalidInput(
            f"{bad:,} bad {'row was' if bad == 1 else 'rows were'} left out; {outcome}"
        )


@contextmanager
def saying_what_is_left(outcome: Callable[[], str]) -> Iterator[None]:
    """Ends the command on a failure or Ctrl-C, with the cause and then the outcome."""
    try:
        yield
    except KeyboardInterrupt:
        complain(f"Interrupted. {outcome()}")
        raise Exit(130) from None
    except (EnfoldError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        for line in (*message_for(error).split("\n"), outcome()):
            complain(line)
        raise Exit(1) from None
