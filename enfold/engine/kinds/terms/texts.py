"""Texts: tokens that also match by meaning and by their words."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.matching.stand_ins import PRODUCTS_AT_ONCE, StandIns
from enfold.engine.protocols import Encoder
from enfold.index import neighbours
from enfold.index.geometry import cosines
from enfold.schema.arrays import Array
from enfold.schema.collections import Settings

TYPO_LIKENESS = 80  # out of 100


class TextKind(TokenKind):
    fan: ClassVar[int] = 1
    threshold_rule: ClassVar[str | None] = "min_similarity"
    has_distances: ClassVar[bool] = True
    vocabulary: TextVocabulary

    def __init__(
        self,
        settings: Settings,
        model_digest: str | None,
        device: str,
        vocabulary: TextVocabulary | None = None,
    ) -> None:
        self.model = TextModel.of(settings, model_digest, device)
        vocabulary = vocabulary or TextVocabulary(bool(settings.ignore_case), self.model)
        super().__init__(settings, vocabulary)
        self._stand_ins = StandIns(vocabulary, vocabulary)

    def __reduce__(self) -> tuple[Any, ...]:
        return TextKind, (self._settings, self.model.digest, self.model.device, self.vocabulary)

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        return super().start(settings)[0], self.model.identify()

    def _most_similar(self, asked: Array, count: int, known: int) -> Iterable[Array]:
        vectors = self.vocabulary.vectors
        if not self._visible:
            return list(neighbours.most_similar(asked, vectors[:known], count)[1])
        terms = self._visible.terms
        orders = (np.argsort(-cosines(one, vectors, terms), kind="stable") for one in asked)
        return (terms[order[:count]] for order in orders)

    def _resembling(self, keys: Sequence[str], count: int, known: int) -> list[list[int]]:
        """Close spellings come first, since the model does not see through most typos."""
        budget.current().check_may_wait()
        found = [self._spelt.like(key, count, known, TYPO_LIKENESS) for key in keys]
        meanings = self.vocabulary.meanings(keys)
        step = max(1, PRODUCTS_AT_ONCE // max(1, known))
        readable = [at for at, meaning in enumerate(meanings) if meaning.readable and known]
        for start in range(0, len(readable), step):
            budget.current().check_time()
            places = readable[start : start + step]
            asked = np.stack([meanings[at].vector for at in places])
            for at, terms in zip(places, self._most_similar(asked, count, known), strict=True):
                alike = terms[self.vocabulary.readable[terms]].tolist()
                found[at] = list(dict.fromkeys(found[at] + alike))[:count]
        return found

    def _similarities(self, key: str, terms: list[int]) -> Sequence[float | None]:
        [(vector, readable)] = self.vocabulary.meanings([key])
        found = cosines(vector, self.vocabulary.vectors, np.array(terms)).tolist()
        return [
            similarity if readable and self.vocabulary.readable[term] else None
            for term, similarity in zip(terms, found, strict=True)
        ]
