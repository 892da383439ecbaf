"""When one word is a misspelling of another, and an index that finds such words."""

from collections.abc import Container, Iterable
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from jellyfish import metaphone
from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

from enfold.engine import budget
from enfold.engine.matching.text.folding import folded

SHORTEST = 3  # letters
LONGEST = 40
_TWO_EDITS_FROM = 6  # letters in the shorter word


@cache
def _english() -> SpellChecker:
    with budget.current().paused():
        return SpellChecker(language="en")


@cache
def _dictionary(language: str) -> Container[str]:
    """Its words in lower case, without accents."""
    if language == "en":
        return _english().word_frequency.dictionary
    with budget.current().paused():
        words = "\n".join(SpellChecker(language=language).word_frequency.keys())
        return frozenset(folded(words.casefold()).split("\n"))


@lru_cache(1 << 14)
def _sound(word: str) -> str:
    return metaphone("".join(letter for letter, _ in groupby(word)))


@lru_cache(1024)
def _is_one_edit_from_english(word: str) -> bool:
    return bool(_english().known(_english().edit_distance_1(word)))


def can_be_misspelt(word: str) -> bool:
    return SHORTEST <= len(word) <= LONGEST and word.isascii() and word.isalpha()


def is_in_dictionary(word: str, language: str = "en") -> bool:
    """`word` must be in lower case."""
    return word in (words := _dictionary(language)) or word.removesuffix("s") in words


def _sounds_like(unknown: str, real: str) -> bool:
    """Sounds are a last resort: "boquet" is a bouquet, though it sounds like a baguette."""
    return (
        min(len(unknown), len(real)) >= _TWO_EDITS_FROM
        and _sound(unknown) == _sound(real)
        and OSA.distance(unknown, real) <= max(len(unknown), len(real)) // 2
        and not _is_one_edit_from_english(unknown.lower())
    )


def is_typo(unknown: str, other: str, other_is_real: bool, language: str = "en") -> bool:
    """An edit adds, drops or changes a letter, or swaps two that are neighbours.

    Short words get fewer edits, since short names and acronyms lie close to each other. So do two
    unknown words, which are more often two names, and words that start differently. An English word
    that is spelt as it sounds gets more.
    """
    shorter, longer = sorted((len(unknown), len(other)))
    if unknown.lower() == other.lower():
        return False
    if other_is_real and language == "en" and _sounds_like(unknown, other):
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


class _Letters(NamedTuple):
    """A slice of the words that have this length."""

    length: int
    start: int
    end: int


def _most_edits(length: int) -> int:
    return 2 if length >= _TWO_EDITS_FROM else 1


@cache
def _pieces(length: int) -> list[_Letters]:
    """One more slice than edits, so one stays intact. Gaps stop a swap from changing two."""
    count = _most_edits(length) + 1
    bounds = [(length + 1) * number // count for number in range(count + 1)]
    return [_Letters(length, start, after - 1) for start, after in pairwise(bounds)]


@cache
def _lookups(length: int) -> list[tuple[_Letters, int, int]]:
    """Each piece that may survive in a word of this length, and where it would then lie."""
    edits = _most_edits(length)
    return [
        (piece, piece.start + shift, piece.end + shift)
        for other in range(max(SHORTEST, length - edits), length + edits + 1)
        for piece in _pieces(other)
        for shift in range(-edits, edits + 1)
        # Edits before the piece shift it, and those after it make up the rest of the length.
        if piece.start + shift >= 0 and abs(shift) + abs(length - other - shift) <= edits
    ]


class SpellingIndex:
    """Finds the words that `is_typo` may accept, among the few that share a piece with a word."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._with_piece: dict[_Letters, dict[str, list[str]]] = {}
        self._with_sound: dict[str, list[str]] = {}
        self._words: set[str] = set()
        for word in words:
            self.add(word)

    def add(self, word: str) -> None:
        if word not in self._words and can_be_misspelt(word):
            self._words.add(word)
            if len(word) >= _TWO_EDITS_FROM:
                self._with_sound.setdefault(_sound(word), []).append(word)
            for piece in _pieces(len(word)):
                by_letters = self._with_piece.setdefault(piece, {})
                by_letters.setdefault(word[piece.start : piece.end], []).append(word)

    def near(self, word: str) -> list[str]:
        """The closest first."""
        if not (self._words and can_be_misspelt(word)):
            return []
        sharing: list[str] = []
        for piece, start, end in _lookups(len(word)):
            if piece in self._with_piece:
                sharing += self._with_piece[piece].get(word[start:end], ())
        edits = _most_edits(len(word))
        close = process.extract(word, sharing, scorer=OSA.distance, score_cutoff=edits, limit=None)
        found = {other for other, _, _ in close}.union(self._with_sound.get(_sound(word), ()))
        return sorted(found, key=lambda other: (OSA.distance(word, other), other))
