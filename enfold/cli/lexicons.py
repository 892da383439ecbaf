"""The command that gives a collection its own lexicon."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from enfold.cli import files, options
from enfold.cli.options import given, reached
from enfold.cli.terminal import print_json, remark, say
from enfold.schema.base import parse
from enfold.schema.errors import InvalidInput
from enfold.schema.sets import DeleteReply

if TYPE_CHECKING:
    from enfold.backend import CollectionBackend

_COLUMNS = ("name", "synonyms", "broader", "made_from", "counts_as", "id")


def _column(flag: str, help: str) -> Any:
    return Option(flag, metavar="COLUMN", help=help, show_default=False)


def lexicon(
    collection: options.Name,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="A table, JSON, SKOS or lines of A > B; or -."),
    ] = None,
    delete: Annotated[bool, Option("--delete", help="Remove the collection's lexicon.")] = False,
    force: Annotated[
        bool, Option("--force", help="Load a file with under half of the stored concepts.")
    ] = False,
    language: Annotated[str, Option(help="Of the names in SKOS or Open Food Facts.")] = "en",
    cut_cycles: Annotated[
        bool, Option("--cut-cycles", help="Drop a link of each cycle, and do not refuse the file.")
    ] = False,
    name: Annotated[str | None, _column("--name", "Holds a concept's name.")] = None,
    synonyms: Annotated[str | None, _column("--synonyms", "Its other names.")] = None,
    broader: Annotated[str | None, _column("--broader", "What it is a kind of.")] = None,
    made_from: Annotated[str | None, _column("--made-from", "What it contains.")] = None,
    counts_as: Annotated[str | None, _column("--counts-as", "What it passes for.")] = None,
    id: Annotated[str | None, _column("--id", "Its id, if links go by ids.")] = None,
    separator: Annotated[
        str | None, Option(help="Between the names in a cell: a character, or newline.")
    ] = None,
    delimiter: files.Delimiter = None,
    encoding: files.Encoding = None,
    sheet: files.Sheet = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Load, print or delete a collection's own lexicon.

    A file replaces the stored lexicon. Without one, the stored lexicon is printed as JSON.

    Example: enfold lexicon recipes pantry.csv

    Example: enfold lexicon products categories.json.gz --language fr

    Example: enfold lexicon recipes > lexicon.json
    """
    arguments = locals()
    if file and delete:
        raise InvalidInput("--delete: takes no file; a file replaces the lexicon by itself")
    with reached(data, url, collection) as database:
        owner = database.collection(collection)
        if delete:
            deleted = owner.delete_lexicon()
            if as_json:
                print_json(DeleteReply(deleted=int(deleted)))
            else:
                say(f"{collection}: " + ("lexicon deleted." if deleted else "it had no lexicon."))
        elif file:
            _load(owner, file, arguments)
        else:
            print_json(owner.lexicon())


def _load(owner: "CollectionBackend", file: Path, arguments: dict[str, Any]) -> None:
    from enfold.corpus.lexicons import LexiconReading, read_lexicon
    from enfold.corpus.lexicons.options import noted

    fields = {
        "language": arguments["language"],
        "cut_cycles": arguments["cut_cycles"],
        "columns": given(**{field: arguments[field] for field in _COLUMNS}),
        "table": files.reading_of(arguments | {"id": None, "no_header": False}),
    }
    imported = read_lexicon(file, parse(LexiconReading, fields))
    stored, new = len(owner.lexicon().concepts), len(imported.lexicon.concepts)
    if 2 * new < stored and not arguments["force"]:
        raise InvalidInput(
            f"{file}: has {new:,} concepts, and would replace {stored:,}; if that is what you "
            "mean, pass --force"
        )
    info = owner.set_lexicon(imported.lexicon)
    tell = remark if arguments["as_json"] else say
    tell(f"{file}: {imported.description}")
    for note in imported.notes:
        tell(note)
    if arguments["as_json"]:
        print_json(info)
        return
    for note in noted("Synonyms that several concepts have", info.ambiguous, info.ambiguous_count):
        say(note)
    say(
        f"{arguments['collection']}: {info.concepts:,} concepts, with {info.synonyms:,} synonyms "
        f"and {info.links:,} links."
    )


COMMANDS = (lexicon,)
