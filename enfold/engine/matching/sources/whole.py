"""The sources that take each element as a whole."""

from collections.abc import Iterable, Iterator

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.pairs import ANY_DISTANCE, Grounds, Pair, Source
from enfold.engine.matching.text.folding import undotted
from enfold.engine.matching.text.reading import ReadText


class Equal(Source):
    """An element matches itself."""

    def grounds(self, pair: Pair) -> Iterable[Grounds]:
        return [Grounds("equal", 0)] if pair.wanted.key == pair.had.key else ()

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
        return lookup.terms([asked.key])


class DottedI(Source):
    """Ignoring case, İ is i. Case folding keeps its dot, and stored keys were made that way."""

    def grounds(self, pair: Pair) -> Iterable[Grounds]:
        same = pair.criteria.ignore_case and undotted(pair.wanted.key) == undotted(pair.had.key)
        return [Grounds("spelling", 0)] if same else ()

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
        plain = undotted(asked.key)
        return [*lookup.terms([plain]), *lookup.dotted.get(plain, ())]


class WholeToken(Source):
    """A token matches the synonyms and the narrower concepts that a lexicon gives it."""

    def grounds(self, pair: Pair) -> Iterator[Grounds]:
        for wanted, had in zip(pair.wanted.mentions, pair.had.mentions, strict=False):
            if wanted.concept == had.concept:
                yield Grounds("synonym", 0)
            elif wanted.concept in pair.criteria.covering(had.concept):
                yield Grounds("narrower", 0)

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterator[int]:
        related = criteria.covering if lookup.are_wanted else criteria.covered
        for mention in asked.mentions:
            yield from lookup.indexed().having({mention.concept, *related(mention.concept)})


class Similarity(Source):
    """Two texts match when the cosine of their vectors reaches the threshold.

    It proposes nothing, since `StandIns` asks FAISS for many elements at once.
    """

    def grounds(self, pair: Pair) -> Iterable[Grounds]:
        # A staple takes elements out of every set, so likeness alone is not enough for one.
        counts = pair.is_similar and pair.criteria.purpose != "staples"
        return [Grounds("similarity", ANY_DISTANCE)] if counts else ()
