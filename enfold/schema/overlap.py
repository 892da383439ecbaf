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
    collection: CollectionName = Field(description="The name of a collection of tokens.")
    sets: Annotated[list[Elements], Field(min_length=1, max_length=MAX_SETS)] = Field(
        description="Lists of k tokens that the collection has stored."
    )
    s: Annotated[int, Field(ge=1, le=MAX_S)] = Field(
        description="The least overlap of an allowed pair."
    )
    k: Annotated[int, Field(ge=1, le=MAX_K)] | None = Field(
        default=None, description="The size of every set; by default that of the first."
    )
    n: Annotated[int, Field(ge=1, le=MAX_N)] | None = Field(
        default=None, description="The ground set is the first n tokens stored; by default all."
    )
    width: Annotated[int, Field(ge=1, le=MAX_WIDTH)] | None = Field(
        default=None, description="Below the exact width, this many features are sampled."
    )


class OverlapReply(BaseModel):
    embeddings: list[list[float]] = Field(description="One unit vector for each set.")
    layer: str = Field(description="Embeddings compare only under one layer.")
    n: int = Field(description="The size of the ground set.")
    k: int = Field(description="The size of every set.")
    s: int = Field(description="The least overlap of an allowed pair.")
    width: int = Field(description="The length of each embedding.")
    exact: bool = Field(description="False if the features were sampled.")
    forbidden_similarity: float | None = Field(
        description="The largest |inner product| of a forbidden pair."
    )
    allowed_magnitude: float | None = Field(
        description="The smallest |inner product| of an allowed pair."
    )
    effective_rank: int = Field(
        description="How many singular values are above 1e-5 of the largest."
    )
