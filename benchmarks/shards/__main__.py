"""python -m benchmarks.shards [PART ...] [--seconds N] [--millions N] [--keep FOLDER]

Ray contacts outside addresses when it starts, so this moves itself into a network namespace that
has only loopback. That takes root.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.shards import namespace

PARTS = ("failures", "speed", "indexing")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}")
    parser.add_argument("--seconds", type=float, default=180, help="of each run with failures")
    parser.add_argument("--replicas", type=int, nargs="+", default=(2, 1), help="in those runs")
    parser.add_argument("--millions", type=float, default=10)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the sets for the next run")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        if not namespace.is_inside():
            again = [*namespace.ENTER, sys.executable, "-m", __package__, *sys.argv[1:]]
            sys.exit(subprocess.run(again, env=namespace.environment(scratch)).returncode)
        from benchmarks.shards import failures, indexing, speed

        folder = given.keep or Path(scratch)
        os.environ["ENFOLD_COMPILE_AHEAD"] = "0"
        if "failures" in given.parts:
            for replicas in given.replicas:
                failures.measure(Path(scratch) / f"failures-{replicas}", replicas, given.seconds)
        if "speed" in given.parts:
            speed.measure(folder, given.millions)
        if "indexing" in given.parts:
            indexing.measure(Path(scratch))


if __name__ == "__main__":
    main()
