"""Whether some texts are plainly foods or skills, and in which language."""

from collections.abc import Sequence
from typing import NamedTuple

from enfold.engine.custom_lexicon import NO_LEXICON
from enfold.engine.matching.criteria import text_reader
from enfold.engine.matching.text.language import language_of
from enfold.engine.matching.text.spelling import is_in_dictionary
from enfold.engine.matching.text.words import words_of
from enfold.schema.base import fold_case
from enfold.schema.collections import LANGUAGES, PRESETS

SAMPLE = 200  # texts
FEWEST = 5
PLAINLY = 0.6  # the share of them whose thing a lexicon must know
_LONGEST = 200  # characters


class Recognised(NamedTuple):
    preset: str
    language: str


def _known_share(texts: Sequence[str], preset: str, language: str) -> float:
    reader = text_reader(tuple(PRESETS[preset]["lexicons"]), NO_LEXICON, language, False, True)
    return sum(reader.read(text).thing is not None for text in texts) / len(texts)


def _may_be_in(code: str, texts: Sequence[str]) -> bool:
    """Many have one of its names for foods that is no English word."""
    language = language_of(code)
    named = sum(
        any(
            word.stem in language.food_names and not is_in_dictionary(word.form)
            for word in words_of(text, language)
        )
        for text in texts
    )
    return named >= len(texts) * PLAINLY / 2


def recognise(texts: Sequence[str], language: str | None = None) -> Recognised | None:
    """`texts` are distinct."""
    sample = [fold_case(text[:_LONGEST]) for text in texts[:SAMPLE]]
    if len(sample) < FEWEST or language not in (None, *LANGUAGES):
        return None
    # Another language wins a tie, since the English lexicon has some of its names.
    others = [code for code in LANGUAGES[1:] if language is None and _may_be_in(code, sample)]
    tried = [Recognised("ingredients", code) for code in others]
    tried += [Recognised(preset, language or "en") for preset in PRESETS]
    shares = {one: _known_share(sample, *one) for one in tried}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= PLAINLY else None
