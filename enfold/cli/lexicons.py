"""The command that gives a collection its own lexicon."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from enfold.cli import files, options
from enfold.cli.flags import Flags, Given
from enfold.cli.terminal import print_json, remark, say
from enfold.corpus.lexicons.options import LexiconReading, noted
from enfold.corpus.reading import Reading
from enfold.schema.base import parse
from enfold.schema.errors import InvalidInput
from enfold.schema.sets import DeleteReply


def lexicon(
    collection: options.Collection,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A table, JSON, SKOS or lines of A > B; or -.")
    ] = None,
    delete: Annotated[bool, Option("--delete", help="Remove the collection's lexicon.")] = False,
    force: Annotated[
        bool, Option("--force", help="Load a file with under half of the stored concepts.")
    ] = False,
    *,
    how_to_read: Annotated[Given, Flags(LexiconReading)],
    table: Annotated[Given, Flags(Reading, only="delimiter separator encoding sheet")],
    as_json: options.AsJson = False,
) -> None:
    """Load, print or delete a collection's own lexicon.

    A file replaces the stored lexicon. Without one, the stored lexicon is printed as JSON.

    Example: enfold lexicon recipes pantry.csv

    Example: enfold lexicon products categories.json.gz --language fr

    Example: enfold lexicon recipes > lexicon.json
    """
    if file and delete:
        raise InvalidInput("--delete: takes no file; a file replaces the lexicon by itself")
    if file:
        fields = how_to_read.fields() | {"table": files.reading_of(table)}
        _load(collection, file, parse(LexiconReading, fields), force, as_json)
    elif not delete:
        print_json(collection.lexicon())
    elif as_json:
        print_json(DeleteReply(deleted=int(collection.delete_lexicon())))
    else:
        outcome = "lexicon deleted" if collection.delete_lexicon() else "it had no lexicon"
        say(f"{collection.name}: {outcome}.")


def _load(
    collection: options.Collection, file: Path, reading: LexiconReading, force: bool, as_json: bool
) -> None:
    from enfold.corpus.lexicons.opening import read_lexicon

    imported = read_lexicon(file, reading)
    stored, new = len(collection.lexicon().concepts), len(imported.lexicon.concepts)
    if 2 * new < stored and not force:
        raise InvalidInput(
            f"{file}: has {new:,} concepts, and would replace {stored:,}; if that is what you "
            "mean, pass --force"
        )
    info = collection.set_lexicon(imported.lexicon)
    for line in (f"{file}: {imported.description}", *imported.notes):
        (remark if as_json else say)(line)
    if as_json:
        print_json(info)
        return
    for note in noted("Synonyms that several concepts have", info.ambiguous, info.ambiguous_count):
        say(note)
    say(
        f"{collection.name}: {info.concepts:,} concepts, with {info.synonyms:,} synonyms "
        f"and {info.links:,} links."
    )


COMMANDS = (lexicon,)
