"""Negations must agree. "Milk" agrees with "fat free milk", which denies another word."""

from enfold.engine.matching.pairs import Grounds, Pair
from enfold.engine.matching.words import NEGATED, PLAIN

NAME = "negation"


def forbids(pair: Pair, grounds: Grounds) -> bool:
    wanted, had = pair.wanted.words, pair.had.words
    if not pair.criteria.strict_terms:
        return False
    if wanted.negation != PLAIN:
        return had.negation == PLAIN
    return had.negation == NEGATED or not set(had.denied).isdisjoint(wanted.stems)
