"""Runs `enfold` commands, given as JSON, with each piece of work on the cluster written down.

The first worker to take up each kind of work is killed.
"""

import json
import os
import signal
import sys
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


def main():
    from enfold import cli
    from enfold.corpus import cluster, joins
    from enfold.corpus.formats import pieces

    pieces.PIECE_BYTES, cluster.ENCODED_BYTES, joins.QUERIES_PER_TASK = 4000, 4000, 20
    plain = cluster.RayWorkers.map
    cluster.RayWorkers.map = lambda self, work, *rest: plain(
        self, partial(watched, Path.cwd(), work), *rest
    )
    for arguments in json.loads(sys.argv[1]):
        if status := cli._run(arguments):
            sys.exit(status)


if __name__ == "__main__":
    main()
