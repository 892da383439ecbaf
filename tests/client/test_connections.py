"""The clients' connections: kept alive, through TLS and proxies. Every server is on loopback."""

import base64
import select
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

import enfold
from blocking import blocking_connection
from enfold.connections import checked_url

NAME = "enfold.invalid"  # It is never looked up: only the proxies here are asked for it.
BODY = b'{"collections":[]}'
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 18\r\n\r\n" + BODY


@pytest.fixture(params=[enfold.connect, blocking_connection])
def connect(request, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return lambda url: request.param(url, retries=0, timeout=10)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ("-addext", f"subjectAltName=DNS:{NAME},IP:127.0.0.1")
    files = ("-keyout", path.with_suffix(".key"), "-out", path)
    subprocess.run(["openssl", *arguments.split(), *names, *files], check=True, capture_output=True)
    return path


def relay(one, other):
    with suppress(OSError):
        while True:
            for source in select.select([one, other], [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                (other if source is one else one).sendall(data)


@contextmanager
def server(reply=OK, certificate=None, tunnel_to=None, closes=False):
    """Gives its port, and for each connection the heads of its requests."""
    connections, closed = [], threading.Event()

    class Handler(StreamRequestHandler):
        def handle(self):
            connections.append(heads := [])
            while line := self.rfile.readline():
                heads.append(line + b"".join(iter(self.rfile.readline, b"\r\n")))
                self.wfile.write(reply)
                if tunnel_to:
                    with socket.create_connection(("127.0.0.1", tunnel_to)) as onward:
                        relay(self.connection, onward)
                if closes or tunnel_to:
                    self.connection.shutdown(socket.SHUT_WR)
                    return closed.set()

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as listening:
        listening.handle_error, listening.daemon_threads = lambda *_: None, True
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            listening.socket = context.wrap_socket(listening.socket, server_side=True)
        threading.Thread(target=listening.serve_forever, args=(0.01,)).start()
        try:
            yield listening.server_address[1], connections, closed
        finally:
            listening.shutdown()


@pytest.mark.parametrize(
    "reply",
    [
        OK,
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK,
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n12\r\n%s\r\n0\r\n\r\n" % BODY,
    ],
)
def test_one_connection_serves_many_requests(connect, reply):
    with server(reply) as (port, seen, _), connect(f"http://127.0.0.1:{port}/é x/") as db:
        assert db.collections() == db.collections() == []
    [[first, second]] = seen
    assert first == second and first.startswith(b"GET /%C3%A9%20x/collections HTTP/1.1\r\n")


def test_a_connection_that_the_server_closed_is_not_used_again(connect):
    with server(closes=True) as (port, seen, closed), connect(f"http://127.0.0.1:{port}") as db:
        assert db.collections() == [] and closed.wait(10)
        assert db.collections() == [] and len(seen) == 2


@pytest.mark.parametrize("reply", [OK[:-1], OK[:20], b"220 mail\r\n"])
def test_a_reply_that_is_cut_short_or_not_http_is_an_error(connect, reply):
    with (
        server(reply, closes=True) as (port, _, _),
        connect(f"http://127.0.0.1:{port}") as db,
        pytest.raises(enfold.Unreachable, match="broke"),
    ):
        db.collections()


def test_tls_needs_a_trusted_certificate(connect, certificate, monkeypatch):
    with server(certificate=certificate) as (port, seen, _):
        url = f"https://127.0.0.1:{port}"
        with connect(url) as db, pytest.raises(enfold.Unreachable, match="CERTIFICATE"):
            db.collections()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with connect(url) as db:
            assert db.collections() == db.collections() == []
    assert list(map(len, seen)) == [2]


def test_a_proxy_forwards_plain_requests(connect, monkeypatch):
    with server() as (port, seen, _):
        monkeypatch.setenv("HTTP_PROXY", f"me:p%40ss@127.0.0.1:{port}")
        with connect(f"http://{NAME}:81") as db:
            assert db.collections() == []
    [[head]] = seen
    assert head.startswith(b"GET http://enfold.invalid:81/collections ")
    assert b"Proxy-Authorization: Basic " + base64.b64encode(b"me:p@ss") in head


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_tunnels_tls_and_sees_no_key(connect, certificate, monkeypatch, scheme):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("ENFOLD_API_KEY", "secret")
    opened, own = b"HTTP/1.1 200 Open\r\n\r\n", certificate if scheme == "https" else None
    with (
        server(certificate=certificate) as (port, served, _),
        server(opened, own, tunnel_to=port) as (proxy, proxied, _),
    ):
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:pass@127.0.0.1:{proxy}")
        with connect(f"https://{NAME}") as db:
            assert db.collections() == []
        with connect(f"https://other.{NAME}") as db, pytest.raises(enfold.Unreachable):
            db.collections()  # The certificate is for another name.
    assert proxied[0][0].startswith(b"CONNECT enfold.invalid:443 ")
    [[head]] = served
    assert b"secret" in head and b"Proxy-" not in head and b"secret" not in proxied[0][0]


@pytest.mark.parametrize(
    ("host", "sent"), [("[::1]:81", "[::1]:81"), ("bücher:81", "xn--bcher-kva:81")]
)
def test_a_host_is_written_in_ascii(host, sent):
    assert checked_url(f"http://{host}/").netloc == sent


def test_a_proxy_that_refuses_is_named(connect, monkeypatch):
    with server(b"HTTP/1.1 407 Who?\r\nContent-Length: 0\r\n\r\n") as (port, _, _):
        monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{port}")
        with connect(f"https://{NAME}") as db, pytest.raises(enfold.Unreachable, match="407"):
            db.collections()


@pytest.mark.parametrize(
    ("host", "exempt"),
    [("127.0.0.1", ""), (NAME, "a.invalid, .invalid"), ("127.0.0.2", "127.0.0.0/8"), (NAME, "*")],
)
def test_some_hosts_need_no_proxy(connect, monkeypatch, host, exempt):
    """Nothing is sent. Choosing this proxy would be an error."""
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(enfold.InvalidInput, match="NO_PROXY"):
        enfold.connect(f"http://{NAME}")
    monkeypatch.setenv("NO_PROXY", exempt)
    enfold.connect(f"http://{host}:8000").close()
