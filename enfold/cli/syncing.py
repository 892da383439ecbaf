"""The command that keeps a collection equal to a table."""

import signal
import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from enfold.cli import files, options
from enfold.cli.flags import Flags, Given
from enfold.cli.indexing import say_trained, settings_of
from enfold.cli.terminal import complain, message_for, progress_bars, say
from enfold.corpus.reading import Preview, Reading
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict, EnfoldError, Forbidden, InvalidInput, Unauthorized

if TYPE_CHECKING:
    from enfold.corpus.sync.passes import Sync

_LASTING = (InvalidInput, Conflict, Unauthorized, Forbidden)  # Waiting does not mend these.


def _run_once(sync: "Sync", force: bool, is_first: bool) -> None:
    """A later pass that finds nothing says nothing."""
    is_new = is_first and sync.last_load() is None

    def announce(preview: Preview) -> None:
        if is_new:
            files.show(preview, say)

    with progress_bars(shown=is_first) as progress:
        rows, added, replaced, deleted, training = sync.run(progress, announce, force)
    if is_first or added or replaced or deleted:
        counts = f"{added:,} sets added, {replaced:,} replaced, {deleted:,} deleted"
        say(f"{sync.name}: {counts}; {rows:,} rows read.")
        say_trained(training)


def _run_every(seconds: float, sync: "Sync", force: bool) -> None:
    has_run, problem = False, ""
    while True:
        began = time.monotonic()
        try:
            _run_once(sync, force and not has_run, not has_run)
        except (EnfoldError, OSError) as error:
            if isinstance(error, BrokenPipeError) or (isinstance(error, _LASTING) and not has_run):
                raise
            if problem != (problem := message_for(error)):
                for line in (*problem.split("\n"), f"Trying again every {seconds:g} s."):
                    complain(line)
        else:
            if problem:
                complain(f"{sync.name} is in step again.")
            has_run, problem = True, ""
        time.sleep(max(0, began + seconds - time.monotonic()))


def sync(
    source_url: Annotated[
        str,
        Argument(
            metavar="URL",
            envvar="ENFOLD_SOURCE_URL",
            help="The database to read, as SQLAlchemy names it.",
        ),
    ],
    collection: Annotated[
        str, Option(help="Made if it does not exist.", callback=options.checked_name)
    ],
    table: Annotated[
        str | None, Option(metavar="NAME", help="A table or view, or SCHEMA.NAME.")
    ] = None,
    query: Annotated[
        str | None, Option(metavar="SQL", help="A SELECT, in place of --table.")
    ] = None,
    changed: Annotated[
        str | None,
        Option(metavar="COLUMN", help="A time or a number that each change to a row sets anew."),
    ] = None,
    every: Annotated[
        float | None,
        Option(metavar="SECONDS", min=0.01, max=1e7, help="Keep running, and sync this often."),
    ] = None,
    force: Annotated[
        bool,
        Option(
            "--force", help="Read every row, and go on though it looks as if sets would be lost."
        ),
    ] = False,
    train: Annotated[bool, Option(help="Train the encoder afterwards, if that is due.")] = True,
    *,
    how_to_read: Annotated[
        Given, Flags(Reading, only="id elements text shape separator skip element_field")
    ],
    chosen: Annotated[Given, Flags(Settings, without="hidden pooling")],
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Make a collection equal to a table or a query in SQL.

    It only reads that database, and writes only the sets that differ.
    Columns other than the ids and the elements become metadata.

    Example: enfold sync sqlite:///shop.db --table orders --collection orders --elements item

    Example: enfold sync postgresql:///app --table recipes --collection recipes
    --elements ingredients --preset ingredients --changed updated_at --every 5
    """
    reading = files.reading_of(how_to_read)
    settings = settings_of(chosen, reading, url)

    from enfold.cli.sending import Sending
    from enfold.corpus.load import Load
    from enfold.corpus.sync.passes import Sync
    from enfold.corpus.sync.source import Source

    source = Source(source_url, table, query)
    place = options.opened(data, create=True) if url is None else options.reached(data, url)
    with place as database, files.saying_what_is_left(lambda: "The sync did not finish."):
        load_type = Load if url is None else Sending
        one = Sync(database, collection, source, reading, changed, settings, load_type, train)
        if every is None:
            return _run_once(one, force, is_first=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
        try:
            _run_every(every, one, force)
        except KeyboardInterrupt:
            raise Exit(0) from None


COMMANDS = (sync,)
