"""A real nginx on loopback."""

import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import client_of, free_port, require

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
_BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
_MANUAL = Path(__file__).parents[1] / "docs/operating.md"


def documented_location(url):
    """The manual's block, which puts the service at `url` under /enfold/."""
    [block] = re.findall(r"```nginx\n(.*?)```", _MANUAL.read_text(), re.DOTALL)
    return block.replace("http://127.0.0.1:8000", url)


@contextmanager
def proxying(locations):
    """A client of an nginx whose one server has these `location` blocks."""
    require(NGINX, "nginx")
    with tempfile.TemporaryDirectory() as folder:
        port, settings = free_port(), Path(folder, "nginx.conf")
        buffers = " ".join(f"{name}_temp_path {name};" for name in _BUFFERS)
        settings.write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ access_log off; {buffers}\n"
            f"server {{ listen 127.0.0.1:{port}; location = /up {{ return 200; }}\n"
            f"{locations} }} }}"
        )
        server = subprocess.Popen([NGINX, "-p", folder, "-c", settings, "-e", "stderr"])
        try:
            with client_of(f"http://127.0.0.1:{port}", server, "/up") as client:
                yield client
        finally:
            server.terminate()
            server.wait(60)
