"""Reading and writing JSON bodies.

FastAPI would parse them on the event loop, where a large one stalls every other request.
"""

import json
from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias

from fastapi import Depends, Request, Response
from pydantic import AfterValidator, BaseModel
from pydantic.json_schema import models_json_schema
from pydantic_core import to_json

from enfold.schema.base import Model, clean_id, parse
from enfold.schema.errors import InvalidInput

Reply: TypeAlias = BaseModel | dict[str, Any] | bytes  # Bytes are JSON already.

REFERENCE = "#/components/schemas/{model}"

# The hook is Python code, so the parser can release the GIL after each object.
_DECODER = json.JSONDecoder(object_hook=lambda fields: fields)


async def body_of(request: Request) -> bytes:
    body = await request.body()
    if body and not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise InvalidInput("Content-Type: send the body as application/json")
    return body


Body: TypeAlias = Annotated[bytes, Depends(body_of)]
PathId: TypeAlias = Annotated[str, AfterValidator(clean_id)]  # of a set or a saved search


def fields_of(body: bytes) -> dict[str, Any]:
    try:
        fields = _DECODER.decode(body.decode().removeprefix("\ufeff") or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"body: is not valid JSON in UTF-8: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidInput("body: must be a JSON object")
    return fields


def read(model: type[Model], body: bytes) -> Model:
    return parse(model, fields_of(body))


def written(reply: Reply) -> Response:
    if not isinstance(reply, bytes):
        reply = to_json(reply, by_alias=False, inf_nan_mode="null")
    return Response(reply, media_type="application/json")


def schemas_of(models: Iterable[type[BaseModel]]) -> dict[str, Any]:
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template=REFERENCE
    )
    definitions: dict[str, Any] = schemas["$defs"]
    return definitions
