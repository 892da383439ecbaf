"""Elements with `any_of` or `required`, for every kind.

A kind sees only their values, end to end, as a flat query. Here they are joined again: an
element's clause is the alternatives of all its values' clauses.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np

from enfold.engine.protocols import Coder, Explanation, FlatQuery, Kind, Names, Query, Question
from enfold.index.search.program import grouped
from enfold.index.verify.pairing import Goal, Groups, Matches
from enfold.schema.arrays import Array, Floor, Ragged
from enfold.schema.base import each, parse
from enfold.schema.collections import Settings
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

    places = count()

    def read(given: Any) -> Wanted:
        if type(given) is not dict:
            return Wanted([given], next(places))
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
        return Wanted(values, next(places), choice.required, choice.weight)

    wanted = each(elements, read, field)
    if sum([len(one.values) for one in wanted]) > MAX_QUERY_ELEMENTS:
        raise InvalidInput(f"{field}: takes at most {MAX_QUERY_ELEMENTS:,} with all of any_of")
    return wanted


@dataclass
class ChoiceQuery:
    flat: FlatQuery
    wanted: list[Wanted]
    ends: list[int]  # of each element's values
    required: list[bool]  # One-to-one pairing leaves these out last.
    one_to_one: bool

    @cached_property
    def groups(self) -> Groups:
        return Groups(np.array([0, *self.ends]), np.array(self.required, np.bool_))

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
        return (words := self.flat.words) and grouped(words, self.ends, self.required)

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
    try:
        values = [value for one in wanted for value in one.values]
        return kind.query(Question(values, *like[1:]), frequencies)
    except InvalidInput as error:
        places = [one.place for one in wanted for _ in one.values]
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


_last_kept: list[tuple[Settings, Settings]] = []


def _keeping_repeats(rules: Settings) -> Settings:
    """Under these no value collapses, and a floor counts on no value's being paired once."""
    for given, kept in _last_kept:  # Most searches have their collection's rules.
        if given is rules:
            return kept
    kept = rules.model_copy(update={"multiset": True, "one_to_one": False})
    _last_kept[:] = [(rules, kept)]
    return kept


def query_of(wanted: list[Wanted], like: Question, kind: Kind, frequencies: Array) -> Query:
    """The query of `like`, with these in place of its elements."""
    required, rules = [one.required for one in wanted], like.rules
    if not any(required) and sum([len(one.values) for one in wanted]) == len(wanted):
        return _flat_query(wanted, like, kind, frequencies)
    apart = Question(like.elements, like.staples, _keeping_repeats(rules), *like[3:])
    flat = _flat_query(wanted, apart, kind, frequencies)
    if not rules.multiset and len({key for key, _ in flat.sameness}) < flat.size:
        wanted = _collapsed(wanted, flat)
        flat = _flat_query(wanted, apart, kind, frequencies)
        required = [one.required for one in wanted]
    ends = list(accumulate([len(one.values) for one in wanted]))
    return ChoiceQuery(flat, wanted, ends, required, bool(rules.one_to_one))
