"""One page of a judged search.

The first `judge` hits are judged on every point, and put in order once all of them are known. The
others follow as the walk finds them. A page that runs out of time ends early, and never guesses.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import from_json

from enfold.engine import budget
from enfold.engine.search.closest import unbounded
from enfold.engine.search.prepare import Search
from enfold.engine.search.reply.paging import question_of
from enfold.engine.search.run import Trace
from enfold.engine.verdicts.checklist import Checklist, Standing
from enfold.engine.verdicts.documents import Document, fetched
from enfold.engine.verdicts.judging import Judging
from enfold.engine.verdicts.likeness import by_likeness, narrowed, varied
from enfold.engine.verdicts.places import Found, Place, read_place, write_place
from enfold.engine.verdicts.walk import MOST_AHEAD, Walk
from enfold.index.search.structs import SEQ
from enfold.schema.errors import TooCostly

NOTHING_MEETS = {"code": "nothing_meets", "message": "no judged document meets every point"}
UNFINISHED = {
    "code": "unfinished",
    "message": "judging took all the time of this page, which ends early; go on from next_cursor",
}


class Page:
    def __init__(self, asked: Search, base: Search, checklist: Checklist, judging: Judging) -> None:
        self._request, self._has_pages = asked.plan.request, asked.plan.has_pages
        self._base, self._checklist, self._judging = base, checklist, judging
        self._question = f"{question_of(asked, judging.snapshot)} {checklist.nearest}"
        if self._request.cursor is not None:
            place = read_place(self._request.cursor, self._question)
        else:
            # Under `sort` a score would only break ties, which is not worth judging all for.
            leads = checklist.needs_verdicts and checklist.preferences and not self._request.sort
            place = Place(checklist.nearest, [], None, checklist.best_score if leads else None)
        self._walk = Walk(base, checklist, judging, place)
        self._to_judge, self._nearest = place.still_to_judge, place.unshown
        self._others: list[Found] = []

    def _counts(self) -> dict[str, Any]:
        """`total` and `facets`. They take the verdicts of every document."""
        walk = Walk(self._base, self._checklist, self._judging, Place(0, []))
        seqs, facets = list[int](), self._request.facets
        try:
            while not walk.is_over:
                seqs += [one.seq for one in walk.take(MOST_AHEAD, judges=False)]
                walk.documents.clear()
        except TooCostly as error:
            raise TooCostly(
                f"{error}. Counting judges every document; ask again to go on"
            ) from None
        if not facets:
            return {"total": len(seqs)}
        search = replace(varied(self._base, limit=0), changed=np.array(seqs, np.int64))
        counted = from_json(by_likeness(search, self._judging.snapshot).replies[0])["facets"]
        if facets.missing is not None and self._checklist.counts:
            top = sorted((-sets, name) for name, sets in walk.lacking.items())[: facets.missing]
            counted["missing"] = [{"value": name, "count": -minus} for minus, name in top]
        return {"total": len(seqs), "facets": counted}

    def _fill(self) -> bool:
        """Finds the page's hits. Returns False if time ran out first."""
        walk = self._walk
        try:
            while self._to_judge:
                if not walk.is_over:
                    self._nearest += (found := walk.take(self._to_judge, judges=True))
                self._to_judge = 0 if walk.is_over else self._to_judge - len(found)
                if not (self._to_judge or self._request.sort):
                    self._nearest.sort()
            while not walk.is_over:
                if (wanted := self._request.limit - len(self._nearest) - len(self._others)) <= 0:
                    break
                self._others += walk.take(wanted, judges=False)
        except TooCostly as error:
            self._judging.end_page(error)
            return False
        return True

    def _documents(self, seqs: Sequence[int]) -> list[Document]:
        """Leaves out those that were deleted since an earlier page found them."""
        known = self._walk.documents
        others = fetched([seq for seq in seqs if seq not in known], self._judging.snapshot)
        known.update((document.seq, document) for document in others)
        return [known[seq] for seq in seqs if seq in known]

    def _by_likeness(self, page: Sequence[Found]) -> dict[int, dict[str, Any]]:
        """The fields of each hit, by its seq."""
        seqs = narrowed(self._base.changed, np.array([one.seq for one in page], np.int64))
        search = replace(varied(self._base, limit=len(page), facets=None), changed=seqs)
        if search.plan.request.closest:  # There is nothing left to choose among.
            search = replace(unbounded(search), is_widened=True)
        results = by_likeness(search, self._judging.snapshot).results
        texts = dict(zip(results.hits[:, SEQ].tolist(), results.texts, strict=True))
        return {one.seq: from_json(texts[one.seq]) for one in page if one.seq in texts}

    def _by_verdicts(self, standing: Standing) -> dict[str, Any]:
        checklist, (unmatched, preferred) = self._checklist, standing
        fields: dict[str, Any] = {"score": standing.score} if checklist.preferences else {}
        if checklist.preferences and self._request.explain:
            fields["preferred"] = [item.label for item in preferred]
        if checklist.counts:
            met = len(checklist.items) - len(unmatched)
            fields |= {"unmatched": unmatched, "missing": len(unmatched), "matched": met}
        return fields

    def _hits(self, nearest: Sequence[Found]) -> list[dict[str, Any]]:
        checklist, judging = self._checklist, self._judging
        hits = self._by_likeness([*nearest, *self._others]) if nearest or self._others else {}
        if checklist.needs_verdicts:  # One that an earlier page found may have changed since.
            standings = checklist.passing(self._documents(list(hits)), judging)
            hits = {seq: hits[seq] | self._by_verdicts(one) for seq, one in standings.items()}
        seqs = hits if checklist.tests_every_point else [one.seq for one in nearest]
        checklist.judge(judged := self._documents([seq for seq in seqs if seq in hits]), judging)
        for document in judged:
            points = checklist.deciding(document, judging)
            hits[document.seq]["points"] = [judging.shown(document, point) for point in points]
        return [{"points": None} | hit for hit in hits.values()]

    def _any_meets_all(self, hits: Sequence[dict[str, Any]]) -> bool:
        """Of this page's hits, and of the judged ones that wait for a later page."""
        checklist, judging = self._checklist, self._judging
        if any({one["verdict"] for one in hit["points"] or ()} == {"met"} for hit in hits):
            return True
        waiting = self._documents([one.seq for one in self._nearest[self._request.limit :]])
        checklist.judge(waiting, judging)
        return any(
            all(
                judging.finding(one, at).verdict == "met" for at in checklist.deciding(one, judging)
            )
            for one in waiting
        )

    def answer(self) -> tuple[Trace, dict[str, Any]]:
        """The trace of the first search by likeness, and the fields to replace in its reply."""
        request, walk, tests = self._request, self._walk, self._checklist.needs_verdicts
        # Without `closest` it is no ranking, but a search for all that pass, which has a total.
        is_counted = tests and (request.facets or not (request.limit and request.closest))
        fields, was_judging = self._counts() if is_counted else {}, self._to_judge > 0
        ahead = request.limit and max(self._to_judge, request.limit - len(self._nearest), 1)
        trace = walk.look_ahead(ahead, facets=None if tests else request.facets)
        is_finished = not request.limit or self._fill()
        budget.current().leave_time_to_reply()
        shown = [] if self._to_judge else self._nearest[: request.limit]
        hits, waiting = self._hits(shown), self._nearest[len(shown) :]
        warnings, cursor = [] if is_finished else [UNFINISHED], None
        if was_judging and not self._to_judge and (tests or self._nearest):
            warnings += [] if self._any_meets_all(hits) else [NOTHING_MEETS]
        if not (is_finished or self._has_pages):
            raise TooCostly(
                "closest: judging took all the time of its one page; ask again to go on"
            )
        if self._has_pages and request.limit and (waiting or not walk.is_over):
            place = walk.place._replace(still_to_judge=self._to_judge, unshown=waiting)
            cursor = write_place(self._question, place)
        page = {"hits": hits, "next_cursor": cursor, "warnings": warnings}
        return trace, fields | page | {"judged": len(self._judging.judged)}
