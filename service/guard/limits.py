"""The operator's limits on what a request holds, checked before any work is done for it."""

from collections.abc import Iterable, Sequence
from typing import Any

from enfold.schema.base import shown
from enfold.schema.collections import DEFAULT_JUDGE_MODEL, REMOTE_JUDGE, Rules
from enfold.schema.comparing import CompareRequest
from enfold.schema.errors import Forbidden, InvalidInput, TooLarge
from enfold.schema.search import ELEMENT_LISTS, SearchRequest
from enfold.schema.sets import is_shallow
from enfold.service.guard.policy import Policy


def _refusal(field: str, size: int, unit: str, policy: Policy, limit: str) -> InvalidInput:
    return InvalidInput(
        f"{field}: has {size:,} {unit}, and the service takes at most "
        f"{getattr(policy, limit):,} (ENFOLD_{limit.upper()})"
    )


def check_elements(policy: Policy, elements: Any, field: str) -> None:
    """Looks only at sizes. The engine refuses what has the wrong type."""
    if type(elements) is not list:
        return
    if len(elements) > policy.max_elements:
        raise _refusal(field, len(elements), "elements", policy, "max_elements")
    for place, element in enumerate(elements):
        if type(element) is dict and type(alternatives := element.get("any_of")) is list:
            flat = [None if type(one) is dict and "any_of" in one else one for one in alternatives]
            check_elements(policy, flat, f"{field}[{place}].any_of")
        value = element.get("value") if type(element) is dict else element
        if type(value) is str and len(value) > policy.max_text_length:
            raise _refusal(f"{field}[{place}]", len(value), "characters", policy, "max_text_length")
        if type(value) is list and len(value) > policy.max_dim:
            raise _refusal(f"{field}[{place}]", len(value), "numbers", policy, "max_dim")


def check_count(policy: Policy, items: Sequence[Any], field: str) -> None:
    if len(items) > policy.max_sets:
        raise TooLarge(str(_refusal(field, len(items), "items", policy, "max_sets")))


def check_documents(policy: Policy, texts: Iterable[Any], field: str) -> None:
    """A character of text becomes about 200 bytes of vectors, which are all held at once."""
    characters = sum(len(text) for text in texts if type(text) is str)
    if characters > policy.max_document_characters:
        unit = "characters of text"
        raise TooLarge(str(_refusal(field, characters, unit, policy, "max_document_characters")))


def check_sets(policy: Policy, sets: Sequence[Any]) -> None:
    check_count(policy, sets, "sets")
    texts = (fields.get("text") for fields in sets if type(fields) is dict)
    check_documents(policy, texts, "sets")
    for place, fields in enumerate(sets):
        if type(fields) is dict:
            for field in fields.keys() & {"elements", "add", "remove"}:
                check_elements(policy, fields[field], f"sets[{place}].{field}")
            if not is_shallow(fields.get("metadata"), policy.max_nesting):
                raise InvalidInput(
                    f"sets[{place}].metadata: must be nested at most {policy.max_nesting} deep "
                    "(ENFOLD_MAX_NESTING)"
                )


def check_judge(policy: Policy, rules: Rules, prefix: str = "") -> None:
    """A request cannot choose what the server loads."""
    if (name := rules.judge_model) is None or name in (DEFAULT_JUDGE_MODEL, REMOTE_JUDGE):
        return
    if not policy.allows_model(name):
        raise Forbidden(
            f"{prefix}judge_model: the operator has not allowed {shown(name)}; "
            "add it to ENFOLD_TEXT_MODELS"
        )


def check_search(policy: Policy, search: SearchRequest, prefix: str = "") -> SearchRequest:
    check_judge(policy, search, prefix)
    for field in ELEMENT_LISTS:
        if elements := getattr(search, field):
            check_elements(policy, elements, prefix + field)
    if search.limit > policy.max_hits:
        raise _refusal(f"{prefix}limit", search.limit, "hits", policy, "max_hits")
    return search


def check_comparison(policy: Policy, request: CompareRequest) -> CompareRequest:
    for field, text in (("asked", request.asked), ("stored", request.stored)):
        if len(text) > policy.max_text_length:
            raise _refusal(field, len(text), "characters", policy, "max_text_length")
    return request


def check_searches(policy: Policy, searches: Sequence[SearchRequest]) -> None:
    for place, search in enumerate(searches):
        check_search(policy, search, f"searches[{place}].")
    if (hits := sum(search.limit for search in searches)) > policy.max_hits:
        raise _refusal("searches", hits, "hits in its limits", policy, "max_hits")
