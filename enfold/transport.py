"""Requests to a service: JSON out, replies or Enfold's exceptions back, and safe retries."""

import json
import math
import os
import random
from time import sleep
from typing import ClassVar
from uuid import UUID

import httpcore2
from pydantic import ValidationError

from enfold.connections import Connections, Response, checked_url
from enfold.schema import errors
from enfold.schema.base import Model, Request, shown
from enfold.schema.errors import EnfoldError, InvalidInput, StorageError, Unreachable

CONNECT_SECONDS = 5
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 10

_ERRORS = {
    sort.code: sort
    for sort in vars(errors).values()
    if isinstance(sort, type) and issubclass(sort, EnfoldError)
}
_NEVER_SENT = (httpcore2.ConnectError, httpcore2.ConnectTimeout)
_MAY_HAVE_HAPPENED = ". The write may or may not have happened"


def _plain(value: object) -> object:
    if isinstance(value, Request):
        return {name: getattr(value, name) for name in value.model_fields_set}
    if isinstance(value, UUID):
        return str(value)
    if hasattr(value, "tolist"):  # arrays and their scalars, without importing their library
        return value.tolist()
    raise ValueError(f"must be strings, numbers or lists of numbers, not {shown(value)}")


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_plain)


def encoded(value: object) -> bytes:
    """As JSON. NaN and broken Unicode pass, so that the service can say where they are."""
    try:
        return _ENCODER.encode(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"elements: {error}") from None


def _pause(response: Response | None, attempt: int) -> float:
    """What the service asked for, or a doubling wait. Jitter keeps clients out of step."""
    asked = response.headers.get(b"retry-after", b"") if response else b""
    seconds = float(asked) if asked.isdigit() else FIRST_PAUSE * 2.0 ** min(attempt, 10)
    return min(seconds, LONGEST_PAUSE) * random.uniform(1, 1.5)


class Transport:
    _connections_type: ClassVar[type[Connections]] = Connections

    def __init__(self, url: str, key: str | None, timeout: float | None, retries: int) -> None:
        if timeout is not None and not 0 < timeout < math.inf:
            raise InvalidInput("timeout: must be a number of seconds above 0, or None")
        if retries < 0:
            raise InvalidInput("retries: must be 0 or more")
        if key is None:
            key = os.environ.get("ENFOLD_API_KEY") or os.environ.get("ENFOLD_READ_KEY")
        headers = {"Content-Type": "application/json", "User-Agent": "enfold"}
        if key := (key or "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InvalidInput("key: must be printable ASCII")
            headers["Authorization"] = f"Bearer {key}"
        if (parts := checked_url(url)) is None:
            raise InvalidInput("url: must look like http://127.0.0.1:8000")
        if "@" in parts.netloc or parts.query:
            raise InvalidInput("url: must have no user, password or query; give a key on its own")
        self._url = parts._replace(fragment="").geturl().rstrip("/")
        self._timeout, self._retries = timeout, retries
        connect_seconds = min(CONNECT_SECONDS, timeout or CONNECT_SECONDS)
        self._connections = self._connections_type(parts, headers, connect_seconds)

    def _sleep(self, seconds: float) -> None:
        sleep(seconds)

    def close(self) -> None:
        self._connections.close()

    def call(
        self,
        method: str,
        path: str,
        reply: type[Model],
        body: object = b"",
        *,
        writes: bool = False,
        patient: bool = False,
    ) -> Model:
        """A request that `writes` is sent again only if it is sure not to have been carried out:
        a second one could undo another client's later write, or miscount.

        A `patient` request waits for its reply without a limit. Bytes as `body` are JSON already.
        """
        if self._connections.is_closed:
            raise StorageError("the database is closed; connect again")
        content = body if isinstance(body, bytes) else encoded(body)
        timeout, attempt = None if patient else self._timeout, 0
        while True:
            response = None
            try:
                response = self._connections.request(method, path, content, timeout)
            except (httpcore2.NetworkError, httpcore2.TimeoutException) as cause:
                error, again = self._failure(cause, writes)
            else:
                if response.status < 300:
                    return self._read(response, reply)
                error, again = self._refusal(response, writes)
            if not again or attempt >= self._retries:
                raise error
            self._sleep(_pause(response, attempt))
            attempt += 1

    def _read(self, response: Response, reply: type[Model]) -> Model:
        try:
            # A reply that is also a request, as a lexicon is, would refuse fields that are new.
            is_strict = issubclass(reply, Request)
            return reply.model_validate_json(response.body, extra="ignore" if is_strict else None)
        except ValidationError:
            raise Unreachable(f"{self._url} does not answer as Enfold does; check it") from None

    def _failure(self, cause: Exception, writes: bool) -> tuple[EnfoldError, bool]:
        """The error for a request that got no reply, and whether to try again."""
        if isinstance(cause, _NEVER_SENT):
            remedy = "check the address, and that `enfold serve` is running"
            return Unreachable(f"cannot reach {self._url} ({cause}); {remedy}"), True
        doubt = _MAY_HAVE_HAPPENED if writes else ""
        if isinstance(cause, httpcore2.TimeoutException):
            waited = f"{self._url} gave no reply in {self._timeout} s; raise the timeout"
            return Unreachable(waited + doubt), False
        return Unreachable(f"the connection to {self._url} broke ({cause}){doubt}"), not writes

    def _refusal(self, response: Response, writes: bool) -> tuple[EnfoldError, bool]:
        """The error that a reply stands for, and whether to try again."""
        status = response.status
        try:
            body = json.loads(response.body)
            error = _ERRORS.get(body["code"], EnfoldError)(body["message"])
        except (ValueError, KeyError, TypeError):  # It came from a proxy, or another server.
            said = f"{self._url} replied {status} {response.reason.decode('latin-1')}"
            if status == 413:
                return errors.TooLarge(f"{said}; send less at a time"), False
            if status < 500:
                return Unreachable(f"{said}; check that it is the service's address"), False
            return Unreachable(said + (_MAY_HAVE_HAPPENED if writes else "")), not writes
        passing = isinstance(error, StorageError | errors.Unavailable) and not writes
        return error, passing or isinstance(error, errors.Overloaded)
