"""HTTP/1.1 over kept-alive connections, for the blocking and the awaited client alike.

httpcore supplies the sockets and TLS, and httptools parses the replies. A general client on top of
them would spend longer on each request than the service does on a search.
"""

import os
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address, ip_network
from ssl import SSLContext
from time import monotonic
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpcore2
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from enfold.schema.errors import InvalidInput

IDLE_SECONDS = 3  # The server closes a connection after 5, and a write must not race with that.
_PORTS = {"http": 80, "https": 443}
_READ_BYTES = 1 << 16


class Response:
    """Its `on_...` methods are the parser's callbacks."""

    def __init__(self) -> None:
        self.status, self.reason, self.body = 0, b"", bytearray()
        self.headers: dict[bytes, bytes] = {}
        self.is_complete = self.keeps_alive = False
        self.parser = HttpResponseParser(self)

    def on_status(self, reason: bytes) -> None:
        self.reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        status = self.parser.get_status_code()
        self.status = status if status >= 200 else 0  # Another reply follows an interim one.

    def on_body(self, piece: bytes) -> None:
        self.body += piece

    def on_message_complete(self) -> None:
        self.is_complete, self.keeps_alive = bool(self.status), self.parser.should_keep_alive()

    def feed(self, received: bytes) -> None:
        """Nothing received means that the server has closed the connection."""
        if received:
            try:
                self.parser.feed_data(received)
            except (HttpParserError, HttpParserUpgrade):
                raise httpcore2.ReadError("the reply is not HTTP") from None
        elif self.status and not self.headers.keys() & {b"content-length", b"transfer-encoding"}:
            self.is_complete, self.keeps_alive = True, False
        else:
            raise httpcore2.ReadError("it closed before the reply ended")


def checked_url(url: object) -> SplitResult | None:
    """None unless it is an HTTP address. The host and the path are made ASCII."""
    with suppress(ValueError):
        parts = urlsplit(url if isinstance(url, str) else "")
        if parts.scheme in _PORTS and parts.hostname and parts.port != 0:
            user, at, host = parts.netloc.rpartition("@")
            name, colon, port = host.partition(":")
            host = quote(name.encode("idna").decode() + colon + port, safe=":[]")
            return parts._replace(netloc=user + at + host, path=quote(parts.path, safe="/%"))
    return None


def _proxy_for(url: SplitResult) -> SplitResult | None:
    """As HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY say. A proxy's loopback is not ours."""
    proxies, host = getproxies(), url.hostname or ""
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.netloc):
        return None
    for exempt in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(exempt.strip(), strict=False):
                return None
    if proxy := checked_url(address if "://" in address else f"http://{address}"):
        return proxy
    raise InvalidInput(
        f"url: the proxy for it must be an http or https one; set {url.scheme.upper()}_PROXY, "
        f"or add {host} to NO_PROXY"
    )


def _proxy_login(proxy: SplitResult) -> str:
    if proxy.username is None:
        return ""
    login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return f"Proxy-Authorization: Basic {b64encode(login.encode()).decode()}\r\n"


class Connections:
    """A thread-safe pool of connections to one service. It raises httpcore's exceptions."""

    _network: Any = httpcore2.SyncBackend()

    def __init__(
        self, url: SplitResult, headers: Mapping[str, str], connect_seconds: float
    ) -> None:
        self._url, self._proxy, self._connect_seconds = url, _proxy_for(url), connect_seconds
        self._prefix = url.path.rstrip("/")
        self._headers = "".join(
            f"{name}: {value}\r\n" for name, value in {"Host": url.netloc, **headers}.items()
        )
        if self._proxy and url.scheme == "http":  # The proxy forwards each request.
            self._prefix = f"http://{url.netloc}{self._prefix}"
            self._headers += _proxy_login(self._proxy)
        self._idle: list[tuple[Any, float]] = []  # Each stream, and when it was last used.
        self._process, self.is_closed = os.getpid(), False

    def _wait(self, result: Any) -> Any:
        """Every call of the network goes through this, so that a subclass can await it."""
        return result

    def _close(self, stream: Any) -> None:
        stream.close()

    @cached_property
    def _tls(self) -> SSLContext:
        return httpcore2.default_ssl_context()

    def _secured(self, stream: Any, url: SplitResult) -> Any:
        if url.scheme == "http":
            return stream
        return self._wait(stream.start_tls(self._tls, url.hostname, self._connect_seconds))

    def _tunnel(self, stream: Any, proxy: SplitResult) -> None:
        target = self._url.netloc if self._url.port else f"{self._url.netloc}:443"
        head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{_proxy_login(proxy)}\r\n"
        response = Response()
        try:
            self._wait(stream.write(head.encode(), self._connect_seconds))
            while not response.status:
                response.feed(self._wait(stream.read(_READ_BYTES, self._connect_seconds)))
        except (httpcore2.NetworkError, httpcore2.TimeoutException) as error:
            raise httpcore2.ConnectError(f"the proxy failed: {error}") from None
        if response.status >= 300:
            raise httpcore2.ConnectError(f"the proxy replied {response.status}")

    def _connect(self) -> Any:
        first = self._proxy or self._url
        address = (first.hostname, first.port or _PORTS[first.scheme])
        stream = self._wait(self._network.connect_tcp(*address, self._connect_seconds))
        try:
            stream = self._secured(stream, first)
            if self._proxy and self._url.scheme == "https":
                self._tunnel(stream, self._proxy)
                stream = self._secured(stream, self._url)
        except BaseException:
            self._close(stream)
            raise
        return stream

    def _take(self) -> Any:
        if self._process != os.getpid():  # On a parent's sockets, a child would get its replies.
            self._idle, self._process = [], os.getpid()
        with suppress(IndexError):
            while True:
                stream, used = self._idle.pop()
                # An idle stream is readable only if the server has closed it.
                if monotonic() - used < IDLE_SECONDS and not stream.get_extra_info("is_readable"):
                    return stream
                self._close(stream)
        return self._connect()

    def request(self, method: str, path: str, body: bytes, timeout: float | None) -> Response:
        """`path` is already quoted. `timeout` is for each wait on the network."""
        start = f"{method} {self._prefix}/{path} HTTP/1.1\r\n"
        head = f"{start}{self._headers}Content-Length: {len(body)}\r\n\r\n"
        stream, response, is_sent = self._take(), Response(), False
        try:
            with suppress(httpcore2.WriteError):  # A server may refuse a body before it ends.
                self._wait(stream.write(head.encode() + body, timeout))
                is_sent = True
            while not response.is_complete:
                response.feed(self._wait(stream.read(_READ_BYTES, timeout)))
        finally:
            del response.parser  # They refer to each other, which would keep the body alive.
            if is_sent and response.is_complete and response.keeps_alive and not self.is_closed:
                self._idle.append((stream, monotonic()))
            else:
                self._close(stream)
        return response

    def close(self) -> None:
        self.is_closed, idle, self._idle = True, self._idle, []
        for stream, _ in idle:
            self._close(stream)
