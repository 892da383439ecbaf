"""The lists of `aliases`, `never_match` and `never_exclude`, in memory linear in their length."""

from collections.abc import Callable, Hashable, Iterable

import xxhash
from pydantic_core import to_json

from enfold.engine import budget
from enfold.engine.matching.lookup import FeatureIndex
from enfold.engine.matching.text.reading import Reader, ReadText

LONGEST_PHRASE = 500  # characters


def is_phrase(alias: str) -> bool:
    """Whether it also matches by its words. Aliases have no length limit, so long ones do not."""
    return len(alias) <= LONGEST_PHRASE


def _form(text: ReadText) -> Hashable:
    """The same for "tomato" and "2 large tomatoes, chopped"."""
    return text.version, *(text.stems[place] for place in text.needed)


def _details(listed: ReadText) -> frozenset[str]:
    """The words that a text needs besides its form: "unsalted", or "almond" in "milk, almond"."""
    named = (at for one in listed.mentions for at in range(one.start, one.end))
    places = {*listed.line.preparation, *named}.difference(range(listed.line.amount))
    return frozenset(listed.stems[place] for place in places)


class Partners:
    """Two keys are partners if they differ and some group holds both, in order if it has one."""

    def __init__(
        self, groups: Iterable[Iterable[str]], key: Callable[[str], str], is_ordered: bool = False
    ) -> None:
        keys = [list(map(key, group)) for group in groups]
        self.members = keys if is_ordered else [sorted(set(group)) for group in keys]
        self.digest = xxhash.xxh3_128_digest(to_json(self.members))
        self._is_ordered = is_ordered
        self._groups_of: dict[str, set[int]] = {}
        for number, members in enumerate(self.members):
            for member in members:
                self._groups_of.setdefault(member, set()).add(number)
        self.phrases = [key for key in self._groups_of if is_phrase(key)]
        self._index: tuple[Hashable, FeatureIndex] = None, FeatureIndex(())
        self._forms: tuple[Reader | None, dict[Hashable, list[tuple[str, frozenset[str]]]]]
        self._forms = None, {}

    def __bool__(self) -> bool:
        return bool(self.members)

    def __contains__(self, key: str) -> bool:
        return key in self._groups_of

    def listed_as(self, text: ReadText, reader: Reader) -> set[str]:
        """The members that the text is, but for its plurals, amount, preparation and remark."""
        found = {text.key} if text.key in self else set()
        if not (text.needed and self):
            return found
        made_for, forms = self._forms
        if made_for is not reader:
            forms = {}
            for phrase in map(reader.read, self.phrases):
                budget.current().check_time()
                forms.setdefault(_form(phrase), []).append((phrase.key, _details(phrase)))
            self._forms = reader, forms
        alike = forms.get(_form(text), ())
        return found.union(key for key, details in alike if details.issubset(text.stems))

    def grouped_with(self, keys: Iterable[str]) -> set[str]:
        """The members of all groups that hold one of the keys."""
        groups = {number for key in keys for number in self._groups_of.get(key, ())}
        return {member for number in groups for member in self.members[number]}

    def largest_group(self, key: str) -> int:
        """The size of the largest group that holds the key."""
        return max((len(self.members[at]) for at in self._groups_of.get(key, ())), default=0)

    def index(self, reader: Reader, reader_key: Hashable) -> FeatureIndex:
        """An index of `phrases`, built again if the reader has changed."""
        indexed_for, index = self._index
        if indexed_for != reader_key:
            self._index = reader_key, (index := FeatureIndex(self.phrases))
        index.catch_up(reader, len(self.phrases))
        return index

    def are_partners(self, one: str, other: str) -> bool:
        groups = self._groups_of
        if one == other or one not in groups or other not in groups:
            return False
        if self._is_ordered:
            return any(self.members[at][0] == one for at in groups[one] & groups[other])
        return not groups[one].isdisjoint(groups[other])

    def pair(self, one: ReadText, other: ReadText, reader: Reader) -> bool:
        """Whether they are forms of partners. If each is a form of both, only their keys count."""
        if not self:
            return False
        mine, theirs = self.listed_as(one, reader), self.listed_as(other, reader)
        return self.are_partners(one.key, other.key) or any(
            self.are_partners(left, right) and not (left in theirs and right in mine)
            for left in mine
            for right in theirs
        )


NO_GROUPS = Partners((), str)
