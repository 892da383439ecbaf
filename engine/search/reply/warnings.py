"""What in a request can have had no effect, and so is probably a mistake."""

from collections.abc import Callable, Iterator
from itertools import islice

from rapidfuzz import fuzz, process

from enfold.engine.kinds.base import Query
from enfold.engine.segments.snapshot import Snapshot
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.filters import fields_in
from enfold.schema.search import SearchRequest, SearchWarning

MOST_WARNINGS = 32  # of each code
LEAST_LIKENESS = 70  # of a suggested field, out of 100


def _named_fields(request: SearchRequest) -> dict[str, str]:
    """Each field of the metadata that the request names, and where it does."""
    named = dict.fromkeys(fields_in(request.filter or {}), "filter")
    if request.sort:
        named.setdefault(request.sort.removeprefix("-"), "sort")
    for field in (request.facets and request.facets.metadata) or ():
        named.setdefault(field, "facets")
    return named


def _unknown_fields(request: SearchRequest, snapshot: Snapshot) -> Iterator[SearchWarning]:
    parts = snapshot.parts
    for field, where in _named_fields(request).items():
        if any((part.segment.metadata.field(field).present & part.live).any() for part in parts):
            continue
        names = {name for part in parts for name in part.segment.metadata.top_level_names()}
        like = process.extractOne(
            field,
            sorted(names - {field}),
            scorer=fuzz.ratio,
            processor=str.casefold,
            score_cutoff=LEAST_LIKENESS,
        )
        hint = f"; some have {shown(like[0])}" if like else ""
        message = f"{where}: no set has the field {shown(field)}{hint}"
        yield SearchWarning(code="unknown_field", message=message)


def warnings_of(
    request: SearchRequest,
    exclusion: Query | None,
    snapshot: Snapshot,
    visible: Callable[[], Array] | None,
) -> list[SearchWarning]:
    warnings = list(islice(_unknown_fields(request, snapshot), MOST_WARNINGS))
    unmatched = exclusion.names.unknown(visible) if exclusion and exclusion.names else []
    for unknown in unmatched[:MOST_WARNINGS]:
        hint = f"; the nearest is {shown(unknown.nearest)}" if unknown.nearest else ""
        message = f"exclude: no set has {shown(unknown.element)}, so it excludes nothing{hint}"
        warnings.append(SearchWarning(code="unmatched_exclusion", message=message))
    return warnings
