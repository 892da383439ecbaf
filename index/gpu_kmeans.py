"""FAISS's k-means on a GPU, in a process of its own.

FAISS aborts the process on most CUDA errors, such as a GPU that it has no kernels for. No check
beforehand covers them all, so the whole run is kept apart.
"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from enfold import children
from enfold.schema.arrays import Array

MOST_SECONDS = 300
_SCRATCH_BYTES = 1 << 29
_failed: set[int] = set()  # GPUs that this process does not try again

log = logging.getLogger("enfold")


def untrained(dim: int, count: int, rounds: int, seed: int) -> Any:
    return faiss.Kmeans(dim, count, niter=rounds, seed=seed, min_points_per_centroid=1)


def centroids(points: Array, count: int, rounds: int, seed: int, gpu: int) -> Array | None:
    """Of float32 points. None if FAISS cannot use that GPU."""
    if gpu in _failed or not hasattr(faiss, "StandardGpuResources"):
        return None
    try:
        with tempfile.TemporaryDirectory(prefix="enfold-kmeans-") as folder:
            np.save(file := Path(folder, "points.npy"), points)
            with children.running(__name__, file, count, rounds, seed, gpu) as child:
                if status := child.wait(MOST_SECONDS):
                    raise subprocess.CalledProcessError(status, __name__)
            found: Array = np.load(file)
            return found
    except (subprocess.SubprocessError, OSError) as error:
        _failed.add(gpu)
        log.warning("FAISS cannot use GPU %d; k-means runs on the CPU from now on. %s", gpu, error)
        return None


def _replace_by_centroids(file: str, count: int, rounds: int, seed: int, gpu: int) -> None:
    points = np.load(file)
    means = untrained(points.shape[1], count, rounds, seed)
    # Its own `gpu` option would take every GPU, and up to 1.5 GiB of scratch memory on each.
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(_SCRATCH_BYTES)
    means.index = faiss.index_cpu_to_gpu(resources, gpu, means.index)
    means.train(points)
    np.save(file, means.centroids)


if __name__ == "__main__":
    _replace_by_centroids(sys.argv[1], *map(int, sys.argv[2:]))
