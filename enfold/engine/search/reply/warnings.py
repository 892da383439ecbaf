"""What in a request can have had no effect, or less than was meant."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from rapidfuzz import fuzz, process

from enfold.engine.matching.coverage import categories
from enfold.engine.matching.criteria import criteria_of
from enfold.engine.protocols import Query
from enfold.engine.search.asking import Asking, text_of
from enfold.engine.search.prepare import Search
from enfold.engine.segments.snapshot import Snapshot
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.filters import fields_in
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchWarning, Unknown

MOST_WARNINGS = 32  # of each code
LEAST_LIKENESS = 70  # of a suggested field or exclusion, out of 100

Visible = Callable[[], Array] | None
"""Gives the terms' frequencies in the sets that pass the filter."""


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


def _unmatched(unknown: Iterable[Unknown], field: str, effect: str) -> Iterator[str]:
    for one in unknown:
        hint = f"; the nearest is {shown(one.nearest)}" if one.nearest else ""
        yield f"{field}: no set has {shown(one.element)}, so it {effect} nothing{hint}"


def unmatched_exclusions(
    query: Query, asking: Asking, visible: Visible = None
) -> Iterator[Unknown]:
    """Only a close spelling is offered. Leaving out a similar food would protect nobody."""
    for one in query.names.unknown(visible) if query.names else ():
        likeness = (
            fuzz.ratio(one.element, one.nearest, processor=str.casefold) if one.nearest else 0
        )
        if one.element not in asking.unsaid:
            yield one if likeness >= LEAST_LIKENESS else Unknown(element=one.element, nearest=None)


def _holds_any(spellings: frozenset[str], snapshot: Snapshot, visible: Visible) -> bool:
    if (terms := snapshot.memo.get(spellings)) is None:
        found = map(snapshot.kind.vocabulary.term_of.get, spellings)
        known = len(snapshot.frequencies)
        terms = snapshot.memo[spellings] = [at for at in found if at is not None and at < known]
    return bool(terms and (visible() if visible else snapshot.frequencies)[terms].any())


def _by_spelling_alone(search: Search, snapshot: Snapshot, visible: Visible) -> Iterator[str]:
    """Categories of a built-in lexicon that is off. Texts with no lexicon always get this."""
    asking, question = search.plan.asking, search.plan.exclusion
    assert asking and question
    rules = question.rules
    has_lexicon = rules.lexicons or question.lexicon
    own = criteria_of(rules, question.lexicon, False, "exclusion").reader if has_lexicon else None
    for name in filter(None, map(text_of, asking.exclude)):
        if own and own.read(snapshot.kind.vocabulary.key(name)).mentions:
            continue
        for lexicon, spellings in categories(name, rules.language or "en"):
            is_plain_text = rules.kind == "text" and not rules.lexicons
            if is_plain_text or _holds_any(spellings, snapshot, visible):
                yield (
                    f"exclude: {shown(name)} was matched by its spelling alone, so sets with its "
                    f"kinds or products stay; to drop those too, add {lexicon} to lexicons"
                )


def warnings_of(search: Search, snapshot: Snapshot, visible: Visible) -> list[SearchWarning]:
    request, asking, messages = search.plan.request, search.plan.asking, dict[str, Iterator[str]]()
    warnings = list(islice(unknown_fields(_named_fields(request), snapshot), MOST_WARNINGS))
    if search.exclusion and asking:
        unknown = unmatched_exclusions(search.exclusion, asking, visible)
        messages["unmatched_exclusion"] = _unmatched(unknown, "exclude", "excludes")
        messages["spelling_only"] = _by_spelling_alone(search, snapshot, visible)
    if search.preferences:
        messages["unmatched_preference"] = chain.from_iterable(
            _unmatched(query.names.unknown(visible), "prefer", "adds")
            for query, _ in search.preferences
            if query.names
        )
    if asking:
        messages["several_in_one"] = (
            f"elements: in {shown(text)}, {shown(remark)} is read as a remark and is not searched "
            "for; if it is a thing, give it on its own"
            for text, remark in asking.doubtful_remarks
        )
    for code, texts in messages.items():
        warnings += [
            SearchWarning(code=code, message=text) for text in islice(texts, MOST_WARNINGS)
        ]
    return warnings
