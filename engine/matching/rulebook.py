"""Which sources and vetoes there are, and the pairwise form of matching."""

from typing import NamedTuple

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.pairs import Pair
from enfold.engine.matching.relation import Relation, Ruling
from enfold.engine.matching.sources import alias, equal, similarity, words
from enfold.engine.matching.vetoes import negation, never_match, numbers
from enfold.engine.matching.words import read

_BY_NAME = ((equal, ()), (alias, (never_match,)))
_VETOES = (never_match, numbers, negation)
_TOKENS = Relation(*_BY_NAME)
_TEXTS = Relation(*_BY_NAME, (similarity, _VETOES), (words, _VETOES))


def relation_of(criteria: Criteria) -> Relation:
    return _TEXTS if criteria.is_text else _TOKENS


class Likeness(NamedTuple):
    """What the text model says of a pair."""

    cosine: float
    is_similar: bool  # It read both texts, and the cosine reaches the threshold.


OF_TOKENS = Likeness(1.0, False)


def judge(asked: str, stored: str, criteria: Criteria, likeness: Likeness = OF_TOKENS) -> Ruling:
    """Whether a query's key and a stored key match. It needs no vocabulary."""
    return relation_of(criteria).judge(Pair(read(asked), read(stored), criteria, *likeness))
