"""A search and its options."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias

from pydantic import Field, model_validator

from enfold.schema.base import CollectionName, QueryElements, Request, as_elements, each
from enfold.schema.collections import Distance, RuleKeywords, Rules, Similarity
from enfold.schema.errors import InvalidInput
from enfold.schema.filters import Filter
from enfold.schema.options import Option, option, options_of
from enfold.schema.sets import Limit
from enfold.schema.verdicts import MAX_JUDGED

MAX_QUERY_ELEMENTS = 10_000
MAX_BATCH = 1_000
MAX_PREFERENCES = 100
MAX_FACET_FIELDS = 32

Diet = Literal["vegan", "vegetarian", "pescatarian"]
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
    elements: Limit | None = option(
        None, "Count this many of the matches' other elements.", flag="--facet-elements"
    )
    missing: Limit | None = option(
        None, "Count this many of the elements that near misses lack.", flag="--facet-missing"
    )
    gains: Limit | None = option(
        None,
        "For a `within` search: this many of the elements that would complete the most sets.",
        flag="--facet-gains",
    )
    distinct: bool = option(
        False,
        "Leave out of `gains` an element that matches a better one both ways, as a synonym does.",
        flag="--distinct-gains",
    )
    metadata: Annotated[list[str], Field(max_length=MAX_FACET_FIELDS, strict=False)] | None = (
        option(None, "Count the matches by these fields of their metadata.", flag="--facet")
    )
    values: Limit = option(100, "How many values to count for each field.", flag="--facet-values")


class SearchRequest(Rules):
    """A search. Its rules override the collection's."""

    collection: CollectionName = Field(description="The name of the collection.")
    elements: QueryElements = Field(
        (),
        description="The query: tokens, texts or vectors. Required, except with `ask` or `diet`.",
    )
    ask: Annotated[str, Field(min_length=1, max_length=1000)] | None = option(
        None,
        "One sentence in place of the elements: 'chicken and rice without dairy'.",
        is_audited=True,
    )
    relation: Literal["contains", "within"] = option(
        "contains",
        "`within` finds the sets that lie within the query, instead of those that contain it.",
        is_audited=True,
        flag="--within",
    )
    max_missing: Count | None = option(None, "How many elements may go unpaired.", is_audited=True)
    min_overlap: Count | None = option(None, "How many pairs there must be.", is_audited=True)
    assume: QueryElements = option(
        (),
        "For a `within` search: staples, which any set may hold.",
        is_audited=True,
        holds="elements",
    )
    exclude: QueryElements = option(
        (), "Leave out the sets that hold any of these.", is_audited=True, holds="elements"
    )
    diet: Annotated[list[Diet], Field(max_length=8, strict=False)] | None = option(
        None, "Leave out what these diets do: vegan, vegetarian, pescatarian.", is_audited=True
    )
    prefer: QueryElements = option(
        (), "Rank the sets that hold these first.", "order", is_audited=True, holds="choices"
    )
    filter: Filter | None = option(
        None,
        'Conditions on metadata: {"shop": "north", "year": {"gte": 2001}}. The operators '
        "are in, nin, ne, exists, gt, gte, lt and lte; $and, $or and $not join filters.",
        "scope",
        is_audited=True,
    )
    changed_since: Annotated[int, Field(ge=0, lt=2**62)] | None = option(
        None,
        "Only sets written after this version, which an earlier reply gave.",
        "scope",
        not_saved="belongs to one run of the search",
    )
    sort: Annotated[str, Field(min_length=1)] | None = option(
        None, "A field of the metadata to order by; -FIELD descends.", "order", is_audited=True
    )
    facets: FacetRequest | None = option(
        None, "Counts of the commonest values among all the matches.", "reply", is_audited=True
    )
    include_elements: bool = option(False, "Show each hit's elements.", "reply", is_audited=True)
    closest: bool = option(
        False,
        "Rank by distance, with no threshold.",
        is_audited=True,
        not_saved="depends on the other sets, so no set can be matched against it alone",
    )
    limit: Limit = option(10, "How many hits a page has; 0 only counts.", "reply", is_audited=True)
    cursor: str | None = option(
        None,
        "Go on from a reply's next_cursor.",
        "reply",
        is_audited=True,
        not_saved="belongs to one walk through the hits",
    )
    explain: bool = option(False, "Show every pair of each hit.", "reply", is_audited=True)
    verify: bool = option(
        True,
        "Check the sets that pass dominance. Without it, some hits may not match.",
        not_saved="what a saved search finds must be exact",
    )
    min_recall: Annotated[float, Field(gt=0, le=1)] = option(
        1.0, "Below 1, allows a shortcut that keeps this recall.", "recall", is_audited=True
    )
    judge: Annotated[int, Field(ge=0, le=MAX_JUDGED)] | None = option(
        None,
        "How many of the nearest documents are judged. 20 in a ranking; 0 is likeness alone.",
        "order",
    )

    def asking(self, elements: Sequence[Any]) -> Self:
        """The same options for other elements, which are not checked."""
        return self.model_copy(update={"elements": elements})

    def checked_query(self, given: object) -> Any:
        """Elements that these options could be asked of. Raises ValueError."""
        try:
            elements = as_elements(given)
        except ValueError as error:
            raise ValueError(f"elements: {error}") from None
        if self.ask is not None and len(elements):
            raise ValueError("ask: stands in place of elements; give only one of them")
        if len(elements) + len(self.assume) + len(self.exclude) > MAX_QUERY_ELEMENTS:
            raise ValueError(f"elements: a search takes at most {MAX_QUERY_ELEMENTS:,} in all")
        return elements

    def options_used(self) -> list[Option]:
        """The options and rules whose values are not the defaults, in the order of their names."""
        given = sorted(self.__pydantic_fields_set__.intersection(OPTIONS))
        return [OPTIONS[name] for name in given if not OPTIONS[name].is_default(vars(self)[name])]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.ask is None and not self.diet and "elements" not in self.__pydantic_fields_set__:
            raise ValueError("elements: is required; give [] to ask for every set, or give ask")
        self.checked_query(self.elements)
        if len(self.assume) and self.relation != "within":
            raise ValueError('assume: applies only with relation "within"')
        if self.closest and self.cursor is not None:
            raise ValueError("cursor: closest has one page; raise limit instead")
        if not self.verify and (self.closest or self.explain):
            raise ValueError("verify: closest and explain need verification; leave verify true")
        if len(self.prefer) > MAX_PREFERENCES:
            raise ValueError(f"prefer: takes at most {MAX_PREFERENCES} elements")
        if self.closest and (len(self.prefer) or self.sort or self.facets):
            raise ValueError("closest: ranks by distance alone; leave out prefer, sort and facets")
        if self.facets and self.facets.gains is not None and self.relation != "within":
            raise ValueError('facets.gains: applies only with relation "within"')
        if self.facets and not self.verify:
            raise ValueError("verify: facets are exact, and need verification; leave verify true")
        return self


