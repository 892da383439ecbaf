"""Documents: sets of vectors under cosine, which come from a text and lead back to it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from enfold.engine.kinds.choices import has_choices, read_wanted
from enfold.engine.kinds.documents.embedding import Revision, embed_documents
from enfold.engine.kinds.documents.packer import DocumentPacker
from enfold.engine.kinds.documents.passages import EmbeddedDocument, Passages, as_stored
from enfold.engine.kinds.documents.query import DocumentQuery, points_of
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.kinds.vectors.kind import VectorKind
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.protocols import Encoder, Question
from enfold.engine.vocabulary import RefusedKey
from enfold.schema.arrays import Array, Ragged
from enfold.schema.base import clean_token, each
from enfold.schema.collections import Settings, StoredElement
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest


def _has_own_threshold(elements: Sequence[Any]) -> bool:
    """A required point's threshold does not count, since it only narrows a ranking."""
    if has_choices(elements):
        wanted = read_wanted(elements, "elements", refused="weight")
        elements = [value for one in wanted if not one.required for value in one.values]
    return any(type(one) is dict and one.get("min_similarity") is not None for one in elements)


class DocumentKind(VectorKind):
    vocabulary: TextVocabulary

    def __init__(self, settings: Settings, model_digest: str | None, device: str) -> None:
        super().__init__(settings, device)
        self._model, self._settings = TextModel.of(settings, model_digest, device), settings
        self.vocabulary = TextVocabulary(False, self._model)  # It only caches the points' vectors.

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        with self._model.loaded() as embedder:
            if settings.dim not in (None, embedder.dim):
                raise InvalidInput(f"dim: the text model gives {embedder.dim}; leave it out")
        return self._untrained(settings), self._model.identify()

    def _vectors(self, texts: list[str]) -> list[Array]:
        return [meaning.vector for meaning in self.vocabulary.meanings(texts)]

    def passage_vectors(self, passages: Any, field: str) -> list[Array]:
        try:
            return self._vectors(each(passages, clean_token, field))
        except RefusedKey as error:
            raise InvalidInput(f"{field}: one {error}") from None

    def _embed(
        self, texts: Sequence[str | Revision], advance: Callable[[int, int], None] | None = None
    ) -> list[EmbeddedDocument]:
        return embed_documents(self._model, self._settings, texts, advance) if texts else []

    def packer(self, settings: Settings) -> DocumentPacker:
        return DocumentPacker(settings, self._untrained, self._embed)

    def show(self, elements: Array, spellings: str) -> list[Any]:
        return list(map(Passages.read(spellings).at, range(len(elements))))

    def query(self, question: Question, frequencies: Array) -> DocumentQuery:
        return DocumentQuery.embedded(question, self._vectors)

    def queries(self, questions: Sequence[Question], frequencies: Array) -> list[VectorQuery]:
        values = (point.value for question in questions for point in points_of(question))
        with suppress(RefusedKey):  # Its own query says where it is.
            self._vectors([value for value in values if isinstance(value, str)])
        return [self.query(question, frequencies) for question in questions]

    def like(self, text: str, limit: int, frequencies: Array) -> list[StoredElement]:
        raise InvalidInput("collection: it holds documents, which share no elements; search it")

    def completed(self, request: SearchRequest, rules: Settings) -> SearchRequest:
        """With what the request implies spelt out."""
        ranks = rules.min_similarity is None and not _has_own_threshold(request.elements)
        if ranks and not request.verify:
            raise InvalidInput("verify: a ranking needs it; leave it true, or give min_similarity")
        return request.model_copy(
            update={"closest": request.closest or ranks, "explain": request.verify}
        )

    def embedded(self, given: Sequence[Sequence[str]], dim: int | None) -> tuple[Ragged, list[str]]:
        """What `Packer.fill` takes. Each set is its text, and then its dumped passages, if any."""
        settings = self._settings.model_copy(update={"dim": dim})
        held = [
            EmbeddedDocument.restored(one[0], one[1], settings) if dim and one[1:] else None
            for one in given
        ]
        new = iter(self._embed([one[0] for one, old in zip(given, held, strict=True) if not old]))
        return as_stored([document or next(new) for document in held])
