"""Middleware for keys, the origin check, and limits on requests and bytes in flight."""

from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from enfold.engine import access
from enfold.schema.errors import EnfoldError, Forbidden, Overloaded, TooLarge
from enfold.service.errors import response_to
from enfold.service.guard import permissions
from enfold.service.guard.callers import Callers
from enfold.service.guard.policy import Policy, is_loopback

PROBES = frozenset({"/livez", "/readyz"})
PUBLIC = frozenset({"/", "/docs", "/openapi.json"})
LARGEST_BODIES = 4  # whose bytes may be in flight at once
SMALL_BODY = 1 << 16  # Requests up to this size are not turned away for others' bytes.
_BEHIND_A_PROXY = "set ENFOLD_API_KEY, or pass --allow-keyless if a proxy guards the service"


def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False


def route_path(scope: Scope) -> str:
    """The path as the router reads it. A proxy may have taken the prefix off already."""
    path: str = scope["path"]
    prefix = scope.get("root_path")
    if prefix and (path == prefix or path.startswith(f"{prefix}/")):
        return path.removeprefix(prefix) or "/"
    return path


class Guard:
    """Middleware. It runs on the event loop alone, so its counts need no lock."""

    def __init__(self, app: ASGIApp, policy: Policy, callers: Callers) -> None:
        self._app, self._policy, self._keyless = app, policy, policy.keyless
        self._callers = callers
        self._local_host: bytes | None = None  # the last one found to be loopback
        self._requests = self._bytes = 0

    def _check_origin(self, headers: dict[bytes, bytes], path: str) -> None:
        """Without keys, a browser would let any site act on the service."""
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if host != self._local_host and not self._policy.allow_keyless:
            # A site can point its own name at this machine, and would then be the same origin.
            if not _names_loopback(host):
                raise Forbidden(
                    f"Host: a service without keys answers only as localhost; {_BEHIND_A_PROXY}"
                )
            self._local_host = host
        foreign = origin is not None and origin.partition(b"://")[2] != host
        same_origin = headers.get(b"sec-fetch-site") == b"same-origin"
        if foreign and self._policy.allow_keyless:
            # A proxy may have rewritten Host. Over plain HTTP a browser does not say whether the
            # origin is the same, so the page adds a header. Another site could send that only
            # after a CORS preflight, which is refused.
            vouched = same_origin or b"x-requested-with" in headers
            foreign = not (vouched or path.startswith("/static/"))
        embedded = headers.get(b"sec-fetch-dest", b"document") != b"document"
        if foreign or (embedded and not same_origin):
            raise Forbidden(
                "Origin: a service without keys does not answer other sites' pages; "
                f"for its own page, {_BEHIND_A_PROXY}"
            )

    def _check_size(self, size: int, more: int) -> None:
        """For a body of `size` bytes, of which `more` are not counted yet."""
        limit = self._policy.max_body_bytes
        if size > limit:
            raise TooLarge(
                f"body: is over {limit:,} bytes (ENFOLD_MAX_BODY_BYTES); send it in parts"
            )
        if size > SMALL_BODY and self._bytes + more > LARGEST_BODIES * limit:
            raise Overloaded("too many large requests are under way; try again shortly")

    def _check_in_flight(self) -> None:
        if self._requests >= self._policy.max_in_flight:
            raise Overloaded(
                f"{self._requests} requests are under way (ENFOLD_MAX_IN_FLIGHT); try again shortly"
            )

    async def _admit(self, scope: Scope, path: str) -> access.Access:
        headers = dict(scope["headers"])
        if self._keyless:
            self._check_origin(headers, path)
        allowed = access.NOTHING
        if path not in PUBLIC and not path.startswith("/static/"):
            caller = scope["caller"] = await self._callers.find(headers.get(b"authorization", b""))
            if not caller.is_operator:
                permissions.check(caller, permissions.need_of(scope, path))
            allowed = caller.access
        if path != "/metrics":
            self._check_in_flight()
        if (declared := headers.get(b"content-length", b"")).isdigit():
            self._check_size(int(declared), int(declared))
        return allowed

    async def _send_large(self, start: Message, body: Message, send: Send) -> None:
        """Its bytes count until the client has read them, which is when the last `send` returns."""
        self._bytes += len(body["body"])
        try:
            await send(start)
            await send({**body, "more_body": True})
            await send({**body, "body": b""})
        finally:
            self._bytes -= len(body["body"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._policy.root_path:  # uvicorn's own option assumes that the proxy strips it.
            scope["root_path"] = self._policy.root_path
        if scope["type"] != "http" or (path := route_path(scope)) in PROBES:
            return await self._app(scope, receive, send)
        try:
            allowed = await self._admit(scope, path)
        except EnfoldError as refusal:
            return await response_to(refusal)(scope, receive, send)
        received, arrived, working = 0, False, False
        start: Message | None = None

        def set_working(begins: bool) -> None:
            """A request counts as in flight only while the service works on it, so that slow
            uploads and downloads do not use up ENFOLD_MAX_IN_FLIGHT."""
            nonlocal working
            self._requests += begins - working
            working = begins

        async def receiving() -> Message:
            nonlocal received, arrived
            if arrived:
                return await receive()
            set_working(False)
            message = await receive()
            more = len(message.get("body", b""))
            self._check_size(received + more, more)
            received += more
            self._bytes += more
            if arrived := not message.get("more_body"):
                self._check_in_flight()
                set_working(True)
            return message

        async def sending(message: Message) -> None:
            nonlocal start
            if "status" in message:
                start = message  # It waits for the body, whose size may change the reply.
                return set_working(False)
            if start is None:
                return await send(message)
            headers, start = start, None
            if len(message.get("body", b"")) <= SMALL_BODY or message.get("more_body"):
                await send(headers)
                return await send(message)
            full = self._bytes - received >= LARGEST_BODIES * self._policy.max_body_bytes
            if full and permissions.need_of(scope, path) in permissions.READS:
                refusal = Overloaded("too many large replies wait to be read; try again shortly")
                return await response_to(refusal)(scope, receive, send)
            await self._send_large(headers, message, send)

        set_working(True)
        token = access.opened.set(allowed)
        try:
            await self._app(scope, receiving, sending)
        finally:
            access.opened.reset(token)
            set_working(False)
            self._bytes -= received
