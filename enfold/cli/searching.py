"""The commands that ask questions."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from enfold.cli import options
from enfold.cli.options import from_json, given, reached
from enfold.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from enfold.backend import Backend
    from enfold.schema.search_reply import Facets, Hit, Match, SearchReply


def _pair(match: "Match") -> str:
    if match.start is not None:
        where = f"{match.start}:{match.end}, {match.distance:.2g}"
        return f"{match.query} ~ {shortened(' '.join(str(match.stored).split()), 72)} ({where})"
    if match.by == "equal" and isinstance(match.query, str):
        return match.query
    return f"{match.query} ~ {match.stored} ({match.by}, {match.distance:.2g})"


def _row(hit: "Hit", every_pair: bool, any_distance: bool) -> tuple[object, ...]:
    return (
        hit.id,
        f"{hit.distance:.3g}" if any_distance else "",
        "" if hit.score is None else f"{hit.score:g}",
        hit.size,
        [_pair(match) for match in hit.matches or () if every_pair or match.by != "equal"],
        hit.unmatched if hit.unmatched is not None else hit.missing or "",
        [shortened(str(element)) for element in hit.elements or ()],
        metadata_lines(hit.metadata),
    )


def metadata_lines(metadata: dict[str, Any]) -> list[str]:
    """Short enough for a table's cell. `--json` has it whole."""
    lines = [shortened(f"{field}: {value}") for field, value in metadata.items()]
    return lines if len(lines) <= 4 else [*lines[:3], f"and {len(lines) - 3} more"]


def shortened(text: str, most: int = 48) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _print_facets(facets: "Facets") -> None:
    of_elements = {"also holds": facets.elements, "is missing": facets.missing}
    for title, counts in (*of_elements.items(), *(facets.metadata or {}).items()):
        if counts:
            print()
            print_table((title, "sets"), ((shortened(str(at.value)), at.count) for at in counts))


def print_reply(reply: "SearchReply", every_pair: bool = True) -> None:
    any_distance = any(hit.distance for hit in reply.hits)
    rows = (_row(hit, every_pair, any_distance) for hit in reply.hits)
    print_table(
        ("id", "distance", "score", "size", "pairs", "missing", "elements", "metadata"), rows
    )
    if reply.facets:
        _print_facets(reply.facets)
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


def written_elements(written: list[str] | None, kind: str) -> list[Any]:
    if kind != "vector":
        return written or []
    return [from_json(text, "write each vector like '[0.5, 1]'") for text in written or ()]


def _choice(written: str, kind: str) -> dict[str, Any]:
    """`A|B^2` is either of A and B, with the weight 2. JSON can say what that cannot."""
    if written.startswith("{"):
        choice: dict[str, Any] = from_json(written, 'write an element like {"value": "a|b"}')
        return choice
    weight = re.search(r"\^(-?\d+(?:\.\d+)?)$", written)
    alternatives = (written[: weight.start()] if weight else written).split("|")
    any_of = written_elements(alternatives, kind)
    return given(any_of=any_of, weight=weight and float(weight[1]))


def save_search(database: "Backend", id: str, fields: dict[str, Any]) -> None:
    """Of `enfold search --save`. It keeps only the fields that say something."""
    from enfold.schema.base import parse
    from enfold.schema.saved import SearchToSave
    from enfold.schema.sets import OneSet

    name = fields.pop("collection")
    defaults = {field: known.default for field, known in SearchToSave.model_fields.items()}
    said = {
        field: value
        for field, value in fields.items()
        if value != defaults[field] and (value, defaults[field]) != ([], ())
    }
    saved = database.collection(name).save_search(parse(OneSet, {"id": id}).id, said)
    say(f"{name}: saved the search {saved.id}.")


