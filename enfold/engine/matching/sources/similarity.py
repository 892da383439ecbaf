"""Two texts match when the cosine of their vectors reaches the threshold."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.pairs import ANY_DISTANCE, Grounds, Pair
from enfold.engine.matching.text.reading import ReadText


def grounds(pair: Pair) -> Iterable[Grounds]:
    # A staple takes elements out of every set, so likeness alone is not enough for one.
    counts = pair.is_similar and pair.criteria.purpose != "staples"
    return [Grounds("similarity", ANY_DISTANCE)] if counts else ()


def propose(asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
    """Nothing here: `StandIns` asks FAISS for many elements at once."""
    return ()
