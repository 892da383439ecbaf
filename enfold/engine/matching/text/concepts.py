"""Finding the names of a lexicon in a text."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA

from enfold.engine import budget
from enfold.engine.matching.lexicons.graph import ConceptGraph
from enfold.engine.matching.text.folding import gapless, stem
from enfold.engine.matching.text.spelling import SpellingIndex, is_typo
from enfold.engine.matching.text.words import Word, stems_of

LONGEST_NAME = 8  # words; a longer name is found only as a whole text


class Mention(NamedTuple):
    """The words from `start` to before `end` name a concept."""

    start: int
    end: int
    concept: int
    is_repaired: bool = False  # One of them is misspelt.

    def holds(self, other: "Mention") -> bool:
        return self is not other and self.start <= other.start and other.end <= self.end


class Concepts:
    """A concept graph, with caches and a spelling index of its names."""

    def __init__(self, graph: ConceptGraph) -> None:
        self.graph = graph
        self.broader = lru_cache(4096)(graph.broader)
        self.contents = lru_cache(4096)(graph.contents)
        self.repaired = lru_cache(1 << 14)(self._repaired)

    @cached_property
    def stems(self) -> frozenset[str]:
        """The stems of all names. They count as real words, even if no dictionary has them."""
        concepts = set(self.graph.concept_of.values())
        names = (name for concept in concepts for name in self.graph.names(concept))
        with budget.current().paused():
            return frozenset(word for name in names for word in stems_of(name))

    @cached_property
    def _spellings(self) -> SpellingIndex:
        with budget.current().paused():
            return SpellingIndex(self.stems)

    def _repaired(self, unknown: str) -> str:
        """The name's word that this misspells. Nothing confirms the guess, so it is strict."""
        edits = 1 if len(unknown) < 9 else 2
        for known in self._spellings.near(unknown):
            if OSA.distance(unknown, known) <= edits and is_typo(unknown, known, True):
                return known
        return unknown

    def mentions(self, words: Sequence[Word], unknown: Sequence[int]) -> list[Mention]:
        """Every name in the words, nested ones too. `unknown` has the places of typos."""
        written = [
            stem(word.stem.lower()) if not word.stem.islower() else word.stem for word in words
        ]
        repaired = written.copy()
        for place in unknown:
            repaired[place] = self.repaired(written[place])
        runs = [
            (start, end)
            for start in range(len(words))
            for end in range(start + 1, min(start + LONGEST_NAME, len(words)) + 1)
            if words[start].clause == words[end - 1].clause
        ]
        if words and (0, len(words)) not in runs:
            runs.append((0, len(words)))
        found, concept_of = [], self.graph.concept_of
        for start, end in runs:
            # The "d" of "d3" names nothing by itself.
            if _splits_a_name(words, start) or _splits_a_name(words, end):
                continue
            concept = concept_of.get(gapless(written[start:end]))
            is_repaired = concept is None and repaired[start:end] != written[start:end]
            if is_repaired:
                concept = concept_of.get(gapless(repaired[start:end]))
            if concept is not None:
                found.append(Mention(start, end, concept, is_repaired))
        return found

    def is_source_of(self, source: Mention, thing: Mention) -> bool:
        """Whether the thing is made from the source, as cheese is from goat's milk."""
        ingredients = self.contents(thing.concept) - self.broader(thing.concept)
        return not ingredients.isdisjoint(self.broader(source.concept))

    def outermost(self, mentions: Sequence[Mention], words: Sequence[Word]) -> list[Mention]:
        """The mentions not nested in another. A kind and its family merge: "penne pasta"."""
        kept: list[Mention] = []
        for mention in sorted(mentions):
            if any(other.holds(mention) for other in mentions):
                continue
            last = kept[-1] if kept else None
            if (
                last
                and last.end == mention.start
                and words[last.start].clause == words[mention.start].clause
                and mention.concept in self.broader(last.concept)
            ):
                kept[-1] = last._replace(end=mention.end)
            else:
                kept.append(mention)
        return kept


def _splits_a_name(words: Sequence[Word], place: int) -> bool:
    if not 0 < place < len(words) or not words[place].is_attached:
        return False
    before, after = words[place - 1], words[place]
    return (after.is_number and len(before.form) < 3) or (before.is_number and len(after.form) < 3)
