"""The parts of a raw line: its amount, the things that it names, their preparation, and a remark.

    2 x 400 g tins of   chopped       tomatoes or passata   (see note), drained
    amount              preparation   two things            remark

Without `ignore_amounts` there is no amount and no remark, and every word is needed.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from enfold.engine.matching.text.concepts import ConceptMention
from enfold.engine.matching.text.language import Language, Usage
from enfold.engine.matching.text.negation import Polarity
from enfold.engine.matching.text.words import Word


class Line(NamedTuple):
    """Each part is a list of places, which are positions among the words."""

    amount: int = 0  # the number of words in it
    name: Sequence[int] = ()  # all between the amount and the remark
    preparation: frozenset[int] = frozenset()  # the words of the name that change no thing
    # For each thing, its head word and then any words for its parts: "chicken", "thighs".
    things: Sequence[Sequence[int]] = ()


class LineParser:
    def __init__(
        self,
        words: Sequence[Word],
        mentions: Sequence[ConceptMention],
        typos: Sequence[int],
        language: Language,
        usage: Usage,
    ) -> None:
        self._words, self._mentions, self._language, self._usage = words, mentions, language, usage
        self._forms = [word.form.lower() for word in words]
        self._stems = [word.stem.lower() for word in words]
        self._in_a_name = {at for one in mentions for at in range(one.start, one.end)}
        self._in_a_phrase = {
            at for one in mentions if one.end - one.start > 1 for at in range(one.start, one.end)
        }
        # No part may start at these, since a name of several words goes on there.
        self._inside = {at for one in mentions for at in range(one.start + 1, one.end)}
        self._plain, self._typos = self._plain_places(), typos

    def _plain_places(self) -> set[int]:
        plain, stems = self._usage.plain, self._stems
        found = {place for place, stem in enumerate(stems) if stem in plain}
        for place in range(1, len(stems)) if plain else ():
            if f"{stems[place - 1]} {stems[place]}" in plain:
                found.update((place - 1, place))
        return found

    def _is_measure(self, place: int) -> bool:
        unit = self._words[place].unit
        return unit.symbol != "%" if unit else self._stems[place] in self._language.measures

    def _counts(self, place: int) -> bool:
        """Whether it is a number, and not that of a name such as "7up" or "2% milk"."""
        if not self._words[place].is_number or place in self._in_a_phrase:
            return False
        if place + 1 == len(self._words) or not self._words[place + 1].is_attached:
            return True
        return self._is_measure(place + 1) or self._forms[place + 1] in ("x", "in")

    def _amount(self, start: int, stop: int) -> int:
        """Where an amount that begins at `start` ends. Some word before `stop` must follow it."""
        words, language = self._words, self._language
        end, is_counted, is_measured = start, False, False
        for place in range(start, stop - 1):
            word, following = words[place], words[place + 1]
            is_of = self._forms[place + 1] in language.of
            if self._counts(place):
                is_counted = True
            elif place + 1 in self._inside and not is_of and self._forms[place] not in language.of:
                break  # "gram flour"
            elif is_counted and (word.in_brackets or self._joins_amounts(place)):
                pass
            elif self._is_measure(place) and (
                place > start or is_of or self._is_before_a_name(place)
            ):
                is_measured = True
            elif place in self._plain:
                continue
            elif self._stems[place] not in language.around_amounts:
                break
            # In "3 cloves, crushed" the measure is the thing.
            if following.gap == "," and not (word.is_number or word.unit or word.in_brackets):
                break
            if is_measured or (is_counted and not self._usage.has_versions):
                end = place + 1
        return end

    def _is_before_a_name(self, place: int) -> bool:
        """As "pinch" is in "pinch salt"."""
        return place not in self._in_a_name and place + 1 in self._in_a_name

    def _joins_amounts(self, place: int) -> bool:
        """As in "1 cup plus 2 tbsp", or as a unit does that looks like a word: "2in piece"."""
        word = self._words[place]
        if word.is_attached and self._words[place - 1].is_number:
            return True
        return self._forms[place] in self._language.joiners and self._words[place + 1].is_number

    def _opens_a_remark(self, place: int, name: Sequence[int]) -> bool:
        """`name` is what has been read so far, and has a thing."""
        word, form, language = self._words[place], self._forms[place], self._language
        if place in self._inside:
            return False
        if word.gap == ",":
            return not self._only_describes(name, place)
        following = self._words[place + 1 : place + 2]
        if "-" in (word.gap, *(after.gap for after in following)) or place in self._in_a_phrase:
            return False
        if self._stems[place] in self._usage.remarks:
            # A participle may also stand before the thing: "steel cut oats".
            return form in language.function_words or self._ends_a_thing(name)
        if (
            self._usage.plain
            and form.endswith(language.participle_endings)
            and place not in self._typos
        ):
            ends = all(after.gap == "," or after.form in language.joiners for after in following)
            return ends and place not in self._in_a_name and self._ends_a_thing(name)
        return self._is_trailing_amount(place)

    def _ends_a_thing(self, name: Sequence[int]) -> bool:
        last = next(place for place in reversed(name) if place not in self._plain)
        return last in self._in_a_name or self._stems[last] in self._usage.parts

    def _only_describes(self, name: Sequence[int], place: int) -> bool:
        """The comma parts two adjectives: "fruity, green olive oil"."""
        if self._language.is_head_first or not self._usage.plain:
            return False
        if any(at in self._in_a_name and at not in self._plain for at in name):
            return False
        for at in range(place, len(self._words)):
            if self._forms[at] in self._language.function_words - self._language.or_:
                return False
            if at in self._in_a_name and at not in self._plain:
                return not self._words[at].in_brackets
        return False

    def _alternatives(self, start: int) -> Iterator[list[int]]:
        """The things in a remark that lists more: ", chives or dill", "(or margarine)"."""
        waiting: list[list[int]] = []
        is_listing = True  # Every clause so far has named a thing.
        for _, run in groupby(range(start, len(self._words)), self._clause_of):
            places = list(run)
            starts_with_or = self._forms[places[0]] in self._language.or_
            if self._words[places[0]].in_brackets and not starts_with_or:
                continue
            phrases = self._phrases(self._name(places[0], places[-1] + 1, True), False)
            # Brackets hold much advice, so there each word must be known: "(or use a jar)".
            known = self._in_a_name | self._plain if self._words[places[0]].in_brackets else None
            are_things = all(
                self._heads(phrase)[0] in self._in_a_name and (not known or known >= set(phrase))
                for phrase in phrases
            )
            is_phrase = self._forms[places[0]] not in self._language.prepositions and (
                self._stems[places[0]] not in self._usage.remarks
            )
            is_listing = (is_listing or starts_with_or) and are_things and is_phrase
            waiting = waiting + phrases if is_listing else []
            if any(self._forms[place] in self._language.conjunctions for place in places):
                yield from waiting
                waiting = []

    def _is_trailing_amount(self, place: int) -> bool:
        """The clause ends with "200 g", "x3" or "3x"."""
        clause = self._words[place].clause
        rest = [at for at in range(place, place + 3) if self._clause_of(at) == clause]
        if len(rest) != 2:
            return False
        first, second = rest
        if self._forms[first] == "x" and not self._usage.has_versions:
            return self._words[second].is_number
        return self._words[first].is_number and (
            self._is_measure(second)
            or (self._forms[second] == "x" and not self._usage.has_versions)
        )

    def _clause_of(self, place: int) -> int | None:
        return self._words[place].clause if place < len(self._words) else None

    def _name(self, start: int, stop: int, has_brackets: bool = False) -> list[int]:
        name: list[int] = []
        has_thing = False
        for place in range(start, stop):
            if self._words[place].in_brackets and not has_brackets:
                continue
            if has_thing and self._opens_a_remark(place, name):
                break
            name.append(place)
            has_thing = has_thing or self._names_a_thing(place)
        return name or list(range(start, stop))

    def _names_a_thing(self, place: int) -> bool:
        if place in self._plain:  # "Cloves" is plain in "garlic cloves", and also a spice.
            return False
        return self._forms[place] not in self._language.function_words

    def _with_source_first(self, name: list[int]) -> tuple[list[int], list[int]]:
        """The places of "juice of 2 limes" in the order of "lime juice", and those of the limes."""
        for count, place in enumerate(name[1:-2], 1):
            if self._forms[place] not in self._language.of:
                continue
            start = self._amount(place + 1, name[-1] + 1)
            start += start == place + 1 and self._forms[start] in self._language.articles
            if start > place + 1:
                source = [other for other in name if other >= start]
                is_first = self._language.is_head_first
                return name[: count + 1] + source if is_first else source + name[:count], source
        return name, []

    def _phrases(self, name: Sequence[int], ends_at_a_pause: bool) -> list[list[int]]:
        """The naming words of each thing. What follows a preposition names none."""
        phrases: list[list[int]] = [[]]
        has_thing, language = False, self._language
        for place in name:
            word, form = self._words[place], self._forms[place]
            if has_thing and ends_at_a_pause and word.clause != self._words[place - 1].clause:
                break
            is_free = place not in self._inside and word.gap != "-" and place not in self._plain
            is_listed = word.gap == "," and place - 1 in self._in_a_name - self._plain
            if has_thing and is_free and form in language.prepositions:
                break
            is_conjunction = is_free and form in language.conjunctions
            if phrases[-1] and (
                is_conjunction or is_listed or (word.gap == "/" and not word.is_number)
            ):
                phrases.append([])
            is_word = not (word.is_number or word.unit or is_conjunction or form in language.of)
            if is_word and word.polarity is Polarity.AFFIRMED:
                phrases[-1].append(place)
                has_thing = has_thing or self._names_a_thing(place)
        return [phrase for phrase in phrases if phrase]

    def _heads(self, phrase: Sequence[int]) -> list[int]:
        """The last word that does more than qualify, or in some languages the first."""
        ordered = phrase if self._language.is_head_first else phrase[::-1]
        for count, place in enumerate(ordered, 1):
            is_part = self._stems[place] in self._usage.parts
            if not (
                is_part or place in self._plain or self._forms[place] in self._language.articles
            ):
                return list(ordered[count - 1 :: -1])
        parts = [place for place in ordered if self._stems[place] in self._usage.parts]
        return parts or list(ordered[::-1])

    def _stands_alone(self, phrase: Sequence[int], main: Sequence[int]) -> bool:
        """True of "salt" in "salt and black pepper", and not in "salt and vinegar crisps"."""
        if self._plain.issuperset(phrase):
            return False
        naming = [place for place in main if place not in self._plain] or main
        if len(phrase) > 1 or len(naming) == 1 or self._language.is_head_first:
            return True
        is_one_name = any(one.start <= naming[0] and naming[-1] < one.end for one in self._mentions)
        return is_one_name or self._forms[phrase[0]].endswith("s")

    def parse(self, ignore_amounts: bool) -> Line:
        amount = self._amount(0, len(self._words)) if ignore_amounts else 0
        name, further = list(range(len(self._words))), list[list[int]]()
        if ignore_amounts and name:
            written = self._name(amount, len(name))
            name, source = self._with_source_first(written)
            further = [*self._phrases(source, False), *self._alternatives(written[-1] + 1)]
        phrases = self._phrases(name, not ignore_amounts)
        if not self._language.is_head_first:
            phrases.reverse()
        # In "garlic, peeled and chopped" the last phrase names nothing.
        main = next((one for one in phrases if not self._plain.issuperset(one)), None)
        if main is None:
            main = phrases[0] if phrases else name[-1:]
        others = [one for one in phrases if one is not main and self._stands_alone(one, main)]
        things = [self._heads(phrase) for phrase in (main, *others, *further) if phrase]
        kept = self._in_a_phrase.union(heads[0] for heads in things[:1])
        preparation = self._plain.intersection(name) - kept if ignore_amounts else ()
        return Line(amount, name, frozenset(preparation), things)
