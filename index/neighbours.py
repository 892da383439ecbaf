"""Everything that is asked of FAISS. It computes in float32 and proposes; float64 decides."""

from collections.abc import Iterator
from contextlib import contextmanager

import faiss
import numpy as np

from enfold.index import gpu_kmeans
from enfold.index.geometry import nearest_exactly
from enfold.index.jit import frozen
from enfold.schema.arrays import Array, Ragged

_UNIT_ROUNDOFF = 2.0**-24
_CHUNK = 16_384
_WORTH_THREADS = 1 << 26  # products: several milliseconds on one core


def _float32(points: Array) -> Array:
    return np.ascontiguousarray(points, np.float32)


@contextmanager
def _threads_for(points: Array, among: Array) -> Iterator[None]:
    """A short scan stays on this thread. The setting is each thread's own.

    FAISS's other threads spin for milliseconds after their work, and so slow the text model down.
    """
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(before if len(points) * among.size > _WORTH_THREADS else 1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


def kmeans(
    points: Array, count: int, rounds: int = 10, seed: int = 0, gpu: int | None = None
) -> Array:
    """float64 [count, dim]. Centres repeat when there are fewer points than that.

    It runs on the GPU of that number if FAISS can use it, and otherwise on the CPU.
    """
    if len(points) <= count:
        return points[np.arange(count) % len(points)].astype(np.float64)
    mean = points.mean(axis=0, dtype=np.float64)
    centred = points - mean
    scale = float(np.abs(centred).max()) or 1.0
    scaled = _float32(centred / scale)
    found = None if gpu is None else gpu_kmeans.centroids(scaled, count, rounds, seed, gpu)
    if found is None:
        means = gpu_kmeans.untrained(points.shape[1], count, rounds, seed)
        means.train(scaled)
        found = means.centroids
    centres: Array = mean + scale * found.astype(np.float64)
    return centres


def group(codes: Array, lists: int) -> Array:
    """The IVF list of each code. Any grouping is correct; a tight one skips more."""
    if lists == 1:
        return np.zeros(len(codes), np.int64)
    sample = codes[:: max(1, len(codes) // (32 * lists))]
    centres = kmeans(sample, lists, rounds=6)
    chunks = range(0, len(codes), _CHUNK)
    return np.concatenate([knn(codes[at : at + _CHUNK], centres, 1)[1][:, 0] for at in chunks])


def knn(points: Array, among: Array, count: int) -> tuple[Array, Array]:
    """Roughly the `count` nearest to each point: their squared distances and their places."""
    squared, places = faiss.knn(_float32(points), _float32(among), min(count, len(among)))
    return squared, places


def most_similar(points: Array, among: Array, count: int) -> tuple[Array, Array]:
    """Roughly the `count` greatest inner products with each point, and their places."""
    count = min(count, len(among))
    with _threads_for(points, among):
        products, places = faiss.knn(
            _float32(points), _float32(among), count, faiss.METRIC_INNER_PRODUCT
        )
    return products, places


def nearest(points: Array, centres: Array) -> Array:
    """The place of each point's nearest centre, as `nearest_exactly` finds it."""
    mean = centres.mean(axis=0)
    centred = centres - mean
    longest = np.linalg.norm(centred, axis=1).max()
    found = np.empty(len(points), np.int32)
    for at in range(0, len(points), _CHUNK):
        chunk = points[at : at + _CHUNK].astype(np.float64)
        moved = chunk - mean
        squared, places = knn(moved, centred, 2)
        # FAISS expands |x - c|², so its error grows with the squared norms, not the distance.
        reach = (np.linalg.norm(moved, axis=1) + longest) ** 2
        error = 2 * (points.shape[1] + 8) * _UNIT_ROUNDOFF * reach + 1e-30
        unsure = ~(squared[:, -1].astype(np.float64) - squared[:, 0] > 2 * error) | (reach > 1e37)
        places[unsure, 0] = nearest_exactly(frozen(chunk[unsure]), frozen(centres.T))
        found[at : at + _CHUNK] = places[:, 0]
    return found


def range_search(queries: Array, vectors: Array, least: float) -> Ragged:
    """For each query, a superset of the vectors whose cosine to it is `least` or more.

    Both are float32 and of unit length. No FAISS index holds them, so they can grow unlocked.
    """
    queries, vectors = _float32(queries), _float32(vectors)
    dim = queries.shape[1]
    result = faiss.RangeSearchResult(len(queries))
    with _threads_for(queries, vectors):
        faiss.range_search_inner_product(
            faiss.swig_ptr(queries),
            faiss.swig_ptr(vectors),
            dim,
            len(queries),
            len(vectors),
            least - 4 * (dim + 8) * _UNIT_ROUNDOFF,
            result,
        )
    offsets = faiss.rev_swig_ptr(result.lims, len(queries) + 1).astype(np.int64)
    return Ragged(offsets, faiss.rev_swig_ptr(result.labels, int(offsets[-1])).astype(np.int32))


class CodeIndex:
    """Set codes in FAISS, one byte a coordinate, ranked by inner product."""

    def __init__(self, codes: Array) -> None:
        direct = faiss.ScalarQuantizer.QT_8bit_direct
        self._index = faiss.IndexScalarQuantizer(codes.shape[1], direct, faiss.METRIC_INNER_PRODUCT)
        self._index.add_sa_codes(codes)

    def best(self, weights: Array, count: int, allowed: Array) -> Array:
        """Up to `count` of the allowed rows, the best first."""
        selector = faiss.IDSelectorBitmap(allowed.view(np.uint8).copy())
        only_allowed = faiss.SearchParameters(sel=selector)
        rows: Array = self._index.search(_float32(weights[None]), count, params=only_allowed)[1][0]
        return rows[rows >= 0].astype(np.int32)
