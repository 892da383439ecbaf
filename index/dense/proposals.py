"""Directions in FAISS lists, at one bit a coordinate: a rough score for each set, very soon."""

import faiss
import numpy as np

from enfold.index.geometry import unit
from enfold.schema.arrays import Array, Ragged

AXES_PER_CODE = 4  # and a code has 4 bits
_TRAINING_VECTORS = 4096
_LISTS, _PROBED = 128, 12
_CHUNK = 1 << 13
_LISTED_SHARE = 0.005  # of the vectors, for each query point
_LEAST_LISTED = 256


class Proposer:
    """Of the sets of one segment, which must hold some hundreds of vectors."""

    def __init__(self, sets: Ragged) -> None:
        vectors, dim = sets.values, sets.values.shape[1]
        self._rows, self._row_of = sets.rows, sets.row_of_value.astype(np.int32)
        shape = f"IVF{_LISTS},PQ{dim // AXES_PER_CODE}x4fs"
        self._index = faiss.index_factory(dim, shape, faiss.METRIC_INNER_PRODUCT)
        self._index.nprobe = _PROBED
        for clustering in (self._index.cp, self._index.pq.cp):
            clustering.niter, clustering.min_points_per_centroid = 8, 1
        self._index.train(unit(vectors[:: len(vectors) // _TRAINING_VECTORS + 1]))
        for start in range(0, len(vectors), _CHUNK):
            self._index.add(unit(vectors[start : start + _CHUNK]))

    def scores(self, points: Array) -> Array:
        """For each set, roughly the sum over the points of its greatest product with each.

        A set with no vector among those listed for a point counts as if it had the last one.
        """
        vectors = len(self._row_of)
        listed = min(vectors, max(_LEAST_LISTED, int(_LISTED_SHARE * vectors)))
        totals = np.zeros(self._rows, np.float32)
        for products, places in zip(*self._index.search(points, listed), strict=True):
            products, places = products[places >= 0], places[places >= 0]
            gains = np.zeros_like(totals)
            np.maximum.at(gains, self._row_of[places], products - products.min(initial=1))
            totals += gains
        return totals
