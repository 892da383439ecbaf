"""One field of a segment's metadata: its distinct values in order, and the rows that hold each."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.metadata.entries import LONG, NULL, Entries
from enfold.engine.metadata.values import Domain, Key, Scalar, key_of
from enfold.index import bitmaps
from enfold.index.jit import frozen
from enfold.schema.arrays import Array, Ragged, offsets_of

BLOCKS = 32  # A wide range is mostly whole blocks, whose bitmaps are kept.
LEAST_BLOCK = 64  # rows
_VALUES_PER_LOOK = 1 << 14  # at the clock


class Bound(NamedTuple):
    operator: str  # gt, gte, lt or lte
    operand: Scalar


def _keys_of(values: Sequence[Scalar]) -> Iterator[Key]:
    for start in range(0, len(values), _VALUES_PER_LOOK):
        budget.current().check_time()
        yield from map(key_of, values[start : start + _VALUES_PER_LOOK])


def _narrowed(span: range, ordered: Sequence[Any], operator: str, operand: Any) -> range:
    """The part of a span of `ordered` that meets one bound."""
    side = bisect_right if operator in ("gt", "lte") else bisect_left
    place = side(ordered, operand, span.start, span.stop)
    return range(place, span.stop) if operator.startswith("g") else range(span.start, place)


def _variants(
    values: list[Scalar], keys: list[Key], rank_of: dict[Key, int], places: Array, rows: Array
) -> dict[int, list[tuple[Scalar, Array]]]:
    """For each key that is spelt in several ways: those in order, each with its rows."""
    variants: dict[int, list[tuple[Scalar, Array]]] = {}
    if len(rank_of) < len(keys):
        spellings, order = Counter(keys), np.argsort(places, kind="stable")
        holders = Ragged(offsets_of(np.bincount(places, minlength=len(keys))), rows[order])
        shared = (place for place, key in enumerate(keys) if spellings[key] > 1)
        for place in sorted(shared, key=lambda place: str(values[place])):
            variants.setdefault(rank_of[keys[place]], []).append(
                (values[place], holders.row(place))
            )
    return variants


class Field:
    def __init__(self, entries: Entries, name: str, size: int) -> None:
        self._size, self._words = size, -(-size // 64)
        rows, codes = entries.of(name)
        self.weight = len(rows) + self._words  # for the cache: roughly, its memory
        self.present = bitmaps.from_rows(rows[codes != NULL], self._words)
        used, places = np.unique(codes[codes >= 0], return_inverse=True)
        values, long_rows = [entries.values[code] for code in used.tolist()], []
        for row in np.unique(rows[codes == LONG]).tolist():
            budget.current().check_time()
            for text in entries.long_texts(name, row):
                budget.current().take(2 * len(text), f"{name} holds too much text to search by it")
                values.append(text)
                long_rows.append(row)
        places = np.append(places, np.arange(len(used), len(values)))
        self._index(values, places, np.append(rows[codes >= 0], np.array(long_rows, np.int32)))

    def _index(self, values: list[Scalar], places: Array, rows: Array) -> None:
        """Row `rows[i]` holds `values[places[i]]`. Several values may have one key."""
        keys = list(_keys_of(values))
        first_with = dict(zip(reversed(keys), reversed(values), strict=True))
        self.keys = sorted(first_with)
        self.values = [first_with[key] for key in self.keys]  # as they were stored
        rank_of = {key: rank for rank, key in enumerate(self.keys)}
        ranks = np.array([rank_of[key] for key in keys], np.int64)[places]
        self._variants = _variants(values, keys, rank_of, places, rows)
        pairs = np.unique(ranks << 32 | rows)
        counts = np.bincount(pairs >> 32, minlength=len(self.keys))
        self._holders = Ragged(offsets_of(counts), (pairs & 0xFFFFFFFF).astype(np.int32))
        # A time also compares as a text with any bound that is no time, such as "2024-03".
        is_time = np.array([key.domain == Domain.TIME for key in keys], np.bool_)[places]
        order = sorted(np.unique(places[is_time]).tolist(), key=values.__getitem__)
        self._time_texts = [values[place] for place in order]
        text_rank = np.zeros(len(values), np.int64)
        text_rank[order] = np.arange(len(order))
        self._times = (text_rank[places[is_time]], ranks[is_time], rows[is_time])

    def spelling(self, rank: int, has_any: Callable[[Array], bool]) -> Scalar:
        """The least that the key has in some sets, so that it does not depend on the segments.

        `has_any` says whether one of those sets is among the rows that it is given.
        """
        variants = self._variants.get(rank, ())
        value = next((value for value, rows in variants if has_any(rows)), self.values[rank])
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
        return int(value) if is_whole else value

    def _span_of(self, domain: Domain) -> range:
        return range(*(bisect_left(self.keys, (start,)) for start in (domain, domain + 1)))

    @cached_property
    def _blocks(self) -> Array:
        rows = self._holders.values
        pieces = (rows[at * self._block : (at + 1) * self._block] for at in range(BLOCKS))
        return np.stack([bitmaps.from_rows(piece, self._words) for piece in pieces])

    @property
    def _block(self) -> int:
        return max(LEAST_BLOCK, self._words // 4, -(-len(self._holders.values) // BLOCKS))

    def _add_holders(self, span: range, bitmap: Array) -> None:
        offsets, rows = self._holders
        start, end, block = int(offsets[span.start]), int(offsets[span.stop]), self._block
        whole = range(-(-start // block), end // block)
        if whole:
            bitmaps.add_bitmaps(self._blocks[whole.start : whole.stop], bitmap)
            bitmaps.add_rows(rows[start : whole.start * block], bitmap)
            start = whole.stop * block
        if start < end:
            bitmaps.add_rows(rows[start:end], bitmap)

    def add_between(self, bounds: Sequence[Bound], bitmap: Array) -> None:
        """Marks the rows that hold one value which meets all the bounds."""
        keys = [key_of(bound.operand) for bound in bounds]
        domains = {key.domain for key in keys}
        if domains <= {Domain.TIME, Domain.TEXT}:
            texts = [unicodedata.normalize("NFC", str(bound.operand)) for bound in bounds]
            self._add_times(bounds, keys, texts, bitmap)
            keys = [Key(Domain.TEXT, text) for text in texts]
        elif len(domains) > 1:
            return
        span = self._span_of(keys[0].domain)
        for bound, key in zip(bounds, keys, strict=True):
            span = _narrowed(span, self.keys, bound.operator, key)
        self._add_holders(span, bitmap)

    def _add_times(
        self, bounds: Sequence[Bound], keys: list[Key], texts: list[str], bitmap: Array
    ) -> None:
        by_time, by_text = self._span_of(Domain.TIME), range(len(self._time_texts))
        for bound, key, text in zip(bounds, keys, texts, strict=True):
            if key.domain == Domain.TIME:
                by_time = _narrowed(by_time, self.keys, bound.operator, key)
            else:
                by_text = _narrowed(by_text, self._time_texts, bound.operator, text)
        if len(by_text) == len(self._time_texts):
            self._add_holders(by_time, bitmap)
        elif by_text and by_time:
            text_ranks, ranks, rows = self._times
            inside = (text_ranks >= by_text.start) & (text_ranks < by_text.stop)
            inside &= (ranks >= by_time.start) & (ranks < by_time.stop)
            bitmaps.add_rows(rows[inside], bitmap)

    def counts(self, bitmap: Array) -> Array:
        """How many of the bitmap's rows hold each value."""
        return bitmaps.count_each(self._holders.offsets, self._holders.values, bitmap)

    @cached_property
    def least_ranks(self) -> Array:
        """For each row, the place in `keys` of its least value; or their number, if it has none."""
        ranks = np.full(self._size, len(self.keys), np.int32)
        np.minimum.at(ranks, self._holders.values, self._holders.row_of_value.astype(np.int32))
        return frozen(ranks)

    @cached_property
    def greatest_ranks(self) -> Array:
        """The same for its greatest value, counting from the end of `keys`."""
        ranks = np.full(self._size, len(self.keys), np.int32)
        from_end = len(self.keys) - 1 - self._holders.row_of_value
        np.minimum.at(ranks, self._holders.values, from_end.astype(np.int32))
        return frozen(ranks)
