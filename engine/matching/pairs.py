"""What sources and vetoes are asked, and what they answer."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.shelf import Shelf
from enfold.engine.matching.words import Reading

ANY_DISTANCE = 2.0


class Pair(NamedTuple):
    """Does what is had satisfy what is wanted?"""

    wanted: Reading
    had: Reading
    criteria: Criteria
    cosine: float = 1.0  # Tokens have no distances.
    is_similar: bool = False  # The model read both, and the cosine reaches the threshold.


class Grounds(NamedTuple):
    """Why a source would pair two elements."""

    by: By
    most_distance: float


class Source(Protocol):
    """A reason for two elements to match."""

    def grounds(self, pair: Pair) -> Iterable[Grounds]:
        """The definition, which reads no index and so serves audits. The strongest come first."""

    def propose(self, asked: Reading, shelf: Shelf, criteria: Criteria) -> Iterable[int]:
        """The indexed form: every term for which there are grounds, and perhaps others."""


class Veto(Protocol):
    """A reason to refuse a pair that a source has made."""

    NAME: str

    def forbids(self, pair: Pair, grounds: Grounds) -> bool: ...
