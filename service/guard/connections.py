"""Ends the connections of clients that stall. uvicorn alone would wait for them for ever."""

import asyncio
from collections import deque
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from enfold.service.errors import error_response
from enfold.service.guard.policy import Policy

STOPPING_SECONDS = 5  # that a client has in all, once the service is told to stop
_LOOKS = 20  # at a connection, in the time that a client is given
_CROWDED_LOOKS = 2


class WatchedConnection(HttpToolsProtocol):
    """Counts the time for which the service waits on the client, and never the reverse.

    Time is counted in looks and not read from a clock, so a busy event loop costs a client none.
    """

    def __init__(self, *, policy: Policy, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._policy, self._pause = policy, policy.client_seconds / _LOOKS
        self._in_body = self._stopping = False
        self._looks = 0  # for which the client has kept the service waiting
        self._moved = 0  # bytes of a body or a reply, during those looks
        self._unsent = 0  # bytes of the reply, at the last look
        self._header_bytes = 0
        self._requests: deque[RequestResponseCycle] = deque()  # all that may lack their reply

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._next_look = self.loop.call_later(self._pause, self._look)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        for request in self._requests:  # uvicorn tells only the last of several sent at once.
            request.disconnected |= not request.response_complete
            request.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)  # until the parser finds their end, or a body
        super().data_received(data)
        if self._header_bytes > (limit := self._policy.max_header_bytes):
            message = f"headers: are over {limit:,} bytes (ENFOLD_MAX_HEADER_BYTES)"
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "too_large", message)

    def on_headers_complete(self) -> None:
        self._in_body, self._header_bytes = True, 0
        self._forgive()
        super().on_headers_complete()
        while self._requests and self._requests[0].response_complete:
            self._requests.popleft()
        self._requests.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        self._moved += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body = False
        self._forgive()
        super().on_message_complete()

    def shutdown(self) -> None:
        self._stopping, self._looks = True, 0
        self._pause = min(self._pause, STOPPING_SECONDS / _LOOKS)
        self._next_look.cancel()
        self._next_look = self.loop.call_later(self._pause, self._look)
        super().shutdown()

    def _forgive(self) -> None:
        if not self._stopping:
            self._looks = self._moved = 0

    def _awaits_request(self) -> bool:
        if self.flow.read_paused:
            return False
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None  # uvicorn itself ends an idle connection.
        return self._in_body and not self.cycle.waiting_for_100_continue

    def _is_in_the_way(self) -> bool:
        """Enough stalled requests would use up the descriptors, so in a crowd they go sooner."""
        is_crowded = len(self.connections) > 2 * self._policy.max_in_flight
        due = self._policy.min_bytes_per_second * self._pause * self._looks
        return is_crowded and not (self._unsent or self._stopping) and self._moved < due

    def _look(self) -> None:
        self._next_look = self.loop.call_later(self._pause, self._look)
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        self._moved += max(0, before - self._unsent)
        policy = self._policy
        if self._unsent or self._awaits_request():
            self._looks += 1
            if self._moved >= policy.min_bytes_per_second * policy.client_seconds:
                self._forgive()
        else:
            self._forgive()
        if self._looks <= (_CROWDED_LOOKS if self._is_in_the_way() else _LOOKS):
            return
        if self._unsent:
            return self.transport.abort()  # Closing would wait for the client to read.
        if self._stopping:
            message = "the service is stopping, and the request has not all come; send it again"
            return self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "overloaded", message)
        self._refuse(HTTPStatus.REQUEST_TIMEOUT, "request_timeout", self._lateness())

    def _lateness(self) -> str:
        seconds = f"{self._policy.client_seconds:g} s (ENFOLD_CLIENT_SECONDS)"
        if self._looks <= _LOOKS:
            seconds = f"a tenth of {seconds}, while many connections were open"
        if not self._in_body:
            return f"headers: did not come within {seconds}"
        return (
            f"body: came at under {self._policy.min_bytes_per_second:,} bytes a second "
            f"(ENFOLD_MIN_BYTES_PER_SECOND) for {seconds}"
        )

    def _refuse(self, status: HTTPStatus, code: str, message: str) -> None:
        """Says why and closes. A request that has its reply already gets no second one."""
        if self.transport.is_closing():
            return
        if self._in_body:
            unanswered = not (self.cycle.response_started or self.pipeline)
        else:  # A connection that was opened ahead of need has asked nothing.
            unanswered = self._header_bytes > 0 and (not self.cycle or self.cycle.response_complete)
        if unanswered:
            reply = error_response(status, code, message)
            lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode(), b"connection: close"]
            lines += map(b": ".join, reply.raw_headers)
            self.transport.write(b"\r\n".join([*lines, b"", reply.body]))
        self.transport.close()
