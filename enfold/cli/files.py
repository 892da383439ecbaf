"""What the commands that read files of sets share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from enfold.cli.flags import Given
from enfold.cli.terminal import complain, message_for
from enfold.corpus.reading import Preview, Reading
from enfold.schema.base import parse
from enfold.schema.errors import EnfoldError, InvalidInput

if TYPE_CHECKING:
    from enfold.engine.writing.workers import Workers


Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT or auto.")
]


def reading_of(flags: Given) -> Reading:
    try:
        return parse(Reading, flags.fields())
    except InvalidInput as error:
        field, _, problem = str(error).partition(":")
        raise InvalidInput(f"--{field.replace('_', '-')}:{problem}") from None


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


def show(preview: Preview, tell: Callable[[str], None], noun: str = "sets") -> None:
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
    if preview.preset:
        language = f" --language {preview.language}" if preview.language else ""
        tell(
            f"These look like {preview.preset}, so the collection gets --preset {preview.preset}"
            f"{language}. For the plain rules, pass --lexicon ''."
        )
    for warning in preview.warnings:
        complain(f"warning: {warning}")
    for fault in preview.faults:
        complain(fault)


def fail_for_bad_rows(preview: Preview, outcome: str) -> None:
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
