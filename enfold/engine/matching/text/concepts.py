"""Finding the names of a lexicon in a text."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA

from enfold.engine import budget
from enfold.engine.matching.lexicons.graph import ConceptGraph
from enfold.engine.matching.text.language import Language
from enfold.engine.matching.text.negation import Polarity
from enfold.engine.matching.text.spelling import SpellingIndex, is_typo
from enfold.engine.matching.text.words import Word, name_key, stems_of

LONGEST_NAME = 8  # words; a longer name is found only as a whole text
# Each diet, and what it does without, as the `food` lexicon names them.
DIETS = {
    "vegan": "animal product",
    "vegetarian": "slaughter product",
    "pescatarian": "land animal product",
}
# A text that says only one of these may hold any of its kinds.
_UNSPECIFIC = ("nut", "tree nut", "seafood", "shellfish", "meat")


class ConceptMention(NamedTuple):
    """The words from `start` to before `end` name a concept."""

    start: int
    end: int
    concept: int
    is_repaired: bool = False  # One of them is misspelt.

    def holds(self, other: "ConceptMention") -> bool:
        return self is not other and self.start <= other.start and other.end <= self.end


class _Names(NamedTuple):
    stems: frozenset[str]  # of all their words
    phrases: frozenset[str]  # the stems, with spaces, of those that have a function word


class Concepts:
    """A concept graph, with caches and a spelling index of its names."""

    def __init__(self, graph: ConceptGraph, language: Language) -> None:
        self.graph, self._language = graph, language
        self.broader = lru_cache(4096)(graph.broader)
        self.contents = lru_cache(4096)(graph.contents)
        self.repaired = lru_cache(1 << 14)(self._repaired)
        self.reach = lru_cache(4096)(lambda concept: len(graph.containing(concept)))

    def named(self, name: str) -> int | None:
        return self.graph.concept_of.get(name_key(name, self._language))

    @cached_property
    def _unspecific(self) -> dict[int, set[int]]:
        """With the kinds of each, if the `food` lexicon is on."""
        named = map(self.named, _UNSPECIFIC if self.diets else ())
        return {concept: self.graph.narrower(concept) for concept in named if concept is not None}

    def may_hold(self, concept: int) -> set[int]:
        """The concepts whose exclusion drops this one: "chopped nuts" may be almonds."""
        kinds = self._unspecific.get(concept)
        return self.contents(concept) | kinds if kinds else self.contents(concept)

    def dropped_by(self, concept: int) -> set[int]:
        vague = (one for one, kinds in self._unspecific.items() if concept in kinds)
        return self.graph.containing(concept).union(vague)

    @cached_property
    def diets(self) -> dict[int, tuple[str, int]]:
        """For the concept of each diet: its name in a request, and what it does without."""
        named = ((self.named(diet), diet, self.named(left)) for diet, left in DIETS.items())
        return {own: (diet, left) for own, diet, left in named if own is not None and left}

    @cached_property
    def _names(self) -> _Names:
        language, concepts = self._language, set(self.graph.concept_of.values())
        function_words = set(map(language.stem, language.function_words))
        with budget.current().paused():
            names = [stems_of(name, language) for at in concepts for name in self.graph.names(at)]
            return _Names(
                frozenset(word for name in names for word in name),
                frozenset(" ".join(name) for name in names if not function_words.isdisjoint(name)),
            )

    def knows(self, stem: str) -> bool:
        """The words of names count as real, even if no dictionary has them. So does "nestjs"."""
        return stem in self._names.stems or self._language.gapless([stem]) in self.graph.concept_of

    @cached_property
    def spellings(self) -> SpellingIndex:
        with budget.current().paused():
            return SpellingIndex(self._names.stems)

    def _repaired(self, unknown: str) -> str | None:
        """The name's word that this misspells. Nothing confirms the guess, so it is strict."""
        edits, code = 1 if len(unknown) < 9 else 2, self._language.code
        for known in self.spellings.near(unknown):
            if OSA.distance(unknown, known) <= edits and is_typo(unknown, known, True, code):
                return known
        return None

    def concept_of(self, words: Sequence[Word], stems: Sequence[str]) -> int | None:
        """What these words name together, given their lower-case stems."""
        language, concept_of = self._language, self.graph.concept_of
        concept = concept_of.get(language.gapless(stems))
        if concept is None and language.has_compounds and len(words) > 1:
            linked = [word.form.lower() for word in words[:-1]]  # Ziegen-Käse is Ziegenkäse.
            concept = concept_of.get(language.gapless([language.stem("".join(linked) + stems[-1])]))
        if concept is None or language.function_words.isdisjoint(
            (words[0].form.lower(), words[-1].form.lower())
        ):
            return concept
        return concept if " ".join(stems) in self._names.phrases else None  # "and a" is no anda.

    def mentions(self, words: Sequence[Word], unknown: Sequence[int]) -> list[ConceptMention]:
        """Every name in the words, nested ones too. `unknown` has the places of typos."""
        written = self.lower_stems(words)
        repaired = written.copy()
        for place in unknown:
            # A typo in its ending gives a word the wrong stem: "aubergnie".
            tries = map(self.repaired, (written[place], words[place].form.lower()))
            repaired[place] = next(filter(None, tries), written[place])
        found: list[ConceptMention] = []
        for places in _around_brackets(words):
            concept = self.concept_of([words[at] for at in places], [written[at] for at in places])
            found += [] if concept is None else [ConceptMention(places[0], places[-1] + 1, concept)]
        for start, end in _runs(words):
            concept = self.concept_of(words[start:end], written[start:end])
            is_repaired = concept is None and repaired[start:end] != written[start:end]
            if is_repaired:
                concept = self.concept_of(words[start:end], repaired[start:end])
            if concept is not None:
                found.append(ConceptMention(start, end, concept, is_repaired))
        return found

    def lower_stems(self, words: Sequence[Word]) -> list[str]:
        stem = self._language.stem
        return [word.stem if word.stem.islower() else stem(word.form.lower()) for word in words]

    def is_source_of(self, source: ConceptMention, thing: ConceptMention) -> bool:
        """Whether the thing is made from the source, as cheese is from goat's milk."""
        ingredients = self.contents(thing.concept) - self.broader(thing.concept)
        return not ingredients.isdisjoint(self.broader(source.concept))

    def outermost(
        self, mentions: Sequence[ConceptMention], words: Sequence[Word]
    ) -> list[ConceptMention]:
        """The mentions not nested in another. A kind and its family merge: "penne pasta".

        A name that is broken by a slash, a comma or a negation hides nothing: "C#/.NET" is also
        two things, and "non-vegan butter" is butter.
        """
        unbroken = [one for one in mentions if not _is_broken(words[one.start : one.end])]
        kept: list[ConceptMention] = []
        for mention in sorted(mentions):
            if any(other.holds(mention) for other in unbroken):
                continue
            last = kept[-1] if kept else None
            if (
                last
                and last.end == mention.start
                and not _is_broken(words[last.start : mention.end])
                and mention.concept in self.broader(last.concept)
            ):
                kept[-1] = last._replace(end=mention.end)
            else:
                kept.append(mention)
        return kept


