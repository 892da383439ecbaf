"""The arrays in which the pass counts for facets and exclusions, and what they come to."""

from typing import Any

import numpy as np

from enfold.engine import budget
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import Counted, Tally
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.lines import padded_words
from enfold.index.search.program import Program
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.errors import InvalidInput
from enfold.schema.search import FacetRequest

_BYTES_PER_COUNT = 200
_NO_FACETS = FacetRequest()


def misses_by_term(search: Search) -> bool:
    """What a set within the query misses is each of its terms that stands in for no element."""
    return search.goal.within and not (search.goal.one_to_one and search.query.names)


class Counters:
    def __init__(self, program: Program, search: Search, snapshot: Snapshot) -> None:
        self._search, self._snapshot = search, snapshot
        asked, names, terms = (
            search.plan.request.facets,
            search.query.names,
            len(snapshot.frequencies),
        )
        if asked:
            budget.current().check_may_wait()
        asked, self._terms, self._lacking, self._excluded = asked or _NO_FACETS, None, None, None
        counts_missing = asked.missing is not None and not misses_by_term(search)
        by_term = {"elements": asked.elements, "missing": None if counts_missing else asked.missing}
        for facet, limit in () if names else (by_term | {"gains": asked.gains}).items():
            if limit is not None:
                raise InvalidInput(f"facets.{facet}: stored vectors have no names to count them by")
        if any(limit is not None for limit in by_term.values()):
            self._terms = program.counters(terms, 2, dtype=np.int32)
        # Under one-to-one pairing, what is left over depends on the pairing that a hit would show.
        self._explains = counts_missing and (search.goal.one_to_one or not names)
        if counts_missing and not self._explains and search.goal.max_missing:
            self._lacking = program.counters(search.query.size)
        if search.exclusion and names:
            self._excluded = program.counters(terms, dtype=np.uint8)
        self.arrays = (self._terms, self._lacking, self._excluded)
        self._field_names = list(dict.fromkeys(asked.metadata or ()))
        segments = [part.segment for part in snapshot.parts]
        self._fields = [list(map(at.metadata.field, self._field_names)) for at in segments]
        self._counts = [[program.counters(len(one.keys)) for one in at] for at in self._fields]
        self._matches = []
        if search.keeps_matches or self._explains or self._field_names:
            sizes = (padded_words(len(segment.seq)) for segment in segments)
            self._matches = [program.counters(words, dtype=np.uint64) for words in sizes]

    def inputs(self, part: int) -> dict[str, Any]:
        fields = [field.pinned for field in self._fields[part]]
        counted = list(zip(fields, self._counts[part], strict=True))
        return {"matches": self._matches[part] if self._matches else None, "field_counts": counted}

    def _count_unpaired(self, tally: Tally) -> None:
        query, goal = self._search.query, self._search.goal
        for part, matches in zip(self._snapshot.parts, self._matches, strict=True):
            sets = part.segment.rows.elements
            verified = query.verify(sets, bitmaps.to_rows(matches), goal)
            for row in verified.rows[verified.missing > 0].tolist():
                budget.current().check_time()
                tally.missing.update(set(query.explain(sets.row(row), "", goal).unmatched))

    def _count_values(self, tally: Tally, part: int) -> None:
        matches = self._matches[part]
        counted = zip(self._field_names, self._fields[part], self._counts[part], strict=True)
        for name, field, counts in counted:
            held = np.flatnonzero(counts).tolist()
            remedy = f"{name} has too many values to count; narrow the search"
            budget.current().take(_BYTES_PER_COUNT * len(held), remedy)
            for at in held:
                value = field.spelling(at, lambda rows: bool(bitmaps.holds(matches, rows).any()))
                tally.count_value(name, field.keys[at], Counted(value, int(counts[at])))

    def tally(self) -> Tally:
        """Once the program has run."""
        tally, search = Tally(), self._search
        if search.keeps_matches:
            tally.matches = self._matches
        if self._terms is not None:
            tally.terms = self._terms[:, 0]
        if self._excluded is not None:
            tally.excluded = set(self._excluded.view(np.bool_).nonzero()[0].tolist())
        if self._lacking is not None:  # Against the empty set, every element is named as unpaired.
            nothing, anything = np.zeros(0, np.int32), Goal(max_missing=UNLIMITED)
            names = search.query.explain(nothing, "", anything).unmatched
            for name, sets in zip(names, self._lacking.tolist(), strict=True):
                tally.missing[name] = max(tally.missing[name], sets)
        if self._explains and search.goal.max_missing:
            self._count_unpaired(tally)
        for part in range(len(self._matches) if self._field_names else 0):
            self._count_values(tally, part)
        return tally
