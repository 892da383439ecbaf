"""A token matches the synonyms and the narrower concepts that a lexicon gives it."""

from collections.abc import Iterator

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.pairs import Grounds, Pair
from enfold.engine.matching.text.reading import ReadText


def grounds(pair: Pair) -> Iterator[Grounds]:
    for wanted, had in zip(pair.wanted.mentions, pair.had.mentions, strict=False):
        if wanted.concept == had.concept:
            yield Grounds("synonym", 0)
        elif wanted.concept in pair.criteria.covering(had.concept):
            yield Grounds("narrower", 0)


def propose(asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterator[int]:
    related = criteria.covering if lookup.are_wanted else criteria.covered
    for mention in asked.mentions:
        yield from lookup.indexed().having({mention.concept, *related(mention.concept)})
