"""The protocols of sources and vetoes, and the values that they take and give."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.text.reading import ReadText

# The model may put a typo or a synonym far away. These cap the distance of a rule's pair.
SAME_THING = 1 / 16
RELATED = 1 / 4
ANY_DISTANCE = 2.0


class Pair(NamedTuple):
    """Does what is had satisfy what is wanted?"""

    wanted: ReadText
    had: ReadText
    criteria: Criteria
    cosine: float = 1.0  # Tokens have no distances.
    is_similar: bool = False  # The model read both, and the cosine reaches the threshold.


class WordSpan(NamedTuple):
    """Some wanted words, and the had words that meet them. The ends are exclusive."""

    wanted_start: int
    wanted_end: int
    had_start: int
    had_end: int


def met_by(spans: Iterable[WordSpan]) -> tuple[int, int]:
    """Bit masks of the wanted words and of the had words that the spans cover."""
    wanted = had = 0
    for wanted_start, wanted_end, had_start, had_end in spans:
        wanted |= (1 << wanted_end) - (1 << wanted_start)
        had |= (1 << had_end) - (1 << had_start)
    return wanted, had


class Grounds(NamedTuple):
    """Why a source would pair two elements."""

    by: By
    most_distance: float
    spans: Sequence[WordSpan] = ()  # if it went by words


class Source(Protocol):
    """A reason for two elements to match."""

    def grounds(self, pair: Pair) -> Iterable[Grounds]:
        """Defines the match, strongest grounds first. It reads no index, so audits can use it."""

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
        """From an index: every term for which there are grounds, and perhaps others."""


class Veto(Protocol):
    """A reason to refuse a pair that a source has made."""

    NAME: str

    def forbids(self, pair: Pair, grounds: Grounds) -> bool: ...
