"""The terms that some of a collection's sets hold, as a vocabulary of just those sets has them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from enfold.engine.matching.suggestions import Suggestions
from enfold.engine.vocabulary import Vocabulary
from enfold.schema.arrays import Array

FirstUses = tuple[Array, Mapping[int, str]]
"""Terms in the order of their first use, and each first spelling that is not the vocabulary's."""


class VisibleTerms:
    """Most searches need none of it, so each part is made when it is first asked for."""

    def __init__(self, vocabulary: Vocabulary, first_uses: Callable[[], FirstUses]) -> None:
        self._vocabulary, self._find = vocabulary, first_uses

    @cached_property
    def _first_uses(self) -> FirstUses:
        return self._find()

    @property
    def terms(self) -> Array:
        return self._first_uses[0]

    @cached_property
    def spellings(self) -> Sequence[str]:
        """By term. The vocabulary's own may have come from a hidden set."""
        spellings = self._vocabulary.spellings
        if self._vocabulary.ignore_case and (respelt := self._first_uses[1]):
            spellings = spellings.copy()
            for term, spelling in respelt.items():
                spellings[term] = spelling
        return spellings

    @cached_property
    def _suggestions(self) -> Suggestions:
        return Suggestions(list(map(self._vocabulary.keys.__getitem__, self.terms.tolist())))

    def like(self, key: str, count: int, known: int, least: int) -> list[int]:
        """As `Suggestions.like`. No hidden term takes a visible one's place in the list."""
        places = self._suggestions.like(key, count, len(self.terms), least)
        return [int(self.terms[place]) for place in places]
