"""Putting a checklist to every document, in the order of insertion."""

from dataclasses import replace

from enfold.engine import replies
from enfold.engine.search.closest import unbounded
from enfold.engine.search.execute import find_anywhere
from enfold.engine.search.prepare import Rank
from enfold.engine.search.reply.cursors import Cursor, read_cursor, write_cursor
from enfold.engine.search.scope import filtered
from enfold.engine.verdicts.documents import fetched
from enfold.engine.verdicts.judging import Judging, Point
from enfold.index.search.program import MATCHED_SETS
from enfold.index.search.structs import SEQ
from enfold.schema.errors import TooCostly
from enfold.schema.verdicts import ReviewReply, ReviewRequest


def review(request: ReviewRequest, judging: Judging) -> ReviewReply:
    snapshot, points = judging.snapshot, list(map(Point, request.points))
    question = repr((snapshot.head.uid, "review", request.filter))
    after = 0 if request.cursor is None else read_cursor(request.cursor, question).seq
    judging.check(request.points)
    search = unbounded(filtered(request.filter, snapshot))
    search = replace(search, limit=request.limit + 1, after=Rank(None, 0, 0, 0, 0, after))
    results, rows = find_anywhere(search, snapshot), []
    seqs = results.hits[:, SEQ].astype(int).tolist()
    page, step = seqs[: request.limit], judging.documents_at_once
    try:
        for start in range(0, len(page), step):
            judging.fill(documents := fetched(page[start : start + step], snapshot), points)
            rows += [
                {
                    "id": document.id,
                    "metadata": replies.metadata_of(document.record.metadata or "{}"),
                    "points": [judging.shown(document, point) for point in request.points],
                }
                for document in documents
            ]
            after, judging.has_progressed = documents[-1].seq, True
    except TooCostly as error:
        judging.end_page(error)
    last = Cursor(missing=0, matched=0, distance=0, seq=after, anchor=[])
    cursor = write_cursor(question, tuple(last)).decode() if len(rows) < len(seqs) else None
    total = results.counts[MATCHED_SETS]
    return ReviewReply.model_validate({"rows": rows, "total": total, "next_cursor": cursor})
