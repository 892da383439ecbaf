"""The connections over which fronts hand work to a replica.

A call through Ray costs several searches' time, and takes over a second to fail. So Ray only tells
a front where a replica listens, with a key that both sides prove before anything is unpickled.
"""

import os
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import NamedTuple

STALL_SECONDS = 10  # for which connecting, or a message that has begun, may make no progress
BROKEN = (OSError, EOFError, AuthenticationError)


class Address(NamedTuple):
    host: str
    port: int
    key: bytes


def _connection(connected: socket.socket) -> Connection:
    connected.setblocking(True)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        connected.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", STALL_SECONDS, 0))
    return Connection(connected.detach())


class Server:
    """Answers each connection's messages in turn, on a thread of its own."""

    def __init__(self, host: str, answer: Callable[[bytes], bytes]) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, 0), family=family)
        self.address = Address(host, self._listener.getsockname()[1], os.urandom(32))
        self._answer, self._is_closed = answer, False
        threading.Thread(target=self._accept, name="listener", daemon=True).start()

    def _accept(self) -> None:
        while not self._is_closed:
            with suppress(OSError):
                accepted = _connection(self._listener.accept()[0])
                threading.Thread(target=self._serve, args=(accepted,), daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        with connection, suppress(*BROKEN):
            deliver_challenge(connection, self.address.key)
            answer_challenge(connection, self.address.key)
            while connection.poll(None) and not self._is_closed:
                connection.send_bytes(self._answer(connection.recv_bytes()))

    def close(self) -> None:
        self._is_closed = True
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)


class Pool:
    """A connection carries one call at a time, so there are as many as calls have overlapped."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._idle: deque[Connection] = deque()

    def take(self) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        host, port, key = self.address
        connection = _connection(socket.create_connection((host, port), STALL_SECONDS))
        answer_challenge(connection, key)
        deliver_challenge(connection, key)
        return connection

    def give_back(self, connection: Connection) -> None:
        self._idle.append(connection)
