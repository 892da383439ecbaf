"""The wanted numbers must occur. The model hardly tells 8 from 16."""

from enfold.engine.matching.pairs import Grounds, Pair

NAME = "numbers"


def forbids(pair: Pair, grounds: Grounds) -> bool:
    lacking = set(pair.wanted.words.stems).difference(pair.had.words.stems)
    return pair.criteria.strict_terms and any(stem[0].isnumeric() for stem in lacking)
