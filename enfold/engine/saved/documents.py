"""Whether a saved search would find a new document. It goes by verdicts, as a search does."""

from dataclasses import replace
from typing import Any

from enfold.engine.kinds.documents.query import with_threshold
from enfold.engine.search.plan import Plan, plan_search
from enfold.engine.search.prepare import prepare
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.verdicts.checklist import Checklist
from enfold.engine.verdicts.documents import fetched
from enfold.engine.verdicts.judging import Judging
from enfold.engine.verdicts.keeping import KeptVerdicts
from enfold.engine.verdicts.likeness import by_likeness
from enfold.index.search.program import HITS
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest


class EverySearch:
    """In place of a prefilter, which could not know what a point's words or its verdict say."""

    def __init__(self) -> None:
        self._count = 0

    def add(self, *_: Any) -> int:
        self._count += 1
        return self._count - 1

    def candidates(self, _: Snapshot) -> range:
        return range(self._count)


class NewDocument:
    def __init__(self, scratch: Snapshot, kept: KeptVerdicts) -> None:
        self._scratch, self._kept, self._documents = scratch, kept, fetched([1], scratch)

    def _pairs(self, plan: Plan) -> bool:
        """For searches in which it matters which passage a point takes."""
        head = self._scratch.head._replace(settings=with_threshold(plan.question.rules))
        scratch = replace(self._scratch, head=head)
        request = plan.request.model_copy(update={"closest": False, "exclude": ()})
        search = prepare(plan_search(request, scratch), scratch)
        return by_likeness(search, scratch).results.counts[HITS] > 0

    def is_found_by(self, request: SearchRequest) -> bool:
        """A ranking would find every document, so here it must meet all the points."""
        if (request.max_missing, request.min_overlap) == (None, None):
            request = request.model_copy(update={"max_missing": 0})
        try:
            checklist = Checklist(plan := plan_search(request, self._scratch))
            judging = Judging(self._scratch, plan.question.rules, self._kept)
            if not checklist.passing(self._documents, judging):
                return False
            is_paired = plan.goal.within or (plan.goal.one_to_one and not checklist.needs_verdicts)
            return not is_paired or self._pairs(plan)
        except InvalidInput:  # A search that the collection would now refuse finds nothing.
            return False
