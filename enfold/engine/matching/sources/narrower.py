"""A concept is met by its kinds, and for an exclusion also by what is made from it."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import Feature, TermLookup
from enfold.engine.matching.pairs import Pair, WordSpan
from enfold.engine.matching.text.reading import ReadText

BY: By = "narrower"


def spans(pair: Pair) -> list[WordSpan]:
    return [
        WordSpan(wanted.start, wanted.end, had.start, had.end)
        for had in pair.had.mentions
        for wanted in pair.wanted.mentions
        if wanted.concept != had.concept and wanted.concept in pair.criteria.covering(had.concept)
    ]


def related_features(
    asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
) -> Iterable[Feature]:
    related = criteria.covering if lookup.are_wanted else criteria.covered
    here = (mention for mention in asked.mentions if mention.start <= place < mention.end)
    return set[int]().union(*(related(mention.concept) for mention in here))
