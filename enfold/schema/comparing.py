"""Asking why two elements match, and how well the rules agree with labelled pairs."""

from typing import Literal

from pydantic import BaseModel

from enfold.schema.base import Token
from enfold.schema.collections import Rules
from enfold.schema.options import option


class CompareRequest(Rules):
    """Two elements, as a search would meet them. Rules override the collection's."""

    asked: Token
    stored: Token
    relation: Literal["contains", "within"] = option(
        "contains", "As in a `within` search.", flag="--within"
    )
    field: Literal["elements", "exclude", "assume"] = option(
        "elements", "The field of the search that has the asked element."
    )


class Comparison(BaseModel):
    """If they match, `by` names the rule. If a rule was overruled, `veto` names what did it."""

    match: bool
    by: str | None
    veto: str | None
    similarity: float | None
    distance: float | None
    reason: str


class Agreement(BaseModel):
    """With labelled pairs, at one `min_similarity`."""

    min_similarity: float | None
    precision: float | None
    recall: float | None
    f1: float


class Disagreement(BaseModel):
    asked: str
    stored: str
    comparison: Comparison


class PairsReport(BaseModel):
    """`suggested` is the threshold with the best F1; null if none is better than the current."""

    pairs: int
    current: Agreement
    suggested: Agreement | None
    disagreements: list[Disagreement]
