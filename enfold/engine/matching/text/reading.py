"""A text as the rules read it: its words, the thing that it names, and the concepts in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from rapidfuzz.distance import OSA

from enfold.engine.matching.text.amounts import leading_amount, with_source_first, without_remark
from enfold.engine.matching.text.concepts import Concepts, Mention
from enfold.engine.matching.text.folding import gapless, stem
from enfold.engine.matching.text.negation import Polarity, reversed_by_affix
from enfold.engine.matching.text.numbers import Quantity
from enfold.engine.matching.text.spelling import SHORTEST, can_be_misspelt, is_english
from enfold.engine.matching.text.usages import Usage
from enfold.engine.matching.text.words import Word, words_of

CACHED_READINGS = 50_000
LONGEST_COMPOUND = 4  # words that may be written as one
_AFTER_THE_THING = frozenset({"with", "without", "in", "on", "for", "from", "no", "not"})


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
    needed: tuple[int, ...] = ()  # the places that must be met when the text is wanted
    needed_bits: int = 0  # the same, as a bit mask
    heads: tuple[int, ...] = ()  # the places that name the thing; the first is the main one
    quantities: tuple[Quantity, ...] = ()
    needed_quantities: tuple[Quantity, ...] = ()
    version: str | None = None  # an optional version number, as in "Python 3"
    has_negation: bool = False
    reversed: tuple[str, ...] = ()  # stems that it denies: "salted" in "unsalted"
    contrasts: tuple[tuple[str, frozenset[str]], ...] = ()  # its words that have opposites
    unknown: tuple[int, ...] = ()  # the places of words that may be typos
    compounds: Mapping[str, tuple[Run, ...]] = field(default_factory=dict)  # by gapless form
    mentions: tuple[Mention, ...] = ()  # of concepts; not those nested in another
    inner_mentions: tuple[Mention, ...] = ()
    thing: Mention | None = None  # the mention at the main head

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


def _compounds(words: Sequence[Word]) -> dict[str, tuple[Run, ...]]:
    stems = [word.stem for word in words]
    found: dict[str, tuple[Run, ...]] = {}
    for start, word in enumerate(words):
        for end in range(start + 1, min(start + LONGEST_COMPOUND, len(words)) + 1):
            if words[end - 1].clause == word.clause:
                form = gapless(stems[start:end])
                found[form] = (*found.get(form, ()), _run(start, end))
    return found


def _reversed(words: Sequence[Word]) -> tuple[str, ...]:
    found = {word.stem for word in words if word.polarity.is_denied}
    found.update(stem(rest) for word in words for rest in reversed_by_affix(word.form))
    return tuple(found.difference(word.stem for word in words if not word.polarity.is_denied))


def _quantities(words: Sequence[Word], places: Sequence[int]) -> tuple[Quantity, ...]:
    return tuple(
        Quantity(words[place].form, words[place + 1].unit if place + 1 < len(words) else None)
        for place in places
        if words[place].is_number
    )


class TokenReader:
    """A token is read whole."""

    typos, usage = False, Usage()

    def __init__(self, concepts: Concepts | None, name_key: Callable[[str], str]) -> None:
        self.concepts, self._name_key = concepts, name_key

    def read(self, key: str) -> ReadText:
        concept = self.concepts.graph.concept_of.get(self._name_key(key)) if self.concepts else None
        return (
            ReadText(key) if concept is None else ReadText(key, mentions=(Mention(0, 0, concept),))
        )


class TextReader:
    """Reads texts under fixed values of `typos`, `ignore_amounts` and the lexicons."""

    def __init__(
        self, typos: bool, ignore_amounts: bool, usage: Usage, concepts: Concepts | None
    ) -> None:
        self.typos, self.usage, self.concepts = typos, usage, concepts
        self._ignore_amounts = ignore_amounts
        self.read = lru_cache(CACHED_READINGS)(self._read)

    def is_real(self, form: str, stem: str) -> bool:
        if is_english(form.lower()):
            return True
        return self.concepts is not None and stem.lower() in self.concepts.stems

    def _core(self, words: Sequence[Word], named: set[int]) -> list[int]:
        if not self._ignore_amounts:
            return list(range(len(words)))
        kept = without_remark(words, leading_amount(words, self.usage, named), self.usage, named)
        return with_source_first(words, kept, self.usage)

    def _heads(self, words: Sequence[Word], core: Sequence[int]) -> tuple[int, ...]:
        """The last word before a pause or preposition, and "chicken" in "chicken breast"."""
        phrase: list[int] = []
        for place in core:
            word = words[place]
            has_thing = any(words[other].stem.lower() not in self.usage.plain for other in phrase)
            if has_thing and word.form.lower() in _AFTER_THE_THING:
                break
            if has_thing and word.clause != words[phrase[-1]].clause and not self._ignore_amounts:
                break
            if word.polarity is Polarity.AFFIRMED and not (word.is_number or word.unit):
                phrase.append(place)
        if not phrase:
            return tuple(core[-1:])
        first = len(phrase) - 1
        while first and self._only_qualifies(words[phrase[first]]):
            first -= 1
        if first >= 2 and words[phrase[first - 1]].form.lower() in ("and", "or"):
            return (*phrase[first:], phrase[first - 2])
        return tuple(phrase[first:])

    def _only_qualifies(self, word: Word) -> bool:
        return word.stem.lower() in self.usage.parts or word.stem.lower() in self.usage.plain

    def _without_origin(self, reading: ReadText, needed: list[int]) -> list[int]:
        """In "feta from sheep's milk", what follows "from" is a remark."""
        if self.concepts and (thing := reading.thing) and (last := reading.mentions[-1]) != thing:
            between = reading.stems[thing.end : last.start]
            if between[-1:] == ("from",) and self.concepts.is_source_of(last, thing):
                return [place for place in needed if place < thing.end]
        return needed

    def _ends_in_a_version(self, words: Sequence[Word], needed: Sequence[int]) -> bool:
        if not (self._ignore_amounts and self.usage.has_versions and len(needed) > 1):
            return False
        before, last = words[needed[-2]], words[needed[-1]]
        return last.is_number and not (
            before.is_number or (last.is_attached and len(before.form) < 3)
        )

    def _read(self, key: str) -> ReadText:
        words = words_of(key)
        reading = ReadText(key, words, tuple(word.stem for word in words))
        reading.has_negation = any(word.polarity is not Polarity.AFFIRMED for word in words)
        reading.reversed = _reversed(words)
        if self.typos:
            reading.compounds = _compounds(words)
            reading.unknown = tuple(
                place
                for place, word in enumerate(words)
                if can_be_misspelt(word.form) and not (word.unit or self.is_real(*word[:2]))
                if len(words) > 1 or len(word.form) > SHORTEST  # By itself, that is an acronym.
            )
        named: set[int] = set()
        if self.concepts:
            every = self.concepts.mentions(words, reading.unknown)
            reading.mentions = tuple(self.concepts.outermost(every, words))
            reading.inner_mentions = tuple(set(every).difference(reading.mentions))
            for mention in every:
                if mention.end - mention.start > 1:
                    named.update(range(mention.start, mention.end))
        core = self._core(words, named)
        reading.heads = self._heads(words, core)
        plain = self.usage.plain if self._ignore_amounts else ()
        needed = [
            place
            for place in core
            if words[place].stem.lower() not in plain or place in named or place == reading.heads[0]
        ]
        at_head = [at for at in reading.mentions if at.start <= reading.heads[0] < at.end]
        reading.thing = at_head[-1] if at_head else None
        if self._ignore_amounts:
            needed = self._without_origin(reading, needed)
        if self._ends_in_a_version(words, needed) and needed[-1] not in named:
            reading.version = words[needed.pop()].form
        reading.needed, reading.needed_bits = tuple(needed), sum(1 << place for place in needed)
        for word, opposites in self.usage.contrasts:
            if word in reading.stems:
                reading.contrasts += ((word, opposites.difference(reading.stems)),)
        reading.quantities = _quantities(words, range(len(words)))
        reading.needed_quantities = _quantities(words, needed)
        return reading


Reader: TypeAlias = TokenReader | TextReader
