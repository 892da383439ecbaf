"""Requests to a service: JSON out, replies or Enfold's exceptions back, and safe retries."""

import json
import math
import os
import random
from functools import partial
from time import sleep
from typing import Any, ClassVar
from uuid import UUID

import httpx2
from pydantic import ValidationError

from enfold.schema import errors
from enfold.schema.base import Model, Request, shown
from enfold.schema.errors import EnfoldError, InvalidInput, StorageError, Unreachable

CONNECT_SECONDS = 5
IDLE_SECONDS = 3  # The server closes a connection after 5, and a write must not race with that.
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 10

_ERRORS = {
    sort.code: sort
    for sort in vars(errors).values()
    if isinstance(sort, type) and issubclass(sort, EnfoldError)
}
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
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


def _base_url(url: str) -> httpx2.URL:
    try:
        parsed = httpx2.URL(url)
    except (httpx2.InvalidURL, TypeError):
        parsed = httpx2.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        raise InvalidInput("url: must look like http://127.0.0.1:8000")
    if parsed.userinfo or parsed.query:
        raise InvalidInput("url: must have no user, password or query; give a key on its own")
    return parsed.copy_with(fragment=None)


def _pause(response: httpx2.Response | None, attempt: int) -> float:
    """What the service asked for, or a doubling wait. Jitter keeps clients out of step."""
    asked = response.headers.get("retry-after", "") if response is not None else ""
    seconds = float(asked) if asked.isdecimal() else FIRST_PAUSE * 2.0 ** min(attempt, 10)
    return min(seconds, LONGEST_PAUSE) * random.uniform(1, 1.5)


class Transport:
    _client_type: ClassVar[Any] = httpx2.Client

    def __init__(self, url: str, key: str | None, timeout: float | None, retries: int) -> None:
        if timeout is not None and not 0 < timeout < math.inf:
            raise InvalidInput("timeout: must be a number of seconds above 0, or None")
        if retries < 0:
            raise InvalidInput("retries: must be 0 or more")
        headers = {"Content-Type": "application/json"}
        if key := (key or "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InvalidInput("key: must be printable ASCII")
            headers["Authorization"] = f"Bearer {key}"
        base = _base_url(url)
        self._url, self._timeout, self._retries = str(base).rstrip("/"), timeout, retries
        self._connecting = min(CONNECT_SECONDS, timeout or CONNECT_SECONDS)
        self._new_client = partial(
            self._client_type,
            base_url=base,
            headers=headers,
            limits=httpx2.Limits(keepalive_expiry=IDLE_SECONDS),
            # A proxy's loopback is not ours.
            trust_env=base.host not in ("localhost", "127.0.0.1", "::1"),
        )
        self._client, self._process = self._new_client(), os.getpid()

    def _request(self, *arguments: Any, **options: Any) -> httpx2.Response:
        response: httpx2.Response = self._client.request(*arguments, **options)
        return response

    def _sleep(self, seconds: float) -> None:
        sleep(seconds)

    def close(self) -> None:
        self._client.close()

    def call(
        self,
        method: str,
        path: str,
        reply: type[Model],
        body: bytes | None = None,
        *,
        params: dict[str, Any] | None = None,
        writes: bool = False,
        patient: bool = False,
    ) -> Model:
        """A request that `writes` is sent again only if it is sure not to have been carried out:
        a second one could undo another client's later write, or miscount.

        A `patient` request waits for its reply without a limit.
        """
        if self._client.is_closed:
            raise StorageError("the database is closed; connect again")
        if self._process != os.getpid():  # On a parent's sockets, a child would get its replies.
            self._client, self._process = self._new_client(), os.getpid()
        timeout = httpx2.Timeout(None if patient else self._timeout, connect=self._connecting)
        attempt = 0
        while True:
            response = None
            try:
                response = self._request(method, path, content=body, params=params, timeout=timeout)
            except httpx2.RequestError as cause:
                error, again = self._failure(cause, writes)
            else:
                if response.is_success:
                    return self._read(response, reply)
                error, again = self._refusal(response, writes)
            if not again or attempt >= self._retries:
                raise error
            self._sleep(_pause(response, attempt))
            attempt += 1

    def _read(self, response: httpx2.Response, reply: type[Model]) -> Model:
        try:
            # A reply that is also a request, as a lexicon is, would refuse fields that are new.
            is_strict = issubclass(reply, Request)
            return reply.model_validate_json(
                response.content, extra="ignore" if is_strict else None
            )
        except ValidationError:
            raise Unreachable(f"{self._url} does not answer as Enfold does; check it") from None

    def _failure(self, cause: httpx2.RequestError, writes: bool) -> tuple[EnfoldError, bool]:
        """The error for a request that got no reply, and whether to try again."""
        if isinstance(cause, _NEVER_SENT):
            remedy = "check the address, and that `enfold serve` is running"
            return Unreachable(f"cannot reach {self._url} ({cause}); {remedy}"), True
        doubt = _MAY_HAVE_HAPPENED if writes else ""
        if isinstance(cause, httpx2.TimeoutException):
            waited = f"{self._url} gave no reply in {self._timeout} s; raise the timeout"
            return Unreachable(waited + doubt), False
        return Unreachable(f"the connection to {self._url} broke ({cause}){doubt}"), not writes

    def _refusal(self, response: httpx2.Response, writes: bool) -> tuple[EnfoldError, bool]:
        """The error that a reply stands for, and whether to try again."""
        status = response.status_code
        try:
            body = response.json()
            error = _ERRORS.get(body["code"], EnfoldError)(body["message"])
        except (ValueError, KeyError, TypeError):  # It came from a proxy, or another server.
            said = f"{self._url} replied {status} {response.reason_phrase}"
            if status == 413:
                return errors.TooLarge(f"{said}; send less at a time"), False
            if status < 500:
                return Unreachable(f"{said}; check that it is the service's address"), False
            return Unreachable(said + (_MAY_HAVE_HAPPENED if writes else "")), not writes
        passing = isinstance(error, StorageError | errors.Unavailable) and not writes
        return error, passing or isinstance(error, errors.Overloaded)
