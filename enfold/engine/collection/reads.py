"""Reading a collection's settings, sets and codes. Searches go through the database."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from enfold.engine import access, replies
from enfold.engine.collection.core import OpenCollection
from enfold.engine.comparing import compare
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.kinds.documents.passages import Passages
from enfold.engine.kinds.terms.text_model import ModelIdentity
from enfold.engine.overlap import embed_overlap
from enfold.engine.protocols import Kind, weights_of
from enfold.engine.search.reply.cursors import Cursor, read_cursor, write_cursor
from enfold.engine.search.views import view_of
from enfold.engine.segments.segment import Record
from enfold.engine.swaps import across_swaps
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.collections import DEFAULT_JUDGE_MODEL, CollectionInfo, ElementList
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.errors import InvalidInput, NotFound
from enfold.schema.filters import both
from enfold.schema.lexicons import Lexicon
from enfold.schema.overlap import OverlapReply, OverlapRequest
from enfold.schema.sets import ElementsRequest, EmbedReply, ListRequest, SetPage, StoredSet

MAX_EMBEDDED_NUMBERS = 1 << 24


class Reads(OpenCollection):
    @across_swaps
    def describe(self) -> CollectionInfo:
        snapshot = self.snapshot()
        state = {"name": self.name, "count": snapshot.count, "encoder": snapshot.encoder}
        if recorded := snapshot.head.model_digest:
            state["text_commit"] = ModelIdentity.read(recorded).commit
        if isinstance(snapshot.kind, DocumentKind):
            state["judge_model"] = snapshot.head.settings.judge_model or DEFAULT_JUDGE_MODEL
        return CollectionInfo.model_validate(snapshot.head.settings.model_dump() | state)

    def lexicon(self) -> Lexicon:
        return Lexicon.model_construct(concepts=list(self.snapshot().lexicon.concepts))

    def _no_such_set(self, id: str) -> NotFound:
        return NotFound(f"id: {self.name} has no set {shown(id)}")

    @staticmethod
    def _stored(kind: Kind, record: Record, elements: Array) -> StoredSet:
        id, metadata, spellings = record
        replies.make_room(1)
        shown_elements = replies.elements_of(kind, elements, spellings)
        fields = replies.metadata_of(metadata or "{}")
        text = Passages.read(spellings).text if isinstance(kind, DocumentKind) else None
        replies.make_room(0, characters=len(text or ""))
        return StoredSet(id=id, elements=shown_elements, metadata=fields, text=text)

    @across_swaps
    def get(self, id: str) -> StoredSet:
        with self._store.read() as transaction:
            head = self.follower.head(transaction)
            if not (rows := transaction.get_sets(head, [id])):
                raise self._no_such_set(id)
            kind = self.follower.kind_at(transaction, head)
        _, metadata, spellings, packed = rows[id]
        elements = kind.unpack([packed], head.settings).values
        return self._stored(kind, Record(id, metadata or "", spellings or ""), elements)

    @across_swaps
    def list_sets(self, request: ListRequest) -> SetPage:
        snapshot = self.snapshot()
        question = repr((snapshot.head.uid, "sets"))
        after = 0 if request.cursor is None else read_cursor(request.cursor, question).seq
        found = snapshot.sets_after(after, request.limit + 1)
        page = found[: request.limit]
        sets = [self._stored(snapshot.kind, record, elements) for _, record, elements in page]
        if len(found) == len(page):
            return SetPage(sets=sets, next_cursor=None)
        last = Cursor(missing=0, matched=0, distance=0, seq=page[-1].seq, anchor=[])
        return SetPage(sets=sets, next_cursor=write_cursor(question, tuple(last)).decode())

    @across_swaps
    def compare(self, request: CompareRequest) -> Comparison:
        return compare(request, self.snapshot())

    def list_elements(self, request: ElementsRequest) -> ElementList:
        snapshot = view_of(self.whole_snapshot(), both(access.current().filter, request.filter))
        try:
            return ElementList(
                elements=snapshot.kind.like(request.like, request.limit, snapshot.frequencies)
            )
        except InvalidInput:
            raise
        except ValueError as error:
            raise InvalidInput(f"like: {error}") from None

    @across_swaps
    def embed(self, sets: Sequence[Any]) -> EmbedReply:
        snapshot = self.snapshot()
        if snapshot.filter and snapshot.trained:  # Trained weights tell what hidden sets hold.
            weights = weights_of(snapshot.kind.start(snapshot.head.settings)[0], trained=False)
            head, coder = snapshot.head._replace(encoder_version=1), snapshot.kind.coder(weights)
            snapshot = replace(snapshot, head=head, coder=coder, trained=False)
        if len(sets) > (most := MAX_EMBEDDED_NUMBERS // snapshot.coder.encoder.width):
            raise InvalidInput(f"sets: at this width, embed at most {most:,} at a time")
        if isinstance(kind := snapshot.kind, DocumentKind):
            sets = [kind.passage_vectors(texts, f"sets[{row}]") for row, texts in enumerate(sets)]
        codes = snapshot.coder.embed(sets, snapshot.head.settings).dense() if sets else ()
        embeddings = [code.tolist() for code in codes]
        return EmbedReply.model_construct(embeddings=embeddings, encoder=snapshot.encoder)

    @across_swaps
    def embed_overlap(self, request: OverlapRequest) -> OverlapReply:
        snapshot = self.snapshot()
        return embed_overlap(request, snapshot.head, snapshot.kind)
