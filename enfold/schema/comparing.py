"""Asking why two elements match, and how well the rules agree with labelled pairs."""

from typing import Literal

from pydantic import BaseModel, Field

from enfold.schema.base import Token
from enfold.schema.collections import Rules
from enfold.schema.options import option


class CompareRequest(Rules):
    """Two elements, as a search would meet them. Rules override the collection's."""

    asked: Token = Field(description="The element of the query.")
    stored: Token = Field(description="The element of the set. It need not be stored.")
    relation: Literal["contains", "within"] = option(
        "contains", "As in a `within` search.", flag="--within"
    )
    field: Literal["elements", "exclude", "assume"] = option(
        "elements", "The field of the search that has the asked element."
    )


class Comparison(BaseModel):
    """If they match, `by` names the rule. If a rule was overruled, `veto` names what did it."""

    match: bool = Field(description="Whether a search would pair them.")
    by: str | None = Field(description="The rule that pairs them.")
    veto: str | None = Field(description="What overruled a rule that would have paired them.")
    similarity: float | None = Field(description="The cosine of two texts.")
    distance: float | None = Field(description="The distance of the pair, if they match.")
    reason: str = Field(description="The same in a sentence.")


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
