"""Embedding sets with the Gram layer."""

from typing import Annotated

from pydantic import BaseModel, Field

from enfold.schema.base import CollectionName, Elements, Request

MAX_SETS = 1024
MAX_N = 1 << 17
MAX_K = 32
MAX_S = 8
MAX_WIDTH = 1 << 16


class OverlapRequest(Request):
    collection: CollectionName
    sets: Annotated[list[Elements], Field(min_length=1, max_length=MAX_SETS)]
    s: Annotated[int, Field(ge=1, le=MAX_S)]
    k: Annotated[int, Field(ge=1, le=MAX_K)] | None = None
    n: Annotated[int, Field(ge=1, le=MAX_N)] | None = None
    width: Annotated[int, Field(ge=1, le=MAX_WIDTH)] | None = None


class OverlapReply(BaseModel):
    embeddings: list[list[float]]
    layer: str
    n: int
    k: int
    s: int
    width: int
    exact: bool
    forbidden_similarity: float | None
    allowed_magnitude: float | None
    effective_rank: int
