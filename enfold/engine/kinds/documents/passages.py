"""A document as it is stored: its text, where its passages lie, and a vector for each."""

import base64
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic_core import from_json, to_json

from enfold.engine import budget
from enfold.engine.kinds.documents.splitting import Passage, Span, units_of
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.schema.arrays import Array, Ragged
from enfold.schema.base import shown
from enfold.schema.collections import Split

MAX_CHARACTERS = 2_000_000  # of a document
_COPIES = 4  # of a vector, at most, between the model and the index


def checked_text(text: object) -> str:
    """Nothing is tidied, so that a caller's offsets and the stored ones agree."""
    if not isinstance(text, str):
        raise ValueError(f"must be a string, not {shown(text)}")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"must be at most {MAX_CHARACTERS:,} characters long; store its parts")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("is not valid Unicode: it holds half a surrogate pair") from None
    return str(text)


class Passages(NamedTuple):
    """What a document keeps where other sets keep spellings. A sentence precedes its parts."""

    text: str
    starts: list[int]
    ends: list[int]

    @classmethod
    def read(cls, spellings: str) -> Self:
        return cls(*from_json(spellings))

    def written(self) -> str:
        return to_json(tuple(self)).decode()

    def at(self, place: int) -> str:
        return self.text[self.starts[place] : self.ends[place]]

    def around(self, place: int) -> int:
        """The place of the sentence that holds this passage, which may be the passage itself."""
        end = self.ends[place]
        return next(at for at in range(place + 1) if self.ends[at] >= end)


class Document(NamedTuple):
    passages: Passages
    vectors: Array  # float32 [passages, dim], of unit length

    def dumped(self) -> str:
        """All but the text, in base64: int32 starts, then ends, then the vectors."""
        spans = np.array([self.passages.starts, self.passages.ends], "<i4")
        return base64.b64encode(spans.tobytes() + self.vectors.astype("<f4").tobytes()).decode()

    @classmethod
    def restored(cls, text: str, dumped: object, dim: int) -> Self:
        """Raises ValueError unless the passages lie in the text and their vectors are whole."""
        try:
            numbers = np.frombuffer(base64.b64decode(str(dumped), validate=True), "<i4")
            count = len(numbers) // (2 + dim)
            starts, ends = numbers[: 2 * count].reshape(2, count)
            vectors = numbers[2 * count :].view("<f4").reshape(count, dim)
            lengths = np.linalg.norm(vectors.clip(-2, 2), axis=1)
            is_sound = (starts >= 0) & (starts < ends) & (ends <= len(text))
            if (is_sound & (abs(lengths - 1) < 1e-3)).all():
                return cls(Passages(text, starts.tolist(), ends.tolist()), vectors)
        except ValueError:
            pass
        raise ValueError("the dump is damaged: these are not the passages of the text")


def as_stored(documents: Sequence[Document]) -> tuple[Ragged, list[str]]:
    """Their vectors, and their passages in the place of spellings."""
    written = [document.passages.written() for document in documents]
    return Ragged.of([document.vectors for document in documents]), written


def _spans(unit: Passage) -> list[Span]:
    start = unit.span.start
    return [unit.span, *(Span(start + part.start, start + part.end) for part in unit.phrases)]


def embed_documents(
    model: TextModel,
    split: Split,
    texts: Sequence[str],
    advance: Callable[[int, int], None] | None = None,
) -> list[Document]:
    """A sentence that several of the texts have is read once."""
    spent = budget.current()
    with model.loaded() as embedder:
        documents, phrases = [], dict[str, list[Span]]()
        for text in texts:
            spent.check_time()
            documents.append(units := list(units_of(text, split, embedder.reads_whole)))
            phrases.update((unit.read, unit.phrases) for unit in units)
            count = sum(1 + len(unit.phrases) for unit in units)
            spent.take(_COPIES * 4 * embedder.dim * count, "insert less text at a time")

        def report(done: int) -> None:
            spent.check_time()
            if advance:
                advance(done, len(phrases))

        vectors = embedder.embed_with_spans(list(phrases), list(phrases.values()), report)
    vectors_of, none = dict(zip(phrases, vectors, strict=True)), np.zeros((0, embedder.dim), "<f4")
    embedded = []
    for text, units in zip(texts, documents, strict=True):
        spans = [span for unit in units for span in _spans(unit)]
        passages = Passages(text, [span.start for span in spans], [span.end for span in spans])
        stacked = np.concatenate([none, *(vectors_of[unit.read] for unit in units)])
        embedded.append(Document(passages, stacked))
    return embedded