def _is_broken(words: Sequence[Word]) -> bool:
    if len(words) == 1:
        return False
    if words[0].clause != words[-1].clause or any(word.gap == "/" for word in words[1:]):
        return True
    found = [word.polarity for word in words]
    denied = [polarity.is_denied for polarity in found]
    is_absent = found[0].is_certain and all(denied)
    return any(denied) and not (is_absent or Polarity.MARKER in found)


def _runs(words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    """Where a name may start and end. The "d" of "d3" names nothing by itself."""
    size = len(words)
    bounds = [place for place in range(size + 1) if not _splits_a_name(words, place)]
    for number, start in enumerate(bounds[:-1]):
        longest = 1 if words[start].unit else LONGEST_NAME  # "1 cup cake flour" has no cupcake.
        for end in bounds[number + 1 : number + 1 + longest]:
            if end - start == size or words[start].clause == words[end - 1].clause:
                yield start, end
    if len(bounds) > LONGEST_NAME + 1:
        yield 0, size


def _around_brackets(words: Sequence[Word]) -> Iterator[list[int]]:
    """The places of names such as "heavy (whipping) cream"."""
    outside = [place for place, word in enumerate(words) if not word.in_brackets]
    for number in range(1, len(outside)) if len(outside) < len(words) else ():
        before, after = outside[number - 1 : number + 1]
        if after > before + 1 and words[after].gap != "," and not words[before].unit:
            yield [before, after]


def _splits_a_name(words: Sequence[Word], place: int) -> bool:
    if not 0 < place < len(words) or not words[place].is_attached:
        return False
    before, after = words[place - 1], words[place]
    return (after.is_number and len(before.form) < 3) or (before.is_number and len(after.form) < 3)
