"""What the two layouts of codes have in common."""

from typing import Protocol, Self

import numpy as np

from enfold.index.pointers import Pinned
from enfold.schema.arrays import Array, Codes


def same_arrays(left: dict[str, Array], right: dict[str, Array]) -> bool:
    return left.keys() == right.keys() and all(np.array_equal(left[at], right[at]) for at in left)


class Layout(Protocol):
    """The codes of one segment."""

    def __init__(self, arrays: dict[str, Array]) -> None: ...

    @classmethod
    def build(cls, codes: Codes, sizes: Array) -> Self:
        """`sizes` holds the number of elements in each set."""

    @property
    def arrays(self) -> dict[str, Array]:
        """Everything that is stored."""

    def stores(self, codes: Codes, sizes: Array) -> bool:
        """Whether it is a sound layout of these codes."""

    def pinned(self) -> dict[str, Pinned]:
        """Its field of the segment that the search pass reads."""
