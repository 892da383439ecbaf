"""All that decides whether two elements match, apart from the elements and their threshold."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from cachetools import LRUCache

from enfold.engine.matching.groups import NO_GROUPS, Groups
from enfold.schema.base import fold_case
from enfold.schema.collections import Settings

CACHED_NAMES = 200_000  # of aliases and forbidden pairs, over all collections and requests


class Criteria(NamedTuple):
    is_text: bool
    match_words: str  # never "auto"
    strict_terms: bool
    aliases: Groups
    never_match: Groups

    @property
    def key(self) -> Hashable:
        """Equal for equal criteria. A cache that keeps it keeps no list alive."""
        lists = self.aliases.digest, self.never_match.digest
        return self._replace(aliases=NO_GROUPS, never_match=NO_GROUPS), lists


class _Listed(NamedTuple):
    given: list[list[str]]  # While this is alive, no other list has its id.
    groups: Groups


_lock = threading.Lock()
_listed: LRUCache[tuple[int, bool], _Listed] = LRUCache(
    CACHED_NAMES, lambda entry: min(CACHED_NAMES, 100 + sum(map(len, entry.given)))
)


def _groups(given: list[list[str]] | None, ignore_case: bool) -> Groups:
    if not given:
        return NO_GROUPS
    with _lock:
        entry = _listed.get((id(given), ignore_case))
    if entry is None:
        entry = _Listed(given, Groups(given, fold_case if ignore_case else str))
        with _lock:
            _listed[id(given), ignore_case] = entry
    return entry.groups


def criteria_of(rules: Settings, within: bool) -> Criteria:
    """`rules` are a collection's settings, with any that the request overrides."""
    match_words = rules.match_words or "off"
    if match_words == "auto":
        match_words = "suffix" if within else "any"
    return Criteria(
        is_text=rules.kind == "text",
        match_words=match_words,
        strict_terms=bool(rules.strict_terms),
        aliases=_groups(rules.aliases, bool(rules.ignore_case)),
        never_match=_groups(rules.never_match, bool(rules.ignore_case)),
    )
