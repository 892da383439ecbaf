"""Basil will do for "fresh basil", and dried basil will not."""

from enfold.engine.matching.pairs import Grounds, Pair

NAME = "contrast"


def forbids(pair: Pair, grounds: Grounds) -> bool:
    wanted, had = pair.wanted.stems, pair.had.stems
    if pair.criteria.purpose == "exclusion":
        return False
    return any(
        stem in wanted and stem not in had and not opposites.isdisjoint(set(had) - set(wanted))
        for stem, opposites in pair.criteria.reader.usage.contrasts
    )
