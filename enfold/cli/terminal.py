"""What the commands print. Stored text never acts as markup or as a control sequence."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich import filesize, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from enfold.schema.controls import escape_controls
from enfold.schema.errors import Unauthorized

if TYPE_CHECKING:
    from pydantic import BaseModel

    from enfold.engine.progress import Progress


UNITS = {
    "Fetching": "rows",
    "Reading": "bytes",
    "Checking": "sets",
    "Embedding": "texts",
    "Storing": "sets",
    "Exporting": "sets",
    "Searching": "queries",
}


def _console(stderr: bool = False) -> Console:
    # Lines that go into a pipe stay whole, so that they can be searched.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1 << 20
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def printable(value: object) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def say(text: str) -> None:
    print(printable(text), flush=True)


def remark(text: str) -> None:
    """For commands whose standard output may be data."""
    print(printable(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    remark(f"enfold: {text}")


def message_for(error: Exception) -> str:
    """An expected error, in the command line's terms."""
    if isinstance(error, Unauthorized):
        return "the service needs a valid key; put one in ENFOLD_API_KEY or ENFOLD_READ_KEY"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def metadata_lines(metadata: dict[str, Any]) -> list[str]:
    """Short enough for a table's cell. `--json` has it whole."""
    lines = [shortened(f"{field}: {value}") for field, value in metadata.items()]
    return lines if len(lines) <= 4 else [*lines[:3], f"and {len(lines) - 3} more"]


def shortened(text: str, most: int = 48) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def print_json(reply: "BaseModel") -> None:
    print(escape_controls(reply.model_dump_json()))


def print_table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """A cell that is a list has one line for each item. Empty columns are left out."""
    cells = [
        ["\n".join(map(printable, cell if isinstance(cell, list) else [cell])) for cell in row]
        for row in rows
    ]
    shown = [
        (place, name) for place, name in enumerate(columns) if any(row[place] for row in cells)
    ]
    table = Table(box=None, pad_edge=False)
    for _, name in shown:
        table.add_column(name, overflow="fold")
    for row in cells:
        table.add_row(*(row[place] for place, _ in shown))
    if cells:
        _console().print(table)


class _Pace(progress.ProgressColumn):
    """The rate and the time left while a task runs; then the time that it took."""

    def render(self, task: progress.Task) -> Text:
        speed = task.completed / task.elapsed if task.finished and task.elapsed else task.speed
        unit = UNITS.get(task.description)
        rate = ""
        if speed and unit:
            rate = (
                f"{filesize.decimal(int(speed))}/s" if unit == "bytes" else f"{speed:,.0f} {unit}/s"
            )
        if task.finished or task.time_remaining is None:
            taken = task.finished_time if task.finished else task.elapsed
            return Text(f"{timedelta(seconds=int(taken or 0))}       {rate}")
        return Text(f"{timedelta(seconds=int(task.time_remaining))} left  {rate}")


@contextmanager
def progress_bars(shown: bool = True) -> Iterator["Progress"]:
    """One bar for each task, on standard error if that is a terminal."""
    console = _console(stderr=True)
    bars = progress.Progress(
        progress.TextColumn("{task.description:<12}"),
        progress.BarColumn(),
        progress.TaskProgressColumn("{task.percentage:>3.0f}%", "{task.completed:,.0f}"),
        _Pace(),
        console=console,
        disable=not (shown and console.is_terminal),
        redirect_stdout=sys.stdout.isatty(),
    )
    tasks: dict[str, progress.TaskID] = {}

    def report(task: str, done: float, total: float | None) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task, total=total, completed=int(done))
        bars.update(tasks[task], completed=done, total=total)

    with bars:
        yield report
