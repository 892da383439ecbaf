"""What a collection remembers of its last load, so that the next can tell a failed export."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from enfold.schema.base import Request


class LastLoad(Request):
    # Each way in which the files held their sets, in words.
    shapes: Annotated[tuple[str, ...], Field(strict=False)] = ()
    ended_lines: bool = False  # No text file stopped in the middle of a line.
    mean_size: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0  # elements; 0 if unknown
    numbered: str | None = None  # the files' fingerprint, if their sets were numbered from 1
    # Those that the stored documents came from, in this load and in earlier ones.
    folders: Annotated[tuple[str, ...], Field(strict=False)] = ()


class LoadState(BaseModel):
    """A collection as a load finds it."""

    version: int
    settings: dict[str, Any]
    last_load: LastLoad
