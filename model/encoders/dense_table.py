"""The serving form of a projection, or of a network over texts: a row of φ for each term."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import shake_128
from typing import ClassVar, Self

import numpy as np

from enfold.model.encoders import dense
from enfold.schema.arrays import SATURATED, Array, Ceiling, Floor

LEVELS = 4096
TOP_OF_A_SUMMAND = 31  # leaves room for a sum to grow
USUAL_SKEW = 16


@dataclass(frozen=True)
class DenseTableEncoder:
    """φ(term) is `table[term]`. A later term draws each coordinate from `levels`, by its text.

    With no table at all, that is a random non-negative projection of the one-hot code.
    """

    family: ClassVar[str] = "dense table"
    table: Array  # uint8 [terms, width]
    levels: Array  # uint8 [LEVELS]
    summed: bool

    @classmethod
    def projection(cls, width: int, summed: bool, skew: float = USUAL_SKEW) -> Self:
        """The entries are uniform draws to the power `skew`."""
        top = TOP_OF_A_SUMMAND if summed else SATURATED
        levels = np.rint(top * np.linspace(0, 1, LEVELS) ** skew).astype(np.uint8)
        return cls(np.zeros((0, width), np.uint8), levels, summed)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["table"], arrays["levels"], bool(arrays["summed"][0]))

    def arrays(self) -> dict[str, Array]:
        return {"table": self.table, "levels": self.levels, "summed": np.array([self.summed])}

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def hashed(self, keys: Sequence[str]) -> Array:
        digests = b"".join(shake_128(key.encode()).digest(2 * self.width) for key in keys)
        rows: Array = self.levels[np.frombuffer(digests, "<u2").reshape(-1, self.width) % LEVELS]
        return rows

    def floor(self, offsets: Array, rows: Array, each_its_own: bool) -> Floor:
        """From the rows of each element's stand-ins: a matching set dominates one of them.

        If every element needs a stand-in of its own, a sum also holds the least of each.
        """
        if self.summed and each_its_own and len(offsets) > 2 and np.diff(offsets).all():
            total = dense.merged(np.minimum.reduceat(rows, offsets[:-1]), True)
            offsets, rows = np.append(0, offsets + 1), np.vstack([total, rows])
        return dense.floor_of(offsets, rows)

    def ceiling(self, once: Array, reusable: Array) -> Ceiling:
        """Every element of a set within the query is one of the stand-ins with these rows."""
        return Ceiling(dense.maxima_of(once, reusable, self.summed), SATURATED * self.width)
