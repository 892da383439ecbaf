"""The one place where errors become statuses and the body `{"code", "message"}`."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from enfold.schema import errors
from enfold.schema.base import describe

STATUSES: dict[type[errors.EnfoldError], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.TooCostly: 422,
    errors.ModelUnavailable: 503,
    errors.StorageError: 503,
    errors.Overloaded: 503,
    errors.Unavailable: 503,
}
EXPECTED = (errors.EnfoldError, RequestValidationError, HTTPException, ClientDisconnect, OSError)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class ErrorBody(BaseModel):
    code: str = Field(description="The sort of error, for programs.")
    message: str = Field(description="The cause and the remedy, for people.")


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorBody} for status in STATUSES.values()
}


def error_response(status: int, code: str, message: str) -> JSONResponse:
    readable = message.encode(errors="backslashreplace").decode()
    return JSONResponse({"code": code, "message": readable}, status, _HEADERS.get(status))


def response_to(error: errors.EnfoldError) -> JSONResponse:
    status = next(STATUSES[sort] for sort in type(error).__mro__ if sort in STATUSES)
    return error_response(status, error.code, str(error))


async def respond(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        problems = [problem | {"loc": problem["loc"][1:]} for problem in error.errors()]
        error = errors.InvalidInput(describe(problems))
    elif isinstance(error, ClientDisconnect):
        error = errors.InvalidInput("body: the connection closed before the whole body arrived")
    elif isinstance(error, OSError):
        error = errors.StorageError(f"cannot use the data folder: {error}")
    if isinstance(error, errors.EnfoldError):
        return response_to(error)
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.url.path}: {error.detail}; /docs lists the routes"
        response = error_response(
            error.status_code, HTTPStatus(error.status_code).name.lower(), message
        )
        response.headers.update(error.headers or {})
        return response
    return error_response(500, "internal_error", "the service failed; its log has the cause")


def handle_errors(app: FastAPI) -> None:
    for sort in (*EXPECTED, Exception):
        app.add_exception_handler(sort, respond)
