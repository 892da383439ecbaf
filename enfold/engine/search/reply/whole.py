"""The JSON of each `SearchReply`. The service sends it as it is, and Python's clients parse it."""

from collections.abc import Sequence
from functools import partial

from pydantic_core import to_json

from enfold.engine.search.gains import gains_of
from enfold.engine.search.prepare import Search
from enfold.engine.search.reply.facets import shown_facets
from enfold.engine.search.reply.paging import cursor_after
from enfold.engine.search.reply.warnings import warnings_of
from enfold.engine.search.results import Results, blame
from enfold.engine.search.scope import version_of, visible_frequencies
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.search.program import COUNTS, MATCHED_SETS
from enfold.schema.errors import EnfoldError
from enfold.schema.plain import plain

_REPLY = (
    b'{"hits":[%b],"total":%b,"next_cursor":%b,"guarantee":"%b",%b,"version":%d,'
    b'"stats":{"sets":%d,"prefiltered":%d,"dominated":%d,"took_ms":%b}}'
)


def _remarks(search: Search, results: Results, number: int, snapshot: Snapshot) -> bytes:
    """The fields from `unknown` to `warnings`."""
    request, names, kind = search.plan.request, search.query.names, snapshot.kind
    visible = partial(visible_frequencies, search, snapshot) if request.filter else None
    unknown, warnings, others = names and names.unknown(visible), None, b""
    if search.exclusion:
        excluded = set(map(kind.spellings.__getitem__, results.tallies[number].excluded))
        others = b'"excluded":%b,' % to_json(sorted(excluded))
    if request.facets:
        facets = shown_facets(request.facets, search, results.tallies[number], kind.spellings)
        if request.facets.gains is not None:
            total = results.counts[COUNTS * number + MATCHED_SETS]
            frequencies = visible() if visible else snapshot.frequencies
            facets["gains"] = gains_of(request.facets, search, total, frequencies, snapshot)
        others += b'"facets":%b,' % to_json(facets)
    asking = search.plan.asking
    is_doubted = asking and asking.doubtful_remarks
    if others or visible or request.sort or search.preferences or is_doubted:
        warnings = search.plan.memo.get("warnings")
        if warnings is None:
            warnings = search.plan.memo["warnings"] = warnings_of(search, snapshot, visible)
    if asking:
        # Searches that share a plan differ in their elements.
        given = request.elements if search.plan.choices or not names else names.question.elements
        others += b'"read_as":%b,' % to_json(asking.shown(given), fallback=plain)
    listed = (
        b"[]" if unknown == [] else to_json(unknown),
        to_json(warnings) if warnings else b"[]",
    )
    return b'"unknown":%b,%b"warnings":%b' % (listed[0], others, listed[1])


def replies_to(
    searches: Sequence[Search], results: Results, snapshot: Snapshot, seconds: float
) -> list[bytes]:
    """`seconds` is what all of them took together."""
    version, sets = version_of(snapshot), snapshot.count
    whole, thousandths = divmod(int(1e6 * seconds / len(searches)), 1000)
    replies, end, took_ms = [], 0, b"%d.%b" % (whole, (b"%03d" % thousandths).rstrip(b"0") or b"0")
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
                    dominated if snapshot.filter else prefiltered,  # That counts hidden rows too.
                    dominated,
                    took_ms,
                )
            )
    except EnfoldError as error:
        raise blame(error, len(replies)) from None
    return replies
