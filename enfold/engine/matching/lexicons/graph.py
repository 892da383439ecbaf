"""The concepts that a collection knows, found by name and walked along their links."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TypeAlias

from cachetools import LRUCache, cached

from enfold.engine.custom_lexicon import CustomLexicon
from enfold.engine.matching.lexicons.merging import Merged
from enfold.engine.matching.lexicons.translation import translated

CACHED_NAMES = 2_000_000  # over all graphs, each of which counts for 20,000 or more

_Links: TypeAlias = Mapping[int, Sequence[int]]


def _reversed(links: _Links) -> _Links:
    sources: dict[int, list[int]] = {}
    for source, targets in links.items():
        for target in targets:
            sources.setdefault(target, []).append(source)
    return sources


def _reached(
    starts: Iterable[int], *relations: _Links, without: frozenset[int] = frozenset()
) -> set[int]:
    found = set(starts) - without
    waiting = list(found)
    while waiting:
        concept = waiting.pop()
        for links in relations:
            for target in links.get(concept, ()):
                if target not in found and target not in without:
                    found.add(target)
                    waiting.append(target)
    return found


class ConceptGraph:
    """Concepts are numbers, which `concept_of` gives for the key of any of their names.

    Only direct links are stored, and each set is walked when asked for, so that a deep hierarchy
    takes no more memory than a flat one. Each of those sets holds the concept itself.
    """

    def __init__(self, merged: Merged) -> None:
        self.concept_of = merged.concept_of
        self._names = [tuple(dict.fromkeys(spellings)) for spellings in merged.spellings]
        self._parents, self._sources = merged.links["broader"], merged.links["made_from"]
        self._children, self._products = _reversed(self._parents), _reversed(self._sources)
        self._counts_as = merged.links["counts_as"]
        self._counted = _reversed(self._counts_as)

    def names(self, concept: int) -> Sequence[str]:
        """As the lexicons spell them, the concept's name first."""
        return self._names[concept]

    def narrower(self, concept: int) -> set[int]:
        return _reached([concept], self._children, self._counted)

    def broader(self, concept: int) -> set[int]:
        return _reached([concept], self._parents, self._counts_as)

    def containing(self, concept: int) -> set[int]:
        """What excluding the concept drops: its kinds, what is made from those, and so on."""
        return _reached(self.narrower(concept), self._children, self._products)

    def contents(self, concept: int, without: frozenset[int] = frozenset()) -> set[int]:
        """The concepts whose exclusion drops this one, other than by way of `without`."""
        held = _reached([concept], self._parents, self._sources, without=without)
        return _reached(held, self._parents, self._counts_as, without=without)


@cached(
    LRUCache(CACHED_NAMES, lambda graph: min(CACHED_NAMES, 20_000 + len(graph.concept_of))),
    lock=(_building := threading.Condition()),
    condition=_building,
)
def graph_of(
    builtin_names: tuple[str, ...],
    custom: CustomLexicon,
    key: Callable[[str], str],
    language: str = "en",
) -> ConceptGraph:
    """Built once for all collections and threads that ask with equal arguments."""
    key = cache(key)
    builtins = (translated(name, language, key) for name in builtin_names)
    return ConceptGraph(Merged(builtins, custom.concepts, key))
