"""A search of documents by likeness. Under a threshold, a point's own words match too.

The pass knows only vectors. So documents are grouped by the points whose words they affirm, and
each group is searched with no threshold for those. The groups' pages then merge as shards' do.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from enfold.engine.search.answer import Answer
from enfold.engine.search.plan import Plan, plan_search
from enfold.engine.search.prepare import Search, prepare
from enfold.engine.search.reply.whole import replies_to
from enfold.engine.search.results import merged
from enfold.engine.search.run import Trace
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.verdicts.word_index import LiveSeqs, Mentioning
from enfold.schema.arrays import Array
from enfold.schema.base import clean_token

_LISTS = ("elements", "exclude", "prefer")
_ANYTHING = -1.0  # as a threshold


def varied(search: Search, **options: object) -> Search:
    """The search with other options. Its preparation must not depend on them."""
    request = search.plan.request.model_copy(update=options)
    return replace(search, plan=replace(search.plan, request=request), limit=request.limit)


def unaudited(search: Search) -> Search:
    """Marks a search that words narrow or widen, since an audit knows only likeness.

    An audit skips every search that sets `judge`.
    """
    return varied(search, judge=0)


def narrowed(changed: Array | None, seqs: Array) -> Array:
    return seqs if changed is None else np.intersect1d(changed, seqs)


def _loosened(element: Any, least: float | None, texts: frozenset[str], found: set[str]) -> Any:
    """The element without a threshold for `texts`. `found` gains each text that had one."""
    fields = element if type(element) is dict else {"value": element}
    least = least if fields.get("min_similarity") is None else fields["min_similarity"]
    if fields.get("any_of") is not None:
        return fields | {
            "any_of": [_loosened(one, least, texts, found) for one in fields["any_of"]]
        }
    if least is None or not isinstance(fields["value"], str | int):
        return element
    found.add(text := clean_token(fields["value"]))
    return fields | {"min_similarity": _ANYTHING} if text in texts else element


def _loosened_lists(plan: Plan, texts: frozenset[str], found: set[str]) -> dict[str, list[Any]]:
    least = plan.question.rules.min_similarity
    return {
        name: [_loosened(one, least, texts, found) for one in getattr(plan.request, name)]
        for name in _LISTS[plan.goal.within :]  # Words cannot pair a passage with the query.
    }


def _by_own_words(search: Search, snapshot: Snapshot) -> Iterator[Search]:
    plan, texts, affirmed = search.plan, set[str](), defaultdict[int, set[str]](set)
    _loosened_lists(plan, frozenset(), texts)
    for text in texts:
        for seqs in snapshot.across(Mentioning(text, plan.question.rules, verifies=True)):
            for seq in seqs.tolist():
                affirmed[seq].add(text)
    if not affirmed:
        yield search
        return
    groups = defaultdict[frozenset[str], list[int]](list)
    for seq, some in affirmed.items():
        groups[frozenset(some)].append(seq)
    others = np.setdiff1d(np.concatenate(snapshot.across(LiveSeqs())), list(affirmed))
    yield replace(search, changed=narrowed(search.changed, others))
    for points, members in groups.items():
        if len(changed := narrowed(search.changed, np.array(members))):
            request = plan.request.model_copy(update=_loosened_lists(plan, points, texts))
            loose = plan_search(request, snapshot)
            loose = replace(loose, request=request, has_pages=plan.has_pages)
            yield replace(prepare(loose, snapshot), after=search.after, changed=changed)


def by_likeness(search: Search, snapshot: Snapshot) -> Trace:
    """Every hit has its place, so that a page can end at any."""
    started, searches = perf_counter(), list(_by_own_words(search, snapshot))
    prepared = perf_counter()
    pages = [merged(snapshot.across(Answer([one], True)), [one]) for one in searches]
    results = merged(pages, [search])
    replies = replies_to([search], results, snapshot, perf_counter() - started)
    replying = perf_counter() - prepared - sum(results.seconds)
    seconds = (prepared - started, *results.seconds, replying)
    traced = unaudited(search) if len(searches) > 1 else searches[0]
    return Trace(snapshot, [traced], results, replies, seconds)
