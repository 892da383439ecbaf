"""The Python side of the pass: pinning segments, writing a program, and running it."""

import ctypes
import struct
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from enfold.index.allowance import ROOM, OutOfRoom
from enfold.index.bitmaps import from_mask
from enfold.index.lines import LINE_WORDS, padded, padded_words
from enfold.index.pointers import Pinned, address_of
from enfold.index.search import structs
from enfold.index.search.hit_json import write_hits
from enfold.index.search.run import merge, run
from enfold.index.search.structs import HIT_COLUMNS
from enfold.index.search.work import ArenaFull
from enfold.index.verify.pairing import Goal, Matches
from enfold.schema.arrays import Array, Ragged

ARENA_BYTES = 1 << 22  # enough for most searches of a full segment
COUNTS = len(structs.Counts.fields)
PREFILTERED, DOMINATED, MATCHED_SETS, HITS, HAS_MORE = range(COUNTS)
_WORK = len(structs.Work.fields)
_BEFORE_QUERY = len(structs.Search.fields) + list(structs.Test.fields).index("size")
_CALLBACK = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)

Verifier: TypeAlias = Callable[[int, Array], Matches]
"""Gives the matches among some rows of the part that has this number."""


def pinned_numbers(planes: Array) -> Pinned:
    """Of uint64 [bits, words]."""
    planes = padded(planes)
    fields = {"bits": len(planes), "stride": planes.shape[1], "planes": planes}
    return Pinned(structs.Numbers, fields)


def pinned_segment(seq: Array, sets: Ragged, **fields: Any) -> Pinned:
    lines = padded_words(len(seq)) // LINE_WORDS
    fields |= {"line_count": lines, "lines": np.arange(lines, dtype=np.int32), "seq": seq}
    fields |= {"zeros": np.zeros(LINE_WORDS * (lines + 1), np.uint64), "offsets": sets.offsets}
    return Pinned(structs.Segment, fields | {"terms": sets.values if sets.values.ndim < 2 else 0})


def pinned_collection(parts: Sequence[tuple[Pinned, Array, int]], table: Pinned | None) -> Pinned:
    """Each part is a segment, the bitmap of its live rows, and their number."""
    pinned = [
        Pinned(structs.Part, {"segment": segment, "live": padded(live), "sets": sets})
        for segment, live, sets in parts
    ]
    return Pinned(structs.Collection, {"count": len(parts), "parts": pinned, "table": table})


def words_of_terms(size: int, terms: list[int]) -> list[int]:
    """The end of a `Test` whose values stand for themselves alone."""
    return [size, len(terms), 0, 0, *terms]


def link_words(terms: Array, distances: Array) -> tuple[int, int, int]:
    """The `Links` of one value."""
    assert terms.dtype == np.int32 and distances.dtype == np.float64
    return len(terms), address_of(terms), address_of(distances)


def words_of_links(size: int, links: Sequence[tuple[int, int, int]]) -> list[int]:
    """The end of a `Test` whose values have stand-ins."""
    return [size, len(links), 0, 1, *chain.from_iterable(links)]


def grouped(words: list[int], ends: list[int], required: list[bool]) -> list[int]:
    """The same values, joined into fewer elements."""
    return [len(ends), words[1], 1, *words[3:], *ends, *required]


def _bits(number: float) -> int:
    bits: int = struct.unpack("q", struct.pack("d", number))[0]
    return bits


