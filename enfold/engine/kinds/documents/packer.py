"""Turning a batch of documents into rows."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from enfold.engine.kinds.documents.embedding import Revision
from enfold.engine.kinds.documents.passages import (
    EmbeddedDocument,
    as_stored,
    checked_text,
    rounded,
)
from enfold.engine.kinds.vectors.packer import VectorPacker, stored_dtype
from enfold.engine.progress import Progress
from enfold.engine.protocols import Encoder, Packed, Where
from enfold.schema.arrays import Ragged
from enfold.schema.collections import Settings

Embed = Callable[[Sequence[str | Revision], Callable[[int, int], None]], list[EmbeddedDocument]]


class DocumentPacker(VectorPacker):
    field: ClassVar[str] = "text"

    def __init__(
        self, settings: Settings, start: Callable[[Settings], Encoder], embed: Embed
    ) -> None:
        # Two passages may have one vector, and each still has its own place in the text.
        super().__init__(settings.model_copy(update={"multiset": True}), start)
        self._embed = embed
        self._given: list[str | Revision | EmbeddedDocument] = []
        self._spellings: Sequence[str] = ()

    def add(self, elements: Any) -> None:
        """Takes a text, a `Revision`, or an `EmbeddedDocument`."""
        try:
            if type(elements) is Revision:
                checked_text(elements.text)
            is_cut = type(elements) in (Revision, EmbeddedDocument)
            self._given.append(elements if is_cut else checked_text(elements))
        except ValueError as error:
            raise ValueError(f"text: {error}") from None

    def fill(self, sets: Ragged, spellings: Sequence[str]) -> None:
        """The vectors of each document, and its passages as they are written."""
        self._filled = Ragged(sets.offsets, rounded(sets.values, stored_dtype(self._settings)))
        self._dim, self._spellings = sets.values.shape[1], spellings

    def prepare(self, where: Where, progress: Progress) -> Packed | None:
        given, self._given = self._given, []
        if given:
            texts = [one for one in given if not isinstance(one, EmbeddedDocument)]
            embedded = iter(self._embed(texts, lambda *state: progress("Embedding", *state)))
            documents = [
                one if isinstance(one, EmbeddedDocument) else next(embedded) for one in given
            ]
            self.fill(*as_stored(documents))
        return super().prepare(where, progress)

    def _packed(self) -> Packed:
        return Packed(super()._packed().elements, dict(enumerate(self._spellings)))
