"""The commands that change what is stored, and those of saved searches."""

import json
import sys
from typing import Annotated, Any

from typer import Argument, Option

from enfold.cli import options
from enfold.cli.flags import from_json, read_elements
from enfold.cli.options import given, reached
from enfold.cli.terminal import print_json, print_table, say, shortened
from enfold.schema.base import parse
from enfold.schema.changes import DeleteRequest, RenameRequest
from enfold.schema.errors import InvalidInput
from enfold.schema.saved import MatchRequest
from enfold.schema.sets import ListRequest, OneSet


def update(
    collection: options.Name,
    ids: Annotated[list[str], Argument(metavar="ID", help="The ids of the sets.")],
    add: Annotated[list[str] | None, Option(help="An element to add.")] = None,
    remove: Annotated[list[str] | None, Option(help="An element to remove.")] = None,
    metadata: Annotated[
        str | None, Option(help='Fields to set, as JSON; null removes one: {"year": null}.')
    ] = None,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Edit stored sets in place: all of them, or none.

    --add and --remove may be repeated.

    Example: enfold update recipes 412 --add basil --remove parsley --metadata '{"tested": true}'
    """
    if not (add or remove or metadata):
        raise InvalidInput("--add: give it, --remove or --metadata, to say what should change")
    patch = None if metadata is None else from_json(metadata, "--metadata takes an object")
    with reached(data, url, collection) as database:
        edited = database.collection(collection)
        kind = edited.describe().kind
        edit = given(
            add=read_elements(add, kind), remove=read_elements(remove, kind), metadata=patch
        )
        reply = edited.update_sets([{"id": id} | edit for id in ids])
    say(f"{collection}: {reply.updated:,} of {len(ids):,} sets changed.")


def delete(
    collection: options.Name,
    ids: Annotated[list[str] | None, Argument(metavar="ID", help="The ids of the sets.")] = None,
    filter: Annotated[
        str | None, Option(help='In place of ids, a filter on metadata: {"year": 2001}.')
    ] = None,
    unchanged_since: Annotated[
        int | None, Option(metavar="VERSION", help="Keep the sets that were written after it.")
    ] = None,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Delete sets by id, or those that match a filter.

    Example: enfold delete recipes 412 413

    Example: enfold delete recipes --filter '{"year": {"lt": 2000}}'
    """
    conditions = None if filter is None else from_json(filter, "--filter takes an object")
    with reached(data, url, collection) as database:
        fields = given(
            collection=collection,
            ids=ids or None,
            filter=conditions,
            unchanged_since=unchanged_since,
        )
        request, held = parse(DeleteRequest, fields), database.collection(collection)
        if request.filter:
            deleted = held.delete_where(request.filter, unchanged_since)
            say(f"{collection}: {deleted:,} sets deleted.")
        elif request.ids:
            deleted = held.delete(request.ids, unchanged_since)
            say(f"{collection}: {deleted:,} of {len(request.ids):,} sets deleted.")


def rename(
    collection: options.Name,
    to: Annotated[str, Argument(metavar="NEW_NAME", help="Its name from now on.")],
    replace: Annotated[
        bool, Option("--replace", help="Drop a collection that has that name, in the same step.")
    ] = False,
    unchanged_since: Annotated[
        int | None,
        Option(metavar="VERSION", help="The last version of that one whose writes this one has."),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Even if that one was written to while this one was built.")
    ] = False,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Rename a collection, or swap it in for another while searches go on.

    Example: enfold rename recipes-new recipes --replace
    """
    fields = given(to=to, replace=replace, unchanged_since=unchanged_since, force=force)
    request = parse(RenameRequest, fields)
    with reached(data, url, collection) as database:
        info = database.rename(collection, request)
    say(f"{collection}: now {info.name}, with {info.count:,} sets.")


def searches(
    collection: options.Name,
    delete: Annotated[str | None, Option(metavar="ID", help="Delete this one instead.")] = None,
    limit: options.Limit = 20,
    cursor: options.CursorText = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """List the saved searches, or delete one.

    `enfold search --save ID` saves one.

    Example: enfold searches jobs --delete ada
    """
    request = parse(ListRequest, {"limit": limit, "cursor": cursor})
    with reached(data, url, collection) as database:
        if delete is not None:
            database.collection(collection).delete_search(parse(OneSet, {"id": delete}).id)
            say(f"{collection}: deleted the search {delete}.")
            return
        page = database.collection(collection).list_searches(request)
    if as_json:
        print_json(page)
        return

    def short(value: object) -> str:
        return shortened(json.dumps(value, ensure_ascii=False), 200)

    rows = (
        (at.id, short(at.elements), short(at.options) if at.options else "") for at in page.searches
    )
    print_table(("id", "elements", "options"), rows)
    if page.next_cursor:
        say(f"For more, raise --limit or add: --cursor {page.next_cursor}")
    elif not page.searches:
        say(f"{collection} has no {'more ' if cursor else ''}saved searches.")


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("--text: standard input is not utf-8; convert it first") from None


def match(
    collection: options.Name,
    elements: Annotated[
        list[str] | None, Argument(metavar="ELEMENT", help="Those of the new set.")
    ] = None,
    text: Annotated[
        str | None, Option(help="That of a new document, or - to read it from standard input.")
    ] = None,
    metadata: Annotated[str | None, Option(help='The set\'s, as JSON: {"year": 2001}.')] = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """List the saved searches that would find a set. It stores nothing.

    Example: enfold match jobs python postgres --metadata '{"city": "Leeds"}'

    Example: enfold match notes --text - < minutes.md
    """
    held = None if metadata is None else from_json(metadata, "--metadata takes an object")
    with reached(data, url, collection) as database:
        watched = database.collection(collection)
        kind = watched.describe().kind
        if kind == "document" and text is None:
            raise InvalidInput(f"--text: {collection} holds documents; give the new one's text")
        fields: dict[str, Any] = {"collection": collection, "metadata": held}
        if elements or text is None:
            fields["elements"] = read_elements(elements, kind)
        if text is not None:
            fields["text"] = _standard_input() if text == "-" else text
        reply = watched.match(parse(MatchRequest, fields))
    if as_json:
        print_json(reply)
    elif reply.searches:
        print_table(("search",), ((found.id,) for found in reply.searches))
    else:
        say("No saved search would find it.")


COMMANDS = (update, delete, rename, searches, match)
