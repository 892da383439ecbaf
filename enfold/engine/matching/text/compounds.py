"""Splitting compounds, so that the lexicon sees the Sahne in Schlagsahne."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise

from enfold.engine.matching.text.language import Language
from enfold.engine.matching.text.spelling import LONGEST, SHORTEST, is_in_dictionary


class Compounds:
    """Finds the cheapest split. A part costs least if it is known, and most if it is no word.

    The costs let a name of four letters split a dictionary word, and one of five any word. So there
    is no Ei in Bäckerei.
    """

    def __init__(self, language: Language, is_known: Callable[[str], bool]) -> None:
        """`is_known` takes a stem."""
        self._language, self._is_known = language, is_known
        self.split = lru_cache(1 << 15)(self._split)

    def _known_cost(self, part: str) -> float | None:
        if part in self._language.negations.free:
            return 0.5
        return 1.0 if self._is_known(self._language.stem(part)) else None

    def _cost(self, part: str) -> float:
        if known := self._known_cost(part):
            return known
        if len(part) < SHORTEST:
            return float("inf")
        # A part may end in a linking letter, or lack its last e: Suppen-, Kirsch-.
        forms = (part, part.removesuffix("n"), f"{part}e") if len(part) > SHORTEST else (part,)
        is_word = any(is_in_dictionary(form, self._language.code) for form in forms)
        return 1.5 + 0.3 * len(part) if is_word else 5 + 0.22 * len(part)

    def _split(self, word: str) -> Sequence[str]:
        lower = word.lower()
        if not (5 <= len(word) == len(lower) <= 2 * LONGEST) or self._known_cost(lower):
            return (word,)
        best: list[tuple[float, tuple[int, ...]]] = [(0.0, (0,))]
        for end in range(1, len(word) + 1):
            # Among equals, the longer first part wins: Kokosmilch-pulver, not Kokos-milchpulver.
            cost, start = min((best[at][0] + self._cost(lower[at:end]), -at) for at in range(end))
            best.append((round(cost, 6), (*best[-start][1], end)))
        cuts = best[-1][1]
        parts = [word[start:end] for start, end in pairwise(cuts)]
        return parts if any(self._known_cost(part.lower()) for part in parts) else (word,)
