"""The commands that ask questions."""

from typing import Annotated, Any

from typer import Argument, Option

from enfold.cli import options
from enfold.cli.flags import Flags, Given, read_choices, read_elements
from enfold.cli.terminal import metadata_lines, print_json, print_table, say, shortened
from enfold.schema.base import parse
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import Facets, Hit, Match, ReadAs, SearchReply
from enfold.schema.sets import ElementsRequest, OneSet
from enfold.schema.verdicts import PointVerdict


def _pair(match: Match) -> str:
    if match.start is not None:
        where = f"{match.start}:{match.end}, {match.distance:.2g}"
        return f"{match.query} ~ {shortened(' '.join(str(match.stored).split()), 72)} ({where})"
    if match.by == "equal" and isinstance(match.query, str):
        return match.query
    return f"{match.query} ~ {match.stored} ({match.by}, {match.distance:.2g})"


def _verdict(one: PointVerdict) -> str:
    said = " ".join(" … ".join(part.plain or part.text for part in one.evidence).split())
    return f"{one.point}: {one.verdict.replace('_', ' ')}" + (
        said and f' ("{shortened(said, 72)}")'
    )


def _row(hit: Hit, every_pair: bool, any_distance: bool) -> tuple[object, ...]:
    pairs = () if hit.points else hit.matches or ()
    return (
        hit.id,
        f"{hit.distance:.3g}" if any_distance else "",
        "" if hit.score is None else f"{hit.score:g}",
        hit.size,
        [_verdict(one) for one in hit.points or ()],
        [_pair(one) for one in pairs if every_pair or one.by != "equal"],
        hit.unmatched if hit.unmatched is not None else hit.missing or "",
        [shortened(element) for element in hit.unchecked or ()],
        [shortened(str(element)) for element in hit.elements or ()],
        metadata_lines(hit.metadata),
    )


def _print_facets(facets: Facets) -> None:
    of_elements = {
        "also holds": facets.elements,
        "is missing": facets.missing,
        "would add": facets.gains,
    }
    for title, counts in (*of_elements.items(), *(facets.metadata or {}).items()):
        if counts:
            print()
            print_table((title, "sets"), ((shortened(str(at.value)), at.count) for at in counts))


def _named(element: Any) -> str:
    if isinstance(element, dict):
        return " or ".join(map(_named, element.get("any_of") or [element["value"]]))
    return repr(element)


def _described(read: ReadAs) -> str:
    parts = {"with": read.elements, "without": read.exclude}
    listed = [f"{word} {', '.join(map(_named, parts[word]))}" for word in parts if parts[word]]
    return "; ".join([*listed, *read.diet])


def print_reply(reply: SearchReply, every_pair: bool = True, read_as: bool = False) -> None:
    any_distance = any(hit.distance for hit in reply.hits)
    rows = (_row(hit, every_pair, any_distance) for hit in reply.hits)
    headings = ("id", "distance", "score", "size", "verdicts", "pairs", "missing", "unchecked")
    print_table((*headings, "elements", "metadata"), rows)
    if reply.facets:
        _print_facets(reply.facets)
    if read_as and reply.read_as:
        say(f"Read as: {_described(reply.read_as)}.")
    for warning in reply.warnings:
        say(f"Warning: {warning.message}.")
    for unknown in reply.unknown or ():
        nearest = f"; the nearest is {unknown.nearest!r}" if unknown.nearest else ""
        say(f"No set has {unknown.element!r}{nearest}.")
    if reply.excluded:
        say(f"Left out for holding: {', '.join(reply.excluded)}.")
    stats = reply.stats
    found = f"The closest {len(reply.hits)}" if reply.total is None else f"{reply.total:,}"
    say(
        f"{found} of {stats.sets:,} sets ({reply.guarantee}); {stats.dominated:,} passed dominance."
    )
    if reply.next_cursor:
        say(f"For more, raise --limit or add: --cursor {reply.next_cursor}")


def search(
    database: options.Database,
    collection: options.Name,
    elements: Annotated[
        list[str] | None,
        Argument(metavar="ELEMENT", help="Tokens, texts, or vectors like '[0.5, 1]'."),
    ] = None,
    any_of: options.AnyOf = None,
    require: options.Require = None,
    *,
    asked: Annotated[Given, Flags(SearchRequest)],
    save: Annotated[
        str | None, Option(metavar="ID", help="Do not search: save it, for `enfold match`.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the sets that contain the elements.

    Example: enfold search recipes tomatos "soya sauce" --filter '{"cuisine": "thai"}'

    Example: enfold search recipes eggs flour milk --within --max-missing 1 --assume salt

    Example: enfold search recipes --ask "salmon and rice without dairy" --diet pescatarian

    Example: enfold search people --require python --any-of 'aws|gcp' --prefer rust^2 --sort -years

    Example: enfold search recipes miso --facet-elements 10 --facet cuisine --limit 0

    Example: enfold search recipes eggs --exclude bacon --url http://127.0.0.1:8000
    """
    searched = database.collection(collection)
    kind = searched.describe().kind
    query = read_elements(elements, kind) + read_choices(any_of, require, kind)
    fields = {"elements": query} | asked.fields(kind)
    if save is not None:
        saved = searched.save_search(parse(OneSet, {"id": save}).id, fields)
        say(f"{collection}: saved the search {saved.id}.")
        return
    every_pair = "explain" in fields
    # A table names what is missing, and each pairing that a reader might dispute.
    if fields.get("verify", True) and not as_json and kind != "vector":
        fields["explain"] = True
    reply = database.search(request := parse(SearchRequest, fields | {"collection": collection}))
    while reply.next_cursor and not reply.hits and not as_json:  # Judging took all its time.
        reply = database.search(request.model_copy(update={"cursor": reply.next_cursor}))
    if as_json:
        print_json(reply)
    else:
        given = ReadAs(
            elements=query, exclude=fields.get("exclude", []), diet=fields.get("diet", [])
        )
        print_reply(reply, every_pair, read_as=reply.read_as != given)


def elements(
    collection: options.Collection,
    like: Annotated[
        str, Argument(metavar="LIKE", help="Default: the commonest.", show_default=False)
    ] = "",
    limit: options.Limit = 20,
    *,
    among: Annotated[Given, Flags(ElementsRequest)],
    as_json: options.AsJson = False,
) -> None:
    """List stored elements that resemble a text.

    Their similarities show which threshold to choose.

    Example: enfold elements recipes scallion
    """
    fields = among.fields() | {"like": like, "limit": limit}
    reply = collection.list_elements(parse(ElementsRequest, fields))
    if as_json:
        print_json(reply)
        return
    rows = (
        (one.element, one.count, "" if one.similarity is None else f"{one.similarity:.3f}")
        for one in reply.elements
    )
    print_table(("element", "sets", "similarity"), rows)
    if not reply.elements:
        such = f"has no element like {like!r}" if like else "has no elements"
        say(f"{collection.name} {such}{' under that filter' if among.values else ''}.")


COMMANDS = (search, elements)
