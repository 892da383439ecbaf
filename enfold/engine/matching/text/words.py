"""Cutting a text into words."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from itertools import groupby
from typing import NamedTuple

import regex

from enfold.engine.matching.text.language import ENGLISH, Language
from enfold.engine.matching.text.negation import Polarity, polarities
from enfold.engine.matching.text.numbers import NUMBER, UNITS, Unit, number_form

_LETTER = r"[\p{L}\p{M}\p{Nl}]"
# A name keeps the signs that tell it from another: R&D from R, .NET from net, C# from C.
_PIECE = regex.compile(
    rf"""(?P<currency>[$€£])?(?P<number>{NUMBER})(?P<sign>\ ?[%"$€£]|\ ?°\ ?[cfCF]\b)?
    |(?P<word>(?<!{_LETTER})\p{{L}}{{1,2}}&\p{{L}}{{1,2}}(?:'s)?(?!{_LETTER})
        |(?:\.(?i:net)|(?<!\S)\.\p{{L}}{{1,3}})(?!{_LETTER})
        |{_LETTER}+(?:'\p{{L}}+)?(?:[+#]+(?![+#]|{_LETTER}{{2}}))?)
    |(?P<pause>[,;:()\[\]!?\n]|\s[-\u2013\u2014]\s|(?<=\p{{L}}{{5}})\.\s)
    |(?P<ampersand>&|(?<=\s)\+(?=\s))""",
    regex.VERBOSE,
)
_GAPS = frozenset({"", "-", "- "})

Splitter = Callable[[str], Sequence[str]]
"""Gives the parts of a compound."""


class Word(NamedTuple):
    form: str  # the folded spelling, or a number's value
    stem: str
    clause: int  # Commas, brackets and the like start a new one.
    in_brackets: bool
    is_number: bool
    gap: str  # before it: "" as in "k8s", " ", "/", "-", "- " as in "egg- and nut-free", or ","
    unit: Unit | None  # if the word is a unit, and follows a number
    polarity: Polarity = Polarity.AFFIRMED

    @property
    def is_attached(self) -> bool:
        return not self.gap


_shared = lru_cache(1 << 16)(Word)  # Most words recur, and a vocabulary keeps them all.


def _cut(text: str, language: Language, split: Splitter | None = None) -> list[Word]:
    words: list[Word] = []
    clause = depth = end = 0
    has_paused = False  # at a comma or the like, outside brackets
    for piece in _PIECE.finditer(text):
        if pause := piece["pause"]:
            clause += bool(words)
            has_paused = has_paused or not (depth or pause in "()[]")
            depth = max(0, depth + (pause in "([") - (pause in ")]"))
            continue
        gap, end = text[end : piece.start()] if words else " ", piece.end()
        gap = "," if has_paused else gap if gap in _GAPS else "/" if "/" in gap else " "
        has_paused = False
        form = language.ampersand if piece["ampersand"] else piece["word"]
        if form is None:
            words.append(_shared(piece["number"], "", clause, depth > 0, True, gap, None))
            form, gap = (piece["currency"] or piece["sign"] or "").replace(" ", ""), ""
            if not form:
                continue
        counts = bool(words) and words[-1].is_number and words[-1].clause == clause
        unit = UNITS.get(form.lower()) if counts else None
        for part in split(form) if split and not unit else (form,):
            named = unit.symbol if unit else language.stem(part)
            words.append(_shared(part, named, clause, depth > 0, False, gap, unit))
            gap = ""
    for place, word in enumerate(words):
        if word.is_number:
            value = number_form(word.form, any(after.unit for after in words[place + 1 :][:1]))
            words[place] = word._replace(form=value, stem=value)
    return words


def words_of(
    text: str, language: Language = ENGLISH, split: Splitter | None = None
) -> tuple[Word, ...]:
    words = _cut(language.normalised(text), language, split)
    for clause, members in groupby(range(len(words)), lambda place: words[place].clause):
        places = list(members)
        forms = [words[place].form.lower() for place in places]
        found = polarities(forms, [words[place].gap for place in places], clause > 0, language)
        for place, polarity in zip(places, found or (), strict=False):
            if polarity is not Polarity.AFFIRMED:
                words[place] = words[place]._replace(polarity=polarity)
    return tuple(words)


def stems_of(text: str, language: Language = ENGLISH) -> list[str]:
    """The lower-case stems of the text's words."""
    text = language.normalised(text.casefold())
    if text.isascii() and text.replace(" ", "").isalpha():  # as most names in a lexicon are
        return list(map(language.stem, text.split()))
    return [word.stem for word in _cut(text, language)]


def name_key(name: str, language: Language = ENGLISH) -> str:
    """The key under which a lexicon holds a name."""
    return language.gapless(stems_of(name, language))


@cache
def name_key_in(language: Language) -> Callable[[str], str]:
    """Always the same function, since graphs are cached by it."""
    return partial(name_key, language=language)
