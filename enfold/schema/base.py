"""What all request types share: strictness, the spelling of tokens, and one-line errors."""

import gc
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Annotated, Any, TypeVar, cast
from uuid import UUID

from pydantic import BaseModel, ConfigDict, PlainValidator, StringConstraints, ValidationError

from enfold.schema.errors import InvalidInput

MAX_ID_LENGTH = 512
_NO_SUCH_FIELD = "there is no such field; check its spelling"


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)

    @classmethod
    def why_not(cls, field: str) -> str:
        """For a field that it does not have."""
        return _NO_SUCH_FIELD


def shown(value: object) -> str:
    """A value as an error message quotes it."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def as_text(value: object) -> str:
    if not isinstance(value, str):
        if type(value) is int or (
            isinstance(value, Integral | UUID) and not isinstance(value, bool)
        ):
            return str(value)
        raise ValueError(f"must be a string or an integer, not {shown(value)}")
    if not value.strip():
        raise ValueError("must not be blank")
    if "\0" in value:
        raise ValueError("must not hold a NUL character")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError("is not valid Unicode: it holds half a surrogate pair") from None
    return str(value)


def clean_token(value: object) -> str:
    """A token or text as it is stored. Raises ValueError for what is neither."""
    return unicodedata.normalize("NFC", as_text(value).strip())


def fold_case(token: str) -> str:
    """Unicode's canonical caseless form."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", token).casefold())


def clean_id(value: object) -> str:
    text = as_text(value)
    if len(text) > MAX_ID_LENGTH:
        raise ValueError(f"must be at most {MAX_ID_LENGTH} characters long")
    return text


def as_elements(value: object) -> Any:
    """A list, or an array as it is. The collection's kind checks each element."""
    if type(value) is list or getattr(value, "ndim", 0) > 0:
        return value
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    raise ValueError(f"must be a list of elements, not {shown(value)}")


Token = Annotated[str, PlainValidator(clean_token, json_schema_input_type=str | int)]
SetId = Annotated[str, PlainValidator(clean_id, json_schema_input_type=str | int)]
Elements = Annotated[
    Any, PlainValidator(as_elements, json_schema_input_type=list[str | int | list[float]])
]
QueryElements = Annotated[
    Any,
    PlainValidator(
        as_elements, json_schema_input_type=list[str | int | list[float] | dict[str, Any]]
    ),
]
CollectionName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$")]


class Named(Request):
    name: CollectionName


Model = TypeVar("Model", bound=BaseModel)
Cleaned = TypeVar("Cleaned")


def describe(errors: Iterable[Mapping[str, Any]], model: type[BaseModel] = Request) -> str:
    """The first few of pydantic's errors in one line, each behind the path of its field."""
    problems = []
    for error in list(errors)[:3]:
        path = "".join(f"[{step}]" if type(step) is int else f".{step}" for step in error["loc"])
        if error["type"] == "extra_forbidden":
            is_ours = issubclass(model, Request) and len(error["loc"]) == 1
            problem = cast(Request, model).why_not(path[1:]) if is_ours else _NO_SUCH_FIELD
        elif error["type"] == "model_type":
            problem = "must be an object"
        elif error["type"] == "string_pattern_mismatch":
            problem = "use up to 128 letters, digits, '_', '.' or '-'; start with a letter or digit"
        else:
            problem = error["msg"].removeprefix("Value error, ")
        problems.append(f"{path.removeprefix('.')}: {problem}" if path else problem)
    return "; ".join(problems)


def parse(model: type[Model], fields: object) -> Model:
    try:
        parsed: Model = model.__pydantic_validator__.validate_python(fields)
    except ValidationError as error:
        raise InvalidInput(describe(error.errors(), model)) from None
    return parsed


@contextmanager
def gc_paused() -> Iterator[None]:
    """For making many objects that all stay alive. Looking for garbage would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def each(values: Iterable[Any], clean: Callable[[Any], Cleaned], field: str) -> list[Cleaned]:
    """Cleans every value, and names the place of one that `clean` refuses with a ValueError."""
    cleaned: list[Cleaned] = []
    try:
        for value in values:
            cleaned.append(clean(value))
    except ValueError as error:
        raise InvalidInput(f"{field}[{len(cleaned)}]: {error}") from None
    return cleaned
