"""What stands before every route: who may ask, and how much may be under way."""

from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from enfold.schema.errors import EnfoldError, Forbidden, Overloaded, TooLarge, Unauthorized
from enfold.service.errors import response_to
from enfold.service.guard.policy import Policy, is_loopback

PROBES = frozenset({"/livez", "/readyz"})
PUBLIC = frozenset({"/", "/docs", "/openapi.json"})
READING_POSTS = frozenset(
    {
        "/containment/search",
        "/containment/search/batch",
        "/containment/embed",
        "/overlap/embed",
        "/page/details",
    }
)
LARGEST_BODIES = 4  # whose bytes may be in flight at once
SMALL_BODY = 1 << 16  # Requests up to this size are not turned away for others' bytes.


def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False


class Guard:
    """Middleware. It runs on the event loop alone, so its counts need no lock."""

    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy, self._keyless = app, policy, policy.keyless
        self._full, self._reading = (
            key.get_secret_value().encode() if key else None
            for key in (policy.api_key, policy.read_key)
        )
        self._local_host: bytes | None = None  # the last one found to be loopback
        self._requests = self._bytes = 0

    def _check_origin(self, headers: dict[bytes, bytes]) -> None:
        """Without keys, a browser would let any site act on the service."""
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if host != self._local_host and not self._policy.allow_keyless:
            # A site can point its own name at this machine, and would then be the same origin.
            if not _names_loopback(host):
                raise Forbidden(
                    "Host: a service without keys answers only as localhost; set ENFOLD_API_KEY"
                )
            self._local_host = host
        foreign = origin is not None and origin.partition(b"://")[2] != host
        embedded = headers.get(b"sec-fetch-dest", b"document") != b"document"
        if foreign or (embedded and headers.get(b"sec-fetch-site") != b"same-origin"):
            raise Forbidden("Origin: a service without keys does not answer other sites' pages")

    def _check_key(self, headers: dict[bytes, bytes], method: str, path: str) -> None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if self._full and compare_digest(key, self._full):
            return
        if not (self._reading and compare_digest(key, self._reading)):
            raise Unauthorized("Authorization: send a valid key, as `Authorization: Bearer KEY`")
        if method not in ("GET", "HEAD") and not (method == "POST" and path in READING_POSTS):
            raise Forbidden("Authorization: this key only reads; writing needs ENFOLD_API_KEY")

    def _check_size(self, size: int, more: int) -> None:
        """For a body of `size` bytes, of which `more` are not counted yet."""
        limit = self._policy.max_body_bytes
        if size > limit:
            raise TooLarge(
                f"body: is over {limit:,} bytes (ENFOLD_MAX_BODY_BYTES); send it in parts"
            )
        if size > SMALL_BODY and self._bytes + more > LARGEST_BODIES * limit:
            raise Overloaded("too many large requests are under way; try again shortly")

    def _admit(self, scope: Scope) -> None:
        headers, path = dict(scope["headers"]), scope["path"]
        if self._keyless:
            self._check_origin(headers)
        elif path not in PUBLIC and not path.startswith("/static/"):
            self._check_key(headers, scope["method"], path)
        if self._requests >= self._policy.max_in_flight and path != "/metrics":
            raise Overloaded(
                f"{self._requests} requests are under way (ENFOLD_MAX_IN_FLIGHT); try again shortly"
            )
        if (declared := headers.get(b"content-length", b"")).isdigit():
            self._check_size(int(declared), int(declared))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        try:
            self._admit(scope)
        except EnfoldError as refusal:
            return await response_to(refusal)(scope, receive, send)
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            more = len(message.get("body", b""))
            self._check_size(received + more, more)
            received += more
            self._bytes += more
            return message

        self._requests += 1
        try:
            await self._app(scope, counting, send)
        finally:
            self._requests -= 1
            self._bytes -= received
