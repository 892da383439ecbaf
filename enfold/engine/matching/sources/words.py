"""A word meets itself and its plural."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import Feature, TermLookup
from enfold.engine.matching.pairs import Pair, WordSpan
from enfold.engine.matching.text.reading import ReadText

BY: By = "words"


def spans(pair: Pair) -> list[WordSpan]:
    """Includes words that are not needed, so that "cream, sour" meets all of "sour cream"."""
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


def related_features(
    asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
) -> Iterable[Feature]:
    return ()
