"""Reviewing a collection's documents, and correcting their verdicts."""

from collections.abc import Sequence
from contextlib import nullcontext

from enfold.engine import budget, forks
from enfold.engine.collection.reads import Reads
from enfold.engine.kinds.documents.passages import Passages
from enfold.engine.parallel import Mapper
from enfold.engine.storage.transaction import Head
from enfold.engine.storage.verdict_rows import CorrectionRow
from enfold.engine.swaps import across_swaps
from enfold.engine.verdicts.documents import fetched, text_digest
from enfold.engine.verdicts.judging import Judging, Point
from enfold.engine.verdicts.review import review
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput, NotFound
from enfold.schema.verdicts import (
    CorrectedPoint,
    Correction,
    PointVerdict,
    ReviewReply,
    ReviewRequest,
    StoredCorrection,
)


def _check_kind(head: Head) -> None:
    if head.settings.kind != "document":
        raise InvalidInput(
            f"collection: {head.name} holds {head.settings.holds}, and only documents have verdicts"
        )


class Reviews(Reads):
    @across_swaps
    def review(self, request: ReviewRequest, workers: Mapper | None = None) -> ReviewReply:
        """`workers` judge the whole page together, and take the time that they need."""
        _check_kind((snapshot := self.snapshot()).head)
        with forks.busy, nullcontext() if workers else budget.limited(self._config.search_seconds):
            return review(
                request, Judging(snapshot, snapshot.head.settings, self._verdicts, workers)
            )

    @across_swaps
    def review_one(self, id: str, points: Sequence[str]) -> tuple[str, list[PointVerdict]]:
        """A document's text, and its verdicts, whose evidence lies in that text."""
        with self._store.read() as transaction:
            _check_kind(head := self.follower.head(transaction))
            seqs = transaction.seqs_of(head, [id])
        if not (documents := fetched(seqs, snapshot := self.snapshot())):
            raise self._no_such_set(id)
        judging, [document] = Judging(snapshot, snapshot.head.settings, self._verdicts), documents
        with forks.busy, budget.limited(self._config.search_seconds):
            judging.check(points)
            judging.fill(documents, [Point(point) for point in points])
            verdicts = [PointVerdict(**judging.shown(document, point)) for point in points]
        return document.passages.text, verdicts

    @across_swaps
    def set_verdict(self, correction: Correction) -> StoredCorrection:
        id, point = correction.id, correction.point
        with self.follower.write() as (transaction, head):
            _check_kind(head)
            if not (rows := transaction.get_sets(head, [id])):
                raise self._no_such_set(id)
            digest = text_digest(Passages.read(rows[id].spellings).text)
            transaction.corrections(head).put(CorrectionRow(id, point, correction.verdict, digest))
        return StoredCorrection(id=id, point=point, verdict=correction.verdict)

    @across_swaps
    def delete_verdict(self, corrected: CorrectedPoint) -> None:
        id, point = corrected.id, corrected.point
        with self.follower.write() as (transaction, head):
            _check_kind(head)
            if not transaction.get_sets(head, [id]):
                raise self._no_such_set(id)
            if not transaction.corrections(head).delete(id, point):
                raise NotFound(f"point: {shown(id)} has no correction for {shown(point)}")

    def corrections(self) -> list[CorrectionRow]:
        with self._store.read() as transaction:
            return transaction.corrections(self.follower.head(transaction)).all()
