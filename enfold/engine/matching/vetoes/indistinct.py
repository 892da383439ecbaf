"""Different words with an identical vector: the model cannot read them, so it is ignored."""

from enfold.engine.matching.pairs import Grounds, Pair
from enfold.engine.matching.text.words import name_key

NAME = "indistinct"
SAME_VECTOR = 1 - 1e-6


def forbids(pair: Pair, grounds: Grounds) -> bool:
    if pair.cosine < SAME_VECTOR:
        return False
    return name_key(pair.wanted.key) != name_key(pair.had.key)
