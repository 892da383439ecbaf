"""What a collection remembers of its last load, so that the next can tell a failed export."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from enfold.schema.base import Request
from enfold.schema.options import if_any


class LastLoad(Request):
    shapes: Annotated[tuple[str, ...], Field(strict=False)] = Field(
        default=(), description="Each way in which the files held their sets, in words."
    )
    ended_lines: bool = Field(
        default=False, description="No text file stopped in the middle of a line."
    )
    mean_size: Annotated[float, Field(ge=0, allow_inf_nan=False)] = Field(
        default=0, description="The elements in an average set; 0 if unknown."
    )
    numbered: str | None = Field(
        default=None, description="The files' fingerprint, if their sets were numbered from 1."
    )
    folders: Annotated[tuple[str, ...], Field(strict=False)] = Field(
        default=(),
        description="Those that the stored documents came from, in this load and earlier ones.",
    )
    synced_at: float | None = if_any("When the last finished sync began, in seconds since 1970.")
    sync_state: str | None = if_any("What `enfold sync --changed` needs to know of its last pass.")


class LoadState(BaseModel):
    """A collection as a load finds it."""

    version: int = Field(description="The collection's latest version.")
    settings: dict[str, Any] = Field(description="Its settings and rules.")
    last_load: LastLoad = Field(description="What the last load noted.")
