"""The service and the command line inside the test's process, where the model is loaded already."""

import io
import socket
import sys
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest
import typer.main
import uvicorn

from enfold.cli import main
from enfold.engine.config import Config
from enfold.service.app import create_app, server_options
from enfold.service.guard.policy import Policy
from support import wait_until

_parser = cache(typer.main.get_command)  # Typer builds it anew for each command.


@contextmanager
def listening(app, port=0, **options):
    """The address of an ASGI application on a real loopback socket."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", **options))
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started or not thread.is_alive())
            yield url
        finally:
            server.should_exit = True
            thread.join()


def service(folder, port=0, database_url=None, **policy):
    config = Config(data=folder, **({"database_url": database_url} if database_url else {}))
    chosen = Policy(**{"audit_share": 0} | policy)
    return listening(create_app(config, chosen), port, **server_options(chosen))


def command(*arguments):
    """What `enfold` does with these arguments."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["enfold", *map(str, arguments)]),
        patch.object(sys, "stdin", io.StringIO()),
        patch.object(typer.main, "get_command", _parser),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return CompletedProcess(arguments, ended.value.code, out.getvalue(), err.getvalue())
