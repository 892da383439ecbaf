"""The command line. Commands import the engine when they run, so that --help is quick."""

import atexit
import gc
import inspect
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from enfold.cli import (
    changing,
    comparing,
    indexing,
    keys,
    lexicons,
    managing,
    reviewing,
    searching,
    serving,
    syncing,
)
from enfold.cli.flags import with_flags
from enfold.cli.terminal import complain, message_for, say
from enfold.schema.errors import EnfoldError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _help(command: Callable[..., None]) -> str:
    """A command's docstring, with its examples gathered where they are not wrapped."""
    prose, *examples = (inspect.getdoc(command) or "").split("\n\nExample: ")
    lines = "".join(f"\n  {' '.join(example.split())}" for example in examples)
    return f"{prose}\n\n\b\nExamples:{lines}" if examples else prose


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"enfold {version('enfold')}")
        raise typer.Exit


def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the stored sets that contain your set.

    Example: enfold demo

    Example: enfold index baskets.csv --collection baskets

    Example: enfold search baskets milk eggs

    Example: enfold search --help
    """


app.callback(help=_help(_before_any_command))(_before_any_command)
for command in (
    *serving.COMMANDS,
    *indexing.COMMANDS,
    *syncing.COMMANDS,
    *searching.COMMANDS,
    *reviewing.COMMANDS,
    *comparing.COMMANDS,
    *managing.COMMANDS,
    *changing.COMMANDS,
    *lexicons.COMMANDS,
    *keys.COMMANDS,
):
    app.command(command.__name__.rstrip("_"), help=_help(command))(with_flags(command))


def _run(arguments: list[str]) -> int:
    try:
        status = app(arguments or ["--help"], "enfold", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except BrokenPipeError:  # The reader has left, as `head` does. Python flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except typer.TyperException as error:
        asked = getattr(getattr(error, "ctx", None), "command_path", "enfold")
        complain(f"{' '.join(error.format_message().split())} (see `{asked} --help`)")
        return error.exit_code
    except typer.Abort:
        complain("stopped")
    except (EnfoldError, OSError) as error:
        complain(message_for(error))
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        complain(f"this is a fault in Enfold: {error!r}; set PYTHONDEVMODE=1 to see where")
    return 1


def main() -> None:
    # Imports make many objects and little garbage. Looking through them all takes a second.
    gc.set_threshold(50_000, 100)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0002)  # A thread that feeds SQL or Arrow gets its turn at once.
    # JSON must be UTF-8, and a narrower locale would stop at the first letter that it lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    sys.exit(_run(sys.argv[1:]))
