"""Joining a Ray cluster."""

import logging
import signal
import threading

from enfold.schema.errors import InvalidInput

try:
    import ray
except ImportError:
    raise InvalidInput("--ray needs Ray; install it with: pip install '.[ray]'") from None


def join(address: str, namespace: str | None = None) -> bool:
    """Whether it had to: a process joins one cluster, once."""
    if address.startswith("ray://"):
        raise InvalidInput(
            "--ray: this does not run through Ray Client; run it on a node of the cluster, "
            "or with `ray job submit`, and pass HOST:PORT or auto"
        )
    if ray.is_initialized():
        return False
    stopping = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, namespace=namespace, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"--ray: cannot reach a cluster at {address} ({error})") from None
    # Ray's own handler exits at once, where a server must first finish its requests.
    if callable(stopping) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, stopping)
    return True
