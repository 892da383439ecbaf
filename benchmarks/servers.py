"""The servers that the benchmarks start, and clients for them."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from fastapi import FastAPI

empty = FastAPI()


@empty.post("/containment/search")
async def nothing() -> None:
    pass


@empty.get("/readyz")
async def ready() -> None:
    pass


class Connection:
    """One kept-alive HTTP connection, too lean to hide a server's time."""

    def __init__(self, port: int, key: str = "") -> None:
        self._port = port
        self._headers = b"Host: localhost\r\nContent-Type: application/json\r\n"
        self._headers += f"Authorization: Bearer {key}\r\n".encode() if key else b""
        self._connect()

    def _connect(self) -> None:
        self._socket = socket.create_connection(("127.0.0.1", self._port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._used = time.monotonic()

    def refresh(self) -> None:
        """The server closes a connection that has been idle for five seconds."""
        if time.monotonic() - self._used > 3:
            self._connect()

    def request(self, line: bytes, body: bytes = b"") -> bytes:
        self.refresh()
        self._used = time.monotonic()
        headers = b"%sContent-Length: %d" % (self._headers, len(body))
        self._socket.sendall(b"%s HTTP/1.1\r\n%s\r\n\r\n%s" % (line, headers, body))
        head, _, reply = self._socket.recv(65536).partition(b"\r\n\r\n")
        if head[9:12] != b"200":
            raise ConnectionError(head + reply)
        length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
        while len(reply) < length:
            reply += self._socket.recv(65536)
        return reply

    def search(self, body: bytes) -> bytes:
        return self.request(b"POST /containment/search", body)

    def search_pipelined(self, bodies: list[bytes]) -> list[bytes]:
        """The server never waits for the client between these, so its caches stay warm."""
        self.refresh()
        start = b"POST /containment/search HTTP/1.1\r\n%sContent-Length: " % self._headers
        self._socket.sendall(b"".join(b"%s%d\r\n\r\n%s" % (start, len(one), one) for one in bodies))
        replies = []
        with self._socket.makefile("rb") as stream:
            for _ in bodies:
                status, headers = stream.readline(), http.client.parse_headers(stream)
                replies.append(stream.read(int(headers["Content-Length"])))
                if status[9:12] != b"200":
                    raise ConnectionError(status + replies[-1])
        self._used = time.monotonic()
        return replies


class PlainClient:
    """`http.client` and `json`, on one kept-alive connection."""

    def __init__(self, port: int) -> None:
        self._http, self._used = http.client.HTTPConnection("127.0.0.1", port), 0.0

    def search(self, fields: dict[str, Any]) -> Any:
        if time.monotonic() - self._used > 3:  # The server may have closed it. It opens again.
            self._http.close()
        headers = {"Content-Type": "application/json"}
        self._http.request("POST", "/containment/search", search_body(**fields), headers)
        reply = json.loads(self._http.getresponse().read())
        self._used = time.monotonic()
        return reply


def search_body(**fields: Any) -> bytes:
    return json.dumps(fields).encode()


@contextmanager
def http_server(module: str, *arguments: object) -> Iterator[tuple[int, int]]:
    """Runs a program of this environment on a free loopback port. Gives the port and its pid."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name(module), *arguments, "--port", port]
    server = subprocess.Popen(
        list(map(str, command)), stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    try:
        for _ in range(1200):
            assert server.poll() is None, f"{module} ended as it started"
            with suppress(ConnectionError):
                Connection(port).request(b"GET /readyz")
                break
            time.sleep(0.1)
        yield port, server.pid
    finally:
        server.terminate()
        server.wait()


@contextmanager
def postgres() -> Iterator[psycopg.Connection[Any]]:
    """A scratch server from the programs on PATH, with memory for the whole table."""
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command: str) -> None:
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-D", "data", "-U", "bench", "--auth=trust")
        options = f"-c listen_addresses= -k {folder} -c shared_buffers=2GB -c work_mem=256MB"
        run("pg_ctl", "-D", "data", "-o", options, "-l", "log", "start")
        try:
            with psycopg.connect(
                host=folder, user="bench", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
