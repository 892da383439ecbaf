"""Joining the built-in lexicons and a collection's own into one numbered set of concepts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from enfold.schema.cycles import cut_cycles
from enfold.schema.lexicons import RELATIONS, Concept, Relation

_Numbered: TypeAlias = tuple[int, Concept]  # a concept of the collection's own, and its number


class _Link(NamedTuple):
    relation: Relation
    source: int
    target: int


class Merged:
    """Numbers the concepts. Each key names one of them, and no relation has a cycle."""

    def __init__(
        self,
        builtins: Iterable[Sequence[Concept]],
        custom: Sequence[Concept],
        key: Callable[[str], str],
    ) -> None:
        self.key = cache(key)
        self.concept_of: dict[str, int] = {}
        self.spellings: list[list[str]] = []  # of each concept, its name first
        self.links: dict[Relation, dict[int, list[int]]] = {relation: {} for relation in RELATIONS}

        stated = self._number(custom)
        self._resolve_shared_synonyms(stated)
        self._by_any_name = self.concept_of.copy()
        self._replacing = {number for number, concept in stated if concept.replace}
        self._by_name = {self.key(concept.name): number for number, concept in stated}
        builtin_links = [link for lexicon in builtins for link in self._add_builtin(lexicon)]
        for number, concept in stated:
            for relation in RELATIONS:
                for target in filter(self.key, concept.links(relation)):
                    self._link(relation, number, self._named(target))
        for relation, links in self.links.items():
            preferred = {(source, target) for source in links for target in links[source]}
            for link in builtin_links:
                if link.relation == relation:
                    self._link(relation, link.source, link.target)
            _drop_repeats_and_cycles(links, preferred)

    def _new(self, name: str) -> int:
        self.spellings.append([name])
        return len(self.spellings) - 1

    def _claim(self, number: int, name: str) -> None:
        """Gives the name to the concept, unless another has it."""
        if (key := self.key(name)) and self.concept_of.setdefault(key, number) == number:
            self.spellings[number].append(name)

    def _named(self, name: str) -> int:
        if self.key(name) not in self.concept_of:
            self._claim(self._new(name), name)
        return self.concept_of[self.key(name)]

    def _link(self, relation: Relation, source: int, target: int) -> None:
        self.links[relation].setdefault(source, []).append(target)

    def _number(self, concepts: Sequence[Concept]) -> list[_Numbered]:
        """Two entries are one concept if they share a name, or call each other synonyms."""
        stated = []
        claims: set[tuple[str, str]] = set()
        for concept in concepts:
            if not (key := self.key(concept.name)):
                continue
            synonyms = list(map(self.key, concept.synonyms))
            same = [key, *(synonym for synonym in synonyms if (synonym, key) in claims)]
            known = [self.concept_of[name] for name in same if name in self.concept_of]
            number = known[0] if known else self._new(concept.name)
            stated.append((number, concept))
            self._claim(number, concept.name)
            claims.update((key, synonym) for synonym in synonyms)
        return stated

    def _resolve_shared_synonyms(self, stated: Sequence[_Numbered]) -> None:
        """A synonym of several concepts may mean any of them.

        It becomes a concept that each counts as, and that is made from each. So asking for it
        finds them all, and excluding one drops it, but they do not become synonyms of each other.
        """
        claimants: dict[str, set[int]] = {}
        for number, concept in stated:
            for key in map(self.key, concept.synonyms):
                if key and key not in self.concept_of:
                    claimants.setdefault(key, set()).add(number)
        for number, concept in stated:
            for synonym in concept.synonyms:
                if len(claimants.get(self.key(synonym), ())) > 1:
                    shared = self._named(synonym)
                    self._link("counts_as", number, shared)
                    self._link("made_from", shared, number)
                else:
                    self._claim(number, synonym)

    def _counterparts(self, lexicon: Sequence[Concept]) -> dict[str, int]:
        """For each built-in concept, the custom concept that is the same thing, if any.

        That is the one with the same name, or else an unpaired one that has one of its synonyms.
        A custom concept that is already paired takes over only that synonym.
        """
        found = {}
        for concept in lexicon:
            if (number := self.concept_of.get(self.key(concept.name))) is not None:
                found[concept.name] = number
        taken = set(found.values()) | self._replacing
        for candidates in (self._by_name, self._by_any_name):
            for concept in lexicon:
                for synonym in concept.synonyms:
                    number = candidates.get(self.key(synonym))
                    if number is not None and number not in taken and concept.name not in found:
                        found[concept.name] = number
                        taken.add(number)
        return found

    def _add_builtin(self, lexicon: Sequence[Concept]) -> list[_Link]:
        """A built-in lexicon's links use names, never synonyms, and none of them dangles."""
        number_of = self._counterparts(lexicon)
        for concept in lexicon:
            if concept.name not in number_of:
                known = self.concept_of.get(self.key(concept.name))
                number_of[concept.name] = self._new(concept.name) if known is None else known
            if number_of[concept.name] not in self._replacing:
                self._claim(number_of[concept.name], concept.name)
        kept = [concept for concept in lexicon if number_of[concept.name] not in self._replacing]
        for concept in kept:
            for synonym in concept.synonyms:
                self._claim(number_of[concept.name], synonym)
        return [link for concept in kept for link in self._links_of(concept, number_of)]

    def _links_of(self, concept: Concept, number_of: Mapping[str, int]) -> Iterator[_Link]:
        """A custom concept that took one of its synonyms is still dropped by the same exclusions.

        Otherwise a taxonomy that lists "filo pastry" apart from "filo" would hide its gluten.
        """
        number = number_of[concept.name]
        for relation in RELATIONS:
            for target in concept.links(relation):
                yield _Link(relation, number, number_of[target])
        takers = {self._by_any_name.get(self.key(name), number) for name in concept.synonyms}
        for taker in sorted(takers - {number} - self._replacing):
            for target in (*concept.broader, *concept.made_from):
                yield _Link("made_from", taker, number_of[target])


def _drop_repeats_and_cycles(links: dict[int, list[int]], preferred: set[tuple[int, int]]) -> None:
    """Drops repeated links, and from each cycle one link that is not preferred, if there is one."""

    def weakest(cycle: list[int]) -> int:
        places = [place for place, link in enumerate(pairwise(cycle)) if link not in preferred]
        return places[-1] if places else len(cycle) - 2

    for source, targets in links.items():
        links[source] = list(dict.fromkeys(targets))
    cut_cycles(links, weakest)
