"""Two texts match when the cosine of their vectors reaches the threshold."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.pairs import ANY_DISTANCE, Grounds, Pair
from enfold.engine.matching.shelf import Shelf
from enfold.engine.matching.words import Reading


def grounds(pair: Pair) -> Iterable[Grounds]:
    return [Grounds("similarity", ANY_DISTANCE)] if pair.is_similar else ()


def propose(asked: Reading, shelf: Shelf, criteria: Criteria) -> Iterable[int]:
    """Nothing here: `StandIns` asks FAISS for many elements at once."""
    return ()
