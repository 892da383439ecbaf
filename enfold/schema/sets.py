"""Writing, reading and embedding sets."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, SkipValidation, WithJsonSchema

from enfold.schema.base import CollectionName, Elements, Request, SetId
from enfold.schema.collections import EncoderInfo
from enfold.schema.errors import InvalidInput
from enfold.schema.filters import FilterAsText
from enfold.schema.options import if_any, option
from enfold.schema.tabular import Tabular

MAX_PAGE = 10_000
MAX_NESTING = 32  # of metadata
Limit = Annotated[int, Field(ge=0, le=MAX_PAGE)]


def is_shallow(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(is_shallow(item, depth - 1) for item in inner)


def _storable(metadata: object) -> object:
    if not is_shallow(metadata, MAX_NESTING):
        raise ValueError(f"must be nested at most {MAX_NESTING} deep")
    return metadata


Metadata = Annotated[dict[str, JsonValue] | None, BeforeValidator(_storable)]


class OneSet(Request):
    id: SetId = Field(description="The set's id. An integer means its decimal string.")


Text = Annotated[Any, WithJsonSchema({"type": "string"})]  # of a document; the engine checks it


def content_of(given: Request, field: str) -> Any:
    """Its `text` or its `elements`: `field` names the one that the collection takes."""
    other = "elements" if field == "text" else "text"
    if other in given.model_fields_set:
        raise InvalidInput(f"{other}: a set of this collection has {field} in its place")
    if field not in given.model_fields_set:
        raise InvalidInput(f"{field}: Field required")
    return getattr(given, field)


class NewSet(OneSet):
    """A document has a `text`. Any other set has `elements`."""

    elements: Elements = Field(
        default=None, description="Tokens, texts or vectors. It may be empty."
    )
    text: Text = Field(default=None, description="A document's text, in place of `elements`.")
    metadata: Metadata = Field(
        default=None, description="Any JSON object, for filters, sorting and facets."
    )


class InsertRequest(Request):
    collection: CollectionName = Field(description="The name of the collection.")
    # The engine checks each set as it reads it, so that no one call holds the interpreter long.
    sets: list[SkipValidation[NewSet]] = Field(description="The sets to store, each id once.")
    overwrite: bool = Field(
        default=True, description="If false, an id that is stored already is a conflict."
    )
    skip_unchanged: bool = Field(
        default=False, description="A set that is stored just so is neither written nor counted."
    )


class InsertReply(BaseModel):
    inserted: int = Field(description="How many sets were new.")
    updated: int = Field(description="How many replaced a stored set.")


class DeleteReply(BaseModel):
    deleted: int = Field(description="How many there were to delete.")


class StoredSet(BaseModel):
    id: str = Field(description="The set's id.")
    elements: list[Any] = Field(
        description="Its tokens, texts or vectors, or a document's passages."
    )
    metadata: dict[str, Any] = Field(description="What was stored with it.")
    text: str | None = if_any("Only a document has one: its whole text.", repr=False)


class ListRequest(Request):
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE, strict=False)] = Field(
        default=100, description="How many a page has."
    )
    cursor: str | None = Field(default=None, description="Go on from a reply's next_cursor.")


class SetPage(Tabular):
    sets: list[StoredSet] = Field(description="In the order of insertion.")
    next_cursor: str | None = Field(
        description="Give it as `cursor` for the next page. Null on the last."
    )

    def _rows(self) -> tuple[list[StoredSet], type[StoredSet]]:
        return self.sets, StoredSet


class ElementsRequest(Request):
    like: str = Field(default="", description="The start of a word, or a text to resemble.")
    limit: Annotated[int, Field(ge=1, le=1000, strict=False)] = Field(
        default=20, description="How many elements to list."
    )
    filter: FilterAsText | None = option(None, "Count only the sets whose metadata matches.")


class EmbedRequest(Request):
    collection: CollectionName = Field(description="The name of the collection.")
    sets: Annotated[list[Elements], Field(max_length=MAX_PAGE)] = Field(
        description="A list of elements for each set."
    )


class EmbedReply(BaseModel):
    embeddings: list[list[int]] = Field(description="Each set's code: integers from 0 to 255.")
    encoder: EncoderInfo = Field(description="Codes compare only under one version of it.")
