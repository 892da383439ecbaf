"""The commands that look after collections."""

import sys
from typing import Annotated, Any

from typer import Option, confirm

from enfold.cli import options
from enfold.cli.flags import Flags, Given
from enfold.cli.options import given
from enfold.cli.terminal import metadata_lines, print_json, print_table, say, shortened
from enfold.schema.base import fold_case, parse
from enfold.schema.collections import CollectionInfo, CollectionList, EncoderInfo, Rules
from enfold.schema.errors import InvalidInput
from enfold.schema.sets import ListRequest


def _encoder(encoder: EncoderInfo) -> str:
    state = "trained" if encoder.trained else "untrained"
    return f"{encoder.name} {encoder.version}, {encoder.width:,} wide, {state}"


def _setting(value: object) -> object:
    if isinstance(value, list):
        return ["=".join(group) for group in value] or "none"
    return str(value).lower() if isinstance(value, bool) else value


def _print_info(info: CollectionInfo, as_json: bool) -> None:
    if as_json:
        print_json(info)
        return
    settings = given(**info.model_dump()) | {
        "count": f"{info.count:,}",
        "encoder": _encoder(info.encoder),
    }
    print_table(("setting", "value"), ((name, _setting(value)) for name, value in settings.items()))


def list_(database: options.Database, as_json: options.AsJson = False) -> None:
    """List the collections.

    Example: enfold list --url http://127.0.0.1:8000
    """
    found = database.describe_all()
    if as_json:
        print_json(CollectionList(collections=found))
    elif found:
        rows = ((info.name, info.kind, f"{info.count:,}", _encoder(info.encoder)) for info in found)
        print_table(("name", "kind", "sets", "encoder"), rows)
    else:
        say("There are no collections yet. `enfold index` makes one.")


def describe(collection: options.Collection, as_json: options.AsJson = False) -> None:
    """Show a collection's size, settings and rules.

    Example: enfold describe recipes
    """
    _print_info(collection.describe(), as_json)


def _edited(
    stored: list[Any], named: list[Any], remove: bool, ignore_case: bool, is_ordered: bool
) -> list[Any]:
    """A rule's list. Groups that differ only in order, or in ignored case, are the same."""

    def key(entry: str | list[str]) -> tuple[str, ...]:
        names = [entry] if isinstance(entry, str) else entry
        folded = list(map(fold_case, names)) if ignore_case else names
        return tuple(folded if is_ordered else sorted(set(folded)))

    if remove and (absent := set(map(key, named)) - set(map(key, stored))):
        raise InvalidInput(f"--remove: there is no {'='.join(absent.pop())!r} to remove")
    others = [entry for entry in stored if key(entry) not in map(key, named)]
    return others if remove else others + named


def rules(
    collection: options.Collection,
    changes: Annotated[Given, Flags(Rules)],
    remove: Annotated[
        bool, Option("--remove", help="Take the named entries out of the stored lists.")
    ] = False,
    ranks: Annotated[
        bool, Option("--no-min-similarity", help="Of documents: take the threshold off.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Change a collection's matching rules.

    --alias, --never-match, --never-exclude and --lexicon may be repeated.
    They add to the stored list, and '' empties it first.

    Example: enfold rules recipes --alias aubergine=eggplant --never-match scallion=scallops
    """
    fields = changes.fields()
    fields |= {"min_similarity": None} if ranks else {}
    info = collection.describe()
    for flag, value in changes.values:
        if isinstance(value, list) and "" not in value:
            stored = getattr(info, name := flag.path[0]) or []
            fields[name] = _edited(
                stored, fields[name], remove, bool(info.ignore_case), name == "never_exclude"
            )
    _print_info(collection.change_rules(parse(Rules, fields)) if fields else info, as_json)


def _elements(elements: list[Any]) -> str:
    if elements and isinstance(elements[0], list):
        return f"{len(elements):,} × {len(elements[0]):,} numbers"
    return shortened(", ".join(elements), 200)


def sets(
    collection: options.Collection,
    limit: options.Limit = 20,
    cursor: options.CursorText = None,
    as_json: options.AsJson = False,
) -> None:
    """List stored sets, in the order of insertion.

    Example: enfold sets recipes --limit 5
    """
    page = collection.list_sets(parse(ListRequest, {"limit": limit, "cursor": cursor}))
    if as_json:
        print_json(page)
        return
    rows = (
        (stored.id, _elements(stored.elements), metadata_lines(stored.metadata))
        for stored in page.sets
    )
    print_table(("id", "elements", "metadata"), rows)
    if page.next_cursor:
        say(f"For more, raise --limit or add: --cursor {page.next_cursor}")
    elif not page.sets:
        say(f"{collection.name} has no {'more ' if cursor else ''}sets.")


def drop(
    database: options.Database,
    collection: options.Name,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete a collection and all its sets.

    Example: enfold drop recipes --yes
    """
    if not yes:
        count = database.collection(collection).describe().count
        if not sys.stdin.isatty():
            raise InvalidInput(f"--yes: give it to drop {collection} and its {count:,} sets")
        confirm(f"Drop {collection} and its {count:,} sets for good?", abort=True)
    database.drop(collection)
    say(f"{collection}: dropped.")


COMMANDS = (list_, describe, sets, rules, drop)
