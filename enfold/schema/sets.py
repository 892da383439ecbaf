"""Writing, reading and embedding sets."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, SkipValidation, WithJsonSchema

from enfold.schema.base import CollectionName, Elements, Request, SetId
from enfold.schema.collections import EncoderInfo
from enfold.schema.errors import InvalidInput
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
    id: SetId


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

    elements: Elements = None
    text: Text = None
    metadata: Metadata = None


class InsertRequest(Request):
    collection: CollectionName
    # The engine checks each set as it reads it, so that no one call holds the interpreter long.
    sets: list[SkipValidation[NewSet]]
    overwrite: bool = True


class InsertReply(BaseModel):
    inserted: int
    updated: int


class DeleteReply(BaseModel):
    deleted: int


class StoredSet(BaseModel):
    id: str
    elements: list[Any]
    metadata: dict[str, Any]
    # Only a document has one.
    text: str | None = Field(default=None, repr=False, exclude_if=lambda text: text is None)


class ListRequest(Request):
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE, strict=False)] = 100
    cursor: str | None = None


class SetPage(Tabular):
    sets: list[StoredSet]
    next_cursor: str | None

    def _rows(self) -> tuple[list[StoredSet], type[StoredSet]]:
        return self.sets, StoredSet


class ElementsRequest(Request):
    like: str = ""
    limit: Annotated[int, Field(ge=1, le=1000, strict=False)] = 20


class EmbedRequest(Request):
    collection: CollectionName
    sets: Annotated[list[Elements], Field(max_length=MAX_PAGE)]


class EmbedReply(BaseModel):
    embeddings: list[list[int]]
    encoder: EncoderInfo