OPTIONS = options_of(SearchRequest)
"""Every option and rule of a search, by name: all its fields but `collection` and `elements`."""

ELEMENT_LISTS = ("elements", *(name for name in OPTIONS if OPTIONS[name].holds))


class SearchKeywords(RuleKeywords, total=False):
    """The options as type checkers see them in `search(..., **options)`."""

    ask: str | None
    relation: Literal["contains", "within"]
    max_missing: int | None
    min_overlap: int | None
    assume: Iterable[Any]
    exclude: Iterable[Any]
    diet: Sequence[str] | None
    prefer: Iterable[Any]
    filter: Mapping[str, Any] | None
    changed_since: int | None
    sort: str | None
    facets: Mapping[str, Any] | None
    include_elements: bool
    closest: bool
    limit: int
    cursor: str | None
    explain: bool
    verify: bool
    min_recall: float
    judge: int | None


class BatchRequest(Request):
    searches: Annotated[list[SearchRequest], Field(max_length=MAX_BATCH)] = Field(
        description="One bad search fails them all."
    )


class Alike(NamedTuple):
    """Searches that differ only in their elements, so that their options are read once."""

    request: SearchRequest
    queries: Sequence[Any]  # each in place of the request's elements

    @classmethod
    def checked(cls, request: SearchRequest, queries: Iterable[Any]) -> Self:
        checked = each(queries, request.checked_query, "searches")
        if len(checked) > MAX_BATCH:
            raise InvalidInput(f"searches: a batch takes at most {MAX_BATCH:,}")
        return cls(request, checked)

    def requests(self) -> list[SearchRequest]:
        return list(map(self.request.asking, self.queries))


Searches: TypeAlias = Alike | list[SearchRequest]


def _options_of(request: SearchRequest) -> str:
    """As text, since 1 would equal True as a value. Of JSON's values, `repr` hides nothing."""
    values = vars(request)
    return repr([(name, values[name]) for name in request.model_fields_set if name != "elements"])


def runs_of(searches: Searches) -> list[Alike]:
    """Neighbours that have the same options are joined."""
    if isinstance(searches, Alike):
        return [searches] if searches.queries else []
    runs = (list(run) for _, run in groupby(searches, _options_of))
    return [Alike(run[0], [request.elements for request in run]) for run in runs]
