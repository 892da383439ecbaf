"""The scope of each negation in a text.

A doubtful scope is kept short, so that an exclusion still sees the words after it.
"""

from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import takewhile

_TO_THE_END = frozenset({"not", "never", "without", "cannot"})
_ENDS_A_SCOPE = frozenset({"and", "but", "with", "in", "on", "plus", "just", "only", "contains"})
_OPENS_A_REMARK = frozenset({"with", "has", "have", "contains", "and", "but"})
_BEFORE_THE_THING = frozenset({"added", "artificial", "extra"})
_FREE_AS_AN_ADJECTIVE = frozenset({"range", "run", "roaming"})
_PREFIXES = ("un", "non", "in", "im", "ir", "dis", "de", "anti")
_SUFFIXES = ("less", "free")


class Polarity(Enum):
    AFFIRMED = auto()
    MARKER = auto()  # the word that negates
    DENIED = auto()  # as in "no nuts"
    FREE_OF = auto()  # as in "nut-free" and "non-dairy", which speak of the whole thing

    @property
    def is_denied(self) -> bool:
        return self is Polarity.DENIED or self is Polarity.FREE_OF


def reverses_a_clause(word: str) -> bool:
    return word in _TO_THE_END or word.endswith("n't")


def _to_the_end(words: Sequence[str], start: int) -> list[int]:
    places = range(start, len(words))
    return list(takewhile(lambda place: words[place] not in _ENDS_A_SCOPE, places))


def _next_thing(words: Sequence[str], start: int) -> list[int]:
    """The word at `start`, and those that "or" joins to it."""
    places = []
    for place in range(start, len(words)):
        places.append(place)
        following = words[place + 1 : place + 2]
        if words[place] not in {*_BEFORE_THE_THING, "or"} and following != ["or"]:
            break
    return places


def _scope_of_no(words: Sequence[str], place: int, is_remark: bool) -> list[int]:
    """ "No" opens a remark in "peanuts, no tree nuts", and is an adjective in "no salt peanuts"."""
    thing = _next_thing(words, place + 1)
    opens = words[place - 1] in _OPENS_A_REMARK if place else is_remark
    if not opens or words[place + 2 : place + 3] == ["added"]:
        return thing
    return _to_the_end(words, place + 1)


def polarities(words: Sequence[str], hyphenated: Sequence[bool], is_remark: bool) -> list[Polarity]:
    """For the lower-case words of one clause. `hyphenated` marks those before a hyphen."""
    found = [Polarity.AFFIRMED] * len(words)
    for place, word in enumerate(words):
        following = words[place + 1] if place + 1 < len(words) else ""
        polarity = Polarity.DENIED
        if reverses_a_clause(word):
            reached = _to_the_end(words, place + 1)
        elif word == "no" and following and not following[0].isdigit():
            reached = _scope_of_no(words, place, is_remark and not hyphenated[place])
        elif following and (word == "non" or (word in ("un", "de", "anti") and hyphenated[place])):
            reached, polarity = [place + 1], Polarity.FREE_OF
        elif word == "free" and following in ("of", "from"):
            reached = _to_the_end(words, place + 1)
        elif word == "free" and place and following not in _FREE_AS_AN_ADJECTIVE:
            reached, polarity = [place - 1], Polarity.FREE_OF
        else:
            continue
        for denied in reached:
            found[denied] = polarity
        found[place] = Polarity.MARKER
    return found


@lru_cache(1 << 14)
def reversed_by_affix(word: str) -> list[str]:
    """What "unsalted" or "sugarless" may deny. It counts only if the other text has that word."""
    rest = [word.removeprefix(prefix) for prefix in _PREFIXES if word.startswith(prefix)]
    rest += [word.removesuffix(suffix) for suffix in _SUFFIXES if word.endswith(suffix)]
    return [other for other in rest if len(other) > (2 if word.startswith("non") else 3)]
