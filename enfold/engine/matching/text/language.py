"""The word rules of a language, read from its `words.toml`.

A list there has spaces between its words. `a_b` is a phrase, and `roj[oa]` is two words. A language
that has no folder has empty lists, so its texts are only cut into words.
"""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import regex
from text_to_num import alpha2digit  # type: ignore[import-untyped]

from enfold.engine.matching.languages import words_in
from enfold.engine.matching.lexicons.translation import names_in
from enfold.engine.matching.text.folding import folded, unescaped

Words = frozenset[str]
_EITHER = regex.compile(r"(\S*)\[(\w)(\w)\](\S*)")


def _listed(words: str) -> Words:
    return frozenset(
        word.replace("_", " ") for word in _EITHER.sub(r"\1\2\4 \1\3\4", words).split()
    )


def _lists(fields: Iterable[str], table: Mapping[str, str]) -> list[Words]:
    return [_listed(table.get(name.rstrip("_"), "")) for name in fields]


class Negations(NamedTuple):
    not_: Words  # reverse the rest of a clause
    hedges: Words  # cast doubt on a negation that follows: "almost nut-free"
    without: Words
    no: Words  # open a remark, or deny one word as an adjective does
    non: Words  # deny the next word
    hyphenated: Words  # do so only before a hyphen
    free: Words  # deny the word before
    free_of: Words
    not_after_free: Words  # "free range"
    contain: Words  # after which "not" speaks of the whole thing
    skipped: Words  # between a negation and its thing
    added: Words  # "no added sulphites" leaves those that were there
    ends: Words  # end a negation's reach
    before_remark: Words
    listed: Words  # share the "free" of a later word, since they are seldom ingredients
    prefixes: Words
    suffixes: Words


class Sentences(NamedTuple):
    """The words of a request, as against those of a stored line."""

    with_: Words  # What follows is wanted.
    without: Words  # What follows is to be left out.
    free: Words  # What comes before is to be left out.
    fillers: Words
    nouns: Words  # fillers, except before another word: "nut products", "product design"
    coeliac: Words  # mean "gluten-free"
    allergens: Words  # People list these with no word between them.


class Usage(NamedTuple):
    """How people write in the field of a built-in lexicon. These are stems."""

    plain: Words = frozenset()  # leave a thing the same thing
    parts: Words = frozenset()  # name a part of the thing that they stand beside
    remarks: Words = frozenset()  # open a remark without a comma
    suffixes: Words = frozenset()  # leave a short name itself: "Go-based"
    contrasts: tuple[tuple[str, Words], ...] = ()  # a word, and its opposites
    has_versions: bool = False  # A bare number is a version and not a count.


class Language:
    def __init__(self, code: str) -> None:
        data = self._data = words_in(code)
        self.code, self.has_rules = code, bool(data)
        self.is_head_first: bool = data.get("is_head_first", False)  # "lait de coco" is a milk.
        self.has_compounds: bool = data.get("has_compounds", False)
        self._respellings = _rules(data.get("respellings", ()))
        self._endings = _rules(data.get("endings", ()))
        cardinal = "|".join(data.get("cardinals", "").split()) or "(?!)"
        self._spelt_out = regex.compile(rf"(?i)\b(?:{cardinal})(?:[ -](?:{cardinal}))*\b(?!')")
        # These would be other words without their accents.
        accented = "|".join(data.get("accented", "").split()) or "(?!)"
        self._accented = regex.compile(rf"(?i)\b({accented})\b")
        self.stem = lru_cache(1 << 16)(self._stem)

        self.and_, self.or_, self.of, self.articles = _lists(("and", "or", "of", "articles"), data)
        self.prepositions, joiners = _lists(("prepositions", "joiners"), data)
        self.conjunctions = self.and_ | self.or_
        self.joiners = self.conjunctions | self.prepositions | joiners  # start another thing
        self.function_words = self.joiners | self.of | self.articles
        self.ordinary = _listed(data.get("ordinary", ""))  # as against a substitute
        self.adjective_endings, self.participle_endings = map(
            tuple, _lists(("adjective_endings", "participle_endings"), data)
        )
        self.ampersand: str = data.get("and", "&").split()[0]
        self.negations = Negations(*_lists(Negations._fields, data.get("negation", {})))
        self.sentences = Sentences(*_lists(Sentences._fields, data.get("sentences", {})))
        # After a number or before "of", measures belong to an amount, as the units do.
        self.measures, self.around_amounts = (
            self._stems(data.get("amounts", {}).get(name, "")) for name in ("measures", "around")
        )

    @cached_property
    def food_names(self) -> Words:
        """The stems of its own names for foods."""
        names = (name for entry in names_in(self.code, "food") for name in entry.synonyms)
        return frozenset(self.stem(self.normalised(name.casefold())) for name in names)

    def respelt(self, text: str) -> str:
        """Without short forms such as "d'ail" and "egg(s)"."""
        text = unescaped(text)
        for pattern, replacement in self._respellings:
            text = pattern.sub(replacement, text)
        return text

    def normalised(self, text: str) -> str:
        """Respelt, with digits for numbers, and without accents."""
        text = self.respelt(text)
        text = self._spelt_out.sub(lambda run: alpha2digit(run[0].lower(), self.code, 0), text)
        if text.isascii():
            return text
        pieces = enumerate(self._accented.split(text))
        return "".join(piece if place % 2 else folded(piece) for place, piece in pieces)

    def _stem(self, word: str) -> str:
        """One form for a word's numbers and cases. It need not be a word: berries gives berri.

        Snowball's stemmers cut too much for food: they make one word of pimiento and pimienta.
        """
        for pattern, replacement in self._endings:
            word = pattern.sub(replacement, word)
        return word

    def gapless(self, stems: Iterable[str]) -> str:
        """One form for "red bull", "red-bull" and "redbull". Two numbers keep their gap."""
        joined = ""
        for part in stems:
            if joined and part[0] == ".":
                part = part[1:]
            joined += f" {part}" if part[-1].isdigit() and joined[-1:].isdigit() else part
        # A stem has i for a last y, which a word in the middle of a compound keeps.
        return self.stem(joined).replace("y", "i") if len(joined) > 4 else self.stem(joined)

    def _stems(self, words: str) -> Words:
        return frozenset(" ".join(map(self.stem, entry.split())) for entry in _listed(words))

    def usage(self, lexicons: Iterable[str]) -> Usage:
        tables = [self._data.get(name, {}) for name in lexicons]

        def stems(*names: str) -> Words:
            return self._stems(" ".join(one.get(name, "") for one in tables for name in names))

        contrasts = (pair for table in tables for pair in table.get("contrasts", {}).items())
        return Usage(
            plain=stems("plain", "pieces"),
            parts=stems("parts", "pieces"),
            remarks=stems("remarks"),
            suffixes=stems("suffixes"),
            contrasts=tuple((self.stem(word), self._stems(others)) for word, others in contrasts),
            has_versions="tech" in lexicons,
        )


def _rules(listed: Any) -> list[tuple[regex.Pattern[str], str]]:
    return [(regex.compile(pattern), replacement) for pattern, replacement in listed]


language_of = cache(Language)
ENGLISH = language_of("en")
