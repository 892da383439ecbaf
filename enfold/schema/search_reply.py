"""The reply to a search."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from enfold.schema.options import if_any
from enfold.schema.tabular import Tabular
from enfold.schema.verdicts import PointVerdict


class Match(BaseModel):
    """One pair. Vectors appear as their positions in the query and in the stored set."""

    query: str | int = Field(description="The element of the query.")
    stored: str | int = Field(description="The set's element, or a document's passage.")
    distance: float = Field(description="0 for equal elements.")
    by: (
        Literal[
            "equal", "alias", "similarity", "words", "spelling", "synonym", "narrower", "distance"
        ]
        | str
    ) = Field(description="The rule that made the pair.")
    start: int | None = if_any("In a document: `stored` is `text[start:end]`.")
    end: int | None = if_any("In a document: where `stored` ends.")
    sentence: str | None = if_any("In a document: the sentence that holds `stored`.")


class Hit(BaseModel):
    id: str = Field(description="The id of the stored set.")
    distance: float | None = Field(description="The sum over the pairs. Null without `verify`.")
    matched: int | None = Field(description="How many elements of the contained side were paired.")
    missing: int | None = Field(description="How many elements of the contained side were not.")
    size: int = Field(description="How many elements the set has.")
    metadata: dict[str, Any] = Field(description="What was stored with the set.")
    score: float | None = if_any("With `prefer`: the sum of the weights of those that it holds.")
    elements: list[Any] | None = if_any("With `include_elements`: the set's elements.")
    unmatched: list[str | int] | None = if_any("With `explain`: the missing elements.")
    matches: list[Match] | None = if_any("With `explain`, and for documents: the pairs.")
    assumed: list[Match] | None = if_any(
        "With `explain` and `assume`: the pairs that staples made."
    )
    preferred: list[str | int] | None = if_any(
        "With `explain` and `prefer`: the preferences that it holds."
    )
    points: list[PointVerdict] | None = if_any(
        "Of a document: its verdict on each point. Null if it was not judged."
    )
    unchecked: list[str] | None = if_any(
        "With `exclude` or `diet`, and a lexicon: the set's elements that no lexicon knows."
    )


class ReadAs(BaseModel):
    """What was searched for, after splitting and repairing."""

    elements: list[Any] = Field(description="What the sets were to hold, or to lie within.")
    exclude: list[Any] = Field(description="What they were not to hold.")
    diet: list[str] = Field(description="The diets that they were to suit.")


class Unknown(BaseModel):
    element: str = Field(description="As the query has it.")
    nearest: str | None = Field(description="The nearest stored element, if any is near.")


class FacetCount(BaseModel):
    value: str | bool | int | float = Field(description="An element, or a value of a field.")
    count: int = Field(description="For how many of the matches it counts.")


class Facets(BaseModel):
    """Counts of sets, over all the matches. The greatest come first."""

    elements: list[FacetCount] | None = if_any(
        "The stored elements that match nothing in the query."
    )
    missing: list[FacetCount] | None = if_any("What near misses lack.")
    gains: list[FacetCount] | None = if_any(
        "The stored elements to add to the query, each with the number of matches that it adds."
    )
    metadata: dict[str, list[FacetCount]] | None = if_any(
        "The values of each field that was asked for."
    )


class SearchWarning(BaseModel):
    """Something in the request that had no effect, and so is probably a mistake."""

    code: str = Field(description="The sort of warning, for programs.")
    message: str = Field(description="What is wrong, for people.")


class Stats(BaseModel):
    """How many sets there were, and how many the prefilter and then dominance left."""

    sets: int = Field(description="How many sets there were to search.")
    prefiltered: int = Field(description="How many the prefilter left.")
    dominated: int = Field(description="How many of those passed dominance.")
    took_ms: float = Field(description="The search's time, in milliseconds.")


class SearchReply(Tabular):
    hits: list[Hit] = Field(description="This page of the matches, the best first.")
    total: int | None = Field(
        description="The number of all matches. Null when sets are only ranked."
    )
    next_cursor: str | None = Field(
        description="Give it as `cursor` for the next page. Null on the last."
    )
    guarantee: Literal["exact", "superset", "measured"] | str = Field(
        description="exact: what brute force returns. superset: `verify` was false. measured: a "
        "shortcut was taken."
    )
    unknown: list[Unknown] | None = Field(
        description="The query's tokens or texts that no stored set matches. They count as missing."
    )
    excluded: list[str] | None = if_any(
        "With `exclude` or `diet`: the stored elements that dropped a would-be hit."
    )
    read_as: ReadAs | None = if_any(
        "For texts, and for tokens with `ask`, `exclude` or `diet`: how the request was read."
    )
    facets: Facets | None = if_any("With `facets`: the counts.")
    judged: int | None = if_any("Of documents: how many were judged for this page.")
    warnings: list[SearchWarning] = Field(
        default_factory=list, description="Parts of the request that are probably mistakes."
    )
    version: int = Field(
        default=0, description="Of the collection, as this search saw it. `changed_since` takes it."
    )
    stats: Stats = Field(description="How much work the search took.")

    def _rows(self) -> tuple[list[Hit], type[Hit]]:
        return self.hits, Hit

    def _caption(self) -> str:
        found = f"The closest {len(self.hits):,}" if self.total is None else f"{self.total:,}"
        unknown = (f"No set has {entry.element!r}." for entry in self.unknown or ())
        warnings = (f"{warning.message}." for warning in self.warnings)
        return " ".join([f"{found} of {self.stats.sets:,} sets.", *unknown, *warnings])


class BatchReply(BaseModel):
    results: list[SearchReply] = Field(description="One reply for each search, in order.")
