"""What the texts of a request stand for, once they are split, repaired and translated.

It depends on the rules and the lexicons alone, and never on what is stored.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import regex
from rapidfuzz.distance import OSA

from enfold.engine import budget
from enfold.engine.matching.lexicons.translation import names_in
from enfold.engine.matching.text.concepts import Concepts
from enfold.engine.matching.text.folding import folded
from enfold.engine.matching.text.reading import ReadText, TextReader
from enfold.engine.matching.text.sentences import ParsedRequest, SentenceReader
from enfold.engine.matching.text.spelling import is_typo
from enfold.engine.matching.text.words import Word, name_key
from enfold.schema.base import fold_case
from enfold.schema.collections import LANGUAGES

BROAD = 20  # concepts that an exclusion must drop, for a real word to be taken as its typo
_TOP_LEVEL_COMMA = regex.compile(r"(?<!\d)[,;](?![^(]*\))|[,;](?!\d)(?![^(]*\))")


class Exclusions(NamedTuple):
    names: tuple[str, ...]
    diets: tuple[str, ...] = ()
    unrepaired: tuple[str, ...] = ()  # They are excluded too, in case they were meant.


class Listing(NamedTuple):
    things: tuple[str, ...]
    doubtful_remark: str | None = None  # It may be another thing, and is ignored.


@cache
def _english_names() -> dict[str, str]:
    """For the other languages' names of foods."""
    with budget.current().paused():
        return {
            folded(name.casefold()): entry.name
            for code in LANGUAGES
            for entry in names_in(code, "food")
            for name in entry.synonyms
        }


def _edits(typed: str, name: str) -> float:
    """Swapping two letters and leaving one out are the commonest slips, so they count as half."""
    edits = OSA.distance(typed, name)
    is_slip = typed[0] == name[0] and (sorted(typed) == sorted(name) or len(typed) < len(name))
    return 0.5 if edits == 1 and is_slip else edits


