"""A text as the rules read it: its words, its parts, and the concepts in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from rapidfuzz.distance import OSA

from enfold.engine.matching.text.compounds import Compounds
from enfold.engine.matching.text.concepts import ConceptMention, Concepts
from enfold.engine.matching.text.language import Language, Usage
from enfold.engine.matching.text.line import Line, LineParser
from enfold.engine.matching.text.negation import Polarity, reversed_by_affix
from enfold.engine.matching.text.numbers import Quantity
from enfold.engine.matching.text.shared_nouns import shared_mentions
from enfold.engine.matching.text.spelling import SHORTEST, can_be_misspelt, is_in_dictionary
from enfold.engine.matching.text.words import Word, words_of

CACHED_READINGS = 50_000
LONGEST_COMPOUND = 4  # words that may be written as one


class Run(NamedTuple):
    """The words from `start` to before `end`."""

    start: int
    end: int


_run = lru_cache(1024)(Run)


@dataclass(slots=True)
class ReadText:
    """A place is a word's position in `words`. A token has its key, and perhaps one mention."""

    key: str
    words: tuple[Word, ...] = ()
    stems: tuple[str, ...] = ()
    line: Line = Line()  # noqa: RUF009
    needed: tuple[int, ...] = ()  # the places that must be met when the text is wanted
    needed_bits: int = 0  # the same, as a bit mask
    heads: tuple[int, ...] = ()  # the places that name its things; the first is the main one
    quantities: tuple[Quantity, ...] = ()
    needed_quantities: tuple[Quantity, ...] = ()
    version: str | None = None  # an optional version number, as in "Python 3"
    has_negation: bool = False
    reversed: tuple[str, ...] = ()  # stems that it denies: "salted" in "unsalted"
    contrasts: tuple[tuple[str, frozenset[str]], ...] = ()  # its words that have opposites
    unknown: tuple[int, ...] = ()  # the places of words that may be typos
    compounds: Mapping[str, tuple[Run, ...]] = field(default_factory=dict)  # by gapless form
    mentions: tuple[ConceptMention, ...] = ()  # of concepts; not those nested in another
    inner_mentions: tuple[ConceptMention, ...] = ()
    shared: tuple[ConceptMention, ...] = ()  # those of `mentions` that borrow a noun
    thing: ConceptMention | None = None  # the mention at the main head
    free_of: tuple[ConceptMention, ...] = ()  # what it says that it is without, and where
    absent_bits: int = 0  # the places of the words that it denies for certain

    def affirms(self, stem: str) -> bool:
        """A long word may be spelt a little differently: iodised, iodized."""
        edits = int(len(stem) >= 7)
        return any(
            OSA.distance(stem, mine, score_cutoff=edits) <= edits and mine not in self.reversed
            for mine in self.stems
        )

    def is_denied(self, start: int, end: int) -> bool:
        """A span that includes its own negation, as "fat free milk" does, is affirmed."""
        found = [word.polarity for word in self.words[start:end]]
        return Polarity.MARKER not in found and any(polarity.is_denied for polarity in found)


def _compounds(words: Sequence[Word], language: Language) -> dict[str, tuple[Run, ...]]:
    stems = [word.stem for word in words]
    found: dict[str, tuple[Run, ...]] = {}
    for start, word in enumerate(words):
        for end in range(start + 1, min(start + LONGEST_COMPOUND, len(words)) + 1):
            if words[end - 1].clause == word.clause:
                form = language.gapless(stems[start:end])
                found[form] = (*found.get(form, ()), _run(start, end))
    return found


def _reversed(reading: ReadText, language: Language) -> tuple[str, ...]:
    words = reading.words
    found = {word.stem for word in words if word.polarity.is_denied}
    for place, word in enumerate(words):
        for rest in reversed_by_affix(word.form, language):
            # A typo may only look as if it had a prefix: "immitation".
            if place not in reading.unknown or is_in_dictionary(rest, language.code):
                found.add(language.stem(rest))
    return tuple(found.difference(word.stem for word in words if not word.polarity.is_denied))


def _quantity(words: Sequence[Word], place: int) -> Quantity:
    word, before = words[place], words[place - 1].form.lower()
    letter = before if word.is_attached and len(before) == 1 and before not in "xv" else ""
    return Quantity(word.form, words[place + 1].unit if place + 1 < len(words) else None, letter)


def _quantities(words: Sequence[Word], places: Sequence[int]) -> tuple[Quantity, ...]:
    return tuple(_quantity(words, place) for place in places if words[place].is_number)


def bits(start: int, end: int) -> int:
    return (1 << end) - (1 << start)


def _denied_names(
    words: Sequence[Word], mentions: Sequence[ConceptMention]
) -> Iterator[ConceptMention]:
    """A negation that is certain of a name's first word, or of "nut" in "tree nut free"."""
    starts = {mention.start for mention in mentions if mention.end - mention.start == 1}
    for mention in mentions:
        found = [word.polarity for word in words[mention.start : mention.end]]
        from_start = found[0].is_certain and all(polarity.is_denied for polarity in found)
        from_end = found[-1].is_certain and Polarity.MARKER not in found
        if from_start or (from_end and mention.start not in starts):
            yield mention


class TokenReader:
    """A token is read whole."""

    typos, usage = False, Usage()

    def __init__(
        self, language: Language, concepts: Concepts | None, name_key: Callable[[str], str]
    ) -> None:
        self.language, self.concepts, self._name_key = language, concepts, name_key

    def read(self, key: str) -> ReadText:
        concept = self.concepts.graph.concept_of.get(self._name_key(key)) if self.concepts else None
        return (
            ReadText(key)
            if concept is None
            else ReadText(key, mentions=(ConceptMention(0, 0, concept),))
        )


