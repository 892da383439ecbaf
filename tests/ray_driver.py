"""Runs `enfold` commands, with each piece of work on the cluster written down.

Each line of its input has a folder and a command, as JSON, and is answered with the exit status.
The first worker to take up each kind of work is killed.
"""

import io
import json
import os
import signal
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import ray


def watched(folder, work, task):
    name = getattr(work, "func", work).__name__
    try:
        (folder / f"killed-{name}").touch(exist_ok=False)
    except FileExistsError:
        with (folder / "work.jsonl").open("a") as notes:
            print(json.dumps([name, len(ray.get_gpu_ids())]), file=notes)
        return work(task)
    os.kill(os.getpid(), signal.SIGKILL)


def main(address=None):
    """With an address it stays on the cluster between commands, which then share its workers."""
    from enfold import cli
    from enfold.corpus import cluster, joins
    from enfold.corpus.formats import pieces

    pieces.PIECE_BYTES, cluster.ENCODED_BYTES, joins.QUERIES_PER_TASK = 4000, 4000, 20
    plain = cluster.RayWorkers.map
    cluster.RayWorkers.map = lambda self, work, *rest: plain(
        self, partial(watched, Path.cwd(), work), *rest
    )
    if address:
        cluster.join(address)
    for folder, arguments in map(json.loads, sys.stdin):
        os.chdir(folder)
        with redirect_stdout(io.StringIO()):
            status = cli._run(arguments)
        print("\nstatus", status, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
