"""The command that makes, lists and deletes keys."""

import json
from datetime import UTC, datetime
from typing import Annotated

from typer import Option

from enfold.cli import options
from enfold.cli.flags import Flags, Given
from enfold.cli.terminal import print_json, print_table, remark, say
from enfold.schema.base import parse
from enfold.schema.errors import InvalidInput
from enfold.schema.keys import KeyInfo, KeyList, KeyRequest, OneKey
from enfold.schema.sets import DeleteReply


def _row(key: KeyInfo) -> tuple[str, ...]:
    expires = "never"
    if key.expires:
        has_passed = key.expires <= datetime.now(UTC)
        expires = key.expires.isoformat(timespec="seconds") + (" (expired)" if has_passed else "")
    filter = json.dumps(key.filter, ensure_ascii=False) if key.filter else "none"
    return key.id, key.name, key.access, ", ".join(key.collections or ["all"]), filter, expires


def keys(
    database: options.Database,
    create: Annotated[
        str | None, Option(metavar="NAME", help="Make a key of this name, and print it this once.")
    ] = None,
    *,
    scope: Annotated[Given, Flags(KeyRequest)],
    expires: Annotated[
        str | None, Option(metavar="TIME", help="Such as 2027-06-01 or 2027-06-01T12:00:00Z.")
    ] = None,
    delete: Annotated[str | None, Option(metavar="ID", help="Delete the key with this id.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """List, make or delete the keys that a service takes.

    A new key goes alone to standard output, so a script can capture it.

    Example: enfold keys --create acme --collection recipes --filter '{"tenant": "acme"}'

    Example: enfold keys --create loader --write --collection 'acme-*' --expires 2027-06-01

    Example: enfold keys --delete 3f9c0a1b7d2e
    """
    fields = scope.fields() | options.given(name=create, expires=expires)
    if fields and (create is None or delete is not None):
        raise InvalidInput("--create: give it with the flags of a new key, and without --delete")
    if create is not None:
        new = database.create_key(parse(KeyRequest, fields))
        if as_json:
            return print_json(new)
        say(new.key)
        remark(f"The key {new.id} is made. Keep it now, since only its hash is stored.")
    elif delete is not None:
        database.delete_key(parse(OneKey, {"id": delete}).id)
        if as_json:
            return print_json(DeleteReply(deleted=1))
        say(f"The key {delete} is deleted.")
    elif as_json:
        print_json(KeyList(keys=database.keys()))
    elif found := database.keys():
        print_table(("id", "name", "access", "collections", "filter", "expires"), map(_row, found))
    else:
        say("There are no keys yet. `enfold keys --create NAME` makes one.")


COMMANDS = (keys,)
