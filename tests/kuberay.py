"""Runs a RayCluster's containers as KubeRay would, with namespaces in place of Kubernetes.

Each container has its own variables, home, /tmp/ray and processes, unless the manifest shares them.
There is one pod of each group, one shard and SQLite. All share a network that has only loopback.
"""

import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.shards import namespace
from ray_cluster import require_namespace
from support import wait_until

OWN_PROCESSES = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
HEAD = "127.0.0.2:6379"  # Ray would replace 127.0.0.1 by the address of the machine.
KEYS = {"ENFOLD_API_KEY": "k" * 32}
_UNTIL_READY = """
import http.client, sys, time
for _ in range(180):
    try:
        (front := http.client.HTTPConnection("127.0.0.1", 8000)).request("GET", "/readyz")
        if front.getresponse().status == 200:
            sys.exit(0)
    except OSError:
        pass
    time.sleep(1)
sys.exit(1)
"""


def pods_of(cluster):
    return [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]


def environment_of(cluster, pod, container):
    spec, name = pod["template"]["spec"], cluster["metadata"]["name"]
    secrets, variables = {"enfold": KEYS}, {}
    if "authOptions" in cluster["spec"]:
        token = secrets.setdefault(name, {"auth_token": "t" * 64})["auth_token"]
        if container is spec["containers"][0]:
            variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
    for source in container.get("envFrom", ()):
        variables |= secrets[source["secretRef"]["name"]]
    for variable in container.get("env", ()):
        key = variable.get("valueFrom", {}).get("secretKeyRef")
        variables[variable["name"]] = secrets[key["name"]][key["key"]] if key else variable["value"]
    return variables


def _ray_start(pod, number):
    options = {"num-cpus": 1} | pod["rayStartParams"] | {"node-manager-port": 6700 + number}
    options["node-ip-address"] = f"127.0.0.{2 + number}"
    options |= {"min-worker-port": 20000 + 1000 * number, "max-worker-port": 20999 + 1000 * number}
    flags = " ".join(f"--{name}={value}" for name, value in options.items())
    if "groupName" not in pod:
        return f"ray start --head --block --object-store-memory={1 << 29} {flags}"
    head = f"--address={HEAD}"
    return f"until ray health-check {head}; do sleep 1; done; ray start {head} --block {flags}"


def _enfold(cluster, container):
    """Kubernetes starts it again while the nodes that it needs are still starting."""
    given = container["args"]
    changed = {f"{cluster['metadata']['name']}-head-svc:6379": HEAD}
    arguments = [
        "1" if flag in ("--shards", "--replicas") else changed.get(value, value)
        for flag, value in zip(["", *given], given, strict=False)
    ]
    return f"until enfold {shlex.join(arguments)}; do sleep 1; done"


def _together(commands):
    return ["sh", "-c", " & ".join([*map(shlex.join, commands), "wait"])]


def _pod(cluster, pod, number, folder):
    spec, commands = pod["template"]["spec"], []
    is_shared = spec.get("shareProcessNamespace")
    for place, container in enumerate(spec["containers"]):
        (home := folder / f"{number}.{place}").mkdir()
        volumes = {one["mountPath"]: one["name"] for one in container.get("volumeMounts", ())}
        (sockets := folder / f"{number}.{volumes.get('/tmp/ray', place)}").mkdir(exist_ok=True)
        variables = environment_of(cluster, pod, container) | {"HOME": home}
        script = _enfold(cluster, container) if place else _ray_start(pod, number)
        commands.append(
            [
                *(["unshare", "--mount"] if is_shared else OWN_PROCESSES),
                *("env", *(f"{name}={value}" for name, value in variables.items())),
                *("sh", "-c", f"mount --bind {sockets} {folder}/ray && {{ {script}; }}"),
            ]
        )
    return [*(OWN_PROCESSES if is_shared else ()), *_together(commands)]


@contextmanager
def applied(cluster):
    """Once a front is ready, gives a function that runs a Python program beside it."""
    require_namespace()
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("ray").mkdir()
        outside = namespace.environment(name)
        environment = outside | {
            "PATH": f"{Path(sys.executable).parent}:{outside['PATH']}",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",  # as on Linux. Otherwise no node may join.
            "ENFOLD_DATA": f"{name}/data",
        }
        pods = [_pod(cluster, pod, number, folder) for number, pod in enumerate(pods_of(cluster))]
        command = [*namespace.ENTER, *OWN_PROCESSES, *_together(pods)]
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as process:
            network = Path(f"/proc/{process.pid}/ns/net")

            def run(program):
                inside = ["nsenter", f"--net={network}", sys.executable, "-c", program]
                return subprocess.run(inside, env=outside | KEYS, capture_output=True, text=True)

            try:
                wait_until(lambda: network.readlink() != Path("/proc/self/ns/net").readlink())
                assert run(_UNTIL_READY).returncode == 0, "no front got ready"
                yield run
            finally:
                process.kill()
