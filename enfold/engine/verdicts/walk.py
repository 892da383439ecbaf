"""Going through the documents in the order of likeness, and judging only as many as are needed."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from enfold.engine import budget
from enfold.engine.search.prepare import Search
from enfold.engine.search.reply.paging import cursor_after, page_start
from enfold.engine.search.run import Trace
from enfold.engine.verdicts.checklist import Checklist
from enfold.engine.verdicts.documents import Document, fetched
from enfold.engine.verdicts.judging import Judging
from enfold.engine.verdicts.likeness import by_likeness, varied
from enfold.engine.verdicts.places import Found, Place
from enfold.index.search.program import HAS_MORE
from enfold.index.search.structs import DISTANCE, MINUS_SCORE, MISSING, SEQ

GROWTH, MOST_AHEAD = 4, 4096  # of the hits of one search by likeness


class _Next(NamedTuple):
    found: Found
    trace: Trace
    hit: int


class Walk:
    """`base` is the search without the conditions that the checklist tests."""

    def __init__(self, base: Search, checklist: Checklist, judging: Judging, place: Place) -> None:
        self._base, self._checklist, self._judging = base, checklist, judging
        self._place = place
        self._last: _Next | None = None  # in place of `place.after`, which is written on demand
        self._ahead, self._has_more, self._size = deque[_Next](), True, 0
        self.documents: dict[int, Document] = {}  # of the hits, if they were read
        self.lacking = Counter[str]()  # how many of the hits miss each element

    @property
    def place(self) -> Place:
        if not self._last:
            return self._place
        _, (snapshot, [search], results, *_), hit = self._last
        return self._place._replace(after=cursor_after(search, results, hit, snapshot).decode())

    @property
    def is_over(self) -> bool:
        return not (self._ahead or self._has_more) and self._place.next_score is None

    def look_ahead(self, count: int, **options: object) -> Trace:
        """One search by likeness, for at least so many documents."""
        self._size, after = max(count, min(GROWTH * self._size, MOST_AHEAD)), self.place.after
        bare = {"explain": False, "include_elements": False, "facets": None}
        search = varied(self._base, limit=self._size, cursor=after, **bare | options)
        if after is not None:
            search.after = page_start(search, self._judging.snapshot)
        trace = by_likeness(search, self._judging.snapshot)
        hits = trace.results.hits[:, [MINUS_SCORE, MISSING, DISTANCE, SEQ]].tolist()
        for hit, (minus_score, missing, distance, seq) in enumerate(hits):
            self._ahead.append(_Next(Found(minus_score, missing, distance, int(seq)), trace, hit))
        self._has_more = bool(trace.results.counts[HAS_MORE])
        return trace

    def _passing(self, found: list[Found], documents: list[Document]) -> Iterator[Found]:
        standings, score = self._checklist.passing(documents, self._judging), self._place.score
        for one in found:
            if not (standing := standings.get(one.seq)):
                continue
            if score is None or standing.score == score:
                self.lacking.update(standing.unmatched)
                missing = len(standing.unmatched) if self._checklist.counts else one.missing
                yield one._replace(minus_score=0.0 - standing.score, missing=missing)
            elif standing.score < score:
                lower = self._place.next_score
                lower = standing.score if lower is None else max(lower, standing.score)
                self._place = self._place._replace(next_score=lower)

    def take(self, count: int, judges: bool) -> list[Found]:
        """Up to `count` more hits, and perhaps none. If it raises, the walk has not moved."""
        budget.current().check_time()
        if not (self._ahead or self._has_more):  # The next round begins.
            self._place = Place(0, [], None, self._place.next_score)
            self._last, self._has_more = None, True
        if not self._ahead:
            self.look_ahead(count)
        checklist, judging = self._checklist, self._judging
        reads = checklist.needs_verdicts or judges
        most = min(count, judging.documents_at_once) if reads else count
        window = list(islice(self._ahead, most))
        found = [one.found for one in window]
        if reads:
            documents = fetched([one.seq for one in found], judging.snapshot)
            if checklist.needs_verdicts:
                found = list(self._passing(found, documents))
            kept = {one.seq for one in found}
            documents = [document for document in documents if document.seq in kept]
            self.documents.update((document.seq, document) for document in documents)
        if judges:
            checklist.judge(documents, judging)
            found = [
                one._replace(distance=one.distance + checklist.penalty(document, judging))
                for one, document in zip(found, documents, strict=True)
            ]
        for _ in window:
            self._last = self._ahead.popleft()
        judging.has_progressed = True
        return found
