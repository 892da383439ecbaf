"""The commands that change what is stored, and those of saved searches."""

import json
import sys
from typing import Annotated, Any

from typer import Argument, Option

from enfold.cli import options
from enfold.cli.flags import Flags, Given, from_json, read_elements
from enfold.cli.terminal import print_json, print_table, say, shortened
from enfold.schema.base import parse
from enfold.schema.changes import DeleteRequest, RenameRequest, SetEdit
from enfold.schema.errors import InvalidInput
from enfold.schema.saved import MatchRequest
from enfold.schema.sets import ListRequest, OneSet


def update(
    collection: options.Collection,
    ids: Annotated[list[str], Argument(metavar="ID", help="The ids of the sets.")],
    flags: Annotated[Given, Flags(SetEdit)],
) -> None:
    """Edit stored sets in place: all of them, or none.

    --add and --remove may be repeated.

    Example: enfold update recipes 412 --add basil --remove parsley --metadata '{"tested": true}'
    """
    if not (edit := flags.fields(collection.describe().kind)):
        raise InvalidInput("--add: give it, --remove or --metadata, to say what should change")
    reply = collection.update_sets([{"id": id} | edit for id in ids])
    say(f"{collection.name}: {reply.updated:,} of {len(ids):,} sets changed.")


def delete(
    collection: options.Collection,
    ids: Annotated[list[str] | None, Argument(metavar="ID", help="The ids of the sets.")] = None,
    *,
    flags: Annotated[Given, Flags(DeleteRequest)],
) -> None:
    """Delete sets by id, or those that match a filter.

    Example: enfold delete recipes 412 413

    Example: enfold delete recipes --filter '{"year": {"lt": 2000}}'
    """
    fields = flags.fields() | {"collection": collection.name, "ids": ids or None}
    request = parse(DeleteRequest, fields)
    if request.filter:
        deleted = collection.delete_where(request.filter, request.unchanged_since)
        say(f"{collection.name}: {deleted:,} sets deleted.")
    elif request.ids:
        deleted = collection.delete(request.ids, request.unchanged_since)
        say(f"{collection.name}: {deleted:,} of {len(request.ids):,} sets deleted.")


def rename(
    database: options.Database,
    collection: options.Name,
    to: Annotated[str, Argument(metavar="NEW_NAME", help="Its name from now on.")],
    flags: Annotated[Given, Flags(RenameRequest)],
) -> None:
    """Rename a collection, or swap it in for another while searches go on.

    Example: enfold rename recipes-new recipes --replace
    """
    info = database.rename(collection, parse(RenameRequest, flags.fields() | {"to": to}))
    say(f"{collection}: now {info.name}, with {info.count:,} sets.")


def _short(value: object) -> str:
    return shortened(json.dumps(value, ensure_ascii=False), 200)


def searches(
    collection: options.Collection,
    delete: Annotated[str | None, Option(metavar="ID", help="Delete this one instead.")] = None,
    limit: options.Limit = 20,
    cursor: options.CursorText = None,
    as_json: options.AsJson = False,
) -> None:
    """List the saved searches, or delete one.

    `enfold search --save ID` saves one.

    Example: enfold searches jobs --delete ada
    """
    if delete is not None:
        collection.delete_search(parse(OneSet, {"id": delete}).id)
        say(f"{collection.name}: deleted the search {delete}.")
        return
    page = collection.list_searches(parse(ListRequest, {"limit": limit, "cursor": cursor}))
    if as_json:
        print_json(page)
        return
    rows = (
        (at.id, _short(at.elements), _short(at.options) if at.options else "")
        for at in page.searches
    )
    print_table(("id", "elements", "options"), rows)
    if page.next_cursor:
        say(f"For more, raise --limit or add: --cursor {page.next_cursor}")
    elif not page.searches:
        say(f"{collection.name} has no {'more ' if cursor else ''}saved searches.")


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("--text: standard input is not utf-8; convert it first") from None


def match(
    collection: options.Collection,
    elements: Annotated[
        list[str] | None, Argument(metavar="ELEMENT", help="Those of the new set.")
    ] = None,
    text: Annotated[
        str | None, Option(help="That of a new document, or - to read it from standard input.")
    ] = None,
    metadata: Annotated[str | None, Option(help='The set\'s, as JSON: {"year": 2001}.')] = None,
    as_json: options.AsJson = False,
) -> None:
    """List the saved searches that would find a set. It stores nothing.

    Example: enfold match jobs python postgres --metadata '{"city": "Leeds"}'

    Example: enfold match notes --text - < minutes.md
    """
    held = None if metadata is None else from_json(metadata, "--metadata takes an object")
    kind = collection.describe().kind
    if kind == "document" and text is None:
        raise InvalidInput(f"--text: {collection.name} holds documents; give the new one's text")
    fields: dict[str, Any] = {"collection": collection.name, "metadata": held}
    if elements or text is None:
        fields["elements"] = read_elements(elements, kind)
    if text is not None:
        fields["text"] = _standard_input() if text == "-" else text
    reply = collection.match(parse(MatchRequest, fields))
    if as_json:
        print_json(reply)
    elif reply.searches:
        print_table(("search",), ((found.id,) for found in reply.searches))
    else:
        say("No saved search would find it.")


COMMANDS = (update, delete, rename, searches, match)
