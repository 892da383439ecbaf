"""Answering searches again by brute force, to measure their recall."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from enfold.engine.audit.relinking import relinked
from enfold.engine.metadata.plain import satisfies
from enfold.engine.protocols import Kind
from enfold.engine.search.answer import AllMatches
from enfold.engine.search.closest import ANY_DISTANCE
from enfold.engine.search.plan import Plan
from enfold.engine.search.prepare import Search
from enfold.engine.search.run import Trace
from enfold.engine.storage import scans
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head
from enfold.index.jit import frozen
from enfold.index.search.program import HAS_MORE
from enfold.index.search.structs import DISTANCE, MISSING, SEQ
from enfold.index.verify.pairing import HOLDS_ANY, Goal, Matches
from enfold.schema.arrays import Array, Ragged
from enfold.schema.filters import Conditions, both


class Answer(NamedTuple):
    """What an audit keeps of a search. It holds on to no segment."""

    search: Search
    head: Head
    guarantee: str
    seqs: Array  # of all its matches, not only the page's
    # The missing, distance and seq of a ranking's last hit. Sets that rank later are not checked.
    last: tuple[float, ...] | None
    filter: Conditions | None  # the request's and the key's together

    @classmethod
    def of(cls, trace: Trace, number: int) -> "Answer":
        """A search keeps only a page of its matches, so it runs again for the rest."""
        search, results, last = trace.searches[number], trace.results, None
        if search.plan.request.closest:
            query = search.asked.widened(ANY_DISTANCE)
            seqs = results.hits[:, SEQ].astype(np.int64)
            if results.counts[HAS_MORE]:
                last = tuple(results.hits[-1, [MISSING, DISTANCE, SEQ]].tolist())
        else:
            query, seqs = search.asked, np.concatenate(trace.snapshot.across(AllMatches(search)))
        head, filter = trace.snapshot.head, both(trace.snapshot.filter, search.plan.request.filter)
        return cls(replace(search, query=query), head, results.guarantee, seqs, last, filter)


class AuditCounts(NamedTuple):
    found: int  # true matches that the search had
    missed: int
    wrong: int  # matches of the search that are not true


def is_auditable(plan: Plan) -> bool:
    """Of rankings, the first pages that go by distance alone."""
    request, used = plan.request, plan.request.options_used()
    is_reordered = request.cursor or any(option.effect == "order" for option in used)
    if request.closest and (is_reordered or not request.limit or not plan.has_pages):
        return False
    return all(option.is_audited for option in used)


def _up_to(last: tuple[float, ...] | None, matches: Matches, seqs: Array) -> Array:
    """The rows that rank no later than `last`."""
    if last is None:
        return matches.rows
    places = zip(matches.missing, matches.distance, seqs[matches.rows], strict=True)
    return matches.where(np.array([place <= last for place in places], bool)).rows


def _relinked(store: Store, answer: Answer, pause: Callable[[], None]) -> Search:
    search, afresh = answer.search, partial(relinked, store, answer.head, pause=pause)
    return replace(
        search,
        query=afresh(search.query),
        exclusion=search.exclusion and afresh(search.exclusion),
        required=search.required and afresh(search.required),
    )


def audit(
    store: Store, kind: Kind, answers: Sequence[Answer], pause: Callable[[], None] = lambda: None
) -> list[AuditCounts]:
    """For searches of one collection, in one pass over its sets. `pause` is called often."""

    searches = [_relinked(store, answer, pause) for answer in answers]
    truths = [[np.zeros(0, np.int64)] for _ in answers]
    newest = max((answer.head for answer in answers), key=lambda head: head.version)
    for page in scans.set_pages(store, newest):
        sets = Ragged(*map(frozen, kind.unpack([row.elements for row in page], newest.settings)))
        seqs, versions = np.array([(row.seq, row.version) for row in page]).T
        for answer, search, truth in zip(answers, searches, truths, strict=True):
            goal = search.plan.goal
            rows = np.flatnonzero(versions <= answer.head.version).astype(np.int32)
            rows = _up_to(answer.last, search.query.verify(sets, rows, goal), seqs)
            if search.required:
                rows = search.required.verify(sets, rows, Goal(one_to_one=goal.one_to_one)).rows
            if search.exclusion:
                rows = np.setdiff1d(rows, search.exclusion.verify(sets, rows, HOLDS_ANY).rows)
            if conditions := answer.filter:
                metadata = (from_json(page[row].metadata or "{}") for row in rows.tolist())
                rows = rows[np.array([satisfies(fields, conditions) for fields in metadata], bool)]
            truth.append(seqs[rows])
            pause()
    counted = []
    for answer, truth in zip(answers, truths, strict=True):
        changed = scans.changed_since(store, answer.head)
        true = np.setdiff1d(np.concatenate(truth), changed)
        given = np.setdiff1d(answer.seqs, changed)
        found = len(np.intersect1d(true, given, assume_unique=True))
        counted.append(AuditCounts(found, len(true) - found, len(given) - found))
        pause()
    with store.read() as transaction:
        transaction.head(newest.name, newest.id)  # A dropped collection proves nothing.
    return counted
