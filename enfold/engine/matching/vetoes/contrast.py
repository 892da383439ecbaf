"""Basil will do for "fresh basil", and dried basil will not."""

from enfold.engine.matching.pairs import Grounds, Pair

NAME = "contrast"


def forbids(pair: Pair, grounds: Grounds) -> bool:
    had = pair.had.stems
    for stem, opposites in pair.wanted.contrasts:
        if stem not in had and not opposites.isdisjoint(had):
            return pair.criteria.purpose != "exclusion"
    return False