def search(
    collection: options.Name,
    elements: Annotated[
        list[str] | None,
        Argument(metavar="ELEMENT", help="Tokens, texts, or vectors like '[0.5, 1]'."),
    ] = None,
    within: Annotated[bool, Option("--within", help="Find the sets that these contain.")] = False,
    any_of: Annotated[
        list[str] | None, Option(help="One more element, met by any of these: 'A|B'.")
    ] = None,
    require: Annotated[
        list[str] | None, Option(help="One more element, which no hit may lack: A or 'A|B'.")
    ] = None,
    prefer: Annotated[
        list[str] | None, Option(help="Rank sets that hold this first: A, 'A|B' or, weighted, A^2.")
    ] = None,
    max_missing: Annotated[int | None, Option(help="Elements that may go unpaired.")] = None,
    min_overlap: Annotated[int | None, Option(help="Pairs that there must be.")] = None,
    assume: Annotated[list[str] | None, Option(help="With --within: a staple.")] = None,
    exclude: Annotated[list[str] | None, Option(help="Leave out sets that hold this.")] = None,
    filter: Annotated[str | None, Option(help='On metadata, as JSON: {"year": 2001}.')] = None,
    changed_since: Annotated[
        int | None, Option(help="Only sets written after this version, from --json.")
    ] = None,
    sort: Annotated[str | None, Option(help="A field of the metadata; -FIELD descends.")] = None,
    facet: Annotated[
        list[str] | None, Option(help="Count the matches by this field of the metadata.")
    ] = None,
    facet_values: Annotated[int | None, Option(help="How many values --facet shows.")] = None,
    facet_elements: Annotated[
        int | None, Option(help="Count this many of the matches' other elements.")
    ] = None,
    facet_missing: Annotated[
        int | None, Option(help="Count this many of the elements that near misses lack.")
    ] = None,
    include_elements: Annotated[
        bool, Option("--include-elements", help="Show each hit's elements.")
    ] = False,
    closest: Annotated[bool, Option("--closest", help="Rank with no threshold.")] = False,
    limit: options.Limit = 10,
    cursor: options.CursorText = None,
    explain: Annotated[
        bool, Option("--explain", help="Show every pairing, equal ones too.")
    ] = False,
    verify: Annotated[bool, Option(help="Check what passes dominance.")] = True,
    min_recall: Annotated[float, Option(help="Below 1 allows a measured shortcut.")] = 1.0,
    save: Annotated[
        str | None, Option(metavar="ID", help="Do not search: save it, for `enfold match`.")
    ] = None,
    min_similarity: options.MinSimilarity = None,
    max_distance: options.MaxDistance = None,
    one_to_one: options.OneToOne = None,
    match_words: options.MatchWords = None,
    strict_terms: options.StrictTerms = None,
    typos: options.Typos = None,
    lexicons: options.Lexicons = None,
    ignore_amounts: options.IgnoreAmounts = None,
    aliases: options.Aliases = None,
    never_match: options.NeverMatch = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """Find the sets that contain the elements.

    Example: enfold search recipes tomatos "soya sauce" --filter '{"cuisine": "thai"}'

    Example: enfold search recipes eggs flour milk --within --max-missing 1 --assume salt

    Example: enfold search people --require python --any-of 'aws|gcp' --prefer rust^2 --sort -years

    Example: enfold search recipes miso --facet-elements 10 --facet cuisine --limit 0

    Example: enfold search recipes eggs --exclude bacon --url http://127.0.0.1:8000
    """
    from enfold.schema.base import parse
    from enfold.schema.search import SearchRequest

    facets = given(
        elements=facet_elements, missing=facet_missing, metadata=facet, values=facet_values
    )
    fields = options.rules(locals()) | given(
        collection=collection,
        relation="within" if within else "contains",
        max_missing=max_missing,
        min_overlap=min_overlap,
        filter=None if filter is None else from_json(filter, "--filter takes an object"),
        changed_since=changed_since,
        sort=sort,
        facets=facets or None,
        include_elements=include_elements or None,
        closest=closest,
        limit=limit,
        cursor=cursor,
        verify=verify,
        min_recall=min_recall,
    )
    with reached(data, url, collection) as database:
        kind = database.collection(collection).describe().kind
        for name, written in (("elements", elements), ("assume", assume), ("exclude", exclude)):
            fields[name] = written_elements(written, kind)
        fields["elements"] += [_choice(text, kind) for text in any_of or ()]
        fields["elements"] += [_choice(text, kind) | {"required": True} for text in require or ()]
        if prefer:
            fields["prefer"] = [_choice(text, kind) for text in prefer]
        if save is not None:
            save_search(database, save, fields | {"explain": explain})
            return
        # A table names what is missing, and each pairing that a reader might dispute.
        fields["explain"] = explain or (verify and not as_json and kind != "vector")
        reply = database.search(parse(SearchRequest, fields))
    if as_json:
        print_json(reply)
    else:
        print_reply(reply, every_pair=explain)


def elements(
    collection: options.Name,
    like: Annotated[
        str, Argument(metavar="LIKE", help="Default: the commonest.", show_default=False)
    ] = "",
    limit: options.Limit = 20,
    as_json: options.AsJson = False,
    data: options.Data = None,
    url: options.Url = None,
) -> None:
    """List stored elements that resemble a text.

    Their similarities show which threshold to choose.

    Example: enfold elements recipes scallion
    """
    from enfold.schema.base import parse
    from enfold.schema.sets import ElementsRequest

    request = parse(ElementsRequest, {"like": like, "limit": limit})
    with reached(data, url, collection) as database:
        reply = database.collection(collection).list_elements(request)
    if as_json:
        print_json(reply)
        return
    rows = (
        (
            stored.element,
            stored.count,
            "" if stored.similarity is None else f"{stored.similarity:.3f}",
        )
        for stored in reply.elements
    )
    print_table(("element", "sets", "similarity"), rows)
    if not reply.elements:
        say(f"{collection} has no element like {like!r}." if like else f"{collection} is empty.")


COMMANDS = (search, elements)
