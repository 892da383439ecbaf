"""The ways in which a word of one text can meet a word of another."""

from collections.abc import Iterable
from typing import Protocol

from rapidfuzz.distance import OSA

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import Feature, TermLookup
from enfold.engine.matching.pairs import Pair, WordSpan
from enfold.engine.matching.text.reading import ReadText
from enfold.engine.matching.text.spelling import can_be_misspelt, is_typo
from enfold.engine.matching.text.words import Word


class WordMatcher(Protocol):
    BY: By

    def spans(self, pair: Pair) -> list[WordSpan]:
        """The words of the pair that match in this way."""

    def related_features(
        self, asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
    ) -> Iterable[Feature]:
        """What to look up for the word at this place, besides its own forms and concepts."""
        return ()


def _misspells(unknown: Word, other: Word, other_is_real: bool, pair: Pair) -> bool:
    if not can_be_misspelt(other.form):
        return False
    language = pair.criteria.reader.language.code
    # Stems have already lost a plural ending, so they may differ by only one more edit.
    return is_typo(unknown.form, other.form, other_is_real, language) or (
        OSA.distance(unknown.stem, other.stem) == 1
        and is_typo(unknown.stem, other.stem, other_is_real, language)
    )


class SameWord(WordMatcher):
    """A word meets itself and its plural."""

    BY = "words"

    def spans(self, pair: Pair) -> list[WordSpan]:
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


class Spelling(WordMatcher):
    """With `typos`, a word meets its misspellings, and itself split or joined by spaces."""

    BY = "spelling"

    def spans(self, pair: Pair) -> list[WordSpan]:
        wanted, had = pair.wanted, pair.had
        found = [
            WordSpan(mine.start, mine.end, theirs.start, theirs.end)
            for form in wanted.compounds.keys() & had.compounds.keys()
            for mine in wanted.compounds[form]
            for theirs in had.compounds[form]
            if (mine.end - mine.start == 1) != (theirs.end - theirs.start == 1)
        ]
        for place in wanted.unknown:
            for other, word in enumerate(had.words):
                if _misspells(wanted.words[place], word, other not in had.unknown, pair):
                    found.append(WordSpan(place, place + 1, other, other + 1))
        for other in had.unknown:
            for place, word in enumerate(wanted.words):
                if _misspells(had.words[other], word, place not in wanted.unknown, pair):
                    found.append(WordSpan(place, place + 1, other, other + 1))
        return found

    def related_features(
        self, asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
    ) -> Iterable[Feature]:
        if not criteria.reader.typos:
            return ()
        # Two real words never meet.
        among = lookup.indexed().words if place in asked.unknown else lookup.indexed().unknown_words
        word = asked.words[place]
        return [near for spelling in {word.form, word.stem} for near in among.near(spelling)]


class Synonym(WordMatcher):
    """A name in a lexicon meets the other names of its concept."""

    BY = "synonym"

    def spans(self, pair: Pair) -> list[WordSpan]:
        """Names inside longer ones count too, so that "prawn paste" meets "shrimp paste"."""
        had_mentions = pair.had.mentions + pair.had.inner_mentions
        return [
            WordSpan(wanted.start, wanted.end, had.start, had.end)
            for wanted in pair.wanted.mentions + pair.wanted.inner_mentions
            for had in had_mentions
            if wanted.concept == had.concept
        ]


class Narrower(WordMatcher):
    """A concept is met by its kinds, and for an exclusion also by what is made from it."""

    BY = "narrower"

    def spans(self, pair: Pair) -> list[WordSpan]:
        return [
            WordSpan(wanted.start, wanted.end, had.start, had.end)
            for had in pair.had.mentions
            for wanted in pair.wanted.mentions
            if wanted.concept != had.concept
            and wanted.concept in pair.criteria.covering(had.concept)
        ]

    def related_features(
        self, asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
    ) -> Iterable[Feature]:
        related = criteria.covering if lookup.are_wanted else criteria.covered
        here = (mention for mention in asked.mentions if mention.start <= place < mention.end)
        return set[int]().union(*(related(mention.concept) for mention in here))
