"""The commands that fill a collection and train its encoder."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from enfold.cli import files, joining, options
from enfold.cli.flags import Flags, Given
from enfold.cli.options import given, reached
from enfold.cli.terminal import print_json, progress_bars, say
from enfold.corpus.reading import Reading
from enfold.schema.base import parse
from enfold.schema.collections import Settings, TrainingReport
from enfold.schema.errors import InvalidInput

if TYPE_CHECKING:
    from enfold.corpus.modes import Mode, Target


def say_trained(outcome: TrainingReport | str | None) -> None:
    if isinstance(outcome, str):
        say(f"The sets are stored, but not trained on: {outcome}")
    elif (report := outcome) and report.leakage_after is not None:
        verdict = "Now serving" if report.replaced else "No better encoder was found; keeping"
        say(
            f"Leakage on {report.queries:,} unseen queries: {report.leakage_before:.1e} before, "
            f"{report.leakage_after:.1e} after {report.seconds:g} s of training. "
            f"{verdict} encoder {report.encoder.version}, {report.encoder.width} wide."
        )


def settings_of(chosen: Given, reading: Reading, url: str | None) -> dict[str, Any]:
    settings = given(kind="document" if reading.text else None) | chosen.fields()
    if (model := settings.get("text_model")) and not url and Path(model).is_dir():
        settings["text_model"] = str(Path(model).absolute())
    if preset := settings.pop("preset", None):
        filled = parse(Settings, {"kind": settings.get("kind", "text"), "preset": preset})
        settings = filled.with_preset().model_dump(exclude_unset=True) | settings
    return settings


def _mode(asked: "dict[Mode, bool]") -> "Mode | None":
    chosen = [mode for mode, is_given in asked.items() if is_given]
    if len(chosen) > 1:
        raise InvalidInput(f"--{chosen[0]}: give only one of --replace, --append and --prune")
    return chosen[0] if chosen else None


def _outcome(stored: int, resumes: bool = True, mode: "Mode | None" = None) -> str:
    if not stored or (mode == "replace" and not resumes):
        return "Nothing was loaded."
    if mode == "replace":
        return "The collection is as it was; run the same command to go on building the new one."
    if mode == "append" and not resumes:
        return f"The first {stored:,} sets are loaded; those without ids would be appended again."
    then = "go on from there" if resumes else "send them all"
    return f"The first {stored:,} sets are loaded; run the same command to {then}."


def _dry_run(paths: list[Path], reading: Reading, target: "Target", force: bool) -> None:
    from enfold.corpus.load import staged_files

    with (
        files.saying_what_is_left(lambda: _outcome(0)),
        progress_bars() as progress,
        staged_files(paths, reading, target.settings, progress=progress) as (opened, staged),
    ):
        effects = target.effects(opened.record, staged)
        if not force:
            effects.refuse_doubts()
    files.show(effects.preview, say)
    if effects.stale:
        say(f"{len(effects.stale):,} of the stored sets would be deleted.")
    files.fail_for_bad_rows(effects.preview, "this was a dry run")
    say("This was a dry run: nothing was loaded.")


def index(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="FILE...", help="Or - for standard input.", show_default=False),
    ] = None,
    collection: Annotated[
        str | None, Option(help="Made if it does not exist.", callback=options.checked_name)
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check and show, and load nothing.")] = False,
    replace: Annotated[
        bool, Option("--replace", help="Build the collection afresh, and swap it in when whole.")
    ] = False,
    append: Annotated[
        bool, Option("--append", help="Number sets that have no ids after the collection's last.")
    ] = False,
    prune: Annotated[
        bool, Option("--prune", help="Afterwards, delete the sets whose ids the files lack.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Go on, though the load looks as if it would lose sets.")
    ] = False,
    train: Annotated[bool, Option(help="Train the encoder afterwards, if that is due.")] = True,
    *,
    how_to_read: Annotated[Given, Flags(Reading)],
    chosen: Annotated[Given, Flags(Settings, without="hidden pooling")],
    ray: files.Ray = None,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Load sets from files, or restore a dump.

    Reads each format that --format lists, also in gzip or zip.
    PDF, Word, HTML and Markdown files, and folders and archives of them, are documents.
    After an interruption, the same command goes on where it stopped.
    Without --kind, a file of vectors makes the kind vector, and --preset makes it text.

    Example: enfold index orders.csv --collection orders --id Transaction --elements Item

    Example: enfold index recipes.json.zip --elements ingredients --preset ingredients --dry-run

    Example: enfold index contracts/ --collection contracts
    """
    mode = _mode({"replace": replace, "append": append, "prune": prune})
    paths, reading = files.or_standard_input(paths), files.reading_of(how_to_read)
    settings = settings_of(chosen, reading, url)

    from enfold.cli.sending import Sending
    from enfold.corpus.load import Load
    from enfold.corpus.modes import Target
    from enfold.engine.database import LocalDatabase

    if dry_run:
        exists = collection and (url or options.has_database(data))  # It makes no data folder.
        with reached(data, url) if exists else nullcontext() as database:
            _dry_run(paths, reading, Target(database, collection or "", settings, mode), force)
        return
    if collection is None:
        raise InvalidInput("name the collection to fill with --collection, or pass --dry-run")
    place = options.opened(data, create=True) if url is None else reached(data, url)
    with place as database, files.workers_at(ray) as workers:
        with (
            files.saying_what_is_left(lambda: _outcome(load.checkpoint.stored, not url, mode)),
            progress_bars() as progress,
        ):
            load = (
                Load(database, collection, settings, workers, progress, mode, force)
                if isinstance(database, LocalDatabase)
                else Sending(database, collection, settings, workers, progress, mode, force)
            )
            loaded = load.run(paths, reading, lambda seen: files.show(seen, say), train)
        if loaded.resumed_after:
            say(f"Resumed after the {loaded.resumed_after:,} sets that an earlier run stored.")
        if replace:
            say(f"{collection}: built afresh, with {loaded.inserted + loaded.updated:,} sets.")
        else:
            pruned = f", {loaded.pruned:,} deleted" if prune else ""
            counts = f"{loaded.inserted:,} sets added, {loaded.updated:,} replaced{pruned}"
            say(f"{collection}: {counts}.")
        say_trained(loaded.training)
    files.fail_for_bad_rows(loaded.preview, "all the others were loaded")


def train(
    collection: options.Collection,
    weights: Annotated[
        Path | None, Option(help="Serve this saved MASNet instead.", exists=True, dir_okay=False)
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Train a new encoder, and keep it if it leaks less.

    Example: enfold train recipes
    """
    with progress_bars() as progress:
        report = collection.train(progress, weights.read_bytes() if weights else None)
    if as_json:
        print_json(report)
    elif report.leakage_after is None:
        say("There was nothing to learn: these documents are pruned by their words and by a scan.")
    else:
        say_trained(report)


COMMANDS = (index, train, joining.join, joining.export)
