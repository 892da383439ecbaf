"""Corpora of tokens or texts as arrays, queries on them, and brute force."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from benchmarks.corpora import FOLDER
from enfold.index.jit import kernel, popcount
from enfold.schema.arrays import Array, Ragged, offsets_of

Terms = list[int]


@kernel
def _recombine(offsets: Array, values: Array, count: int, terms: int) -> tuple[Array, Array]:
    np.random.seed(0)
    real = len(offsets) - 1
    ends, out = np.zeros(count + 1, np.int64), np.empty(2 * count * len(values) // real, np.int32)
    last_row, at = np.full(terms, -1), 0
    for row in range(count):
        first = row if row < real else np.random.randint(real)
        while at == ends[row]:
            for source, share in ((first, 0.75), (np.random.randint(real), 0.25)):
                for term in values[offsets[source] : offsets[source + 1]]:
                    taken = share > 0.5 if row < real else np.random.random() < share
                    if taken and last_row[term] != row:
                        out[at], last_row[term] = term, row
                        at += 1
        ends[row + 1] = at
    return ends, out[:at].copy()


@kernel
def _met(offsets: Array, values: Array, stands_for: Array, within: bool) -> Array:
    """How many elements of the contained side each set pairs. Reads every stored element."""
    met = np.zeros(len(offsets) - 1, np.int32)
    for row in range(len(met)):
        query_elements = np.uint64(0)
        for at in range(offsets[row], offsets[row + 1]):
            stood_for = stands_for[np.uint64(values[np.uint64(at)])]
            query_elements |= stood_for
            met[row] += within and stood_for != 0
        if not within:
            met[row] = popcount(query_elements)
    return met


class Corpus(NamedTuple):
    name: str
    sets: Ragged  # of terms, distinct within a set
    spellings: list[str]  # The repeats of a multiset's element are terms with one spelling.

    @classmethod
    def of(cls, name: str, sets: Sequence[Sequence[str]], multiset: bool = False) -> Self:
        terms: dict[tuple[str, int], int] = {}
        values, sizes = [], []
        for elements in sets:
            copies: dict[str, int] = {}
            for element in elements if multiset else dict.fromkeys(elements):
                copies[element] = copies.get(element, 0) + 1
                values.append(terms.setdefault((element, copies[element]), len(terms)))
            sizes.append(sum(copies.values()))
        ragged = Ragged(offsets_of(sizes), np.array(values, np.int32))
        return cls(name, ragged, [spelling for spelling, _ in terms])

    def grown(self, millions: float) -> "Corpus":
        """The real sets, then new ones that keep 3/4 of one real set and take 1/4 of another."""
        sets = _recombine(*self.sets, int(millions * 1e6), len(self.spellings))
        return Corpus(f"{self.name} {millions:g}M", Ragged(*sets), self.spellings)

    def spelt(self, terms: Terms) -> list[str]:
        return [self.spellings[term] for term in terms]

    def batches(self, spelt: bool = False) -> Iterator[pa.RecordBatch]:
        """With the columns `id`, which is the row, and `elements`."""
        spellings = pa.array(self.spellings)
        for start in range(0, self.sets.rows, 100_000):
            rows = np.arange(start, min(start + 100_000, self.sets.rows))
            offsets, values = self.sets.take(rows)
            elements = spellings.take(values) if spelt else values
            yield pa.record_batch(
                {"id": rows, "elements": pa.ListArray.from_arrays(offsets, elements)}
            )

    def met(self, stand_ins: Sequence[Any], within: bool = False) -> Array:
        stands_for = np.zeros(len(self.spellings), np.uint64)
        for place, terms in enumerate(stand_ins):
            stands_for[terms] |= np.uint64(1 << place)
        return _met(*self.sets, stands_for, within)

    def containing(self, query: Terms) -> Array:
        return np.flatnonzero(self.met(query) == len(query))

    def within(self, query: Terms) -> Array:
        """In the order of hits."""
        sizes = self.sets.sizes
        rows = np.flatnonzero(self.met(query, within=True) == sizes)
        return rows[np.argsort(-sizes[rows], kind="stable")]

    def queries(self, draw: Callable[[np.random.Generator], Any], count: int) -> list[Terms]:
        """Distinct ones. `draw` may give None."""
        rng, found = np.random.default_rng(1), dict[frozenset[int], Terms]()
        while len(found) < count:
            if (terms := draw(rng)) is not None:
                found[frozenset(terms)] = list(map(int, terms))
        return list(found.values())

    def _any(self, rng: np.random.Generator) -> Array:
        return self.sets.row(int(rng.integers(self.sets.rows)))

    def subsets(self, count: int, least: int, most: int) -> list[Terms]:
        first_copy: dict[tuple[str, int], int] = {}
        copies: dict[str, int] = {}
        for term, spelling in enumerate(self.spellings):
            copies[spelling] = copies.get(spelling, 0) + 1
            first_copy[spelling, copies[spelling]] = term

        def draw(rng: np.random.Generator) -> Terms:
            size = rng.integers(least, most, endpoint=True)
            while len(source := self._any(rng)) < size:
                pass
            spelt = self.spelt(rng.permutation(source)[:size].tolist())
            return [
                first_copy[token, spelt[: at + 1].count(token)] for at, token in enumerate(spelt)
            ]

        return self.queries(draw, count)

    def common(self, count: int) -> list[Terms]:
        """Two or three of the twelve commonest."""
        commonest = np.argsort(-np.bincount(self.sets.values))[:12]
        return self.queries(lambda rng: rng.permutation(commonest)[: rng.integers(2, 4)], count)

    def rare(self, count: int) -> list[Terms]:
        """The two rarest of a stored set."""
        frequencies = np.bincount(self.sets.values)
        return self.queries(
            lambda rng: sorted(self._any(rng), key=frequencies.__getitem__)[:2], count
        )

    def unions(self, count: int, size: int) -> list[Terms]:
        """Random sets, joined and cut to size."""

        def draw(rng: np.random.Generator) -> Terms:
            terms: dict[int, None] = {}
            while len(terms) < size:
                terms |= dict.fromkeys(self._any(rng).tolist())
            return list(islice(terms, size))

        return self.queries(draw, count)


def msnbc() -> Corpus:
    with zipfile.ZipFile(FOLDER / "msnbc/msnbc990928.zip") as archive:
        lines = archive.read(archive.namelist()[0]).decode().splitlines()
    visits = [line.split() for line in lines if line[:1].isdigit()]
    return Corpus.of("MSNBC", visits, multiset=True)