class Wishes:
    def __init__(self, reader: TextReader, is_borrowed: bool) -> None:
        """`is_borrowed`: the collection has no lexicon, and this one only helps to read."""
        self.reader, self._is_borrowed = reader, is_borrowed
        self._sentences = SentenceReader(reader)
        self.exclusions = lru_cache(1024)(self._exclusions)
        self.listing = lru_cache(1024)(self._listing)

    def _read(self, text: str) -> ReadText:
        return self.reader.read(fold_case(text))

    def _corrections(self, word: Word) -> Iterator[tuple[float, str]]:
        """The stems of names that it may misspell. A real word must be a slip: "diary"."""
        assert self.reader.concepts
        is_real, code = self.reader.is_real(word), self.reader.language.code
        for typed in {word.form, word.stem}:
            for near in self.reader.concepts.spellings.near(typed):
                edits = min(_edits(typed, near), _edits(word.form, f"{near}s"))
                if edits == 0.5 or (
                    not is_real and (edits == 1 or is_typo(typed, near, True, code))
                ):
                    yield edits, near
        # The long names of allergens are often spelt by ear: "crustations".
        for name in () if is_real else self.reader.language.sentences.allergens:
            if (
                name[:3] == word.stem[:3]
                and (edits := OSA.distance(word.stem, name)) <= len(name) // 3
            ):
                yield edits, self.reader.language.stem(name)

    def _meant(self, reading: ReadText, concepts: Concepts) -> Iterator[tuple[float, int]]:
        """Each concept that it names once a word is corrected, with the number of edits."""
        words = reading.words
        for place, word in enumerate(words):
            is_real = self.reader.is_real(word)
            for edits, near in self._corrections(word) if len(words) == 1 or not is_real else ():
                stems = [*reading.stems[:place], near, *reading.stems[place + 1 :]]
                if (concept := concepts.concept_of(words, stems)) is not None:
                    is_likely = not is_real and near[0] == word.form[0] and len(word.form) > 3
                    if is_likely or concepts.reach(concept) >= BROAD or concept in concepts.diets:
                        yield edits, concept

    def _repairs(self, text: str) -> list[str]:
        """The names that it misspells or translates. Among the closest, broad categories win."""
        reading, concepts = self._read(text), self.reader.concepts
        if self._is_borrowed or not (concepts and self.reader.typos):
            return []
        if self._sentences.is_name(text) or not 0 < len(reading.words) <= 3:
            return []
        if not any(map(self.reader.is_real, reading.words)):
            english = _english_names().get(folded(text.casefold()))
            if english and (translation := concepts.named(english)) is not None:
                return [concepts.graph.names(translation)[0]]
        if not (meant := set(self._meant(reading, concepts))):
            return []
        fewest = min(edits for edits, _ in meant)
        closest = sorted({one for edits, one in meant if edits == fewest}, key=concepts.reach)
        broad = [one for one in closest if concepts.reach(one) >= BROAD]
        return [concepts.graph.names(one)[0] for one in reversed(broad or closest[-1:])]

    def repaired(self, sentence: ParsedRequest) -> Exclusions:
        """What the sentence avoids."""
        names, diets, unrepaired = [], [*sentence.diets], []
        for text in sentence.avoided:
            repairs = self._repairs(text)
            unrepaired += [text] if repairs else []
            for repair in repairs:
                again = self._sentences.read(repair, is_exclusion=True)
                names += [] if again.diets else [repair]
                diets += again.diets
            names += [] if repairs or self._is_preparation(text) else [text]
        return Exclusions(tuple(names), tuple(diets), tuple(unrepaired))

    def _is_preparation(self, text: str) -> bool:
        reading = self._read(text)
        return not reading.mentions and self.reader.usage.plain.issuperset(reading.stems)

    def _exclusions(self, text: str) -> Exclusions:
        """A text of which no part is known stays whole: "no smoking", "health and safety"."""
        budget.current().check_may_wait()
        if self._sentences.is_name(text) and not self._read(text).free_of:
            return Exclusions((text,))
        sentence = self._sentences.read(text, is_exclusion=True)
        read = self.repaired(sentence)
        known = [bool(self._read(name).mentions) for name in read.names] + [True] * len(read.diets)
        if self._is_borrowed:
            is_read = all(known)
        else:
            is_read = any(known) or (self.reader.ignore_amounts and not sentence.has_conjunction)
        keys = {name_key(one, self.reader.language) for one in (text, *read.names)}
        is_changed = len(keys) > 1 or read.diets
        return read if known and is_read and is_changed else Exclusions((text,))

    def sentence(self, text: str) -> ParsedRequest:
        budget.current().check_may_wait()
        return self._sentences.read(text, is_exclusion=False)

    def _is_another_thing(self, first: ReadText, part: str) -> bool:
        """True of "chicken, rice". False of "milk, almond" and "cheese, cheddar", which are one."""
        reading, concepts = self._read(part), self.reader.concepts
        if not (concepts and (thing := reading.thing)) or reading.has_negation:
            return False
        if reading.words[0].form in self.reader.language.joiners or reading.free_of:
            return False
        if not all(thing.start <= place < thing.end for place in reading.needed):
            return False
        turned = (one.words[at].form for one in (reading, first) for at in one.needed)
        if concepts.named(" ".join(turned)) is not None:
            return False
        if self.reader.usage.parts.issuperset(reading.stems):
            return False
        return not first.thing or (
            first.thing.concept not in concepts.broader(thing.concept)
            and thing.concept not in concepts.broader(first.thing.concept)
        )

    def _may_be_a_thing(self, part: str) -> bool:
        """A few words that are no preparation, adjective, amount or negation."""
        reading, language = self._read(part), self.reader.language
        if not 0 < len(reading.words) <= 2 or reading.has_negation or reading.quantities:
            return False
        if reading.words[0].form in language.function_words:
            return False
        others = self.reader.usage.plain | self.reader.usage.remarks | self.reader.usage.parts
        return not (
            reading.stems[-1] in others
            or reading.words[-1].form.endswith(language.adjective_endings)
        )

    def _listing(self, text: str) -> Listing:
        """`ignore_amounts` takes what follows a comma for a remark, unless it is another thing."""
        budget.current().check_may_wait()
        things, doubtful = list[str](), None
        for part in filter(None, map(str.strip, _TOP_LEVEL_COMMA.split(text))):
            budget.current().check_time()
            is_remark = bool(things) and self._is_remark(things[-1], part)
            if not things or (is_remark and self._is_another_thing(self._read(things[-1]), part)):
                things.append(part)
            else:
                things[-1] += f", {part}"
                doubtful = doubtful or (part if is_remark and self._may_be_a_thing(part) else None)
        return Listing(tuple(things) if len(things) > 1 else (text,), doubtful)

    def _is_remark(self, first: str, part: str) -> bool:
        """False of "soft, unsalted butter", whose name goes on after the comma."""
        name = self._read(f"{first}, {part}").line.name
        before = self._read(first)
        return before.thing is not None or max(name, default=0) < len(before.words)


wishes_of = lru_cache(16)(Wishes)
