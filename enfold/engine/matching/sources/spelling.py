"""With `typos`, a word meets its misspellings, and itself split or joined by spaces."""

from collections.abc import Iterable

from rapidfuzz.distance import OSA

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import Feature, TermLookup
from enfold.engine.matching.pairs import Pair, WordSpan
from enfold.engine.matching.text.reading import ReadText
from enfold.engine.matching.text.spelling import can_be_misspelt, is_typo
from enfold.engine.matching.text.words import Word

BY: By = "spelling"


def _misspells(unknown: Word, other: Word, other_is_real: bool) -> bool:
    if not can_be_misspelt(other.form):
        return False
    # Stems have already lost a plural ending, so they may differ by only one more edit.
    return is_typo(unknown.form, other.form, other_is_real) or (
        OSA.distance(unknown.stem, other.stem) == 1
        and is_typo(unknown.stem, other.stem, other_is_real)
    )


def spans(pair: Pair) -> list[WordSpan]:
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
            if _misspells(wanted.words[place], word, other not in had.unknown):
                found.append(WordSpan(place, place + 1, other, other + 1))
    for other in had.unknown:
        for place, word in enumerate(wanted.words):
            if _misspells(had.words[other], word, place not in wanted.unknown):
                found.append(WordSpan(place, place + 1, other, other + 1))
    return found


def related_features(
    asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
) -> Iterable[Feature]:
    if not criteria.reader.typos:
        return ()
    # Two real words never meet.
    among = lookup.indexed().words if place in asked.unknown else lookup.indexed().unknown_words
    word = asked.words[place]
    return [near for spelling in {word.form, word.stem} for near in among.near(spelling)]