class TextReader:
    """Reads texts under fixed values of `language`, `typos`, `ignore_amounts` and the lexicons."""

    def __init__(
        self,
        language: Language,
        typos: bool,
        ignore_amounts: bool,
        usage: Usage,
        concepts: Concepts | None,
    ) -> None:
        self.language, self.usage, self.concepts = language, usage, concepts
        self.typos, self.ignore_amounts = typos and language.has_rules, ignore_amounts
        self._split = Compounds(language, self._is_a_part).split if language.has_compounds else None
        self.read = lru_cache(CACHED_READINGS)(self._read)

    def _is_a_part(self, stem: str) -> bool:
        """Of a compound. Short English names are not: there is no ling in Frühling."""
        if any(stem in words for words in (self.usage.parts, self.usage.plain, self.usage.remarks)):
            return len(stem) > SHORTEST
        concept = self.concepts and self.concepts.graph.concept_of.get(
            self.language.gapless([stem])
        )
        return concept is not None and (len(stem) > 5 or stem in self.language.food_names)

    def is_real(self, word: Word) -> bool:
        language, stem = self.language, word.stem.lower()
        if is_in_dictionary(word.form.lower(), language.code) or stem in language.measures:
            return True
        return stem in self.usage.plain or (self.concepts is not None and self.concepts.knows(stem))

    def _without_origin(self, reading: ReadText, needed: list[int]) -> list[int]:
        """In "feta from sheep's milk", what follows "from" is a remark."""
        if self.concepts and (thing := reading.thing) and (last := reading.mentions[-1]) != thing:
            between = reading.stems[thing.end : last.start]
            if between[-1:] == ("from",) and self.concepts.is_source_of(last, thing):
                return [place for place in needed if place < thing.end]
        return needed

    def _ends_in_a_version(self, reading: ReadText, needed: Sequence[int]) -> bool:
        """True of "Python 3". In "S3" and "Office 365" the number makes another name."""
        if not (self.ignore_amounts and self.usage.has_versions and len(needed) > 1):
            return False
        before, last = reading.words[needed[-2]], reading.words[needed[-1]]
        if not last.is_number or before.is_number or (last.is_attached and len(before.form) < 3):
            return False
        inner = {(one.end, one.concept) for one in reading.inner_mentions}
        numbered = (one for one in reading.mentions if one.start < needed[-1] < one.end)
        return all((needed[-1], one.concept) in inner for one in numbered)

    def _find_concepts(self, reading: ReadText, concepts: Concepts) -> list[ConceptMention]:
        words = reading.words
        every = concepts.mentions(words, reading.unknown)
        outer = concepts.outermost(every, words)
        reading.shared = shared_mentions(words, outer, concepts, self.language)
        reading.mentions = (*reading.shared, *outer)
        reading.inner_mentions = tuple(set(every).difference(outer))
        for denied in _denied_names(words, every) if reading.has_negation else ():
            reading.absent_bits |= bits(denied.start, denied.end)
            if Polarity.FREE_OF in (words[denied.start].polarity, words[denied.end - 1].polarity):
                reading.free_of += (denied,)
        for one in every:
            if (diet := concepts.diets.get(one.concept)) and self._is_claimed(reading, one):
                reading.free_of += (one._replace(concept=diet[1]),)
        return every

    def _is_claimed(self, reading: ReadText, diet: ConceptMention) -> bool:
        """True of "vegan cheese", and not of "not vegan" or "almost vegan"."""
        negations, before = self.language.negations, reading.words[: diet.start]
        doubts = negations.not_ | negations.hedges
        return not reading.is_denied(diet.start, diet.end) and doubts.isdisjoint(
            word.form.lower() for word in before
        )

    def _read(self, key: str) -> ReadText:
        words = words_of(key, self.language, self._split)
        reading = ReadText(key, words, tuple(word.stem for word in words))
        reading.has_negation = any(word.polarity is not Polarity.AFFIRMED for word in words)
        if reading.has_negation:
            certain = (place for place, word in enumerate(words) if word.polarity.is_certain)
            reading.absent_bits = sum(1 << place for place in certain)
        if self.typos:
            reading.compounds = _compounds(words, self.language)
            reading.unknown = tuple(
                place
                for place, word in enumerate(words)
                if can_be_misspelt(word.form) and not (word.unit or self.is_real(word))
                if len(words) > 1 or len(word.form) > SHORTEST  # By itself, that is an acronym.
            )
        reading.reversed = _reversed(reading, self.language)
        every = self._find_concepts(reading, self.concepts) if self.concepts else []
        line = LineParser(words, every, reading.unknown, self.language, self.usage).parse(
            self.ignore_amounts
        )
        # In "chicken or beef stock", the chicken is no thing of its own.
        borrowing = {at for one in reading.shared for at in range(one.start, one.end)}
        main, *others = line.things or [()]
        reading.line = line
        reading.heads = (*main, *(at for heads in others for at in heads if at not in borrowing))
        needed = [place for place in line.name if place not in line.preparation]
        at_head = [at for at in reading.mentions if at.start <= reading.heads[0] < at.end]
        reading.thing = at_head[-1] if at_head else None
        if self.ignore_amounts:
            needed = self._without_origin(reading, needed)
        if self._ends_in_a_version(reading, needed):
            reading.version = words[needed.pop()].form
        reading.needed, reading.needed_bits = tuple(needed), sum(1 << place for place in needed)
        for word, opposites in self.usage.contrasts:
            if word in reading.stems:
                reading.contrasts += ((word, opposites.difference(reading.stems)),)
        reading.quantities = _quantities(words, range(len(words)))
        reading.needed_quantities = _quantities(words, needed)
        return reading


Reader: TypeAlias = TokenReader | TextReader
