"""The scope of each negation in a clause, and how much of it is certain.

Only the certain part can spare a text from an exclusion.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import takewhile

from enfold.engine.matching.text.language import ENGLISH, Language


class Polarity(Enum):
    AFFIRMED = auto()
    MARKER = auto()  # the word that negates
    DOUBTED = auto()  # within a negation's reach, as "nut" is in "not for nut allergies"
    DENIED = auto()  # as in "not spicy" and "no added sugar"
    FREE_OF = auto()  # as in "nut-free" and "without nuts", which speak of the whole thing

    @property
    def is_denied(self) -> bool:
        return self is not Polarity.AFFIRMED and self is not Polarity.MARKER

    @property
    def is_certain(self) -> bool:
        return self is Polarity.DENIED or self is Polarity.FREE_OF


def reverses_a_clause(word: str, language: Language = ENGLISH) -> bool:
    lists = language.negations
    return word in lists.not_ or word in lists.without or word.endswith("n't")


class _Clause:
    """`words` are in lower case, and `gaps[i]` is what stands before `words[i]`."""

    def __init__(
        self, words: Sequence[str], gaps: Sequence[str], is_remark: bool, language: Language
    ) -> None:
        self._words, self._gaps = [*words, "", ""], [*gaps, "", ""]
        self._size, self._is_remark = len(words), is_remark
        self._language, self._lists = language, language.negations

    def _rest(self, start: int) -> list[int]:
        """The places up to the next thing that is affirmed."""
        ends = self._lists.ends
        return list(takewhile(lambda at: self._words[at] not in ends, range(start, self._size)))

    def _next_thing(self, start: int) -> list[int]:
        """The word at `start`, and those that "or" joins to it."""
        lists, either, places = self._lists, self._language.or_, []
        for place in range(start, self._size):
            places.append(place)
            is_before = self._words[place] in lists.skipped | lists.added | either
            if not is_before and self._words[place + 1] not in either:
                break
        return places

    def _items(self, reached: Sequence[int], certain: Polarity) -> dict[int, Polarity]:
        """The first word of each item in a list is certain."""
        lists, found, is_first = self._lists, {}, True
        if not lists.added.isdisjoint(self._words[place] for place in reached):
            certain = Polarity.DENIED
        for place in reached:
            word = self._words[place]
            is_before = word in self._language.or_ or (
                is_first and word in lists.skipped | lists.added | self._language.of
            )
            found[place] = certain if is_first and not is_before else Polarity.DOUBTED
            is_first = is_before
            if not is_before and word in self._language.function_words:
                certain = Polarity.DOUBTED  # "no good for nut or sesame allergies"
        return found

    def _after_not(self, place: int) -> dict[int, Polarity]:
        """The rest is in doubt: "not suitable for" and "not only" deny no thing."""
        if self._words[place + 1] in self._lists.contain:
            return self._items(self._rest(place + 2), Polarity.FREE_OF)
        reached = self._rest(place + 1)
        is_one_word = len(reached) == 1 and reached[0] == self._size - 1
        return dict.fromkeys(reached, Polarity.DENIED if is_one_word else Polarity.DOUBTED)

    def _after_no(self, place: int) -> dict[int, Polarity]:
        """ "No" opens a remark in "peanuts, no tree nuts", but not in "no salt peanuts"."""
        words, lists = self._words, self._lists
        opens = words[place - 1] in lists.before_remark if place else self._is_remark
        if words[place + 2] in lists.added:
            return {place + 1: Polarity.DENIED}
        is_adjective = not opens or self._gaps[place + 1] == "-"
        reached = self._next_thing(place + 1) if is_adjective else self._rest(place + 1)
        return self._items(reached, Polarity.FREE_OF)

    def _before_free(self, place: int) -> Iterator[int]:
        """One "free" may end a list: "gluten and dairy free", "egg- and nut-free"."""
        yield (place := place - 1)
        while place:
            place -= 1 + (self._words[place - 1] in self._language.and_)
            is_suspended = place >= 0 and self._gaps[place + 1] == "- "
            is_joined = (
                self._gaps[place + 1] == "/" or self._words[place + 1] in self._language.and_
            )
            if place < 0 or not (
                is_suspended or (is_joined and self._words[place] in self._lists.listed)
            ):
                return
            yield place

    def _scope(self, place: int) -> dict[int, Polarity] | None:
        """None if the word at this place is no negation."""
        lists, word, following = self._lists, self._words[place], self._words[place + 1]
        if word in lists.without or f"{word} {following}" in lists.free_of:
            start = place + 1 + (word not in lists.without)
            markers = dict.fromkeys(range(place, start), Polarity.MARKER)
            return markers | self._items(self._rest(start), Polarity.FREE_OF)
        if reverses_a_clause(word, self._language):
            return self._after_not(place)
        if word in lists.no and following and not following[0].isdigit():
            return self._after_no(place)
        is_prefix = word in lists.hyphenated and self._gaps[place + 1] == "-"
        if following and (word in lists.non or is_prefix):
            return {place + 1: Polarity.FREE_OF}
        if word in lists.free and place and following not in lists.not_after_free:
            listed = list(self._before_free(place))
            reached = dict.fromkeys(range(listed[-1], place), Polarity.DOUBTED)
            return reached | dict.fromkeys(listed, Polarity.FREE_OF)
        return None

    def polarities(self) -> list[Polarity]:
        found, is_hedged = [Polarity.AFFIRMED] * self._size, False
        for place, word in enumerate(self._words[: self._size]):
            if (scope := self._scope(place)) is not None:
                if is_hedged or any(found[at].is_denied for at in scope if at < place):
                    # A negation that is itself negated denies nothing: "not gluten-free".
                    scope = dict.fromkeys(scope, Polarity.AFFIRMED) | {place: Polarity.DOUBTED}
                else:
                    scope[place] = Polarity.MARKER
                for reached, polarity in scope.items():
                    found[reached] = polarity
            is_not = reverses_a_clause(word, self._language) and word not in self._lists.without
            is_hedged = is_hedged or is_not or word in self._lists.hedges
        return found


def polarities(
    words: Sequence[str], gaps: Sequence[str], is_remark: bool, language: Language
) -> list[Polarity] | None:
    """Of the lower-case words of one clause. None if it has no negation."""
    markers = _markers(language)
    if markers.isdisjoint(words) and not any(word.endswith("n't") for word in words):
        return None
    return _Clause(words, gaps, is_remark, language).polarities()


@lru_cache(16)
def _markers(language: Language) -> frozenset[str]:
    lists = language.negations
    opening = (phrase.split()[0] for phrase in lists.free_of)
    return lists.not_.union(
        lists.without, lists.no, lists.non, lists.hyphenated, lists.free, opening
    )


@lru_cache(1 << 14)
def reversed_by_affix(word: str, language: Language) -> list[str]:
    """What "unsalted" or "sugarless" may deny. It counts only if the other text has that word."""
    lists = language.negations
    rest = [word.removeprefix(prefix) for prefix in lists.prefixes if word.startswith(prefix)]
    rest += [word.removesuffix(suffix) for suffix in lists.suffixes if word.endswith(suffix)]
    return [other for other in rest if len(other) > (2 if word.startswith("non") else 3)]
