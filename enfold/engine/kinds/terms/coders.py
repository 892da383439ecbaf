"""The table encoders, joined to a vocabulary."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.terms.query import TermQuery
from enfold.engine.storage.transaction import Weights
from enfold.engine.vocabulary import Vocabulary, appended
from enfold.index.dense.lists import Lists
from enfold.index.layout import Layout
from enfold.index.pointers import Pinned
from enfold.index.pooling import pool
from enfold.index.search import structs
from enfold.index.sparse.columns import Columns
from enfold.model.encoders import dense
from enfold.model.encoders.dense_table import DenseTableEncoder
from enfold.model.encoders.table import TableEncoder
from enfold.schema.arrays import SATURATED, Array, Ceiling, Codes, Floor, Ragged, offsets_of
from enfold.schema.base import each
from enfold.schema.collections import Settings

DEFAULT_WIDTH = 1024  # at first; training widens the codes of a large collection
TOKEN_FAN = 4  # coordinates that a rare token lights
_NUMBERS_PER_PAIR = 8  # of a dense row, that take the memory of one pair of elements

Table = TypeVar("Table", TableEncoder, DenseTableEncoder)


class _TableCoder(ABC, Generic[Table]):
    gains_from_gpu: ClassVar[bool] = False

    def __init__(self, encoder: Table, vocabulary: Vocabulary) -> None:
        self.encoder: Table = encoder
        self._vocabulary = vocabulary
        self._rows, self._known = encoder.table, len(encoder.table)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.encoder, self._vocabulary)

    def _table(self) -> Array:
        """The encoder's table, extended to the terms that were stored since it was trained."""
        if self._known < len(self._vocabulary.keys):
            with self._lock:
                if new := self._vocabulary.keys[self._known :]:
                    self._rows = appended(self._rows, self._known, self.encoder.hashed(new))
                    self._known += len(new)
        return self._rows

    @abstractmethod
    def _pool(self, sets: Ragged, table: Array) -> Codes: ...

    def encode(self, sets: Ragged) -> Codes:
        return self._pool(sets, self._table())

    def sketch(self, sets: Ragged) -> None:
        return None

    def embed(self, sets: Sequence[Any], settings: Settings) -> Codes:
        cleaned = [
            each(elements, self._vocabulary.key_of, f"sets[{row}]")
            for row, elements in enumerate(sets)
        ]
        place_of: dict[str, int] = {}
        places = [
            [place_of.setdefault(key, len(place_of)) for key in keys]
            for keys in (cleaned if settings.multiset else map(set, cleaned))
        ]
        lit = self.encoder.hashed(list(place_of))
        terms = np.array([self._vocabulary.term_of.get(key, -1) for key in place_of], np.int64)
        seen = (terms >= 0) & (terms < len(self.encoder.table))
        lit[seen] = self.encoder.table[terms[seen]]
        flat = np.array([place for of_set in places for place in of_set], np.int32)
        return self._pool(Ragged(offsets_of(list(map(len, places))), flat), lit)


class TermCoder(_TableCoder[TableEncoder]):
    layout: ClassVar[type[Layout]] = Columns

    def _pool(self, sets: Ragged, table: Array) -> Codes:
        return pool(sets, table, self.encoder.width, self.encoder.summed)

    def table(self) -> Pinned:
        encoder, rows = self.encoder, self._table()
        counted, slack = encoder.near_miss_coordinates
        shape = {"fan": encoder.fan, "owners": encoder.owners, "width": encoder.width}
        limits = {
            "countable": SATURATED if encoder.summed else 1,
            "counted": counted,
            "slack": slack,
        }
        return Pinned(structs.Table, {"rows": np.ascontiguousarray(rows)} | shape | limits)

    def floor(self, query: TermQuery, whole: bool) -> Floor:
        offsets = query.offsets[: query.size + 1]
        return self.encoder.floor(offsets, self._table()[query.links.terms[: offsets[-1]]])

    def ceiling(self, query: TermQuery) -> Ceiling:
        lit = self._table()[query.links.terms]
        once = query.offsets[query.size] if query.question.rules.one_to_one else 0
        return self.encoder.ceiling(lit[:once], lit[once:])


class DenseTermCoder(_TableCoder[DenseTableEncoder]):
    layout: ClassVar[type[Layout]] = Lists

    def _pool(self, sets: Ragged, table: Array) -> Codes:
        return dense.pooled(sets, table.__getitem__, self.encoder.width, self.encoder.summed)

    def table(self) -> None:
        return None

    def _rows_of(self, terms: Array) -> Array:
        pairs = len(terms) * self.encoder.width // _NUMBERS_PER_PAIR
        budget.current().check_pairs(pairs, 8 * _NUMBERS_PER_PAIR)
        return self._table().take(terms, axis=0)

    def floor(self, query: TermQuery, whole: bool) -> Floor:
        offsets, rules = query.offsets[: query.size + 1], query.question.rules
        apart = bool(rules.one_to_one) or (query.equals is not None and not rules.multiset)
        rows = self._rows_of(query.links.terms[: offsets[-1]])
        return self.encoder.floor(offsets, rows, whole and apart)

    def ceiling(self, query: TermQuery) -> Ceiling:
        terms, rules = query.links.terms, query.question.rules
        once = query.offsets[query.size] if rules.one_to_one else 0
        if not rules.multiset:  # No stored set holds a term twice.
            once = len(terms := np.unique(terms))
        rows = self._rows_of(terms)
        return self.encoder.ceiling(rows[:once], rows[once:])


def untrained_table(settings: Settings, width: int, fan: int) -> TableEncoder | DenseTableEncoder:
    """`width` and `fan` are those of a sparse table."""
    choice = settings.encoder
    if choice.is_dense:
        return DenseTableEncoder.projection(choice.width or dense.DENSE_WIDTH, choice.summed)
    return TableEncoder.untrained(choice.width or width, fan, bool(settings.multiset))


def term_coder(weights: Weights, vocabulary: Vocabulary) -> TermCoder | DenseTermCoder:
    if weights.family == DenseTableEncoder.family:
        return DenseTermCoder(DenseTableEncoder.from_arrays(weights.arrays), vocabulary)
    return TermCoder(TableEncoder.from_arrays(weights.arrays), vocabulary)
