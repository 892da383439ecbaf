"""The route /mcp.

A tool reads through the service's own routes, with its caller's key. So the guard, the limits and
the budgets meet it exactly as they meet any other client.
"""

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from anyio import from_thread
from fastapi import FastAPI, Request
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from enfold.connections import Response
from enfold.remote import RemoteDatabase
from enfold.transport import Transport

_PASSED_ON = (b"authorization", b"host")


class _Inside:
    """Stands for a client's connections. Call `request` from one of the event loop's workers."""

    is_closed = False

    def __init__(self, outer: Request) -> None:
        self._outer = outer

    def request(self, method: str, path: str, body: bytes, timeout: float | None) -> Response:
        return from_thread.run(self._request, method, path, body)

    async def _request(self, method: str, target: str, body: bytes) -> Response:
        outer, (path, _, query) = self._outer.scope, target.partition("?")
        headers = [header for header in outer["headers"] if header[0] in _PASSED_ON]
        scope = {name: outer.get(name) for name in ("type", "scheme", "server", "client")} | {
            "method": method,
            "path": f"{outer.get('root_path', '')}/{unquote(path)}",
            "root_path": outer.get("root_path", ""),
            "query_string": query.encode(),
            "headers": [*headers, (b"content-type", b"application/json")],
        }
        unread, response = [{"type": "http.request", "body": body}], Response()

        async def receive() -> Message:
            """After the body it waits for the agent to leave, which ends a search."""
            return unread.pop() if unread else await self._outer.receive()

        async def send(message: Message) -> None:
            response.status = message.get("status", response.status)
            response.body += message.get("body", b"")

        await self._outer.app(scope, receive, send)
        return response


class _InsideTransport(Transport):
    def __init__(self, outer: Request) -> None:
        self._connections: Any = _Inside(outer)
        self._url, self._timeout, self._retries = "the service", None, 0


class _Endpoint:
    """It keeps no sessions, so any worker of any replica can answer any request."""

    @cached_property
    def _new_manager(self) -> Callable[[], Any]:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from enfold.agents.server import server_of

        def database_of(context: Any) -> RemoteDatabase:
            return RemoteDatabase(_InsideTransport(context.request))

        server = server_of(database_of)
        return lambda: StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        manager = await asyncio.to_thread(lambda: self._new_manager())  # The first one imports.
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def add_routes(app: FastAPI) -> None:
    app.router.routes.append(Route("/mcp", _Endpoint(), methods=["POST"], include_in_schema=False))
