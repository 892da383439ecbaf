"""The reply to a search."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from enfold.schema.tabular import Tabular


def _absent(value: object) -> bool:
    return value is None


class Match(BaseModel):
    """One pair. Vectors appear as their positions in the query and in the stored set."""

    query: str | int
    stored: str | int
    distance: float
    by: (
        Literal[
            "equal", "alias", "similarity", "words", "spelling", "synonym", "narrower", "distance"
        ]
        | str
    )
    # In a document, `stored` is `text[start:end]`, which lies in this sentence.
    start: int | None = Field(default=None, exclude_if=_absent)
    end: int | None = Field(default=None, exclude_if=_absent)
    sentence: str | None = Field(default=None, exclude_if=_absent)


class Hit(BaseModel):
    id: str
    distance: float | None
    matched: int | None
    missing: int | None
    size: int
    metadata: dict[str, Any]
    score: float | None = Field(default=None, exclude_if=_absent)
    elements: list[Any] | None = Field(default=None, exclude_if=_absent)
    unmatched: list[str | int] | None = Field(default=None, exclude_if=_absent)
    matches: list[Match] | None = Field(default=None, exclude_if=_absent)
    assumed: list[Match] | None = Field(default=None, exclude_if=_absent)


class Unknown(BaseModel):
    element: str
    nearest: str | None


class FacetCount(BaseModel):
    value: str | bool | int | float
    count: int


class Facets(BaseModel):
    """Counts of sets, over all the matches. The greatest come first."""

    elements: list[FacetCount] | None = Field(default=None, exclude_if=_absent)
    missing: list[FacetCount] | None = Field(default=None, exclude_if=_absent)
    metadata: dict[str, list[FacetCount]] | None = Field(default=None, exclude_if=_absent)


class SearchWarning(BaseModel):
    """Something in the request that had no effect, and so is probably a mistake."""

    code: str
    message: str


class Stats(BaseModel):
    """How many sets there were, and how many the prefilter and then dominance left."""

    sets: int
    prefiltered: int
    dominated: int
    took_ms: float


class SearchReply(Tabular):
    hits: list[Hit]
    total: int | None
    next_cursor: str | None
    guarantee: Literal["exact", "superset", "measured"] | str
    unknown: list[Unknown] | None
    excluded: list[str] | None = Field(default=None, exclude_if=_absent)
    facets: Facets | None = Field(default=None, exclude_if=_absent)
    warnings: list[SearchWarning] = Field(default_factory=list)
    version: int = 0
    stats: Stats

    def _rows(self) -> tuple[list[Hit], type[Hit]]:
        return self.hits, Hit

    def _caption(self) -> str:
        found = f"The closest {len(self.hits):,}" if self.total is None else f"{self.total:,}"
        unknown = (f"No set has {entry.element!r}." for entry in self.unknown or ())
        warnings = (f"{warning.message}." for warning in self.warnings)
        return " ".join([f"{found} of {self.stats.sets:,} sets.", *unknown, *warnings])


class BatchReply(BaseModel):
    results: list[SearchReply]
