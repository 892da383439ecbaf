"""Vectors: elements that match within a distance, or above a cosine."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from enfold.engine.kinds.vectors.coders import CellCoder, HatCoder, NetworkCoder
from enfold.engine.kinds.vectors.packer import VectorPacker, stored_dtype
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.protocols import Encoder, Question
from enfold.engine.storage.transaction import Weights
from enfold.engine.vocabulary import Vocabulary
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.dense import DENSE_WIDTH
from enfold.model.encoders.fixed_point import NetworkEncoder
from enfold.model.encoders.hats import HatEncoder
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.collections import Settings, StoredElement
from enfold.schema.errors import InvalidInput

MOST_DIMENSIONS_FOR_HATS = 8  # above it, every point is about as far from every centre
UNTRAINED_WIDTH = 256


class VectorKind:
    has_distances: ClassVar[bool] = True
    spellings: Sequence[str] = ()

    def __init__(self, settings: Settings, device: str) -> None:
        self._cosine, self._device = settings.metric == "cosine", device
        self.vocabulary = Vocabulary(ignore_case=False)

    @staticmethod
    def _untrained(settings: Settings) -> Encoder:
        rng = np.random.default_rng(0)
        dim = settings.dim or 0  # With no dim yet, only empty sets can have been stored.
        choice, scale = settings.encoder, max(1.0, 10 * (settings.max_distance or 0))
        if choice.is_dense:
            width, hats = choice.width or DENSE_WIDTH, choice.name != "relu"
            return NetworkEncoder.untrained(dim, width, scale, hats, choice.summed)
        if dim > MOST_DIMENSIONS_FOR_HATS:
            centres = rng.standard_normal((settings.encoder.width or UNTRAINED_WIDTH, dim))
            return CellEncoder(centres / np.linalg.norm(centres, axis=1, keepdims=True))
        width = settings.encoder.width or UNTRAINED_WIDTH
        return HatEncoder(rng.uniform(-scale, scale, (width, dim)), np.full(width, scale))

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        return self._untrained(settings), None

    def coder(self, weights: Weights) -> HatCoder | CellCoder | NetworkCoder:
        if weights.family == NetworkEncoder.family:
            network = NetworkEncoder.from_arrays(weights.arrays)
            return NetworkCoder(network, self._cosine, self._device)
        if weights.family == CellEncoder.family:
            return CellCoder(CellEncoder.from_arrays(weights.arrays), self._cosine, self._device)
        return HatCoder(HatEncoder.from_arrays(weights.arrays), self._cosine, self._device)

    def packer(self, settings: Settings) -> VectorPacker:
        return VectorPacker(settings, self._untrained)

    def unpack(self, packed: Sequence[bytes], settings: Settings) -> Ragged:
        numbers = np.frombuffer(b"".join(packed), stored_dtype(settings))
        dim = settings.dim or 1
        offsets = offsets_of(list(map(len, packed))) // (dim * numbers.itemsize)
        return Ragged(offsets, numbers.reshape(-1, dim))

    def show(self, elements: Array, spellings: str) -> list[Any]:
        shown: list[Any] = elements.tolist()
        return shown

    def query(self, question: Question, frequencies: Array) -> VectorQuery:
        return VectorQuery.read(question)

    def queries(self, questions: Sequence[Question], frequencies: Array) -> list[VectorQuery]:
        return list(map(VectorQuery.read, questions))

    def like(self, text: str, limit: int, frequencies: Array) -> list[StoredElement]:
        raise InvalidInput("collection: it holds vectors, which have no names to list")
