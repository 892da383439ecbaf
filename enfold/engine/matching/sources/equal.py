"""An element matches itself."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.pairs import Grounds, Pair
from enfold.engine.matching.text.reading import ReadText


def grounds(pair: Pair) -> Iterable[Grounds]:
    return [Grounds("equal", 0)] if pair.wanted.key == pair.had.key else ()


def propose(asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
    return lookup.terms([asked.key])
