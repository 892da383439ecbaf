"""A word meets itself and its plural."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.pairs import Pair, WordSpan
from enfold.engine.matching.shelf import Feature, Shelf
from enfold.engine.matching.text.reading import ReadText

BY: By = "words"


def spans(pair: Pair) -> list[WordSpan]:
    """A word that need not be met still can be, so "cream, sour" meets all of "sour cream"."""
    wanted, had = pair.wanted, pair.had
    found = []
    for place, stem in enumerate(wanted.stems):
        if stem in had.stems:
            for other, other_stem in enumerate(had.stems):
                if other_stem == stem:
                    found.append(WordSpan(place, place + 1, other, other + 1))
    if pair.criteria.match_words != "off":
        return found
    return [
        span
        for span in found
        if wanted.words[span.wanted_start].form == had.words[span.had_start].form
    ]


def reach(asked: ReadText, place: int, shelf: Shelf, criteria: Criteria) -> Iterable[Feature]:
    return ()
