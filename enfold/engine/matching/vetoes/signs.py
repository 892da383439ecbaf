"""Words that differ only in marks or signs are other words: C and C#, パン and バン.

A model may drop both before it reads a text.
"""

import unicodedata
from functools import lru_cache

import regex

from enfold.engine.matching.pairs import Grounds, Pair

NAME = "signs"
_MARKS_AND_SIGNS = regex.compile(r"[\p{Mn}+#]|^\.|&.*")


@lru_cache(1 << 14)
def _bare(stem: str) -> str:
    return _MARKS_AND_SIGNS.sub("", unicodedata.normalize("NFD", stem))


def forbids(pair: Pair, grounds: Grounds) -> bool:
    wanted, had = set(pair.wanted.stems), set(pair.had.stems)
    return not set(map(_bare, wanted - had)).isdisjoint(map(_bare, had - wanted))
