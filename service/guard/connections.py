"""Ends the connections of clients that stall. uvicorn alone would wait for them for ever."""

import asyncio
from collections import deque
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from enfold.service.errors import error_response
from enfold.service.guard.policy import Policy

STOPPING_SECONDS = 5  # left to a client once the service is shutting down
_TICKS = 20  # checks of a connection within ENFOLD_CLIENT_SECONDS
_CROWDED_TICKS = 2


class WatchedConnection(HttpToolsProtocol):
    """Times out a client that keeps the service waiting. The service's own time is not counted.

    It counts timer ticks and reads no clock, so a busy event loop does not time a client out.
    """

    def __init__(self, *, policy: Policy, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._policy, self._interval = policy, policy.client_seconds / _TICKS
        self._in_body = self._stopping = False
        self._ticks = 0  # for which the client has kept the service waiting
        self._transferred = 0  # bytes of a body or a reply, during those ticks
        self._unsent = 0  # bytes of the reply, at the last tick
        self._header_bytes = 0
        self._requests: deque[RequestResponseCycle] = deque()  # all that may lack their reply

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._interval, self._tick)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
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
        self._reset_wait()
        super().on_headers_complete()
        while self._requests and self._requests[0].response_complete:
            self._requests.popleft()
        self._requests.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        self._transferred += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body = False
        self._reset_wait()
        super().on_message_complete()

    def shutdown(self) -> None:
        self._stopping, self._ticks = True, 0
        self._interval = min(self._interval, STOPPING_SECONDS / _TICKS)
        self._timer.cancel()
        self._timer = self.loop.call_later(self._interval, self._tick)
        super().shutdown()

    def _reset_wait(self) -> None:
        if not self._stopping:
            self._ticks = self._transferred = 0

    def _awaits_request(self) -> bool:
        if self.flow.read_paused:
            return False
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None  # uvicorn itself ends an idle connection.
        return self._in_body and not self.cycle.waiting_for_100_continue

    def _stalls_under_load(self) -> bool:
        """With many connections open, stalled ones time out sooner, to free descriptors."""
        is_crowded = len(self.connections) > 2 * self._policy.max_in_flight
        due = self._policy.min_bytes_per_second * self._interval * self._ticks
        return is_crowded and not (self._unsent or self._stopping) and self._transferred < due

    def _tick(self) -> None:
        self._timer = self.loop.call_later(self._interval, self._tick)
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        self._transferred += max(0, before - self._unsent)
        policy = self._policy
        if self._unsent or self._awaits_request():
            self._ticks += 1
            if self._transferred >= policy.min_bytes_per_second * policy.client_seconds:
                self._reset_wait()
        else:
            self._reset_wait()
        if self._ticks <= (_CROWDED_TICKS if self._stalls_under_load() else _TICKS):
            return
        if self._unsent:
            return self.transport.abort()  # Closing would wait for the client to read.
        if self._stopping:
            message = "the service is stopping, and the request is incomplete; send it again"
            return self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "overloaded", message)
        self._refuse(HTTPStatus.REQUEST_TIMEOUT, "request_timeout", self._timeout_message())

    def _timeout_message(self) -> str:
        seconds = f"{self._policy.client_seconds:g} s (ENFOLD_CLIENT_SECONDS)"
        if self._ticks <= _TICKS:
            seconds = f"a tenth of {seconds}, while many connections were open"
        if not self._in_body:
            return f"headers: did not arrive within {seconds}"
        return (
            f"body: arrived at under {self._policy.min_bytes_per_second:,} bytes a second "
            f"(ENFOLD_MIN_BYTES_PER_SECOND) for {seconds}"
        )

    def _refuse(self, status: HTTPStatus, code: str, message: str) -> None:
        """Says why and closes. A request that has its reply already gets no second one."""
        if self.transport.is_closing():
            return
        if self._in_body:
            unanswered = not (self.cycle.response_started or self.pipeline)
        else:  # A connection that has sent nothing gets no reply.
            unanswered = self._header_bytes > 0 and (not self.cycle or self.cycle.response_complete)
        if unanswered:
            reply = error_response(status, code, message)
            lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode(), b"connection: close"]
            lines += map(b": ".join, reply.raw_headers)
            self.transport.write(b"\r\n".join([*lines, b"", reply.body]))
        self.transport.close()
