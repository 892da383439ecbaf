"""A built-in lexicon with the names of another language.

The language's file is an outline. An entry that has the English name of a concept gives its names
after "=", and any other entry is a concept that only this language has:

    sausage = Wurst, Würstchen
      Leberkäse = Fleischkäse; from beef

The English names stay, since mozzarella and tofu need no other, except for the false friends.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

from enfold.engine.matching.languages import text_of, words_in
from enfold.engine.matching.lexicons.outlines import builtin, read_outline
from enfold.schema.lexicons import RELATIONS, Concept

_COMPOSED_FROM = 3  # names of each of the two concepts


@cache
def names_in(language: str, lexicon: str) -> Sequence[Concept]:
    """Each entry under its English name if it has one, with all its own names as synonyms."""
    english = {concept.name for concept in builtin(lexicon)}
    return tuple(
        entry
        if entry.name in english
        else entry.model_copy(update={"synonyms": [entry.name, *entry.synonyms]})
        for entry in read_outline(text_of(language, f"{lexicon}.txt"))
    )


def _composed(
    concept: Concept, own: Mapping[str, Sequence[str]], name_of: Mapping[str, str], pattern: str
) -> Iterator[str]:
    """Almond milk is made from almonds, so the names of almond and milk give "lait de amande"."""
    for name in (concept.name, *concept.synonyms):
        first, _, last = name.rpartition(" ")
        source, thing = name_of.get(first.removesuffix("'s"), ""), name_of.get(last, "")
        if source in (*concept.made_from, *concept.broader):
            pairs = product(*(own.get(one, ())[:_COMPOSED_FROM] for one in (source, thing)))
            yield from (pattern.format(source=one, thing=other) for one, other in pairs)


def translated(lexicon: str, language: str, key: Callable[[str], str]) -> Sequence[Concept]:
    """A name that is written out wins over an English one, and that over a composed one."""
    english, entries = builtin(lexicon), names_in(language, lexicon)
    if not entries:
        return english
    data, by_name = words_in(language), {concept.name: concept for concept in english}
    own: dict[str, list[str]] = {}
    for entry in entries:
        own.setdefault(entry.name, []).extend(entry.synonyms)
        concept = by_name.get(entry.name) or Concept(name=entry.name)
        links: dict[str, Any] = {one: concept.links(one) + entry.links(one) for one in RELATIONS}
        by_name[entry.name] = concept.model_copy(update=links)
    taken = {key(name) for names in own.values() for name in names}
    false_friends = set(data["false_friends"].split())
    name_of = {name: one.name for one in english for name in (*one.synonyms, one.name)}
    names: dict[str, list[str]] = {name: [*own.get(name, ())] for name in by_name}

    def claim(concept: str, name: str) -> None:
        if key(name) not in taken and name not in false_friends:
            taken.add(key(name))
            names[concept].append(name)

    for concept in english:
        claim(concept.name, concept.name)
    for concept in english:
        for name in concept.synonyms:
            claim(concept.name, name)
    for concept in english:
        for name in _composed(concept, own, name_of, data["composed"]):
            claim(concept.name, name)
    # A concept that has lost its only name still links others.
    first = {name: names[name][0] if names[name] else f"{name} (English)" for name in names}

    def renamed(concept: Concept) -> Concept:
        links: dict[str, Any] = {
            one: [first[target] for target in concept.links(one)] for one in RELATIONS
        }
        own_names = {"name": first[concept.name], "synonyms": names[concept.name][1:]}
        return concept.model_copy(update=links | own_names)

    return list(map(renamed, by_name.values()))
