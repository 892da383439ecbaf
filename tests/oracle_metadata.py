"""Filters, sorting and counts of metadata by brute force, written from the reference."""

import operator
import re
import unicodedata
from collections import Counter
from datetime import datetime
from functools import cache

from pyuca import Collator

TESTS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def _time(value):
    if isinstance(value, str) and re.search(r"\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$", value):
        return datetime.fromisoformat(value)


def order_of(value):
    """Numbers, times, texts and then booleans."""
    if isinstance(value, str):
        return (1, _time(value)) if _time(value) else (2, unicodedata.normalize("NFC", value))
    return (3 if isinstance(value, bool) else 0, value)


def _compare(test, value, operand):
    if operand is None:
        return False
    (sort, left), (other_sort, right) = order_of(value), order_of(operand)
    if {sort, other_sort} == {1, 2}:
        return test(*(unicodedata.normalize("NFC", text) for text in (value, operand)))
    return sort == other_sort and test(left, right)


def _nested(value, steps):
    if not steps:
        return [value]
    holders = value if isinstance(value, list) else [value]
    inner = [at[steps[0]] for at in holders if isinstance(at, dict) and steps[0] in at]
    return [found for item in inner for found in _nested(item, steps[1:])]


def _held(metadata, name):
    return [metadata[name]] if name in metadata else _nested(metadata, name.split("."))


def has(metadata, name):
    return any(value is not None for value in _held(metadata, name))


def scalars(metadata, name):
    lists = [value if isinstance(value, list) else [value] for value in _held(metadata, name)]
    return [item for items in lists for item in items if isinstance(item, str | int | float)]


def _meets(metadata, name, condition):
    def among(value, others):
        return any(_compare(operator.eq, value, other) for other in others)

    values, bounds = scalars(metadata, name), condition.keys() & TESTS.keys()
    fitting = [
        value
        for value in values
        if among(value, condition.get("in", [value]))
        and all(_compare(TESTS[bound], value, condition[bound]) for bound in bounds)
    ]
    return (
        bool(fitting or not (bounds or "in" in condition))
        and not any(among(v, [*condition.get("nin", []), condition.get("ne")]) for v in values)
        and condition.get("exists") in (None, has(metadata, name))
    )


def passes(metadata, conditions):
    def holds(name, given):
        if name == "$not":
            return not passes(metadata, given)
        if name in ("$and", "$or"):
            return (all if name == "$and" else any)(passes(metadata, inner) for inner in given)
        return _meets(metadata, name, given if isinstance(given, dict) else {"in": [given]})

    return all(holds(name, given) for name, given in conditions.items())


def fields_named(conditions):
    fields = set()
    for name, given in conditions.items():
        inner = {"$not": [given], "$and": given, "$or": given}.get(name)
        fields |= {name} if inner is None else set().union(*map(fields_named, inner))
    return fields


def _kept_by(conditions, negated=False):
    """(field, operator, operand) of the tests that name the sets which a deletion keeps."""
    for name, given in conditions.items():
        if name in ("$not", "$and", "$or"):
            for inner in [given] if name == "$not" else given:
                yield from _kept_by(inner, negated ^ (name == "$not"))
            continue
        for test, operand in (given if isinstance(given, dict) else {"in": [given]}).items():
            if negated ^ (test in ("ne", "nin") or (test, operand) == ("exists", False)):
                yield name, test, operand


def is_refused_for_deleting(everything, conditions):
    """`everything` is the metadata of each set."""

    def types(values):
        return {float if type(value) is int else type(value) for value in values}

    def held(sets, name):
        return types(value for metadata in sets for value in scalars(metadata, name))

    doomed = [metadata for metadata in everything if passes(metadata, conditions)]
    named = {}
    for name, test, operand in _kept_by(conditions) if everything else ():
        values = operand if isinstance(operand, list) else [operand]
        if not values or not any(has(metadata, name) for metadata in everything):
            return True
        named.setdefault(name, set()).update(types(values) if test != "exists" else ())
    return bool(named and len(doomed) == len(everything)) or not all(
        held(doomed, name) <= given <= held(everything, name)
        for name, given in named.items()
        if given
    )


_collator = cache(Collator)


def _in_dictionary(value):
    """Letters decide, in Unicode's order; then accents; then case, the lower first."""
    sort, key = order_of(value)
    if sort != 2:
        return sort, key
    apart, weights = unicodedata.normalize("NFD", key), _collator().sort_key(key)
    return sort, (weights[: weights.index(0)], apart.casefold(), apart.swapcase())


def sort_places(everything, sort):
    """id -> its place under `sort`, which equal values share. `everything` is id -> metadata."""
    name, descending = sort.removeprefix("-"), sort.startswith("-")
    first = {
        id: (max if descending else min)(map(_in_dictionary, scalars(metadata, name)), default=None)
        for id, metadata in everything.items()
    }
    order = [*sorted(set(first.values()) - {None}, reverse=descending), None]
    return {id: order.index(value) for id, value in first.items()}


def value_counts(everything, name):
    return Counter(
        key for fields in everything for key in set(map(order_of, scalars(fields, name)))
    )
