"""A search of documents: by likeness, and then by what they say of its points."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from enfold.engine.search.plan import plan_search
from enfold.engine.search.prepare import Search, prepare
from enfold.engine.search.reply.paging import page_start
from enfold.engine.search.run import STAGES, Trace
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.verdicts.checklist import Checklist
from enfold.engine.verdicts.judging import Judging
from enfold.engine.verdicts.keeping import KeptVerdicts
from enfold.engine.verdicts.likeness import by_likeness, narrowed, unaudited, varied
from enfold.engine.verdicts.page import Page
from enfold.engine.verdicts.word_index import Mentioning
from enfold.schema.errors import InvalidInput


def _unconditional(element: Any, keeps_thresholds: bool) -> Any:
    if type(element) is not dict:
        return element
    kept = {"value", "any_of", "min_similarity"} if keeps_thresholds else {"value", "any_of"}
    fields = {name: value for name, value in element.items() if name in kept}
    if fields.get("any_of") is not None:
        fields["any_of"] = [_unconditional(one, keeps_thresholds) for one in fields["any_of"]]
    return fields


def _candidates(asked: Search, checklist: Checklist, judging: Judging) -> Search:
    """The search without the checklist's conditions. A name that every hit needs still prunes."""
    request, snapshot, changed = asked.plan.request, judging.snapshot, asked.changed
    elements = [_unconditional(one, asked.goal.within) for one in request.elements]
    fields = {"elements": elements, "exclude": (), "prefer": (), "closest": False, "min_recall": 1}
    limits = dict.fromkeys(("max_missing", "min_overlap") if checklist.counts else ())
    search = prepare(plan_search(request.model_copy(update=fields | limits), snapshot), snapshot)
    for item in checklist.musts:
        if judging.are_names(item.points):
            seqs = [judging.corrected_seqs()]
            for text in item.texts:
                seqs += snapshot.across(Mentioning(text, asked.plan.question.rules, verifies=False))
            changed = narrowed(changed, np.unique(np.concatenate(seqs)))
    return replace(search if changed is None else unaudited(search), changed=changed)


def search_documents(
    prepared: Search, snapshot: Snapshot, preparing: float, kept: KeptVerdicts
) -> Trace:
    """Its trace is that of the first search by likeness, with the whole search's reply."""
    started, request = perf_counter() - preparing, prepared.plan.request
    checklist, asked = Checklist(prepared.plan), varied(prepared, judge=None)
    if checklist.needs_verdicts or checklist.nearest:
        if not request.verify:
            raise InvalidInput("verify: verdicts need it; leave it true")
        judging = Judging(snapshot, asked.plan.question.rules, kept)
        base = _candidates(asked, checklist, judging) if checklist.needs_verdicts else asked
        trace, fields = Page(asked, base, checklist, judging).answer()
        reply = from_json(trace.replies[0])
        reply |= fields | {"warnings": reply["warnings"] + fields["warnings"]}
    else:
        asked.after = None if request.cursor is None else page_start(asked, snapshot)
        reply = from_json((trace := by_likeness(asked, snapshot)).replies[0]) | {"judged": 0}
        reply["hits"] = [hit | {"points": None} for hit in reply["hits"]]
    took, seconds = perf_counter() - started, list(trace.seconds)
    seconds[STAGES.index("verification")] += max(0.0, took - sum(seconds))  # as judging is
    reply["stats"]["took_ms"] = round(1000 * took, 3)
    return trace._replace(replies=[to_json(reply)], seconds=tuple(seconds))
