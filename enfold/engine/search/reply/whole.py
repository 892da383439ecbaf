"""The JSON of each `SearchReply`. The service sends it as it is, and Python's clients parse it."""

from collections.abc import Sequence
from functools import partial

from pydantic_core import to_json

from enfold.engine.search.prepare import Search
from enfold.engine.search.reply.facets import shown_facets
from enfold.engine.search.reply.paging import cursor_after
from enfold.engine.search.reply.warnings import warnings_of
from enfold.engine.search.results import Results
from enfold.engine.search.scope import version_of, visible_frequencies
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.search.program import COUNTS
from enfold.schema.errors import EnfoldError

_REPLY = (
    b'{"hits":[%b],"total":%b,"next_cursor":%b,"guarantee":"%b",%b,"version":%d,'
    b'"stats":{"sets":%d,"prefiltered":%d,"dominated":%d,"took_ms":%a}}'
)


def _remarks(search: Search, results: Results, number: int, snapshot: Snapshot) -> bytes:
    """The fields from `unknown` to `warnings`."""
    request, names, vocabulary = search.plan.request, search.query.names, snapshot.kind.vocabulary
    visible = partial(visible_frequencies, search, snapshot) if request.filter else None
    fields: dict[str, object] = {"unknown": names and names.unknown(visible)}
    if search.exclusion:
        terms = results.tallies[number].excluded
        fields["excluded"] = sorted({vocabulary.spellings[term] for term in terms})
    if request.facets:
        tally = results.tallies[number]
        fields["facets"] = shown_facets(request.facets, search, tally, vocabulary.spellings)
    may_warn = visible or search.exclusion or request.sort or request.facets or search.preferences
    fields["warnings"] = warnings_of(search, snapshot, visible) if may_warn else ()
    return to_json(fields)[1:-1]


def replies_to(
    searches: Sequence[Search], results: Results, snapshot: Snapshot, seconds: float
) -> list[bytes]:
    """`seconds` is what all of them took together."""
    version, sets = version_of(snapshot), snapshot.count
    replies, end, took_ms = [], 0, int(1e6 * seconds / len(searches)) / 1000
    try:
        for number, search in enumerate(searches):
            counts = results.counts[COUNTS * number : COUNTS * (number + 1)]
            prefiltered, dominated, matched, hits, has_more = counts
            start, end, cursor = end, end + hits, b"null"
            if has_more and search.plan.has_pages:
                cursor = b'"%b"' % cursor_after(search, results, end - 1, snapshot)
            replies.append(
                _REPLY
                % (
                    b",".join(results.texts[start:end]),
                    b"null" if search.plan.request.closest else b"%d" % matched,
                    cursor,
                    results.guarantee.encode() if search.verifies else b"superset",
                    _remarks(search, results, number, snapshot),
                    version,
                    sets,
                    prefiltered,
                    dominated,
                    took_ms,
                )
            )
    except EnfoldError as error:
        vars(error)["search"] = len(replies)
        raise
    return replies
