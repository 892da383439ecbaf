"""When one word is a misspelling of another, and an index that finds such words."""

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby

from jellyfish import metaphone
from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

from enfold.engine import budget

SHORTEST = 3  # letters
LONGEST = 40
_TWO_EDITS_FROM = 6  # letters in the shorter word


@cache
def _dictionary() -> SpellChecker:
    with budget.current().paused():
        return SpellChecker(language="en")


@lru_cache(1 << 14)
def _sound(word: str) -> str:
    return metaphone("".join(letter for letter, _ in groupby(word)))


@lru_cache(1024)
def _is_one_edit_from_english(word: str) -> bool:
    return bool(_dictionary().known(_dictionary().edit_distance_1(word)))


def can_be_misspelt(word: str) -> bool:
    return SHORTEST <= len(word) <= LONGEST and word.isascii() and word.isalpha()


@lru_cache(1 << 16)
def is_english(word: str) -> bool:
    """Of a word in lower case."""
    return word in _dictionary() or word.removesuffix("s") in _dictionary()


def _sounds_like(unknown: str, real: str) -> bool:
    """Sounds are a last resort: "boquet" is a bouquet, though it sounds like a baguette."""
    return (
        min(len(unknown), len(real)) >= _TWO_EDITS_FROM
        and _sound(unknown) == _sound(real)
        and OSA.distance(unknown, real) <= max(len(unknown), len(real)) // 2
        and not _is_one_edit_from_english(unknown.lower())
    )


def is_typo(unknown: str, other: str, other_is_real: bool) -> bool:
    """An edit adds, drops or changes a letter, or swaps two that are neighbours.

    Short words get fewer edits, since short names and acronyms lie close to each other. So do two
    unknown words, which are more often two names, and words that start differently. A word that
    is spelt as it sounds gets more.
    """
    shorter, longer = sorted((len(unknown), len(other)))
    if unknown.lower() == other.lower():
        return False
    if other_is_real and _sounds_like(unknown, other):
        return True
    is_shuffled = sorted(unknown) == sorted(other)
    if longer == SHORTEST and not is_shuffled:
        return False
    if not other_is_real:
        edits = int(shorter >= 7)
    elif unknown[0] != other[0] and unknown[:2] != other[1::-1]:
        edits = int(longer >= 6)
    else:
        has_room = longer > _TWO_EDITS_FROM or is_shuffled
        edits = 2 if shorter >= _TWO_EDITS_FROM and has_room else 1
    return OSA.distance(unknown, other, score_cutoff=edits) <= edits


@lru_cache(LONGEST)
def _pieces(length: int) -> list[tuple[int, int]]:
    """One more piece than edits, so that one survives. A gap keeps a swap from spoiling two."""
    count = 3 if length >= _TWO_EDITS_FROM else 2
    bounds = [(length + 1) * number // count for number in range(count + 1)]
    return [(bounds[number], bounds[number + 1] - 1) for number in range(count)]


class SpellingIndex:
    """Finds the words that `is_typo` may accept, among the few that share a piece with a word."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._with_piece: dict[tuple[int, int, str], list[str]] = {}
        self._with_sound: dict[str, list[str]] = {}
        self._words: set[str] = set()
        for word in words:
            self.add(word)

    def add(self, word: str) -> None:
        if word not in self._words and can_be_misspelt(word):
            self._words.add(word)
            if len(word) >= _TWO_EDITS_FROM:
                self._with_sound.setdefault(_sound(word), []).append(word)
            for start, end in _pieces(len(word)):
                self._with_piece.setdefault((len(word), start, word[start:end]), []).append(word)

    def near(self, word: str) -> list[str]:
        """The closest first."""
        if not (self._words and can_be_misspelt(word)):
            return []
        edits = 2 if len(word) >= _TWO_EDITS_FROM else 1
        sharing: set[str] = set()
        for length in range(max(SHORTEST, len(word) - edits), len(word) + edits + 1):
            for start, end in _pieces(length):
                for moved in range(max(0, start - edits), start + edits + 1) if start else (0,):
                    piece = word[moved : moved + end - start]
                    sharing.update(self._with_piece.get((length, start, piece), ()))
        close = process.extract(word, sharing, scorer=OSA.distance, score_cutoff=edits, limit=None)
        found = {other for other, _, _ in close}.union(self._with_sound.get(_sound(word), ()))
        return sorted(found, key=lambda other: (OSA.distance(word, other), other))
