"""What searches find in some segments, as plain data that merges with what others find."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from enfold.engine.metadata.values import Key, Scalar, key_of, sort_key
from enfold.engine.search.prepare import Search
from enfold.index.search.program import COUNTS, HAS_MORE, HITS, best
from enfold.index.search.structs import LEAD, PART, ROW
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError

Guarantee: TypeAlias = Literal["exact", "superset", "measured"]


def at_fault(error: EnfoldError) -> int:
    """The number of the search that raised it, in its batch."""
    return int(vars(error).get("search", 0))


def blame(error: EnfoldError, first: int) -> EnfoldError:
    """For an error from some searches of a batch, which start at this number."""
    vars(error)["search"] = first + at_fault(error)
    return error


class Counted(NamedTuple):
    value: Scalar  # the least spelling that one of the sets has
    sets: int


class Place(NamedTuple):
    """What a cursor keeps of a hit, besides its row of `hits`."""

    anchor: Sequence[str]
    sorted_by: Scalar | None


@dataclass
class Tally:
    """What one search has counted over all its matches."""

    excluded: set[int] = field(default_factory=set)  # the terms that dropped a would-be match
    terms: Any = 0  # for each term, the matches that hold it
    missing: Counter[str | int] = field(default_factory=Counter)  # by element of the contained side
    fields: dict[str, dict[Key, Counted]] = field(default_factory=dict)
    matches: list[Array] = field(default_factory=list)  # a bitmap for each part, if they are kept

    def count_value(self, name: str, key: Key, counted: Counted) -> None:
        counts = self.fields.setdefault(name, {})
        value, sets = counts.get(key, (counted.value, 0))
        counts[key] = Counted(min(value, counted.value, key=str), sets + counted.sets)

    def add(self, other: "Tally") -> None:
        self.excluded |= other.excluded
        self.terms = self.terms + other.terms
        self.missing += other.missing
        for name, counts in other.fields.items():
            for key, counted in counts.items():
                self.count_value(name, key, counted)


@dataclass(slots=True)
class Results:
    """Of several searches. `index/search/structs.py` describes the counts and the hits."""

    counts: list[int]
    hits: Array
    seconds: tuple[float, ...]  # of the floor, the filter, dominance and verification
    tallies: dict[int, Tally]  # by the number of a search, if it has any
    places: dict[int, Place]  # by the number of a hit that may end a page, if it has any
    texts: Sequence[bytes] = ()  # the JSON of each hit
    guarantee: Guarantee = "exact"

    def pages(self) -> Iterator[range]:
        """The numbers of each search's hits."""
        end = 0
        for count in self.counts[HITS::COUNTS]:
            yield range(end, end := end + count)

    def keep_best(self, searches: Sequence[Search], pages: list[Array], values: list[Any]) -> None:
        """The one merge. Each search has the hits of several sorted pages, with their `values` in
        the field that it sorts by, if any."""
        for number, (search, hits) in enumerate(zip(searches, pages, strict=True)):
            if sort := search.plan.request.sort:
                keys = [
                    None if value is None else sort_key(key_of(value)) for value in values[number]
                ]
                in_order = sorted(set(keys) - {None}, reverse=sort.startswith("-"))  # type: ignore[type-var]
                leads = {key: lead for lead, key in enumerate([*in_order, None])}
                hits[:, LEAD] = list(map(leads.__getitem__, keys))
            pages[number] = best(hits, search.limit)
            self.counts[COUNTS * number + HITS] = len(pages[number])
            self.counts[COUNTS * number + HAS_MORE] |= len(hits) > search.limit
        self.hits = np.concatenate(pages)


def merged(several: Sequence[Results], searches: Sequence[Search]) -> Results:
    """Of the shards. One process is one shard."""
    if len(several) == 1:
        return several[0]
    counts = np.sum([one.counts for one in several], axis=0).tolist()
    whole = Results(counts, several[0].hits, max(one.seconds for one in several), {}, {})
    for shard, one in enumerate(several):
        one.hits[:, PART], one.hits[:, ROW] = shard, np.arange(len(one.hits))
        whole.guarantee = one.guarantee if whole.guarantee == "exact" else whole.guarantee
        for number, tally in one.tallies.items():
            whole.tallies.setdefault(number, Tally()).add(tally)
    pages, values = [], []
    for search, *of_shards in zip(searches, *(one.pages() for one in several), strict=True):
        found = list(zip(several, of_shards, strict=True))
        pages.append(np.concatenate([one.hits[page.start : page.stop] for one, page in found]))
        sorted_hits = found if search.plan.request.sort else ()
        values.append([one.places[at].sorted_by for one, page in sorted_hits for at in page])
    whole.keep_best(searches, pages, values)
    kept = [(several[shard], at) for shard, at in whole.hits[:, PART:].astype(int).tolist()]
    whole.texts = [one.texts[at] for one, at in kept if one.texts]
    whole.places = {new: one.places[at] for new, (one, at) in enumerate(kept) if at in one.places}
    return whole
