"""A relation, which judges a pair by its sources and vetoes, and what those take and give."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.text.reading import ReadText

# The model may put a typo or a synonym far away. These cap the distance of a rule's pair.
SAME_THING = 1 / 16
RELATED = 1 / 4
ANY_DISTANCE = 2.0
GRID = 2.0**-36  # Distances are multiples of this, so that their sums are exact in any order.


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
        return ()


Veto: TypeAlias = Callable[[Pair, Grounds], bool]


class Ruling(NamedTuple):
    """With a `veto`, `by` is the first rule that would have matched."""

    matches: bool
    by: By | None = None
    veto: str | None = None
    distance: float = 0.0


_NO_GROUNDS = Ruling(matches=False)


class Relation:
    """A list of sources, each with the vetoes that may overrule it."""

    def __init__(self, *routes: tuple[Source, Sequence[Veto]]) -> None:
        self._routes = routes

    def judge(self, pair: Pair) -> Ruling:
        ruling = _NO_GROUNDS
        for source, vetoes in self._routes:
            for grounds in source.grounds(pair):
                for veto in vetoes:
                    if veto(pair, grounds):
                        ruling = ruling if ruling.veto else Ruling(False, grounds.by, veto.__name__)
                        break
                else:
                    by = "similarity" if grounds.by == "words" and pair.is_similar else grounds.by
                    distance = min(round((1 - pair.cosine) / GRID) * GRID, grounds.most_distance)
                    return Ruling(True, by, None, distance)
        return ruling

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> set[int]:
        terms: set[int] = set()
        for source, _ in self._routes:
            terms.update(source.propose(asked, lookup, criteria))
        return terms