class _Arena:
    def __init__(self, nbytes: int) -> None:
        self.floats = np.empty(nbytes // 8)
        self.integers, self.bytes = self.floats.data.cast("B").cast("q"), self.floats.data.cast("B")
        self.start = address_of(self.floats)
        self.end = self.start + nbytes

    def larger(self, allowance: Array) -> "_Arena":
        """Only the pages that are used take memory, so it can grow in long strides."""
        if self.floats.nbytes >= allowance[ROOM]:
            raise OutOfRoom from None
        return _Arena(int(min(8 * self.floats.nbytes, allowance[ROOM] + 8)) // 8 * 8)

    def at(self, address: int, dtype: Any, count: int) -> Array:
        return np.frombuffer(self.bytes, dtype, count, address - self.start)


_idle: deque[_Arena] = deque()  # as many as passes have overlapped


def _borrowed() -> _Arena:
    try:
        return _idle.pop()
    except IndexError:
        return _Arena(ARENA_BYTES)


class Filter:
    """The operations of a filter for one segment."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.kept: list[object] = []

    def do(self, code: int) -> None:
        """PUSH, NOT, AND or OR."""
        self.words += (code, 0, 0, 0)

    def add_bitmap(self, bitmap: Array) -> None:
        self.kept.append(bitmap := padded(bitmap))
        self.words += (structs.ADD_BITMAP, address_of(bitmap), 0, 0)

    def add_values(self, field: Pinned, values: range) -> None:
        self.kept.append(field)
        self.words += (structs.ADD_VALUES, field.address, values.start, values.stop) * bool(values)


class Program:
    """Searches, written as the structs that `structs.Search` describes, and in their order."""

    def __init__(self) -> None:
        self._words: list[int] = []
        self.searches = 0
        self._start, self._query = (
            0,
            0,
        )  # Of the last search: where it begins, and its query's words.
        self._kept: list[object] = []
        self._counted: list[Array] = []  # that the pass adds to
        self._verifiers: list[Verifier] = []

    def _address(self, value: Array | Pinned | None) -> int:
        if value is None:
            return 0
        self._kept.append(value)
        return value.address if isinstance(value, Pinned) else address_of(value)

    def counters(self, *shape: int, dtype: type = np.int64) -> Array:
        """Zeros, for the pass to count in."""
        self._counted.append(np.zeros(shape, dtype))
        return self._counted[-1]

    def add_search(
        self,
        limit: int,
        by_overlap: bool = True,
        verifies: bool = True,
        has_required: bool = False,
        has_exclusion: bool = False,
        preferences: int = 0,
        has_inputs: bool = False,
        arrays: Sequence[Array | None] = (),
    ) -> None:
        """`arrays` are `after`, `term_counts`, `lacking` and `excluded`, if it has any."""
        self.searches, self._start, self._query = self.searches + 1, len(self._words), 0
        tests = (has_required, has_exclusion, preferences)
        addresses = map(self._address, arrays) if arrays else (0, 0, 0, 0)
        self._words += (limit, by_overlap, verifies, *tests, has_inputs, *addresses)

    def add_test(
        self,
        goal: Goal,
        words: list[int],
        bounds: Pinned | None = None,
        weight: float = 0,
        verifier: Verifier | None = None,
    ) -> None:
        """The caller keeps alive what `words` point to."""
        at, self._query = self._address(bounds) if bounds else 0, self._query or len(words)
        self._verifiers += [verifier] if verifier else ()
        number = len(self._verifiers) if verifier else 0
        self._words += (*goal[:5], at, _bits(weight) if weight else 0, number, *words)

    def add_inputs(
        self,
        filter: Filter | None = None,
        scope: Array | None = None,
        matches: Array | None = None,
        leads: Pinned | None = None,
        lead_after: float = 0,
        ceiling: Sequence[Any] = (None, None, None),
        field_counts: Sequence[tuple[Pinned, Array]] = (),
    ) -> None:
        """`ceiling` has `anchors`, `sums` and `inexact_sums`. `matches` must be padded."""
        operations = filter.words if filter else ()
        self._kept.append(filter)
        bitmaps = (None if scope is None else padded(scope), matches, leads)
        self._words += (len(operations) // 4, len(field_counts), *map(self._address, bitmaps))
        self._words += (_bits(lead_after), *map(self._address, ceiling), *operations)
        for field, counts in field_counts:
            self._words += (self._address(field), self._address(counts))

    def repeat_search(self, queries: Sequence[Any]) -> None:
        """Adds the last search again for each query's words, in place of those of its first test.

        It must have no counters, and that test no bounds of its own.
        """
        words, query = self._words, self._start + _BEFORE_QUERY
        before, after = words[self._start : query], words[query + self._query :]
        for one in queries:
            words += before
            words += one
            words += after
        self.searches += len(queries)

    def _verify(self, verifier: int, part: int, address: int) -> int:
        """Called by the pass, with a `Verified` to fill. No exception can cross C, so it waits."""
        try:
            count, *starts = self._arena.at(address, np.int64, 5).tolist()
            rows = self._arena.at(starts[0], np.int32, count)
            matches = self._verifiers[verifier - 1](part, rows)
            for start, column in zip(starts, matches, strict=True):
                self._arena.at(start, column.dtype, len(column))[:] = column
            self._arena.at(address, np.int64, 1)[0] = len(matches.rows)
        except BaseException as error:
            self._failure = error
            return 1
        return 0

    def run(self, collection: Pinned, allowance: Array) -> tuple[list[int], Array, float, float]:
        """The `Counts` of each search, end to end; their hits; and the seconds of filters and
        of verification. An exception has the number of the search at fault as `search`."""
        packed = struct.pack(f"{len(self._words)}q", *self._words)  # far quicker than `array` alone
        words, searches, callback = array("q", packed), self.searches, 0
        if self._verifiers:
            function = _CALLBACK(self._verify)
            callback = ctypes.cast(function, ctypes.c_void_p).value or 0
        asked = (words.buffer_info()[0], searches, callback, collection.address)
        arena = self._arena = borrowed = _borrowed()
        try:
            while True:
                try:
                    hits = run(*asked, arena.start, arena.end, allowance)
                    break
                except ArenaFull:
                    arena = self._arena = arena.larger(allowance)
                    for counters in self._counted:
                        counters.fill(0)
                except Exception as error:
                    failure = getattr(self, "_failure", error)
                    vars(failure)["search"] = arena.integers[0]
                    raise failure from None
            start = _WORK + COUNTS * searches
            found = arena.floats[start : start + HIT_COLUMNS * hits].reshape(hits, HIT_COLUMNS)
            integers = arena.integers
            counts = integers[_WORK:start].tolist()
            return counts, found.copy(), 1e-9 * integers[1], 1e-9 * integers[2]
        finally:
            _idle.append(borrowed)


def best(hits: Array, limit: int) -> Array:
    """The first `limit` hits, in order. Overwrites `hits`."""
    return hits[: merge(hits, limit, np.empty(len(hits) * (HIT_COLUMNS + 1)))]


def json_of_hits(
    collection: Pinned, hits: Array, distances: bytes, allowance: Array
) -> list[bytes]:
    """`distances` is their JSON array, or empty if all are 0."""
    arena = borrowed = _borrowed()
    try:
        while (size := write_hits(collection.address, hits, distances, arena.start, arena.end)) < 0:
            arena = arena.larger(allowance)
        return arena.bytes[: size - 1].tobytes().split(b"\0") if size else []
    finally:
        _idle.append(borrowed)


def verified(words: list[int], sets: Ragged, rows: Array, goal: Goal, allowance: Array) -> Matches:
    """Those of some rows of terms that match, with no index."""
    segment, live = pinned_segment(np.arange(sets.rows), sets), np.zeros(sets.rows, np.bool_)
    live[rows] = True
    program = Program()
    program.add_search(len(rows))
    program.add_test(goal, words)
    hits = program.run(pinned_collection([(segment, from_mask(live), len(rows))], None), allowance)[
        1
    ]
    hits = hits[hits[:, structs.ROW].argsort()]
    counts = (
        hits[:, at].astype(np.int32) for at in (structs.ROW, structs.MATCHED, structs.MISSING)
    )
    return Matches._make((*counts, hits[:, structs.DISTANCE]))
