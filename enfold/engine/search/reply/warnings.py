"""What in a request can have had no effect, and so is probably a mistake."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from rapidfuzz import fuzz, process

from enfold.engine.protocols import Query
from enfold.engine.search.prepare import Search
from enfold.engine.segments.snapshot import Snapshot
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.filters import fields_in
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchWarning

MOST_WARNINGS = 32  # of each code
LEAST_LIKENESS = 70  # of a suggested field, out of 100


def _named_fields(request: SearchRequest) -> dict[str, str]:
    """Each field of the metadata that the request names, and where it does."""
    named = dict.fromkeys(fields_in(request.filter), "filter") if request.filter else {}
    if request.sort:
        named.setdefault(request.sort.removeprefix("-"), "sort")
    for field in (request.facets and request.facets.metadata) or ():
        named.setdefault(field, "facets")
    return named


def unknown_fields(named: dict[str, str], snapshot: Snapshot) -> Iterator[SearchWarning]:
    """`named` says of each field where it was named."""
    for field, where in named.items():
        if snapshot.has_field(field):
            continue
        like = process.extractOne(
            field,
            sorted(set(snapshot.field_names()) - {field}),
            scorer=fuzz.ratio,
            processor=str.casefold,
            score_cutoff=LEAST_LIKENESS,
        )
        hint = f"; some have {shown(like[0])}" if like else ""
        message = f"{where}: no set has the field {shown(field)}{hint}"
        yield SearchWarning(code="unknown_field", message=message)


def _unmatched(
    query: Query, field: str, effect: str, visible: Callable[[], Array] | None
) -> Iterator[str]:
    for unknown in query.names.unknown(visible) if query.names else ():
        hint = f"; the nearest is {shown(unknown.nearest)}" if unknown.nearest else ""
        yield f"{field}: no set has {shown(unknown.element)}, so it {effect} nothing{hint}"


def _lists_in_one(request: SearchRequest, snapshot: Snapshot) -> Iterator[str]:
    """What follows a comma may be read as a remark, and would then exclude nothing."""
    for given in (
        request.exclude if snapshot.head.settings.with_rules(request).ignore_amounts else ()
    ):
        if (
            isinstance(text := given.get("value") if type(given) is dict else given, str)
            and "," in text
        ):
            yield f"exclude: {shown(text)} is read as one thing and a remark; give each on its own"


def warnings_of(
    search: Search, snapshot: Snapshot, visible: Callable[[], Array] | None
) -> list[SearchWarning]:
    request, messages = search.plan.request, dict[str, Iterator[str]]()
    warnings = list(islice(unknown_fields(_named_fields(request), snapshot), MOST_WARNINGS))
    if search.exclusion:
        messages["unmatched_exclusion"] = _unmatched(
            search.exclusion, "exclude", "excludes", visible
        )
    if search.preferences:
        messages["unmatched_preference"] = chain.from_iterable(
            _unmatched(query, "prefer", "adds", visible) for query, _ in search.preferences
        )
    if search.exclusion:
        messages["several_in_one"] = _lists_in_one(request, snapshot)
    for code, texts in messages.items():
        warnings += [
            SearchWarning(code=code, message=text) for text in islice(texts, MOST_WARNINGS)
        ]
    return warnings
