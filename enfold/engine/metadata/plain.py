"""Filters on one set's metadata, without an index. Audits check the index against this."""

import unicodedata
from operator import eq, ge, gt, le, lt
from typing import Any

from enfold.engine.metadata.values import Domain, key_of
from enfold.schema.filters import BOUNDS, Conditions, inner_filters, joins_filters

_COMPARE = {"gt": gt, "gte": ge, "lt": lt, "lte": le, "eq": eq}


def items_of(values: list[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def values_at(metadata: dict[str, Any], field: str) -> list[Any]:
    if field in metadata:
        return [metadata[field]]
    values = [metadata]
    for step in field.split("."):
        values = [
            item[step] for item in items_of(values) if isinstance(item, dict) and step in item
        ]
    return values


def _compares(item: Any, operator: str, operand: Any) -> bool:
    if operand is None or not isinstance(item, str | int | float):
        return False
    left, right = key_of(item), key_of(operand)
    if {left.domain, right.domain} == {Domain.TIME, Domain.TEXT}:
        texts = (unicodedata.normalize("NFC", str(text)) for text in (item, operand))
        return bool(_COMPARE[operator](*texts))
    return left.domain == right.domain and bool(_COMPARE[operator](left.value, right.value))


def _is_wanted(item: Any, condition: dict[str, Any]) -> bool:
    if "in" in condition and not any(_compares(item, "eq", value) for value in condition["in"]):
        return False
    return all(_compares(item, name, condition[name]) for name in BOUNDS if name in condition)


def _meets(values: list[Any], condition: dict[str, Any]) -> bool:
    items, exists = items_of(values), any(value is not None for value in values)
    unwanted = [*condition.get("nin", ()), condition.get("ne")]
    if condition.get("exists", exists) != exists:
        return False
    if any(_compares(item, "eq", value) for item in items for value in unwanted):
        return False
    asks_for_a_value = not condition.keys().isdisjoint(("in", *BOUNDS))
    return not asks_for_a_value or any(_is_wanted(item, condition) for item in items)


def satisfies(metadata: dict[str, Any], conditions: Conditions) -> bool:
    for name, value in conditions.items():
        if joins_filters(name, value):
            met = [satisfies(metadata, inner) for inner in inner_filters(value)]
            if not {"$and": all(met), "$or": any(met), "$not": not any(met)}[name]:
                return False
        elif not _meets(values_at(metadata, name), value):
            return False
    return True
