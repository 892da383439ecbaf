"""The things that a choice names without repeating its noun: whole milk in "whole or oat milk"."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from enfold.engine.matching.text.concepts import ConceptMention, Concepts
from enfold.engine.matching.text.language import Language
from enfold.engine.matching.text.words import Word

_REACH = 3  # items on each side that may share a noun
_LONGEST = 3  # words of an item that may go with the noun


def _items(
    words: Sequence[Word], mentions: Sequence[ConceptMention], language: Language
) -> list[range]:
    """The runs of words between pauses, slashes and conjunctions."""
    inside = {at for one in mentions for at in range(one.start + 1, one.end)}
    numbers, number = [], 0
    for place, word in enumerate(words):
        is_conjunction = word.form.lower() in language.conjunctions and place not in inside
        number += is_conjunction or word.gap == "/" or word.clause != words[place - 1].clause
        numbers.append(None if is_conjunction else number)
    runs = groupby(range(len(words)), numbers.__getitem__)
    places = (list(run) for number, run in runs if number is not None)
    return [range(run[0], run[-1] + 1) for run in places]


class SharedNouns:
    def __init__(
        self,
        words: Sequence[Word],
        mentions: Sequence[ConceptMention],
        concepts: Concepts,
        language: Language,
    ) -> None:
        self._words, self._mentions = words, mentions
        self._concepts, self._language = concepts, language

    def _concept(self, words: Sequence[Word]) -> int | None:
        return self._concepts.concept_of(words, self._concepts.lower_stems(words))

    def _nouns(self, item: range, thing: ConceptMention) -> Iterator[Sequence[Word]]:
        """The ends of the thing's name that leave a word of the item out, the longest first."""
        words, language = self._words, self._language
        if language.is_head_first:
            yield from (words[thing.start : end] for end in range(thing.end, thing.start, -1))
            return
        for start in range(max(thing.start, item.start + 1), thing.end):
            yield words[start : thing.end]
        last = words[thing.end - 1]
        for cut in range(3, len(last.form) - 3) if language.has_compounds else ():
            yield [last._replace(form=last.form[cut:], stem=language.stem(last.form[cut:]))]

    def _is_a_choice(self, other: range, item: range) -> bool:
        """Only "or" or a slash stands between them."""
        first, second = sorted((other, item), key=lambda one: one.start)
        between = [word.form.lower() for word in self._words[first.stop : second.start]]
        if not between:
            return self._words[second.start].gap == "/"
        return len(between) == 1 and between[0] in self._language.or_

    def _are_listed(self, other: range, item: range) -> bool:
        between = self._words[min(other.stop, item.stop) : max(other.start, item.start) + 1]
        conjunctions = self._language.conjunctions
        return any(word.gap == "/" or word.form.lower() in conjunctions for word in between)

    def _shared(self, other: range, item: range, thing: ConceptMention) -> int | None:
        """What `other` names with the noun of `item`."""
        is_first = self._language.is_head_first
        words, nouns = self._words[other.start : other.stop], list(self._nouns(item, thing))
        for count in range(min(_LONGEST, len(words)), 0, -1):
            for noun in nouns:
                joined = [*noun, *words[:count]] if is_first else [*words[-count:], *noun]
                if (concept := self._concept(joined)) is not None:
                    return concept
        if any(one.start < other.stop and other.start < one.end for one in self._mentions):
            return None
        if any(word.form.lower() in self._language.ordinary for word in words):
            nouns.reverse()  # "Regular" milk is no kind of oat milk.
        elif not self._is_a_choice(other, item) or is_first != (other.start > item.start):
            return None
        return next((named for named in map(self._concept, nouns) if named is not None), None)

    def mentions(self) -> Iterator[ConceptMention]:
        """Each reaches from the words that describe it to its noun."""
        items = _items(self._words, self._mentions, self._language)
        for number, item in enumerate(items):
            things = [one for one in self._mentions if one.start in item]
            for thing in things[:1] if self._language.is_head_first else things[-1:]:
                for other in items[max(0, number - _REACH) : number + _REACH + 1]:
                    if other is item or not self._are_listed(other, item):
                        continue
                    concept = self._shared(other, item, thing)
                    if concept is not None and concept != thing.concept:
                        start, end = min(other.start, thing.start), max(other.stop, thing.end)
                        yield ConceptMention(start, end, concept)


def shared_mentions(
    words: Sequence[Word],
    mentions: Sequence[ConceptMention],
    concepts: Concepts,
    language: Language,
) -> tuple[ConceptMention, ...]:
    has_choice = any(
        word.form.lower() in language.conjunctions or (word.gap == "/" and not word.is_number)
        for word in words
    )
    return tuple(SharedNouns(words, mentions, concepts, language).mentions()) if has_choice else ()
