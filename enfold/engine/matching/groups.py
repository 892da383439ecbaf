"""The lists of `aliases` and `never_match`, in memory that is linear in their length."""

from collections.abc import Callable, Hashable, Iterable

import xxhash
from pydantic_core import to_json

from enfold.engine.matching.lookup import FeatureIndex
from enfold.engine.matching.text.reading import Reader

LONGEST_PHRASE = 500  # characters


def is_phrase(alias: str) -> bool:
    """Whether it also matches by its words. Aliases have no length limit, so long ones do not."""
    return len(alias) <= LONGEST_PHRASE


class Partners:
    """Two keys are partners if they differ and some group holds both."""

    def __init__(self, groups: Iterable[Iterable[str]], key: Callable[[str], str]) -> None:
        self.members = [sorted(set(map(key, group))) for group in groups]
        self.digest = xxhash.xxh3_128_digest(to_json(self.members))
        self._groups_of: dict[str, set[int]] = {}
        for number, members in enumerate(self.members):
            for member in members:
                self._groups_of.setdefault(member, set()).add(number)
        self.phrases = [key for key in self._groups_of if is_phrase(key)]
        self._index: tuple[Hashable, FeatureIndex] = None, FeatureIndex(())

    def __bool__(self) -> bool:
        return bool(self.members)

    def __contains__(self, key: str) -> bool:
        return key in self._groups_of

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
        both = one != other and one in groups and other in groups
        return both and not groups[one].isdisjoint(groups[other])


NO_GROUPS = Partners((), str)
