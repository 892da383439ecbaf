"""The words of a text that `ignore_amounts` leaves out."""

from collections.abc import Collection, Sequence

from enfold.engine.matching.text.usages import AROUND_AMOUNTS, MEASURES, Usage
from enfold.engine.matching.text.words import Word


def _is_measure(word: Word) -> bool:
    return word.unit.symbol != "%" if word.unit else word.stem.lower() in MEASURES


def _is_part_of_a_name(words: Sequence[Word], place: int) -> bool:
    """Whether the number at this place belongs to a name, as in "7up" or "2% milk"."""
    following = words[place + 1 : place + 2]
    return any(word.is_attached and not _is_measure(word) for word in following)


def leading_amount(words: Sequence[Word], usage: Usage, named: Collection[int]) -> int:
    """Its length in words. `named` has the places of words in a lexicon's multi-word names."""
    end, is_counted, is_measured = 0, False, False
    for place, word in enumerate(words[:-1]):
        lower = word.stem.lower()
        if word.is_number and not (place in named or _is_part_of_a_name(words, place)):
            is_counted = True
        elif word.in_brackets and is_counted:
            pass
        elif _is_measure(word) and (place or words[1].form.lower() == "of"):
            is_measured = is_measured or is_counted or words[place + 1].form.lower() == "of"
        elif lower in usage.plain:
            continue
        elif lower not in AROUND_AMOUNTS:
            break
        following = words[place + 1]
        # In "3 cloves, crushed" the measure is the thing.
        if following.clause != word.clause and not (word.in_brackets or following.in_brackets):
            break
        if is_measured or (is_counted and not usage.has_versions):
            end = place + 1
    return end


def without_remark(
    words: Sequence[Word], start: int, usage: Usage, named: Collection[int]
) -> list[int]:
    """The places from `start` up to the first pause that follows the name of a thing."""
    kept: list[int] = []
    has_thing = False
    for place in range(start, len(words)):
        word, lower = words[place], words[place].stem.lower()
        if word.in_brackets and place not in named:
            continue
        if has_thing and place not in named:
            after_pause = word.clause != words[kept[-1]].clause and not words[place - 1].in_brackets
            if after_pause or lower in usage.remarks or _is_weight(words, place):
                break
        kept.append(place)
        has_thing = has_thing or lower not in usage.plain
    return kept or list(range(start, len(words)))


def _is_weight(words: Sequence[Word], place: int) -> bool:
    """The text ends with a number and its unit, as "flour 200 g" does."""
    return place == len(words) - 2 and words[place].is_number and _is_measure(words[-1])


def with_source_first(words: Sequence[Word], kept: list[int], usage: Usage) -> list[int]:
    """The places of "juice of 2 limes", in the order of "lime juice"."""
    for count, place in enumerate(kept[1:-2], 1):
        if words[place].form.lower() != "of":
            continue
        source = words[place + 1 : kept[-1] + 1]
        if amount := leading_amount(source, usage, ()) or int(source[0].form in ("a", "an")):
            return [other for other in kept if other > place + amount] + kept[:count]
    return kept
