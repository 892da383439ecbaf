"""Checking the vectors that callers give, and turning a batch of them into rows."""

from collections.abc import Callable, Sequence
from itertools import chain
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from enfold.engine import access
from enfold.engine.progress import Progress
from enfold.engine.protocols import Encoder, Packed, Where, weights_of
from enfold.engine.storage.transaction import Head, Transaction
from enfold.schema.arrays import Array, Ragged, offsets_of
from enfold.schema.base import shown
from enfold.schema.collections import MAX_DIM, Settings
from enfold.schema.errors import InvalidInput

MAX_MAGNITUDE = 1e15
MIN_MAGNITUDE = 1e-60  # under cosine; the product of two smaller squared lengths can vanish


def stored_dtype(settings: Settings) -> str:
    return "i1" if settings.dtype == "int8" else _given_dtype(settings)


def _given_dtype(settings: Settings) -> str:
    """Only the passages of documents are stored in int8. A query keeps its precision."""
    return "<f8" if settings.dtype == "float64" else "<f4"


def _one_by_one(elements: Any, dim: int | None, label: Callable[[int], str]) -> Array:
    """The slow reading, which can say where the fault is."""
    points = []
    for place, element in enumerate(elements):
        values = element.tolist() if hasattr(element, "tolist") else element
        if not isinstance(values, list | tuple) or not all(
            isinstance(value, Real) and not isinstance(value, bool) for value in values
        ):
            raise InvalidInput(f"{label(place)}: must be a list of numbers, not {shown(element)}")
        dim = dim or len(values)
        if not 0 < len(values) <= MAX_DIM:
            raise InvalidInput(f"{label(place)}: must have from 1 to {MAX_DIM} numbers")
        if len(values) != dim:
            raise InvalidInput(f"{label(place)}: has {len(values)} numbers, and must have {dim}")
        points.append([value if abs(value) < 1e300 else np.nan for value in values])
    return np.array(points, np.float64)


def _hold_numbers(elements: Any) -> bool:
    if all(isinstance(element, np.ndarray) for element in elements):
        return all(element.dtype.kind in "iuf" for element in elements)
    return set(map(type, chain(*elements))) <= {int, float}


def read_points(
    elements: Any, settings: Settings, dim: int | None, label: Callable[[int], str]
) -> Array:
    """[elements, dim], rounded as stored vectors are. `label` names an element's place."""
    if not len(elements):
        return np.zeros((0, dim or 0), _given_dtype(settings))
    try:
        # NumPy would read True as 1 and "1" as a number.
        plain = hasattr(elements, "dtype") or _hold_numbers(elements)
        points = np.asarray(elements) if plain else np.zeros(0)
    except (TypeError, ValueError):
        points = np.zeros(0)
    fits = points.ndim == 2 and points.dtype.kind in "iuf" and 0 < points.shape[1] <= MAX_DIM
    if not fits or dim not in (None, points.shape[1]):
        points = _one_by_one(elements, dim, label)
    magnitudes = np.abs(points, dtype=np.float64)
    if not magnitudes.max() <= MAX_MAGNITUDE:
        first = int((magnitudes <= MAX_MAGNITUDE).all(axis=1).argmin())
        raise InvalidInput(f"{label(first)}: numbers must be finite, and at most 1e15 in magnitude")
    points = np.ascontiguousarray(points, _given_dtype(settings))
    if settings.metric == "cosine":
        for place in np.flatnonzero(np.abs(points).max(axis=1).astype(float) < MIN_MAGNITUDE):
            raise InvalidInput(
                f"{label(int(place))}: has zero length, so no direction under cosine"
            )
    return points


def equal_groups(points: Array) -> tuple[Array, Array]:
    """The place where each distinct point first occurs, and which of those each point equals."""
    if len(set(points[:, 0].tolist())) == len(points):  # The usual case, and far quicker to see.
        return np.arange(len(points)), np.arange(len(points))
    _, first, group = np.unique(points + 0.0, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[group.reshape(-1)]


class VectorPacker:
    generation = 0  # There are no terms to renumber.
    field: ClassVar[str] = "elements"

    def __init__(self, settings: Settings, start: Callable[[Settings], Encoder]) -> None:
        self._settings, self._dim, self._start = settings, settings.dim, start
        self._numbers, self._sizes = bytearray(), list[int]()  # of the sets, end to end
        self._filled: Ragged | None = None

    def add(self, elements: Any) -> None:
        points = read_points(elements, self._settings, self._dim, "elements[{}]".format)
        if len(points):
            self._dim = points.shape[1]
            if not self._settings.multiset:
                points = points[equal_groups(points)[0]]
        self._numbers += points.tobytes()
        self._sizes.append(len(points))

    def fill(self, sets: Ragged, spellings: Sequence[str]) -> None:
        if self._settings.multiset and len(sets.values):
            self._dim, self._filled = sets.values.shape[1], sets
        else:
            for row in range(sets.rows):
                self.add(sets.row(row))

    def prepare(self, where: Where, progress: Progress) -> Packed | None:
        return self._packed() if self._settings.dim else None  # A dim never changes once set.

    def pack(self, transaction: Transaction, head: Head) -> Packed:
        dim = self._dim
        if dim and head.settings.dim is None:
            if head.settings.kind == "vector":  # A document's comes from the model.
                access.current().check_unfiltered("choose the dim of a collection that has none")
            settings = head.settings.model_copy(update={"dim": dim})
            transaction.update(head, settings=settings)
            transaction.add_encoder(head, weights_of(self._start(settings), trained=False))
        elif dim and dim != head.settings.dim:
            raise InvalidInput(f"elements: have {dim} numbers, and must have {head.settings.dim}")
        return self._packed()

    def _packed(self) -> Packed:
        if self._filled is not None:
            return Packed(self._filled, {})
        numbers = np.frombuffer(self._numbers, stored_dtype(self._settings))
        points = numbers.reshape(sum(self._sizes), self._dim or 0)
        return Packed(Ragged(offsets_of(self._sizes), points), {})
