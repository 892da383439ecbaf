"""One field of a segment's metadata: its distinct values in order, and the rows that hold each."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.metadata.entries import LONG, NULL, Entries
from enfold.engine.metadata.values import Domain, Key, Scalar, key_of, sort_key
from enfold.index import bitmaps
from enfold.index.pointers import Pinned
from enfold.index.search import structs
from enfold.index.search.program import Filter, pinned_numbers
from enfold.schema.arrays import Array, Ragged, offsets_of

_VALUES_PER_LOOK = 1 << 14  # at the clock


class Bound(NamedTuple):
    operator: str  # gt, gte, lt or lte
    operand: Scalar


def _checking_time(convert: Callable[[Any], Any], values: Sequence[Any]) -> Iterator[Any]:
    for start in range(0, len(values), _VALUES_PER_LOOK):
        budget.current().check_time()
        yield from map(convert, values[start : start + _VALUES_PER_LOOK])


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
        self._orders: dict[bool, Order] = {}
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
        starts = [bisect_left(self.keys, (domain,)) for domain in range(len(Domain) + 1)]
        self._spans = list(starmap(range, pairwise(starts)))  # of the keys, by domain

    def _index(self, values: list[Scalar], places: Array, rows: Array) -> None:
        """Row `rows[i]` holds `values[places[i]]`. Several values may have one key."""
        keys = list(_checking_time(key_of, values))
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

    def _greatest_of_rows(self, numbers: Array) -> Array:
        """For each row, the greatest of its values' numbers; or 0, if it has none."""
        greatest = np.zeros(self._size, np.int32)
        of_holders = np.repeat(numbers.astype(np.int32), self._holders.sizes)
        np.maximum.at(greatest, self._holders.values, of_holders)
        return greatest

    @cached_property
    def pinned(self) -> Pinned:
        budget.current().check_may_wait()
        (offsets, rows), count = self._holders, len(self.keys)
        fields = {"values": count, "offsets": offsets, "rows": rows}
        numbers = self._greatest_of_rows(np.arange(1, count + 1))
        if np.count_nonzero(numbers) == len(rows):
            fields["numbers"] = pinned_numbers(bitmaps.planes_of(numbers))
        return Pinned(structs.Field, fields)

    @cached_property
    def _sorted(self) -> tuple[list[tuple[Any, ...]], list[int]]:
        """The keys as `sort` orders them, and the place of each in `keys`."""
        keys = list(_checking_time(sort_key, self.keys))
        places = sorted(range(len(keys)), key=keys.__getitem__)
        return [keys[place] for place in places], places

    def order(self, descending: bool) -> "Order":
        if descending not in self._orders:
            budget.current().check_may_wait()
            keys, places = self._sorted
            places = places if descending else places[::-1]
            merits = self._greatest_of_rows(np.argsort(places) + 1)
            leads = pinned_numbers(bitmaps.planes_of(merits))
            self._orders[descending] = Order(self, descending, keys, places, merits.data, leads)
        return self._orders[descending]

    def add_between(self, bounds: Sequence[Bound], filter: Filter) -> None:
        """Adds the rows that hold one value which meets all the bounds."""
        keys = [key_of(bound.operand) for bound in bounds]
        domains = {key.domain for key in keys}
        if domains <= {Domain.TIME, Domain.TEXT}:
            texts = [unicodedata.normalize("NFC", str(bound.operand)) for bound in bounds]
            self._add_times(bounds, keys, texts, filter)
            keys = [Key(Domain.TEXT, text) for text in texts]
        elif len(domains) > 1:
            return
        span = self._spans[keys[0].domain]
        for bound, key in zip(bounds, keys, strict=True):
            span = _narrowed(span, self.keys, bound.operator, key)
        filter.add_values(self.pinned, span)

    def _add_times(
        self, bounds: Sequence[Bound], keys: list[Key], texts: list[str], filter: Filter
    ) -> None:
        by_time, by_text = self._spans[Domain.TIME], range(len(self._time_texts))
        for bound, key, text in zip(bounds, keys, texts, strict=True):
            if key.domain == Domain.TIME:
                by_time = _narrowed(by_time, self.keys, bound.operator, key)
            else:
                by_text = _narrowed(by_text, self._time_texts, bound.operator, text)
        if len(by_text) == len(self._time_texts):
            filter.add_values(self.pinned, by_time)
        elif by_text and by_time:
            text_ranks, ranks, rows = self._times
            inside = (text_ranks >= by_text.start) & (text_ranks < by_text.stop)
            inside &= (ranks >= by_time.start) & (ranks < by_time.stop)
            filter.add_bitmap(bitmaps.from_rows(rows[inside], self._words))


class Order(NamedTuple):
    """A segment's rows under `sort`. A row goes by the item of its list that would come first.

    The greater its merit, the sooner a row comes. One that lacks the field has 0.
    """

    field: Field
    descending: bool
    keys: list[tuple[Any, ...]]  # ascending
    places: list[int]  # in the field's keys, of the merits from 1 up
    merits: memoryview
    leads: Pinned  # the same, for the pass

    def value_of(self, row: int) -> Scalar | None:
        if not (merit := self.merits[row]):
            return None
        return self.field.spelling(self.places[merit - 1], lambda rows: row in rows)

    def lead_of(self, value: Scalar | None) -> float:
        """Minus the merit of a value from any segment. It may lie between two of this one's."""
        if value is None:
            return 0
        key = sort_key(key_of(value))
        place = (bisect_left(self.keys, key) + bisect_right(self.keys, key) - 1) / 2
        return -(place + 1 if self.descending else len(self.keys) - place)
