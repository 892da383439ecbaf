"""A name in a lexicon meets the other names of its concept."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import Feature, TermLookup
from enfold.engine.matching.pairs import Pair, WordSpan
from enfold.engine.matching.text.reading import ReadText

BY: By = "synonym"


def spans(pair: Pair) -> list[WordSpan]:
    """Names inside longer ones count too, so that "prawn paste" meets "shrimp paste"."""
    had_mentions = pair.had.mentions + pair.had.inner_mentions
    return [
        WordSpan(wanted.start, wanted.end, had.start, had.end)
        for wanted in pair.wanted.mentions + pair.wanted.inner_mentions
        for had in had_mentions
        if wanted.concept == had.concept
    ]


def related_features(
    asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
) -> Iterable[Feature]:
    return ()  # The concept is already one of the word's own features.
