"""The commands that change what is stored."""

from typing import Annotated

from typer import Argument, Option

from enfold.cli import options
from enfold.cli.options import from_json, given, reached
from enfold.cli.searching import written_elements
from enfold.cli.terminal import say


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
    from enfold.schema.errors import InvalidInput

    if not (add or remove or metadata):
        raise InvalidInput("--add: give it, --remove or --metadata, to say what should change")
    patch = None if metadata is None else from_json(metadata, "--metadata takes an object")
    with reached(data, url, collection) as database:
        edited = database.collection(collection)
        kind = edited.describe().kind
        edit = given(
            add=written_elements(add, kind), remove=written_elements(remove, kind), metadata=patch
        )
        reply = edited.update_sets([{"id": id} | edit for id in ids])
    say(f"{collection}: {reply.updated:,} of {len(ids):,} sets changed.")


def delete(
    collection: options.Name,
    ids: Annotated[list[str] | None, Argument(metavar="ID", help="The ids of the sets.")] = None,
    filter: Annotated[
        str | None, Option(help='In place of ids, a filter on metadata: {"year": 2001}.')
    ] = None,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Delete sets by id, or those that match a filter.

    Example: enfold delete recipes 412 413

    Example: enfold delete recipes --filter '{"year": {"lt": 2000}}'
    """
    from enfold.schema.base import parse
    from enfold.schema.changes import DeleteRequest

    conditions = None if filter is None else from_json(filter, "--filter takes an object")
    with reached(data, url, collection) as database:
        fields = given(collection=collection, ids=ids or None, filter=conditions)
        request, held = parse(DeleteRequest, fields), database.collection(collection)
        if request.filter:
            say(f"{collection}: {held.delete_where(request.filter):,} sets deleted.")
        elif request.ids:
            say(f"{collection}: {held.delete(request.ids):,} of {len(request.ids):,} sets deleted.")


def rename(
    collection: options.Name,
    to: Annotated[str, Argument(metavar="NEW_NAME", help="Its name from now on.")],
    replace: Annotated[
        bool, Option("--replace", help="Drop a collection that has that name, in the same step.")
    ] = False,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Rename a collection, or swap it in for another while searches go on.

    Example: enfold rename recipes-new recipes --replace
    """
    from enfold.schema.base import parse
    from enfold.schema.changes import RenameRequest

    request = parse(RenameRequest, {"to": to, "replace": replace})
    with reached(data, url, collection) as database:
        info = database.rename(collection, request)
    say(f"{collection}: now {info.name}, with {info.count:,} sets.")


COMMANDS = (update, delete, rename)
