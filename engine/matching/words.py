"""The words of a text, and what it negates. The rules are English."""

from functools import lru_cache
from typing import NamedTuple

import regex

# A number, or a run of letters with the signs that tell C, C++ and C# apart.
_WORD = regex.compile(r"\p{N}+(?:[.,/]\p{N}+)*|[\p{L}\p{M}]+(?:['\u2019][\p{L}]+)?[+#]*")
_NEGATES_ALL = frozenset({"not", "no", "never", "without", "cannot"})
_PLURALS_IN_VES = {"leaves": "leaf", "loaves": "loaf", "halves": "half", "knives": "knife"}
PLAIN, PARTLY_NEGATED, NEGATED = range(3)


def _stem(word: str) -> str:
    """One form for a noun and its plural. It need not be a word: berry and berries give berri."""
    word = _PLURALS_IN_VES.get(word, word).removesuffix("'s")
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    if len(word) > 3 and word.endswith(("ie", "oe", "che", "she", "sse", "xe", "ze")):
        return word[:-1]
    return f"{word[:-1]}i" if len(word) > 2 and word.endswith("y") else word


class Words(NamedTuple):
    stems: tuple[str, ...]
    negation: int
    denied: tuple[str, ...]  # the stems that "non" or "free" negates

    @classmethod
    def of(cls, text: str) -> "Words":
        words = [word.replace("\u2019", "'") for word in _WORD.findall(text)]
        stems = tuple(map(_stem, words))
        lower = [word.lower() for word in words]
        denied: list[str] = []
        for place, word in enumerate(lower):
            if word == "non":
                denied += stems[place + 1 : place + 2]
            elif word == "free" and place and lower[place + 1 : place + 2] != ["range"]:
                denied.append(stems[place - 1])
        if any(word in _NEGATES_ALL or word.endswith("n't") for word in lower):
            return cls(stems, NEGATED, tuple(denied))
        return cls(stems, PARTLY_NEGATED if denied else PLAIN, tuple(denied))


class Reading(NamedTuple):
    key: str
    words: Words


@lru_cache(50_000)
def read(key: str) -> Reading:
    return Reading(key, Words.of(key))
