"""Filters on metadata."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias

from pydantic import PlainValidator, ValidationError

from enfold.schema.base import shown

BOUNDS = ("gt", "gte", "lt", "lte")
OPERATORS = ("in", "nin", "ne", "exists", *BOUNDS)
MAX_FILTER_DEPTH = 16

Conditions: TypeAlias = dict[str, Any]
"""A filter in its long form: equality is `in` with one value."""


def _is_scalar(value: object) -> bool:
    return value is None or (isinstance(value, str | int | float) and value == value)


def _check_operand(operator: object, operand: object) -> None:
    if operator in ("in", "nin"):
        if not isinstance(operand, list | tuple) or not all(map(_is_scalar, operand)):
            raise ValueError(f"{operator} takes a list of strings, numbers or booleans")
    elif operator == "ne":
        if not _is_scalar(operand):
            raise ValueError("ne takes a string, a number or a boolean")
    elif operator == "exists":
        if not isinstance(operand, bool):
            raise ValueError("exists takes true or false")
    elif operator not in BOUNDS:
        raise ValueError(
            f"{shown(operator)} is not one of {', '.join(OPERATORS)}; "
            "a nested field is named as 'shop.city'"
        )
    elif operand is None or isinstance(operand, bool) or not _is_scalar(operand):
        raise ValueError(f"{operator} takes a number or a string")


def _as_condition(value: object) -> dict[str, Any]:
    if _is_scalar(value):
        return {"in": [value]}
    if not isinstance(value, dict) or not value:
        raise ValueError('must be one value, or operators such as {"in": [...]} or {"gte": 2000}')
    for operator, operand in value.items():
        _check_operand(operator, operand)
    return dict(sorted(value.items()))


def joins_filters(name: str, value: object) -> bool:
    """Whether this is `$and`, `$or` or `$not`, and no condition on a field that has such a name."""
    if name == "$not" and isinstance(value, dict):
        are_operators = (
            key in ("in", *BOUNDS) and not isinstance(value[key], dict) for key in value
        )
        return not (value and all(are_operators))
    return name in ("$and", "$or") and isinstance(value, list | tuple)


def _refusal(path: tuple[str | int, ...], problem: object) -> ValidationError:
    """Pydantic puts the path behind that of the filter's own field."""
    cause = {"error": ValueError(problem)}
    return ValidationError.from_exception_data(
        "filter", [{"type": "value_error", "loc": path, "input": None, "ctx": cause}]
    )


def _as_filter(value: object, path: tuple[str | int, ...], depth: int) -> Conditions:
    if not isinstance(value, dict) or not all(isinstance(name, str) for name in value):
        raise _refusal(path, 'must be an object such as {"cuisine": "thai"}')
    if depth > MAX_FILTER_DEPTH:
        raise _refusal((), f"$and, $or and $not may be nested at most {MAX_FILTER_DEPTH} deep")
    conditions: Conditions = {}
    for name, given in value.items():
        if not joins_filters(name, given):
            try:
                conditions[name] = _as_condition(given)
            except ValueError as error:
                raise _refusal((*path, name), error) from None
        elif name == "$not":
            conditions[name] = _as_filter(given, (*path, name), depth + 1)
        else:
            conditions[name] = [
                _as_filter(inner, (*path, name, place), depth + 1)
                for place, inner in enumerate(given)
            ]
    return conditions


def long_form(value: object, depth: int = 0) -> Conditions:
    """`depth` is how deep it will lie in another filter."""
    return _as_filter(value, (), depth)


def _from_address(value: object) -> Conditions:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError('must be JSON, such as {"cuisine": "thai"}') from None
    return long_form(value)


Filter = Annotated[Conditions, PlainValidator(long_form, json_schema_input_type=dict[str, Any])]
FilterAsText = Annotated[Conditions, PlainValidator(_from_address, json_schema_input_type=str)]


def both(first: Conditions | None, second: Conditions | None) -> Conditions | None:
    return {"$and": [first, second]} if first and second else first or second


def has_empty_part(conditions: Conditions) -> bool:
    """An empty filter, or an empty `$and`, holds for every set."""
    joined = [inner_filters(part) for name, part in conditions.items() if joins_filters(name, part)]
    return not conditions or any(not parts or any(map(has_empty_part, parts)) for parts in joined)


def fields_in(conditions: Conditions) -> list[str]:
    """The fields that a filter names, at any depth."""
    fields = []
    for name, value in conditions.items():
        if joins_filters(name, value):
            fields += [field for inner in inner_filters(value) for field in fields_in(inner)]
        else:
            fields.append(name)
    return fields


def exceptions_in(conditions: Conditions, negated: bool = False) -> Iterator[tuple[str, str, Any]]:
    """The field, operator and operand of each test that names what is *not* to match."""
    for name, value in conditions.items():
        if joins_filters(name, value):
            for inner in inner_filters(value):
                yield from exceptions_in(inner, negated != (name == "$not"))
        else:
            for operator, operand in value.items():
                denies = operator in ("ne", "nin") or (operator == "exists" and not operand)
                if denies != negated:
                    yield name, operator, operand


def inner_filters(joined: Conditions | list[Conditions]) -> list[Conditions]:
    return [joined] if isinstance(joined, dict) else joined
