"""Small requests that ask for much: the time and memory of each, while other searches go on.

The server runs under a cap on its memory. Linux only.
"""

import io
import json
import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet

import enfold
from benchmarks.servers import Connection, http_server, search_body

CAP_BYTES = 400 << 20  # that the warm server may grow by
Ask = Callable[[httpx2.Client], httpx2.Response]


def _fill(folder: Path) -> None:
    with enfold.open(folder) as db:
        create = partial(db.create_collection, auto_train=False)
        create("many").insert(
            {"id": n, "elements": ["a", f"token-{n}"], "metadata": {"k": "x", f"f{n % 500}": n}}
            for n in range(100_000)
        )
        create("repeats", multiset=True).insert([{"id": 1, "elements": ["a"] * 5000}])
        large = {"text": "x" * 100_000}
        create("large").insert({"id": n, "elements": ["a"], "metadata": large} for n in range(100))
        create("texts", kind="text").insert([{"id": 1, "elements": ["rice"]}])


def _search(collection: str, elements: list[Any], **options: Any) -> Ask:
    body = {"collection": collection, "elements": elements} | options
    return lambda client: client.post("/containment/search", json=body)


def _batch(searches: list[dict[str, Any]]) -> Ask:
    return lambda client: client.post("/containment/search/batch", json={"searches": searches})


def _dictionary_upload() -> Ask:
    column = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 50_000])
    pyarrow.parquet.write_table(pa.table({"elements": column}), file := io.BytesIO())
    asked = {"asked": json.dumps({"filename": "a.parquet", "mode": "new"})}
    return lambda client: client.post("/page/preview", params=asked, content=file.getvalue())


def _beside_stalled_bodies(client: httpx2.Client) -> httpx2.Response:
    with ExitStack() as stalled:
        for _ in range(256):
            address = ("127.0.0.1", client.base_url.port)
            stalled.enter_context(socket.create_connection(address)).sendall(
                b"POST /containment/search HTTP/1.1\r\n"
                b"Host: localhost\r\nContent-Length: 99\r\n\r\n{"
            )
        return _search("many", ["a"], explain=True)(client)


ON_DEFAULTS = {
    "an alias group of 5,000 names": _search(
        "many", ["token-1"], aliases=[[f"token-{n}" for n in range(5000)]]
    ),
    "`in` with 3,000 repeats, on 100,000 sets": _search(
        "many", ["a"], filter={"k": {"in": ["x"] * 3000}}
    ),
    "a filter on 500 fields": _search(
        "many", ["a"], filter={"$or": [{f"f{n}": n} for n in range(500)]}
    ),
    "`explain` on 5,000 repeats": _search("repeats", ["a"] * 5000, explain=True),
    "a batch over 100 KB of metadata a set": _batch(
        [{"collection": "large", "elements": ["a"], "limit": 100}] * 100
    ),
    "Parquet with one long string in a dictionary": _dictionary_upload(),
    "a search beside 256 stalled bodies": _beside_stalled_bodies,
}
WITH_ONE_SECOND = {
    "a batch of 1,000 searches, each with 32 unknown tokens": _batch(
        [
            {"collection": "many", "elements": [f"tokn-{n}-{at}" for at in range(32)]}
            for n in range(1000)
        ]
    ),
    "10,000 new texts": _search("texts", [f"dish number {n} with rice" for n in range(10_000)]),
}


@contextmanager
def _searching_beside(port: int) -> Iterator[list[float]]:
    """Gives the seconds of each plain search. One that fails takes infinitely long."""
    seconds: list[float] = []
    done, connection = threading.Event(), Connection(port)

    def search() -> None:
        while not (seconds and done.wait(0.02)):
            started = time.perf_counter()
            try:
                connection.search(search_body(collection="many", elements=["token-7"]))
                seconds.append(time.perf_counter() - started)
            except ConnectionError:
                seconds.append(np.inf)

    thread = threading.Thread(target=search)
    thread.start()
    try:
        yield seconds
    finally:
        done.set()
        thread.join()


def _peak_bytes(pid: int) -> int:
    [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(kib)


def _measure(folder: Path, requests: dict[str, Ask]) -> None:
    with (
        http_server("enfold", "serve", "--data", folder) as (port, pid),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        # Kernels and readers are loaded once a process, so that is not what is measured.
        _search("texts", ["pasta"], filter={"k": 1}, explain=True)(client).raise_for_status()
        _search("large", ["a"], filter={"k": {"gt": 1}}, aliases=[["a", "b"]])(client)
        asked = {"asked": json.dumps({"filename": "a.txt", "mode": "new"})}
        client.post("/page/preview", params=asked, content=b"a b\n").raise_for_status()
        server = psutil.Process(pid)
        server.rlimit(psutil.RLIMIT_DATA, (server.memory_info().data + CAP_BYTES,) * 2)
        for name, ask in requests.items():
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
            before = _peak_bytes(pid)
            with _searching_beside(port) as others:
                started = time.perf_counter()
                reply = ask(client)
                seconds = time.perf_counter() - started
            refused = reply.json().get("code") or reply.json().get("problem")
            assert not refused or refused == "too_costly" or "unpack" in refused, reply.text
            figures = f"{seconds:.2f} | {(_peak_bytes(pid) - before) / 1e6:.0f} | {max(others):.2f}"
            print(f"| {name} | {'refused' if refused else 'answered'} | {figures} |", flush=True)


def main() -> None:
    print("| request | outcome | s | MB | slowest other search, s |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        _fill(Path(folder))
        _measure(Path(folder), ON_DEFAULTS)
        os.environ["ENFOLD_SEARCH_SECONDS"] = "1"
        _measure(Path(folder), WITH_ONE_SECOND)


if __name__ == "__main__":
    main()
