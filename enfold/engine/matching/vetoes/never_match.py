"""The pairs that the collection or the search forbids."""

from enfold.engine.matching.pairs import Grounds, Pair

NAME = "never_match"


def forbids(pair: Pair, grounds: Grounds) -> bool:
    return pair.criteria.never_match.are_partners(pair.wanted.key, pair.had.key)
