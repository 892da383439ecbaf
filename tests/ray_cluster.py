"""A real Ray cluster in a network namespace that has only loopback.

Ray contacts outside addresses when it starts, so this refuses to start it anywhere else. Run as a
program, it serves until its standard input closes.
"""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.shards import namespace


class Cluster:
    def __init__(self, process, environment):
        self._process, self.environment = process, environment
        self.address = process.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:")

    def inside(self, *command):
        """The command line that runs a program in the cluster's namespace."""
        return ["nsenter", f"--net=/proc/{self._process.pid}/ns/net", *map(str, command)]


def require_namespace():
    pytest.importorskip("ray")
    try:
        subprocess.run([*namespace.ENTER, "nsenter", "--version"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("Ray runs only in a network namespace, and this user cannot make one")


@contextmanager
def isolated_cluster(cpus, gpus=0):
    """`gpus` are only counted: Ray schedules on them, and torch finds none behind them."""
    require_namespace()
    with tempfile.TemporaryDirectory() as home:
        tests = Path(__file__).parent
        environment = namespace.environment(home) | {"PYTHONPATH": f"{tests}:{tests.parent}"}
        command = [*namespace.ENTER, sys.executable, __file__, str(cpus), str(gpus)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=environment, **pipes) as process:
            yield Cluster(process, environment)


def _serve(cpus, gpus):
    assert namespace.is_inside(), "the network is not isolated"
    import ray

    context = ray.init(
        "local",
        num_cpus=cpus,
        num_gpus=gpus,
        object_store_memory=1 << 29,
        include_dashboard=False,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
    )
    print(context.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
