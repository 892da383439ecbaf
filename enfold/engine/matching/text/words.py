"""Cutting a text into words."""

from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import regex

from enfold.engine.matching.text.folding import folded, gapless, stem
from enfold.engine.matching.text.negation import Polarity, polarities
from enfold.engine.matching.text.numbers import NUMBER, UNITS, Unit, number_form, with_digits

_LETTER = r"[\p{L}\p{M}\p{Nl}]"
# A name keeps the signs that tell it from another: R&D from R, .NET from net, C# from C.
_PIECE = regex.compile(
    rf"""(?P<currency>[$€£])?(?P<number>{NUMBER})(?P<sign>\ ?[%"$€£]|\ ?°\ ?[cfCF]\b)?
    |(?P<word>(?<!{_LETTER})\p{{L}}{{1,2}}&\p{{L}}{{1,2}}(?:'s)?(?!{_LETTER})
        |(?:\.(?i:net)|(?<!\S)\.\p{{L}}{{1,3}})(?!{_LETTER})
        |{_LETTER}+(?:'\p{{L}}+)?(?:[+#]+(?![+#]|{_LETTER}{{2}}))?)
    |(?P<pause>[,;:()\[\]!?\n]|\s[-\u2013\u2014]\s|(?<=\p{{L}}{{5}})\.\s)""",
    regex.VERBOSE,
)


class Word(NamedTuple):
    form: str  # the folded spelling, or a number's value
    stem: str
    clause: int  # Commas, brackets and the like start a new one.
    in_brackets: bool
    is_number: bool
    is_attached: bool  # No space separates it from the word before, as in "k8s".
    unit: Unit | None  # if the word is a unit, and follows a number
    polarity: Polarity = Polarity.AFFIRMED


_shared = lru_cache(1 << 16)(Word)  # Most words recur, and a vocabulary keeps them all.


def _cut(text: str) -> tuple[list[Word], list[bool]]:
    """The words, and whether a hyphen follows each."""
    words: list[Word] = []
    hyphenated: list[bool] = []
    clause = depth = 0
    end = -1
    for piece in _PIECE.finditer(text):
        if pause := piece["pause"]:
            clause += bool(words)
            depth = max(0, depth + (pause in "([") - (pause in ")]"))
            continue
        form, is_attached, end = piece["word"], piece.start() == end, piece.end()
        if form is None:
            words.append(_shared(piece["number"], "", clause, depth > 0, True, is_attached, None))
            hyphenated.append(False)
            form, is_attached = (piece["currency"] or piece["sign"] or "").replace(" ", ""), True
            if not form:
                continue
        counts = bool(words) and words[-1].is_number and words[-1].clause == clause
        unit = UNITS.get(form.lower()) if counts else None
        named = unit.symbol if unit else stem(form)
        words.append(_shared(form, named, clause, depth > 0, False, is_attached, unit))
        hyphenated.append(text.startswith("-", end))
    for place, word in enumerate(words):
        if word.is_number:
            value = number_form(word.form, any(after.unit for after in words[place + 1 :][:1]))
            words[place] = word._replace(form=value, stem=value)
    return words, hyphenated


def words_of(text: str) -> tuple[Word, ...]:
    words, hyphenated = _cut(with_digits(folded(text)))
    for clause, members in groupby(range(len(words)), lambda place: words[place].clause):
        places = list(members)
        found = polarities(
            [words[place].form.lower() for place in places],
            [hyphenated[place] for place in places],
            clause > 0,
        )
        for place, polarity in zip(places, found, strict=True):
            if polarity is not Polarity.AFFIRMED:
                words[place] = words[place]._replace(polarity=polarity)
    return tuple(words)


def stems_of(text: str) -> list[str]:
    """The lower-case stems of the text's words."""
    text = with_digits(folded(text.casefold()))
    if text.isascii() and text.replace(" ", "").isalpha():  # as most names in a lexicon are
        return list(map(stem, text.split()))
    return [word.stem for word in _cut(text)[0]]


def name_key(name: str) -> str:
    """The key under which a lexicon holds a name."""
    return gapless(stems_of(name))
