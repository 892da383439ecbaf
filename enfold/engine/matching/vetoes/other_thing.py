"""Under `match_words: head`, a word that only modifies another is no match: "fish sauce"."""

from enfold.engine.matching.pairs import Grounds, Pair
from enfold.engine.matching.text.reading import ReadText

NAME = "other_thing"


def _only_describes(thing: ReadText, other: ReadText) -> bool:
    if not thing.heads:
        return False
    stem = thing.stems[thing.heads[0]]
    return stem in other.stems and all(other.stems[head] != stem for head in other.heads)


def forbids(pair: Pair, grounds: Grounds) -> bool:
    return pair.criteria.match_words == "head" and (
        _only_describes(pair.wanted, pair.had) or _only_describes(pair.had, pair.wanted)
    )
