"""Elements with `any_of` or `required`, for every kind.

A kind sees only their values, end to end, as a flat query. Here they are joined again: an
element's clause is the alternatives of all its values' clauses.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from enfold.engine.protocols import Coder, Explanation, FlatQuery, Kind, Names, Query, Question
from enfold.index.search.program import grouped
from enfold.index.verify.pairing import Goal, Groups, Matches
from enfold.schema.arrays import Array, Floor, Ragged
from enfold.schema.base import each, parse
from enfold.schema.errors import InvalidInput
from enfold.schema.search import MAX_QUERY_ELEMENTS, Choice

_OF_CHOICES = frozenset({"any_of", "required", "weight"})
_THRESHOLDS = {"min_similarity", "max_distance"}


class Wanted(NamedTuple):
    """One element of a request."""

    values: list[Any]  # as a kind reads them
    place: int  # in the caller's list
    required: bool = False
    weight: float = 1.0


def has_choices(elements: Sequence[Any]) -> bool:
    if dict not in map(type, elements if isinstance(elements, list) else ()):
        return False
    return any(type(given) is dict and not _OF_CHOICES.isdisjoint(given) for given in elements)


def read_wanted(elements: Sequence[Any], field: str, refused: str) -> list[Wanted]:
    """`refused` is the one of `required` and `weight` that has no meaning in this field."""

    def read(given: Any) -> Wanted:
        if type(given) is not dict:
            return Wanted([given], 0)
        choice = parse(Choice, given)
        if refused in given:
            raise ValueError(f"{refused} does not apply in {field}; leave it out")
        if ("value" in given) == (choice.any_of is not None):
            raise ValueError("give either value or any_of")
        values = [choice.value] if choice.any_of is None else list(choice.any_of)
        if not values:
            raise ValueError("any_of: must have at least one element")
        if shared := {name: given[name] for name in _THRESHOLDS & given.keys()}:
            values = [shared | (one if type(one) is dict else {"value": one}) for one in values]
        return Wanted(values, 0, choice.required, choice.weight)

    wanted = [one._replace(place=at) for at, one in enumerate(each(elements, read, field))]
    if sum(len(one.values) for one in wanted) > MAX_QUERY_ELEMENTS:
        raise InvalidInput(f"{field}: takes at most {MAX_QUERY_ELEMENTS:,} with all of any_of")
    return wanted


@dataclass(frozen=True)
class ChoiceQuery:
    flat: FlatQuery
    wanted: list[Wanted]
    groups: Groups
    one_to_one: bool

    @property
    def size(self) -> int:
        return len(self.wanted)

    @property
    def staples(self) -> int:
        return self.flat.staples

    @property
    def identity(self) -> object:
        return self.flat.identity, [(len(one.values), one.required) for one in self.wanted]

    @property
    def pairs_once(self) -> bool:
        return self.one_to_one and not self.staples

    @property
    def tolerance(self) -> float | None:
        return self.flat.tolerance

    def widened(self, tolerance: float) -> "ChoiceQuery":
        return replace(self, flat=self.flat.widened(tolerance))

    def floor(self, coder: Coder) -> Floor:
        """A set that matches an element matches one of its values, and so meets that clause."""
        floor = coder.floor(self.flat, False)
        return floor._replace(offsets=floor.offsets[self.groups.offsets])

    @property
    def words(self) -> list[int] | None:
        return (words := self.flat.words) and grouped(words, self.groups)

    def verify(self, sets: Ragged, rows: Array, goal: Goal) -> Matches:
        return self.flat.verify(sets, rows, goal, self.groups)

    def explain(self, elements: Array, spellings: str, goal: Goal) -> Explanation:
        def placed(name: str | int) -> str | int:
            return name if isinstance(name, str) else self.wanted[name].place

        matches, unmatched, assumed = self.flat.explain(elements, spellings, goal, self.groups)
        for match in matches:
            match.query = placed(match.query)
        return Explanation(
            matches, unmatched if goal.within else list(map(placed, unmatched)), assumed
        )

    @property
    def names(self) -> Names | None:
        return self.flat.names


def _flat_query(wanted: list[Wanted], like: Question, kind: Kind, frequencies: Array) -> FlatQuery:
    """An error names the caller's element, not the value's place in the flat list."""
    places = [one.place for one in wanted for _ in one.values]
    try:
        values = [value for one in wanted for value in one.values]
        return kind.query(like._replace(elements=values), frequencies)
    except InvalidInput as error:
        flat_place = re.compile(rf"(?<=^{like.field}\[)\d+")
        raise InvalidInput(flat_place.sub(lambda at: str(places[int(at[0])]), str(error))) from None


def _collapsed(wanted: list[Wanted], flat: FlatQuery) -> list[Wanted]:
    """Equal single values become the strictest of them, which is required if any was."""
    kept: dict[Hashable, tuple[Wanted, float]] = {}
    sameness, start = flat.sameness, 0
    for one in wanted:
        key, strictness = sameness[start] if len(one.values) == 1 else (one.place, 0.0)
        first, strictest = kept.get(key, (one, strictness))
        values = one.values if strictness > strictest else first.values
        merged = first._replace(values=values, required=first.required or one.required)
        kept[key] = merged, max(strictness, strictest)
        start += len(one.values)
    return [one for one, _ in kept.values()]


def query_of(wanted: list[Wanted], like: Question, kind: Kind, frequencies: Array) -> Query:
    """The query of `like`, with these in place of its elements."""
    if all(len(one.values) == 1 and not one.required for one in wanted):
        return _flat_query(wanted, like, kind, frequencies)
    # Under these rules no value collapses, and a floor counts on no value's being paired once.
    apart = like._replace(
        rules=like.rules.model_copy(update={"multiset": True, "one_to_one": False})
    )
    flat = _flat_query(wanted, apart, kind, frequencies)
    if not like.rules.multiset and len(distinct := _collapsed(wanted, flat)) < len(wanted):
        wanted, flat = distinct, _flat_query(distinct, apart, kind, frequencies)
    offsets = np.array([0, *accumulate(len(one.values) for one in wanted)])
    groups = Groups(offsets, np.array([one.required for one in wanted], np.bool_))
    return ChoiceQuery(flat, wanted, groups, bool(like.rules.one_to_one))
