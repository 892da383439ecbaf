"""A document as it is stored: its text, where its passages lie, and a vector for each."""

import base64
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic_core import from_json, to_json

from enfold.engine.kinds.vectors.packer import stored_dtype
from enfold.schema.arrays import Array, Ragged
from enfold.schema.base import shown
from enfold.schema.collections import Settings

MAX_CHARACTERS = 2_000_000  # of a document
_GREATEST = 127  # of the coordinates of a vector in int8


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

    def sentences(self) -> Iterator[int]:
        """The places of the whole sentences. The other passages are parts of the one before."""
        reached = 0
        for place, end in enumerate(self.ends):
            if end > reached:
                reached = end
                yield place

    def around(self, place: int) -> int:
        """The place of the sentence that holds this passage, which may be the passage itself."""
        end = self.ends[place]
        return next(at for at in range(place + 1) if self.ends[at] >= end)


def rounded(vectors: Array, dtype: DTypeLike) -> Array:
    """As they are stored, which is what every search compares.

    Only a vector's direction counts, so in int8 each is scaled to use the whole range.
    """
    if vectors.dtype != dtype and np.dtype(dtype) == np.int8:
        vectors = np.rint(vectors * (_GREATEST / np.abs(vectors).max(axis=1, keepdims=True)))
    return vectors.astype(dtype, copy=False)


class EmbeddedDocument(NamedTuple):
    passages: Passages
    vectors: Array  # [passages, dim]: int8, or float32 of unit length

    def dumped(self) -> str:
        """All but the text, in base64: int32 starts, then ends, then the vectors."""
        spans = np.array([self.passages.starts, self.passages.ends], "<i4")
        return base64.b64encode(spans.tobytes() + self.vectors.tobytes()).decode()

    @classmethod
    def restored(cls, text: str, dumped: object, settings: Settings) -> Self:
        """Raises ValueError unless the passages lie in the text and their vectors are whole."""
        dim, dtype = settings.dim or 1, np.dtype(stored_dtype(settings))
        try:
            packed = base64.b64decode(str(dumped), validate=True)
            count = len(packed) // (8 + dim * dtype.itemsize)
            starts, ends = np.frombuffer(packed, "<i4", 2 * count).reshape(2, count)
            vectors = np.frombuffer(packed[8 * count :], dtype).reshape(count, dim)
            if dtype == np.int8:
                is_whole = np.abs(vectors).max(axis=1) == _GREATEST
            else:
                is_whole = abs(np.linalg.norm(vectors.clip(-2, 2), axis=1) - 1) < 1e-3
            is_sound = (starts >= 0) & (starts < ends) & (ends <= len(text))
            if (is_sound & is_whole).all():
                return cls(Passages(text, starts.tolist(), ends.tolist()), vectors)
        except ValueError:
            pass
        raise ValueError("the dump is damaged: these are not the passages of the text")


def as_stored(documents: Sequence[EmbeddedDocument]) -> tuple[Ragged, list[str]]:
    """Their vectors, and their passages in the place of spellings."""
    written = [document.passages.written() for document in documents]
    return Ragged.of([document.vectors for document in documents]), written
