"""From texts to documents. A long text goes through the model in pieces."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.documents.passages import EmbeddedDocument, Passages, rounded
from enfold.engine.kinds.documents.splitting import Passage, Span, units_of
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.engine.kinds.vectors.packer import stored_dtype
from enfold.schema.arrays import Array
from enfold.schema.collections import Settings

PASSAGES_AT_ONCE = 4096  # that are held as the model gives them
_COPIES = 6  # of a stored vector, at most, on its way through SQL into the index
_BYTES_BESIDES = 400  # of a passage: its span, as objects and as JSON


class Revision(NamedTuple):
    """An edited text. The sentences that it kept keep their vectors."""

    text: str
    before: EmbeddedDocument


class _Sentence(NamedTuple):
    """All that decides the vectors of a sentence and its phrases."""

    read: str
    phrases: tuple[Span, ...]

    @classmethod
    def of(cls, unit: Passage) -> "_Sentence":
        return cls(unit.read, tuple(unit.phrases))

    @property
    def size(self) -> int:
        return 1 + len(self.phrases)


def _spans(unit: Passage) -> list[Span]:
    start = unit.span.start
    return [unit.span, *(Span(start + part.start, start + part.end) for part in unit.phrases)]


def _stored_sentences(
    before: EmbeddedDocument, units: Iterator[Passage]
) -> Iterator[tuple[_Sentence, Array]]:
    """Of `units`, those that are stored with the same spans. Another release may cut elsewhere."""
    _, starts, ends = before.passages
    place_of = {start: place for place, start in reversed(list(enumerate(starts)))}
    for unit in units:
        first, spans = place_of.get(unit.span.start, len(starts)), _spans(unit)
        held = slice(first, first + len(spans))
        if spans == list(zip(starts[held], ends[held], strict=True)):
            yield _Sentence.of(unit), before.vectors[held]


def _pieces(sentences: Sequence[_Sentence]) -> Iterator[list[_Sentence]]:
    """Each holds sentences of like length, which the model reads with the least padding."""
    piece, size = list[_Sentence](), 0
    for sentence in sorted(sentences, key=lambda sentence: len(sentence.read)):
        piece.append(sentence)
        if (size := size + sentence.size) >= PASSAGES_AT_ONCE:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece


def embed_documents(
    model: TextModel,
    settings: Settings,
    texts: Sequence[str | Revision],
    advance: Callable[[int, int], None] | None = None,
) -> list[EmbeddedDocument]:
    """A sentence that occurs several times is read once. The vectors are rounded as stored."""
    spent, dtype, split = budget.current(), np.dtype(stored_dtype(settings)), settings.split
    assert split is not None
    with model.loaded() as embedder:
        bytes_each = _COPIES * dtype.itemsize * embedder.dim + _BYTES_BESIDES
        cut, rows_of, count = list[Passages](), defaultdict[_Sentence, list[int]](list), 0
        for given in texts:
            passages = Passages(given if isinstance(given, str) else given.text, [], [])
            cut.append(passages)
            for unit in units_of(passages.text, split, embedder.reads_whole):
                rows_of[_Sentence.of(unit)].append(count)
                for start, end in _spans(unit):
                    passages.starts.append(start)
                    passages.ends.append(end)
                count += 1 + len(unit.phrases)
                spent.check_time()
                spent.check_room(bytes_each * count, "send less text at a time")
        vectors = np.empty((count, embedder.dim), dtype)

        def put(sentence: _Sentence, found: Array) -> None:
            for row in rows_of.pop(sentence, ()):
                vectors[row : row + sentence.size] = found

        for _, before in (given for given in texts if isinstance(given, Revision)):
            units = units_of(before.passages.text, split, embedder.reads_whole)
            for sentence, stored in _stored_sentences(before, units):
                put(sentence, stored)
        total = len(rows_of)

        def report(done: int) -> None:
            spent.check_time()
            if advance:
                advance(total - len(rows_of) + done, total)

        for piece in _pieces(list(rows_of)):
            read, phrases = zip(*piece, strict=True)
            embedded = embedder.embed_with_spans(read, phrases, report)
            for sentence, found in zip(piece, embedded, strict=True):
                put(sentence, rounded(found, dtype))
    ends = np.cumsum([len(passages.starts) for passages in cut], dtype=int)
    return list(map(EmbeddedDocument, cut, np.split(vectors, ends)))
