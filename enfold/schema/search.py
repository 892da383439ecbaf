"""A search and its reply."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from enfold.schema.base import CollectionName, QueryElements, Request
from enfold.schema.collections import Distance, Rules, Similarity
from enfold.schema.filters import Filter
from enfold.schema.sets import Limit
from enfold.schema.tabular import Tabular

MAX_QUERY_ELEMENTS = 10_000
MAX_BATCH = 1_000
MAX_PREFERENCES = 100
MAX_FACET_FIELDS = 32

Count = Annotated[int, Field(ge=0, le=1_000_000_000)]


class OwnThreshold(Request):
    """A query element that carries its own threshold."""

    value: Any
    min_similarity: Similarity | None = None
    max_distance: Distance | None = None


class Choice(Request):
    """A query element in its longest form. A threshold here serves alternatives that have none."""

    value: Any = None
    any_of: QueryElements | None = None
    required: bool = False
    weight: Annotated[float, Field(ge=-1e9, le=1e9)] = 1.0
    min_similarity: Similarity | None = None
    max_distance: Distance | None = None


class FacetRequest(Request):
    """How many of the commonest values to count. `values` is for each field in `metadata`."""

    elements: Limit | None = None
    missing: Limit | None = None
    metadata: Annotated[list[str], Field(max_length=MAX_FACET_FIELDS, strict=False)] | None = None
    values: Limit = 100


class SearchRequest(Rules):
    collection: CollectionName
    elements: QueryElements
    relation: Literal["contains", "within"] = "contains"
    max_missing: Count | None = None
    min_overlap: Count | None = None
    assume: QueryElements = ()
    exclude: QueryElements = ()
    prefer: QueryElements = ()
    filter: Filter | None = None
    changed_since: Annotated[int, Field(ge=0, lt=2**62)] | None = None
    sort: Annotated[str, Field(min_length=1)] | None = None
    facets: FacetRequest | None = None
    include_elements: bool = False
    closest: bool = False
    limit: Limit = 10
    cursor: str | None = None
    explain: bool = False
    verify: bool = True
    min_recall: Annotated[float, Field(gt=0, le=1)] = 1.0

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if len(self.elements) + len(self.assume) + len(self.exclude) > MAX_QUERY_ELEMENTS:
            raise ValueError(f"elements: a search takes at most {MAX_QUERY_ELEMENTS:,} in all")
        if len(self.assume) and self.relation != "within":
            raise ValueError('assume: applies only with relation "within"')
        if self.closest and self.cursor is not None:
            raise ValueError("cursor: closest has one page; raise limit instead")
        if not self.verify and (self.closest or self.explain):
            raise ValueError("verify: closest and explain need verification; leave verify true")
        if len(self.prefer) or self.sort or self.facets:
            self._check_ranking()
        return self

    def _check_ranking(self) -> None:
        if len(self.prefer) > MAX_PREFERENCES:
            raise ValueError(f"prefer: takes at most {MAX_PREFERENCES} elements")
        if self.closest:
            raise ValueError("closest: ranks by distance alone; leave out prefer, sort and facets")
        if self.facets and not self.verify:
            raise ValueError("verify: facets are exact, and need verification; leave verify true")


class BatchRequest(Request):
    searches: Annotated[list[SearchRequest], Field(max_length=MAX_BATCH)]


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
