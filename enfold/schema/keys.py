"""Keys that a service accepts besides the operator's, each with a scope."""

import re
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, Field
from pydantic_core import from_json, to_json

from enfold.schema.base import CollectionName, Request, Token
from enfold.schema.filters import has_empty_part, long_form
from enfold.schema.options import option

MAX_PATTERNS = 100


def _checked_pattern(pattern: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9*][A-Za-z0-9*_.-]{0,127}", pattern):
        raise ValueError("must be one collection's name, in which * stands for any characters")
    return pattern


def _checked_filter(given: dict[str, Any]) -> dict[str, Any]:
    """It stays as it was written, since that is how the key is listed."""
    # One level is kept free, to join it to the filter of a saved search.
    if has_empty_part(long_form(given, depth=1)):
        raise ValueError("is empty or has an empty part, which could match every set; leave it out")
    try:
        stored: dict[str, Any] = from_json(to_json(given), allow_inf_nan=False)
    except ValueError:
        raise ValueError("must hold only finite numbers and valid Unicode") from None
    return stored


def _start_of_day(value: Any) -> Any:
    if isinstance(value, str) and len(value) == len("2027-06-01") and not value.isdigit():
        value = date.fromisoformat(value)
    return datetime.combine(value, time(), UTC) if type(value) is date else value


def _in_future(moment: datetime) -> datetime:
    if moment <= datetime.now(UTC):
        raise ValueError("has passed, so the key would never work")
    return moment


Pattern = Annotated[str, AfterValidator(_checked_pattern)]
Expiry = Annotated[
    AwareDatetime, Field(strict=False), BeforeValidator(_start_of_day), AfterValidator(_in_future)
]


class KeyRequest(Request):
    name: Annotated[Token, Field(max_length=200)] = Field(
        description="Whose it is, or what it is for. Several keys may have one name."
    )
    access: Literal["read", "write"] = option(
        "read", "Whether it may also change what it sees.", flag="--write"
    )
    collections: (
        Annotated[list[Pattern], Field(min_length=1, max_length=MAX_PATTERNS, strict=False)] | None
    ) = option(
        None,
        "The only collections that it sees; * stands for any characters. Default: all.",
        flag="--collection",
        metavar="NAME",
    )
    filter: Annotated[dict[str, Any], AfterValidator(_checked_filter)] | None = option(
        None, 'It sees only the sets whose metadata matches, such as {"tenant": "acme"}.'
    )
    expires: Expiry | None = Field(
        default=None, description="When it stops working: a time with its zone, or a date in UTC."
    )
    id: CollectionName | None = option(
        None, "To delete it by. Default: a random one.", metavar="ID"
    )


class OneKey(Request):
    id: CollectionName


class KeyInfo(BaseModel):
    id: str = Field(description="To delete it by. It is no secret.")
    name: str = Field(description="Whose it is, or what it is for.")
    access: Literal["read", "write"] | str = Field(description="`read` or `write`.")
    collections: list[str] | None = Field(description="The only ones that it sees. Null for all.")
    filter: dict[str, Any] | None = Field(description="Of the sets that it sees. Null for all.")
    expires: datetime | None = Field(description="When it stops working. Null for never.")
    created: datetime = Field(description="When it was made.")


class NewKey(KeyInfo):
    key: str = Field(repr=False, description="The secret. Only this reply has it.")


class KeyList(BaseModel):
    keys: list[KeyInfo] = Field(description="The oldest first, with those that have expired.")
