"""The lists of `aliases` and `never_match`, in memory that is linear in their length."""

from collections.abc import Callable, Iterable, Sequence

import xxhash
from pydantic_core import to_json


class Groups:
    """Two keys are partners if they differ and some group holds both."""

    def __init__(self, groups: Iterable[Iterable[str]], key: Callable[[str], str]) -> None:
        self.members = [sorted(set(map(key, group))) for group in groups]
        self.digest = xxhash.xxh3_128_digest(to_json(self.members))
        self._groups_of: dict[str, set[int]] = {}
        for number, members in enumerate(self.members):
            for member in members:
                self._groups_of.setdefault(member, set()).add(number)
        self.keys: Sequence[str] = list(self._groups_of)

    def __bool__(self) -> bool:
        return bool(self.members)

    def __contains__(self, key: str) -> bool:
        return key in self._groups_of

    def beside(self, keys: Iterable[str]) -> set[str]:
        """The members of all groups that hold one of the keys."""
        groups = {number for key in keys for number in self._groups_of.get(key, ())}
        return {member for number in groups for member in self.members[number]}

    def are_partners(self, one: str, other: str) -> bool:
        groups = self._groups_of
        both = one != other and one in groups and other in groups
        return both and not groups[one].isdisjoint(groups[other])


NO_GROUPS = Groups((), str)
