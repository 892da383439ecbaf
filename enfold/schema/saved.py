"""Saved searches, and matching a set against them."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from enfold.schema.base import CollectionName, Elements, Request
from enfold.schema.search import SearchRequest
from enfold.schema.sets import Metadata, Text
from enfold.schema.tabular import Tabular


class SearchToSave(SearchRequest):
    """A search, without `collection`, `cursor`, `changed_since` or `closest`."""

    collection: SkipJsonSchema[str] = ""

    @model_validator(mode="after")
    def _stands_alone(self) -> Self:
        if self.collection:
            raise ValueError("collection: is that of the address; leave it out of a saved search")
        for option in self.options_used():
            if option.not_saved and getattr(self, option.name) != "":
                raise ValueError(
                    f"{option.name}: {option.not_saved}; leave it out of a saved search"
                )
        return self


class SavedSearch(BaseModel):
    """Its `id`, and the fields that it was saved with."""

    model_config = ConfigDict(extra="allow")
    id: str = Field(description="The id that it was saved under.")
    elements: list[Any] = Field(description="Its query.")

    @property
    def options(self) -> dict[str, Any]:
        """To run it: `collection.search(saved.elements, **saved.options)`."""
        return dict(self.model_extra or {})


class SearchPage(BaseModel):
    searches: list[SavedSearch] = Field(description="In the order of their ids.")
    next_cursor: str | None = Field(
        description="Give it as `cursor` for the next page. Null on the last."
    )


class MatchRequest(Request):
    """A document has a `text`. Any other set has `elements`."""

    collection: CollectionName = Field(description="The name of the collection.")
    elements: Elements = Field(default=None, description="The set's tokens, texts or vectors.")
    text: Text = Field(default=None, description="A document's text, in place of `elements`.")
    metadata: Metadata = Field(
        default=None, description="The set's metadata, for the searches' filters."
    )


class MatchedSearch(BaseModel):
    id: str = Field(description="The id of a saved search.")


class MatchReply(Tabular):
    """The saved searches that would find the set, in the order of their ids."""

    searches: list[MatchedSearch] = Field(description="The saved searches that would find the set.")

    def _rows(self) -> tuple[list[MatchedSearch], type[MatchedSearch]]:
        return self.searches, MatchedSearch
