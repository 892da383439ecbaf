"""The encoders of vectors, joined to the kernels that measure distances for them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from enfold.engine.kinds.vectors.packer import equal_groups, read_points
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.parallel import cores, map_prefetching
from enfold.index import geometry, neighbours
from enfold.index.dense.lists import Lists
from enfold.index.dense.sketch import LANES, Sketch
from enfold.index.layout import Layout
from enfold.index.pooling import pool
from enfold.index.sparse.columns import Columns
from enfold.model.encoders import dense
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.fixed_point import NetworkEncoder
from enfold.model.encoders.hats import HatEncoder
from enfold.model.gpu.driver import gpu_of
from enfold.schema.arrays import SATURATED, Array, Ceiling, Codes, Floor, Ragged
from enfold.schema.collections import Settings
from enfold.schema.errors import InvalidInput

if TYPE_CHECKING:
    from enfold.model.gpu.device import TorchGeometry

ACCELERATED_FROM = 100_000  # points; fewer are encoded sooner than torch loads
NUMBERS_AT_ONCE = 1 << 20  # Encoding works in float64, on copies.

Family = TypeVar("Family", HatEncoder, CellEncoder, NetworkEncoder)


def _runs(sets: Ragged) -> list[Ragged]:
    """Views of consecutive sets, with about `NUMBERS_AT_ONCE` numbers in each."""
    marks = np.arange(0, len(sets.values), NUMBERS_AT_ONCE // sets.values.shape[1])
    cuts = np.unique([*np.searchsorted(sets.offsets, marks), sets.rows])
    ends = [sets.offsets[first : last + 1] for first, last in pairwise(cuts)]
    return [Ragged(offsets - offsets[0], sets.values[offsets[0] : offsets[-1]]) for offsets in ends]


def _in_pieces(sets: Ragged) -> Ragged:
    """The same values, with a long set cut into several."""
    step = max(1, NUMBERS_AT_ONCE // sets.values.shape[1])
    long = np.flatnonzero(sets.sizes > step)
    cuts = [np.arange(sets.offsets[row] + step, sets.offsets[row + 1], step) for row in long]
    return Ragged(np.sort(np.concatenate([sets.offsets, *cuts])), sets.values)


def _pooled(codes: Codes, set_of_piece: Array, sets: int, summed: bool) -> Codes:
    """The codes of whole sets, from those of their pieces."""
    owners = set_of_piece[Ragged(codes.offsets, codes.coordinates).row_of_value]
    lit, places = np.unique(owners * codes.width + codes.coordinates, return_inverse=True)
    values = np.zeros(len(lit), np.int64)
    (np.add if summed else np.maximum).at(values, places, codes.values)
    offsets = np.searchsorted(lit, codes.width * np.arange(sets + 1))
    coordinates = (lit % codes.width).astype(np.int32)
    return Codes(offsets, coordinates, values.clip(max=SATURATED).astype(np.uint8), codes.width)


class VectorCoder(ABC, Generic[Family]):
    gains_from_gpu: ClassVar[bool] = True
    _is_serial: ClassVar[bool] = False  # FAISS and BLAS use all the cores by themselves.

    def __init__(self, encoder: Family, cosine: bool, device: str) -> None:
        self.encoder: Family = encoder
        self._cosine, self._device = cosine, device

    def table(self) -> None:
        return None

    def _accelerator(self, points: Array) -> "TorchGeometry | None":
        if len(points) < ACCELERATED_FROM or gpu_of(self._device) is None:
            return None
        from enfold.model.gpu.device import TorchGeometry, choose_device

        device = choose_device(self._device)
        return TorchGeometry(device) if device.type == "cuda" else None

    @abstractmethod
    def _encode(self, sets: Ragged) -> Codes: ...

    def encode(self, sets: Ragged) -> Codes:
        def encoded(some: Ragged) -> Codes:
            points = geometry.unit(some.values) if self._cosine else some.values
            return self._encode(Ragged(some.offsets, points))

        if sets.values.size <= NUMBERS_AT_ONCE or self._accelerator(sets.values):
            return encoded(sets)
        runs = _runs(pieces := _in_pieces(sets))
        codes = list(
            map_prefetching(encoded, runs, cores()) if self._is_serial else map(encoded, runs)
        )
        lit = Ragged.join([Ragged(some.offsets, some.coordinates) for some in codes])
        joined = Codes(*lit, np.concatenate([some.values for some in codes]), codes[0].width)
        if pieces.rows == sets.rows:
            return joined
        set_of_piece = np.searchsorted(sets.offsets, pieces.offsets[:-1], "right") - 1
        return _pooled(joined, set_of_piece, sets.rows, self.encoder.summed)

    def sketch(self, sets: Ragged) -> Sketch | None:
        return Sketch(sets, self._cosine) if sets.values.shape[1] >= LANES else None

    def embed(self, sets: Sequence[Any], settings: Settings) -> Codes:
        if settings.dim is None:
            raise InvalidInput("collection: it has no dim yet; insert a set before embedding any")
        points = [
            read_points(elements, settings, settings.dim, f"sets[{row}][{{}}]".format)
            for row, elements in enumerate(sets)
        ]
        if not settings.multiset:  # A sum would count the repeats.
            points = [held[equal_groups(held)[0]] if len(held) else held for held in points]
        return self.encode(Ragged.of(points))


class HatCoder(VectorCoder[HatEncoder]):
    layout: ClassVar[type[Layout]] = Lists
    _is_serial = True

    def _encode(self, sets: Ragged) -> Codes:
        hats = self.encoder
        if accelerator := self._accelerator(sets.values):
            return hats.codes(accelerator.least_squared(sets, hats.centres))
        return hats.codes(geometry.least_squared(sets, hats.centres, hats.beyond))

    def _squared(self, points: Array, together: bool) -> Array:
        offsets = np.array([0, len(points)]) if together else np.arange(len(points) + 1)
        # Until a collection has a dim, its centres have no axes, and any query fits.
        points = points[:, : self.encoder.centres.shape[1]]
        return geometry.least_squared(Ragged(offsets, points), self.encoder.centres)

    def floor(self, query: VectorQuery, whole: bool) -> Floor:
        points, radii = (array[: query.size] for array in query.balls)
        if whole:  # Under max pooling, the floors of all the elements merge by their maximum.
            radii = radii.max(initial=0, keepdims=True)
        return self.encoder.floor(self._squared(points, whole), radii)

    def ceiling(self, query: VectorQuery) -> Ceiling:
        points, radii = query.balls
        return self.encoder.ceiling(self._squared(points, True)[0], radii.max(initial=0))


class CellCoder(VectorCoder[CellEncoder]):
    layout: ClassVar[type[Layout]] = Columns

    def _encode(self, sets: Ragged) -> Codes:
        measure = self._accelerator(sets.values) or neighbours
        cells = measure.nearest(sets.values, self.encoder.centres)
        coordinate_of_cell = np.arange(self.encoder.width, dtype=np.int32)[:, None]
        return pool(Ragged(sets.offsets, cells), coordinate_of_cell, self.encoder.width, False)

    def floor(self, query: VectorQuery, whole: bool) -> Floor:
        return self.encoder.floor(*(array[: query.size] for array in query.balls))

    def ceiling(self, query: VectorQuery) -> Ceiling:
        return self.encoder.ceiling(*query.balls)


class NetworkCoder(VectorCoder[NetworkEncoder]):
    layout: ClassVar[type[Layout]] = Lists

    def _encode(self, sets: Ragged) -> Codes:
        if accelerator := self._accelerator(sets.values):
            return accelerator.network_codes(sets, self.encoder)
        return dense.pooled(sets, self.encoder.phi, self.encoder.width, self.encoder.summed)

    def floor(self, query: VectorQuery, whole: bool) -> Floor:
        points, radii = (array[: query.size] for array in query.balls)
        return self.encoder.floor(points, radii, whole, query.one_to_one)

    def ceiling(self, query: VectorQuery) -> Ceiling:
        return self.encoder.ceiling(*query.balls, query.size if query.one_to_one else 0)
