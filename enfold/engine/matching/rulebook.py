"""The list of sources and their vetoes, and `judge`, which applies it to one pair."""

from typing import NamedTuple

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.pairs import Pair, Relation, Ruling
from enfold.engine.matching.sources.alias import Aliases
from enfold.engine.matching.sources.by_words import WordSource
from enfold.engine.matching.sources.whole import DottedI, Equal, Similarity, WholeToken
from enfold.engine.matching.vetoes import (
    contrast,
    indistinct,
    negation,
    never_exclude,
    never_match,
    numbers,
    other_concept,
    other_thing,
    part_of_a_word,
    signs,
)

_LISTED = (never_match, never_exclude)
_BY_WORDS = (WordSource(), (*_LISTED, numbers, negation, other_concept, contrast, part_of_a_word))
_BY_NAME = ((Equal(), ()), (Aliases(Relation(_BY_WORDS)), _LISTED), (DottedI(), _LISTED))
_TOKENS = Relation(*_BY_NAME, (WholeToken(), _LISTED))
_TEXTS = Relation(
    *_BY_NAME,
    _BY_WORDS,
    (
        Similarity(),
        (*_LISTED, numbers, negation, other_thing, other_concept, contrast, signs, indistinct),
    ),
)
# `closest` ranks every set, so most vetoes are off: a different thing only ranks lower.
_CLOSEST_TEXTS = Relation(*_BY_NAME, _BY_WORDS, (Similarity(), (never_match, indistinct)))


def relation_of(criteria: Criteria) -> Relation:
    if not criteria.is_text:
        return _TOKENS
    return _CLOSEST_TEXTS if criteria.purpose == "closest" else _TEXTS


class Likeness(NamedTuple):
    """What the text model says of a pair."""

    cosine: float
    is_similar: bool  # It read both texts, and the cosine reaches the threshold.


OF_TOKENS = Likeness(1.0, False)


def judge(asked: str, stored: str, criteria: Criteria, likeness: Likeness = OF_TOKENS) -> Ruling:
    """Whether a query's key and a stored key match. It needs no vocabulary."""
    wanted, had = (stored, asked) if criteria.stored_wants else (asked, stored)
    read = criteria.reader.read
    return relation_of(criteria).judge(Pair(read(wanted), read(had), criteria, *likeness))
